"""Real gptme and a real server, with a scripted model on loopback.

Runs in the server's environment, with the commands of gptme's on PATH.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.engine import ScriptedEngine, completion
from tests.home import Home, eventually
from tests.wire import SIDECAR

SENTINEL = "<!-- sidecar-context -->"
FACT = "The staging database is only reachable through the WireGuard tunnel wg-staging."
RELATED = "Why is the staging database not reachable without the WireGuard tunnel?"
UNRELATED = "Rename this variable."
PINNED = "Releases are cut on Tuesdays."


@pytest.fixture
def model():
    model = ScriptedEngine()
    model.script = lambda request: completion("Noted.")
    yield model
    model.close()


@pytest.fixture
def home(tmp_path, model):
    home = Home(tmp_path.resolve())
    # Nothing else is inherited, so that gptme finds no API key and no proxy.
    home.env = {key: value for key, value in home.env.items() if key.startswith("XDG_") or key == "HOME"}
    home.env |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HF_HUB_OFFLINE": "1",
        "COLUMNS": "400",
        "OPENAI_BASE_URL": model.url,
        "GPTME_TIKTOKEN_TIMEOUT": "0",
        "GPTME_TELEMETRY_ENABLED": "false",
        "GPTME_NO_LOCAL_DISCOVERY": "1",
        "GPTME_SIDECAR_TIMEOUT": "60",
    }
    home.write("memories/staging-tunnel.md", FACT)
    yield home
    home.close()


def run(home, *command):
    done = subprocess.run(command, cwd=home.cwd, env=home.env, input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def chat(home, *arguments, tools="read-only"):
    return run(home, "gptme", "--non-interactive", "--model", "local/mock", "--tools", tools, "--no-stream", *arguments)


def log(home):
    (path,) = (home.root / "data/gptme/logs").glob("*/conversation.jsonl")
    return path


def deliveries(home):
    messages = map(json.loads, log(home).read_text().splitlines())
    return [message for message in messages if message["content"].startswith(SENTINEL)]


def serve_with(home, *command):
    """Have the plugin start `command` as its server. Returns a check that it was started and has ended."""
    pid_file = home.root / "pid"
    home.env["GPTME_SIDECAR_COMMAND"] = shlex.join(["sh", "-c", 'echo $$ > "$0"; exec "$@"', str(pid_file), *command])

    def is_gone():
        try:
            os.kill(int(pid_file.read_text()), 0)
        except ProcessLookupError:
            return True
        return False

    return is_gone


def test_a_note_reaches_the_model_unseen_and_the_census_counts_it(home, model):
    printed = chat(home, RELATED)
    assert FACT in json.dumps(model.requests[0])
    assert "wg-staging" not in printed
    assert [(each["role"], each["hide"]) for each in deliveries(home)] == [("system", True)]
    assert home.json("census", log(home))["deliveries"][SENTINEL] == 1


@pytest.mark.parametrize("leads", [3, 0])
def test_a_note_that_finds_no_room_is_led_to_unless_the_settings_ask_for_no_leads(home, model, leads):
    home.configure(f"[injection]\nleads = {leads}")
    for name in ("ash", "birch", "cedar", "elm"):
        home.write(f"{name}.md", f"---\nkeywords: [pelican gateway]\n---\nThe {name} relay restarts at dawn.")
    chat(home, "look at the pelican gateway")
    assert home.json("census", log(home))["deliveries"]["<!-- sidecar-leads -->"] == min(leads, 1)


def test_an_unrelated_prompt_adds_nothing_and_no_server_is_left(home, model):
    is_gone = serve_with(home, *SIDECAR, "serve")
    assert "without notes" not in chat(home, UNRELATED)
    assert model.requests
    assert SENTINEL not in json.dumps(model.requests)
    eventually(is_gone)


def test_pinned_notes_come_first_and_a_conversation_gets_no_note_twice(home):
    home.write("memories/releases.md", f"---\npinned: true\n---\n{PINNED}\n")
    chat(home, "--name", "talk", UNRELATED, "-", RELATED, "-", RELATED)
    chat(home, "--name", "talk", RELATED)
    assert log(home).read_text().count(RELATED) == 3
    pinned, matched = deliveries(home)
    assert PINNED in pinned["content"]
    assert FACT in matched["content"]


def test_a_nudge_brings_no_note_so_a_non_interactive_run_ends(home):
    nudge = "No tool call detected in last message. Did you mean to finish?"
    home.write("memories/nudge.md", f"---\nkeywords: [no tool call detected]\n---\n{nudge} Use `complete`.\n")
    assert home.json("inject", nudge)["delivered"]
    chat(home, RELATED, tools="read,complete")
    assert log(home).read_text().count(nudge) == 2
    (delivery,) = deliveries(home)
    assert FACT in delivery["content"]


def test_a_missing_server_and_a_bad_timeout_cost_one_warning_each(home, model):
    home.env |= {"GPTME_SIDECAR_COMMAND": str(home.root / "absent"), "GPTME_SIDECAR_TIMEOUT": "soon"}
    printed = chat(home, RELATED, "-", UNRELATED)
    assert printed.count("Could not start") == printed.count("GPTME_SIDECAR_TIMEOUT") == 1
    assert UNRELATED in json.dumps(model.requests)


def test_a_server_that_hangs_is_passed_over_and_then_killed(home, model):
    is_gone = serve_with(home, "sleep", "300")
    home.env["GPTME_SIDECAR_TIMEOUT"] = "0.5"
    assert "did not answer" in chat(home, RELATED)
    assert model.requests
    eventually(is_gone)


def test_gptme_and_sidecar_saving_at_once_lose_no_row(home):
    server = home.serve()
    saved = [f"{writer} {number}" for number in range(3) for writer in ("gptme", "sidecar")]

    def save(problem):
        if problem.startswith("gptme"):
            run(home, "gptme-util", "knowledge", "save", problem, "Mended.")
        else:
            home.run("legacy", "save", problem, "Mended.")

    with ThreadPoolExecutor(len(saved)) as pool:
        commands = [pool.submit(save, problem) for problem in saved]
        # The commands spend their time starting and would seldom meet, so a server keeps writing meanwhile.
        while not all(command.done() for command in commands):
            saved.append(f"server {len(saved)}")
            server.call("legacy/save", problem=saved[-1], resolution="Mended.")
    for command in commands:
        command.result()
    rows = (home.root / "data/gptme/knowledge/entries.jsonl").read_text().splitlines()
    assert sorted(json.loads(row)["problem"] for row in rows) == sorted(saved)
