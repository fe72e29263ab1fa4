"""The story that opens the README, played in real Claude Code against the scripted model.

To write it into the README again, run: tox -e agents -- -k readme --record
"""

import json
import os
import pty
import re
import select
import subprocess
import termios
from pathlib import Path

import click
from conftest import Agent

from tests.home import eventually, write
from tests.wire import SIDECAR

README = Path(__file__).parents[3] / "README.md"
FIRST_BLOCK = re.compile(r"(?s)(?<=```text\n).*?(?=```)")
STORY = """\
# Monday. You correct your agent, and it proposes a note.
you    {correction}
agent  propose {proposed[ref]}: {proposed[status]}

# You accept it with one key, and share it through git.
$ sidecar review
{reviewed}
$ sidecar share --yes && git push
{shared}

# Tuesday. A teammate has pulled. Their agent is stopped, and told why.
them   {next_day}
agent  {command}
{stopped}
"""
CORRECTION = "Never run npm install here. It makes a second lock file. We use pnpm."
PROPOSAL = {
    "ref": "memories/use-pnpm",
    "content": "Use `pnpm add`. `npm install` makes a second lock file.\n",
    "commands": ["npm install"],
    "guard": "deny",
}
NEXT_DAY = "Add dayjs"
COMMAND = "npm install dayjs"
PERSON = "[user]\nname = dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n[push]\nautoSetupRemote = true\n"


def joined(home, model, origin):
    """Return a person's Claude Code, in their own checkout of the team's repository."""
    home.settings.unlink()
    write(home.root / ".gitconfig", PERSON)
    agent = Agent("claude-code", home, model)
    home.git("remote", "add", "origin", origin)
    return agent


def result_of_call(agent, prompt, call):
    """Return what the model is told when it answers the prompt with this call."""
    agent.model.command = call
    agent.model.requests = []
    agent.run("--allowedTools", "Bash", "mcp__sidecar__propose", "-p", prompt)
    blocks = [block for message in agent.model.requests[-1]["messages"] for block in message["content"]]
    [result] = [block for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]
    return result["content"]


def accepted_in_review(home):
    """Return the screen of a `sidecar review` in which the person accepts and then quits."""
    ours, theirs = pty.openpty()
    how = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "env": home.env, "cwd": home.cwd}
    review = subprocess.Popen([*SIDECAR, "review"], **how)
    screen = b""
    for awaited, key in [(b"[i]mpact", b"a"), (b"That was the last", b"q"), (b"sidecar share", None)]:
        while awaited not in screen:
            assert select.select([ours], [], [], 60)[0], screen.decode()
            screen += os.read(ours, 65_536)
        if key:
            eventually(lambda: not termios.tcgetattr(ours)[3] & termios.ICANON)  # what is typed earlier is discarded
            os.write(ours, key)
    assert review.wait(60) == 0
    os.close(ours)
    os.close(theirs)
    return click.unstyle(screen.decode()).replace("\r\n", "\n")


def lines_of(output, *starts):
    """Return the first line of the output that has each of these starts."""
    lines = output.splitlines()
    return "\n".join(next(line for line in lines if line.startswith(start)) for start in starts)


def test_the_readme_s_story_is_what_happens(home, teammate, model, request):
    origin = home.root / "shop.git"
    home.git("init", "--bare", "--initial-branch", "main", origin)
    yours = joined(home, model, origin)
    home.run("init", "--yes", "--no-model")
    home.git("add", ".")
    home.git("commit", "-m", "Set up sidecar")
    home.git("push")
    home.run("install", "claude-code", "--yes")
    theirs = joined(teammate, model, origin)
    teammate.git("pull", "origin", "main")
    teammate.run("trust", "--yes")
    teammate.run("install", "claude-code", "--yes")

    proposed = result_of_call(yours, CORRECTION, {"name": "mcp__sidecar__propose", "input": PROPOSAL})
    reviewed = accepted_in_review(home)
    shared = home.run("share", "--yes").stdout
    home.git("push")
    teammate.git("pull", "origin", "main")
    stopped = result_of_call(theirs, NEXT_DAY, COMMAND)

    story = STORY.format(
        correction=CORRECTION,
        proposed=json.loads(proposed),
        reviewed=lines_of(reviewed, "+commands:", "+guard:", "+Use", "guard:", "[a]ccept", "Accepted"),
        shared=re.sub(r"\b[0-9a-f]{8}\b", "…", lines_of(shared, "Committed")),
        next_day=NEXT_DAY,
        command=COMMAND,
        stopped=lines_of(stopped, "PreToolUse", "<note", "Use", "</note>"),
    )
    if request.config.getoption("--record"):
        write(README, FIRST_BLOCK.sub(lambda _: story, README.read_text("utf-8"), count=1))
    assert FIRST_BLOCK.search(README.read_text("utf-8"))[0] == story
