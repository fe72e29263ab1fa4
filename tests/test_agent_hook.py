"""`sidecar-hook`, against each agent's documented format."""

import json
import os
import re
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import pytest

from sidecar.history.transcripts.reading import last_reply
from tests.home import eventually, write
from tests.systems import skip_on_windows

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411."
PROMPT_EVENTS = {"claude": "UserPromptSubmit", "codex": "UserPromptSubmit", "gemini": "BeforeAgent"}
HOOK = [sys.executable, "-X", "importtime", "-m", "sidecar.agents.hook"]


@pytest.fixture(autouse=True)
def sockets(home):
    with tempfile.TemporaryDirectory() as runtime:  # the test's own folder is too long for a socket
        home.env["XDG_RUNTIME_DIR"] = runtime
        yield Path(runtime, "sidecar")


def run(home, *arguments, input=b""):
    done = subprocess.run([*HOOK, *arguments], input=input, capture_output=True, env=home.env, cwd="/", timeout=30)
    assert done.returncode == 0
    home.hook_did_the_work = b"tantivy" in done.stderr
    return json.loads(done.stdout) if done.stdout else {}


def ask(home, agent="claude", **fields):
    event = {"session_id": "s", "cwd": str(home.cwd), "hook_event_name": PROMPT_EVENTS[agent], "prompt": PROMPT}
    return run(home, agent, input=json.dumps(event | fields).encode())


def start(home, source="startup", **fields):
    return ask(home, hook_event_name="SessionStart", source=source, **fields)


def context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def serve(home, sockets, **how):
    server = home.serve(**how)
    eventually(lambda: list(sockets.glob(f"*-{server.process.pid}")))
    return server


@pytest.mark.parametrize("agent", PROMPT_EVENTS)
def test_a_prompt_is_answered_in_the_agent_s_format_from_the_event_s_workspace(home, agent):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/port.md", NOTE)
    home.run("trust", "--yes")
    output = ask(home, agent, prompt=PROMPT + " \ud83d", cwd=str(home.cwd / "kb"))
    assert output == {
        "hookSpecificOutput": {"hookEventName": PROMPT_EVENTS[agent], "additionalContext": context(output)}
    }
    assert NOTE in context(output)
    assert ask(home, agent, session_id="other", prompt="run the tests") == {}
    assert ask(home, agent, session_id="other", hook_event_name="PreToolUse") == {}


def test_a_note_comes_once_and_afresh_after_a_compaction(home):
    home.write("port.md", NOTE)
    home.write("rule.md", "---\npinned: true\n---\nBe brief.")
    assert "Be brief." in context(start(home))
    assert [bool(ask(home)), bool(start(home, "resume")), bool(ask(home))] == [True, False, False]
    assert "Be brief." in context(start(home, "compact"))
    assert ask(home)
    ask(home, "gemini", hook_event_name="PreCompress")
    assert ask(home, "gemini")


