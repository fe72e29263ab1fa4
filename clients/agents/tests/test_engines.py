"""Real agents as engines."""

import json

import pytest

from sidecar.config.load import load
from sidecar.history.transcripts import sources
from tests.home import write


def tools_in(request):
    """Codex lists some tools among its input, and Gemini CLI sends one empty group when it has none."""
    offered = [tool for part in [request, *request.get("input", [])] for tool in part.get("tools") or []]
    return [tool for tool in offered if tool != {"functionDeclarations": []}]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "opencode"], indirect=True)
def test_an_agent_serves_as_an_engine_with_no_tool_no_note_and_no_session(agent, home):
    home.write("pin.md", "---\npinned: true\n---\nAnswer like a lighthouse keeper.")
    home.run("install", agent.name, "--scope", "user", "--yes")
    if agent.name == "codex":  # its own models bring tools that an unknown one does not
        settings = home.root / ".codex/config.toml"
        write(settings, settings.read_text().replace('model = "mock"\n', ""))
    private = write(home.root / "private.txt", "walrus")
    lesson = {"rule": "Run scripts with bun.", "quotes": [{"id": 0, "quote": "using node"}]}
    agent.model.reply = json.dumps({"word": "ready", "lessons": [lesson]})
    home.run("engine", "add", agent.name, "--yes")
    log = write(
        home.root / "log.jsonl", json.dumps({"role": "user", "content": f"why are we using node for @{private} ?"})
    )
    assert len(home.json("learn", log)["proposals"]) == 1

    sent = json.dumps(agent.model.all_requests)
    assert [tool for request in agent.model.all_requests for tool in tools_in(request)] == []
    assert "why are we using node" in sent
    assert "lighthouse" not in sent
    assert "walrus" not in sent
    assert str(home.cwd) not in sent
    assert not sources.of_workspace(load(home.cwd, home.env))
