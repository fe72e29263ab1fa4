"""The installed hook in real agents, and the transcripts that they write."""

import re
from pathlib import Path

import pytest

from sidecar.config.load import load
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import TranscriptReader, Turn, last_reply
from tests.home import write

PROMPT = "which port does the pelican gateway listen on"
FAILING = "mkdir made && cat absent.txt"


@pytest.fixture(autouse=True)
def notes(home):
    home.write("port.md", "The pelican gateway listens on port 7411.")
    home.write("pin.md", "---\npinned: true\n---\nAnswer like a lighthouse keeper.")
    home.write("folders.md", "---\ncommands: [mkdir]\n---\nName folders after herons.")
    home.write("guard.md", "---\ncommands: [touch forbidden]\nguard: deny\n---\nUse the otter script instead.")
    home.write("ask.md", "---\ncommands: [touch doubtful]\nguard: ask\n---\nThe wombat team must agree.")
    home.run("index")  # as `init` does. On a busy machine, a first hook may not finish that in its time.


def assert_the_session_is_read_without_our_notes(agent, home):
    config = load(home.cwd, home.env)
    reader = TranscriptReader()
    [source] = sources.of_workspace(config)
    session = reader.read_session(source)
    [exchange] = session.exchanges
    [failure] = exchange.failures
    assert session.agent == agent.name.removesuffix("-code")
    assert (exchange.typed, exchange.said, exchange.commands) == (PROMPT, "Done.", (FAILING,))
    assert failure.command == FAILING
    error = r"(Output: |Exit code 1\n)?cat: absent.txt: No such file or directory(\nExit Code: 1)?"
    assert re.fullmatch(error, failure.output)
    assert len(session.own_ids) == 1

    turns = [turn.text for turn in reader.read(source) if isinstance(turn, Turn)]
    assert turns == ([PROMPT] if agent.name == "gemini" else []), "only Gemini CLI does not mark a headless run"
    assert reader.problems == []

    [named] = sources.named(config, [str(source.path)])
    assert reader.read_session(named) == session
    if agent.name != "opencode":  # whose plugin is given no transcript
        assert last_reply(str(source.path)) == "Done."


def test_notes_reach_the_model_at_the_start_the_prompt_and_the_command_and_stay_out_of_history(agent, home):
    home.run("install", agent.name, "--yes")
    if agent.name == "codex":  # or it may not wait for the server
        settings = home.root / ".codex/config.toml"
        write(settings, settings.read_text().replace("[mcp_servers.sidecar]", "[mcp_servers.sidecar]\nrequired = true"))
    first, second = agent.ask(PROMPT, FAILING)
    assert ("7411" in first, "lighthouse" in first, "herons" in first) == (True, True, False)
    assert [second.count(each) for each in ("port 7411", "lighthouse", "herons")] == [1, 1, 1]
    assert (home.cwd / "made").is_dir()
    assert not re.search("&lt;(note ref|!-- sidecar-context)", second)
    assert re.search(r"sidecar\w*propose|mcp__sidecar", first), "the MCP server's tools are offered"
    assert_the_session_is_read_without_our_notes(agent, home)


def test_an_unrelated_prompt_and_command_add_nothing(agent, home):
    (home.bundle / "pin.md").unlink()
    home.run("install", agent.name, "--yes")
    assert "sidecar-context" not in agent.ask("tidy the changelog", "touch allowed")[-1]
    assert (home.cwd / "allowed").exists()


def test_a_guard_stops_a_command_and_the_model_is_told_why(agent, home):
    home.run("install", agent.name, "--yes")
    assert "otter script" in agent.ask("tidy the changelog", "cd . && touch forbidden")[-1]
    assert not (home.cwd / "forbidden").exists()


def test_a_guard_that_asks_stops_a_command_where_nobody_can_be_asked(agent, home):
    home.run("install", agent.name, "--yes")
    agent.ask("tidy the changelog", "touch doubtful")
    assert not (home.cwd / "doubtful").exists()


@pytest.mark.parametrize("trouble", ["settings", "missing"])
def test_a_broken_sidecar_blocks_nothing(agent, home, trouble):
    home.run("install", agent.name, "--yes")
    if trouble == "settings":
        home.configure("[broken")
    else:
        names = [".codex/hooks.json", ".gemini/settings.json", "config/opencode/plugins/sidecar.js"]
        names.append("work/.claude/settings.local.json")
        [path] = [home.root / each for each in names if (home.root / each).exists()]
        write(path, path.read_text().replace("/sidecar-hook", "/gone/sidecar-hook"))
    assert "7411." not in agent.ask(PROMPT, "touch forbidden")[-1]
    assert (home.cwd / "forbidden").exists()


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_the_gemini_extension_works_in_place_of_install(agent, home):
    agent.run("extensions", "link", Path(__file__).parents[2] / "gemini", "--consent")
    first, second = agent.ask(PROMPT, "touch forbidden")
    assert "7411" in first and "otter script" in second