def test_the_limit_is_in_bytes_for_an_agent_that_counts_tokens(home):
    for number in range(3):
        home.write(f"{number}.md", f"---\npinned: true\n---\n{number}" + "雪" * 1_500)
    given = [context(start(home, agent=each, session_id=each)) for each in PROMPT_EVENTS]
    assert [each.count("雪") // 1_500 for each in given] == [2, 1, 3]


def test_files_that_the_agent_loads_by_itself_are_left_out(home):
    home.cwd = home.bundle
    for name in ("AGENTS.md", "GEMINI.md", "imported.md"):
        home.write(name, f"{NOTE} {name[0]}")
    home.write("CLAUDE.md", "See @imported.md")
    seen = {agent: context(ask(home, agent, session_id=agent)) for agent in PROMPT_EVENTS}
    missing = {
        agent: [n for n in ("AGENTS", "GEMINI", "imported") if f"main//{n}" not in text] for agent, text in seen.items()
    }
    assert missing == {"claude": ["imported"], "codex": ["AGENTS"], "gemini": ["GEMINI"]}


@pytest.mark.parametrize(
    ("arguments", "input", "cause"),
    [
        (["--nonsense"], b"{}", "usage"),
        (["claude"], b"", "Expecting value"),
        (["claude"], b"\xff[]", "Expecting value"),
        (["claude"], b"[]", "not a JSON object"),
        (["claude"], b'{"hook_event_name": "UserPromptSubmit", "prompt": 7}', "prompt"),
    ],
)
def test_bad_arguments_and_input_give_silence_and_a_cause_in_doctor(home, arguments, input, cause):
    assert run(home, *arguments, input=input) == {}
    assert [each for each in home.json("doctor")["findings"] if each["check"] == "hook" and cause in each["message"]]


def test_input_that_never_ends_meets_the_deadline(home):
    with subprocess.Popen([*HOOK, "claude"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env=home.env) as process:
        assert process.wait(30) == 0
    assert "no answer within" in home.run("doctor").stdout


def test_a_locked_store_gives_silence_and_marks_nothing(home):
    home.run("remember", NOTE)
    holder = sqlite3.connect(home.root / "data/sidecar/state.db", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    assert ask(home) == {}
    holder.close()
    assert "state.db" in home.run("doctor").stdout
    assert NOTE in context(ask(home))
    assert "state.db" not in home.run("doctor").stdout


@pytest.mark.parametrize(
    ("trouble", "line"),
    [
        (lambda home: None, None),
        (lambda home: write(home.cwd / "sidecar.toml", ""), "sidecar trust"),
        (lambda home: home.configure("[broken"), "sidecar doctor"),
        (lambda home: write(home.root / "data/sidecar/state.db", "damaged " * 100), "sidecar doctor"),
        (lambda home: home.run("proposal", "create", "create", "a", "--content", "A."), "1 proposal is waiting"),
    ],
)
def test_at_the_start_one_line_explains_a_silence(home, trouble, line):
    trouble(home)
    output = start(home)
    assert list(output) == ["systemMessage"] * bool(line)
    assert not line or line in output["systemMessage"]


def test_a_running_server_answers_alike_and_shares_the_record(home, sockets):
    home.write("port.md", NOTE)
    alone = ask(home, session_id="first")
    assert home.hook_did_the_work
    server = serve(home, sockets)
    assert (ask(home), home.hook_did_the_work) == (alone, False)
    assert ask(home, session_id="first") == {}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (sockets, *sockets.iterdir())] == [0o700, 0o600]
    server.close()
    assert (list(sockets.iterdir()), ask(home)) == ([], {})


def test_a_server_with_other_settings_is_never_believed(home, sockets):
    home.write("port.md", NOTE)
    home.serve({"bundles": {"main": {"delivery": "explicit"}}})
    assert (bool(ask(home)), home.hook_did_the_work) == (True, True)
    serve(home, sockets)
    home.env["SIDECAR_HOOK_ALLOWLIST"] = "cli_confirm"
    assert ask(home, session_id="other") == {}


def test_a_killed_server_or_an_open_folder_sends_the_hook_to_its_own_process(home, sockets):
    skip_on_windows("SIGKILL")
    home.write("port.md", NOTE)
    server = serve(home, sockets)
    sockets.chmod(0o777)
    assert (bool(ask(home)), home.hook_did_the_work) == (True, True)
    sockets.chmod(0o700)
    os.kill(server.process.pid, signal.SIGKILL)
    server.process.wait()
    assert ask(home, session_id="other")


def test_only_this_project_s_own_memory_is_left_out_for_claude(home):
    own = re.sub(r"[^A-Za-z0-9]", "-", str(home.cwd))
    for project in (own, "-other"):
        write(home.root / f".claude/projects/{project}/memory/port.md", f"{NOTE} {project[:2]}")
    home.configure('[bundles.claude]\npath = "~/.claude/projects"')
    assert re.findall('ref="(.*?)"', context(ask(home))) == ["claude//-other/memory/port"]


SAID = "The pelican gateway is next."
REPLIES = {
    "claude": {"type": "assistant", "message": {"content": [{"type": "text", "text": SAID}]}},
    "codex": {"type": "response_item", "payload": {"role": "assistant", "content": [{"text": SAID}]}},
    "gemini": {"type": "gemini", "content": [{"text": "Hmm.", "thought": True}, {"text": SAID}]},
}


@pytest.mark.parametrize("agent", REPLIES)
def test_the_reply_is_the_agent_s_last_words_to_the_person(tmp_path, agent):
    aside = {"type": "assistant", "isSidechain": True, "message": {"content": "A sub-agent speaks."}}
    lines = [{"type": "gemini", "content": "x" * 300_000}, REPLIES[agent], aside, {"type": "user", "content": "ok"}]
    path = write(tmp_path / "t.jsonl", "\n".join(map(json.dumps, lines)) + '\n{"type": "assist')
    assert last_reply(str(path)) == SAID


def test_the_hook_weighs_the_reply_and_serves_without_one(home):
    home.write("port.md", NOTE)
    for number, animal in enumerate(["otter", "wombat", "numbat", "heron", "ibis", "stoat", "vole", "newt", "crake"]):
        home.write(f"{animal}.md", f"The {animal} queue keeps its messages for {number} weeks.")
    path = write(home.root / "t.jsonl", json.dumps(REPLIES["claude"]))
    server, words = home.serve(), ["gateway", "listens", "port", "7411", "banana", "violin", "next", "thing"]
    prompts = (" ".join(each) for size in range(1, 6) for each in combinations(words, size))
    borderline = next(
        each
        for each in prompts
        if server.call("context/explain", prompt=each, reply=SAID)["text"]
        and not server.call("context/explain", prompt=each)["text"]
    )
    assert NOTE not in context(ask(home, prompt=borderline, transcript_path=str(home.root)))
    assert NOTE in context(ask(home, prompt=borderline, transcript_path=str(path)))


def test_awaiting_trust_does_not_hide_a_mistake_in_the_settings(home):
    write(home.cwd / "sidecar.toml", 'defaultWriteTarget = "project"\n[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/gateway.md", NOTE)
    assert "sidecar doctor" not in start(home)["systemMessage"]
    home.configure("colour = true")
    line = start(home)["systemMessage"]
    assert "(sidecar trust)" in line
    assert "(sidecar doctor)" in line
