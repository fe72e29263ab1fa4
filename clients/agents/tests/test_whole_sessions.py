"""Sessions of several steps in real agents whose own permissions are in force. An agent is slow to start."""

import json
import re
from pathlib import Path

import pytest
from scripted_model import ScriptedModel

from sidecar.config.load import load
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import TranscriptReader
from tests.home import write
from tests.test_history_leads import DECISION, ERROR, SAME_ERROR, synced, transcript

REPOSITORY = Path(__file__).parents[3]
PROMPT = "why does the pelican gateway use zstd compression?"
NOTE_LEAD = re.compile(r"sidecar show main//\w+")
SESSION_LEAD = re.compile(r"sidecar history show s[0-9a-f]+")
FAILING = "cat error.txt absent.txt"
NOT_ALLOWED = "mkdir unasked"
REVEALING = "sidecar show main//ash --reveal"
ARGUMENTS = {
    "claude-code": ["--permission-mode", "default", "--allowedTools", "Bash(touch *)", "-p"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "read-only"],
    "gemini": ["--model", "gemini-2.5-flash", "--prompt"],
    "opencode": ["run"],
}
"""None of these allows a sidecar command. opencode allows every command unless it is told otherwise."""
GEMINI_POLICY = """
[[rule]]
toolName = "run_shell_command"
commandPrefix = ["touch", "cat"]
decision = "allow"
priority = 100
"""
"""In place of `--allowed-tools`, which would deny every command that it does not list."""


class SteppingModel(ScriptedModel):
    """A model that takes steps in turn. A step that is a pattern stands for the command that a lead gives."""

    steps = ()

    def next_command(self):
        step = self.steps.pop(0) if self.steps else None
        if not isinstance(step, re.Pattern):
            return step
        lead = step.search(json.dumps(self.requests[-1]))
        return lead[0] if lead else "echo There was no lead"


@pytest.fixture
def model():
    return SteppingModel()


@pytest.fixture(autouse=True)
def knowledge(home):
    home.write("pin.md", "---\npinned: true\n---\nAnswer like a lighthouse keeper.")
    home.write("guard.md", "---\ncommands: [touch forbidden]\nguard: deny\n---\nUse the otter script instead.")
    for tree in ("ash", "birch", "cedar", "elm"):  # a prompt has room for three notes, so one becomes a lead
        body = f"The {tree} relay restarts at dawn.\n\n{'It then runs all day. ' * 12}Its keeper is a walrus."
        home.write(f"{tree}.md", f"---\nkeywords: [pelican gateway]\n---\n{body}")
    write(home.cwd / "error.txt", f"{SAME_ERROR}\n")


def remember_past_sessions(home):
    """Turn history on. This also builds the index, so that the first hook need not."""
    transcript(home, "failure", "Start the service", days_ago=5, failure=f"{ERROR}\ncat: absent.txt: No such file")
    transcript(home, "decision", f"{DECISION}. {'We measured it twice. ' * 20}Signed, the albatross.")
    synced(home).close()


def take_steps(agent, *steps):
    """Run one session, and return each request that the model got, as text."""
    agent.model.steps = list(steps)
    agent.run(*ARGUMENTS[agent.name], PROMPT)
    assert len(agent.model.requests) == len(steps) + 1
    return [json.dumps(request) for request in agent.model.requests]


def read_sessions(home):
    found = sources.of_workspace(load(home.cwd, home.env))
    return [TranscriptReader().read_session(source) for source in found]


def test_leads_open_without_a_permission_prompt_and_a_failed_command_is_led_into_history(agent, home):
    remember_past_sessions(home)
    home.run("install", agent.name, "--yes")
    if agent.name == "gemini":
        write(home.root / ".gemini/policies/own.toml", GEMINI_POLICY)

    told = take_steps(agent, NOTE_LEAD, SESSION_LEAD, "touch forbidden", NOT_ALLOWED, REVEALING, FAILING)
    at_the_prompt, note_opened, session_opened, guarded, _, before_failing, failed = told
    assert (at_the_prompt.count("walrus"), note_opened.count("walrus")) == (3, 4)
    assert "albatross" in session_opened and "albatross" not in note_opened
    assert "otter script" in guarded and "otter script" not in session_opened
    assert not (home.cwd / "forbidden").exists()
    assert (home.cwd / "unasked").exists() == (agent.name == "opencode"), "its own permissions were in force"
    has_a_rule_that_asks = agent.name in ("claude-code", "gemini")
    assert before_failing.count("walrus") == (4 if has_a_rule_that_asks else 5)
    assert "it met this error" not in before_failing
    assert ("it met this error" in failed) == (agent.name != "codex"), "Codex has no event for a failure"

    [session] = read_sessions(home)
    [exchange] = session.exchanges
    assert exchange.failures[-1].command == FAILING
    assert not re.search("otter script|it met this error", repr(session)), "what we said stays out of history"


@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
def test_the_claude_code_plugin_serves_a_session_and_its_sub_agent(agent, home):
    remember_past_sessions(home)
    agent.run("plugin", "marketplace", "add", REPOSITORY)
    agent.run("plugin", "install", "knowledge-sidecar")

    task = {"description": "Tidy", "prompt": "Tidy up", "subagent_type": "general-purpose", "run_in_background": False}
    told = take_steps(agent, {"name": "Agent", "input": task}, "touch forbidden", None, FAILING)
    at_the_prompt, sub_agent_started, sub_agent_guarded, _, failed = told
    assert "walrus" in at_the_prompt and "lighthouse" in at_the_prompt
    assert re.search(r"mcp__[\w-]*sidecar__propose", failed), "the MCP server's tools are offered"
    assert "lighthouse" in sub_agent_started and "walrus" not in sub_agent_started
    assert "otter script" in sub_agent_guarded
    assert not (home.cwd / "forbidden").exists()
    assert "it met this error" in failed

    assert [exchange.typed for session in read_sessions(home) for exchange in session.exchanges] == [PROMPT]
