"""The installed hook and MCP server in real Copilot CLI. Each home unpacks the program, so there are few runs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_model import ScriptedModel

from sidecar.config.load import load
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import TranscriptReader
from tests.home import write
from tests.test_history_leads import DECISION, ERROR, SAME_ERROR, synced, transcript

COPILOT = Path(__file__).parents[1] / "node_modules/.bin/copilot"
PROMPT = "why does the pelican gateway use zstd compression, and which port does the pelican gateway listen on?"
OPEN_THE_LEAD = "the command that the latest lead gives"
FAILING = "mkdir made && cat error.txt && false"


class LeadFollower(ScriptedModel):
    """A model that asks for several commands in turn, and takes one of them from a lead that it was given."""

    commands = ()

    def next_command(self):
        if not self.commands:
            return None
        command = self.commands.pop(0)
        if command != OPEN_THE_LEAD:
            return command
        leads = re.findall(r"sidecar history show s[0-9a-f]+", conversation(self.requests[-1]))
        return leads[-1] if leads else "echo There was no lead"


def conversation(request):
    return json.dumps([message for message in request["messages"] if message["role"] != "system"])


@pytest.fixture
def model(home):
    model = LeadFollower()
    home.env = {key: value for key, value in home.env.items() if key.startswith(("HOME", "XDG_", "HF_", "LANG"))} | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), home.env["PATH"]]),
        "COPILOT_OFFLINE": "true",  # no account and no telemetry
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
        "COPILOT_PROVIDER_API_KEY": "made-up",
        "COPILOT_MODEL": "mock",
    }
    home.git("init")
    write(home.root / ".copilot/config.json", json.dumps({"trustedFolders": [str(home.cwd)]}))
    home.write("port.md", "The pelican gateway listens on port 7411.")
    home.write("folders.md", "---\ncommands: [mkdir]\n---\nName folders after herons.")
    home.write("guard.md", "---\ncommands: [touch forbidden]\nguard: deny\n---\nUse the otter script instead.")
    home.write("ask.md", "---\ncommands: [touch doubtful]\nguard: ask\n---\nThe wombat team must agree.")
    yield model
    model.shutdown()


def ask(home, model, prompt, *commands):
    """Run one session, and return what the model has been told by each of its requests."""
    home.run("index")  # as `init` does
    model.commands = list(commands)
    words = [COPILOT, "--allow-all-tools", "--prompt", prompt]
    done = subprocess.run(words, cwd=home.cwd, env=home.env, input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(model.requests) == len(commands) + 1
    return [conversation(request) for request in model.requests]


def offers_our_tools(model):
    return any(re.fullmatch(r"sidecar\W*propose", tool["function"]["name"]) for tool in model.requests[-1]["tools"])


def test_notes_leads_and_guards_reach_the_model_through_a_team_s_files(home, model):
    home.write("pin.md", "---\npinned: true\n---\nAnswer like a lighthouse keeper.")
    write(home.cwd / "error.txt", f"{SAME_ERROR}\n")
    transcript(home, "decision", DECISION, days_ago=5)
    transcript(home, "failure", "Start the service", days_ago=5, failure=ERROR)
    transcript(home, "last", "Rename the invoice columns")  # the start leads to this one, and a lead comes only once
    synced(home).close()
    home.run("install", "copilot", "--scope", "team", "--yes")

    told = ask(home, model, PROMPT, OPEN_THE_LEAD, "cd . && touch forbidden", "touch doubtful", FAILING)
    at_the_prompt, opened, denied, asked, failed = told
    assert "port 7411" in at_the_prompt and "lighthouse" in at_the_prompt
    assert offers_our_tools(model)
    [record] = [message["content"] for message in json.loads(opened) if message["role"] == "tool"]
    assert DECISION in record
    assert "otter script" in denied and "otter script" not in opened
    assert not (home.cwd / "forbidden").exists() and not (home.cwd / "doubtful").exists()
    for words in ("after herons", "it met this error"):
        assert (asked.count(words), failed.count(words)) == (0, 1)

    [source] = [source for source in sources.of_workspace(load(home.cwd, home.env)) if source.agent == "copilot"]
    [exchange] = TranscriptReader().read_session(source).exchanges
    assert exchange.typed == PROMPT
    assert [failure.command for failure in exchange.failures] == [FAILING]
    assert "herons" not in exchange.failures[0].output


def test_a_user_s_install_adds_nothing_to_unrelated_work_and_still_guards(home, model):
    home.run("install", "copilot", "--yes")
    _, allowed, denied = ask(home, model, "tidy the changelog", "touch allowed", "touch forbidden")
    assert "sidecar-context" not in allowed and "otter script" in denied
    assert (home.cwd / "allowed").exists() and not (home.cwd / "forbidden").exists()
    assert offers_our_tools(model)
