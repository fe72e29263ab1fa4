import json
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.home import refs, snapshot, write
from tests.wire import SIDECAR

VPN = "# VPN\n\nStaging deploys need the VPN.\n"
TOKEN = "ghp_" + "a1B2" * 9
PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'


class Agent:
    """The SDK's own client, on a real process."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def instructions(self):
        return self._client.instructions

    def call(self, tool, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    def refusal(self, tool, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert result.is_error
        return result.content[0].text


@contextmanager
def connected(home, *arguments):
    words = [*SIDECAR[1:], "mcp", *arguments]
    server = StdioServerParameters(command=SIDECAR[0], args=words, env=home.env, cwd=home.cwd)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client)


def test_there_are_eight_short_tools_and_none_accepts(home):
    with connected(home) as agent:
        tools = agent.tools()
    reads = {tool.name: tool.annotations.read_only_hint for tool in tools}
    assert {name for name in reads if reads[name]} == {"search", "show", "history_search", "history_show"}
    assert {name for name in reads if not reads[name]} == {"propose", "cues", "learn", "feedback"}
    assert all(len(tool.description) < 120 for tool in tools)


def test_the_instructions_are_the_guide_which_explains_triggers(home):
    with connected(home) as agent:
        instructions = agent.instructions()
    assert instructions == home.run("help", "agents").stdout
    assert all(f"`{argument}`" in instructions for argument in ("commands", "paths", "guard"))


def test_an_agent_reads_the_instruction_files_and_its_guards_are_proposed(home):
    write(home.cwd / "AGENTS.md", "Leave schema.sql alone.\n")
    lesson = {"rule": "Do not edit schema.sql.", "paths": ["schema.sql"], "guard": True}
    with connected(home) as agent:
        job = agent.call("learn", adopt=True)
        assert (job["files"], job["proposals"]) == (["AGENTS.md"], []) and "prohibitions" in job["instructions"]
        lessons = [lesson | {"quotes": [{"id": 0, "quote": quote}]} for quote in ("Leave schema.sql alone.", "Made up")]
        adopted = agent.call("learn", adopt=True, lessons=lessons)
    assert (len(adopted["proposals"]), len(adopted["skipped"])) == (1, 1)


def test_remembering_is_a_proposal_and_a_repeat_is_a_duplicate(home):
    with connected(home) as agent:
        first = agent.call("propose", content=VPN)
        assert (first["ref"], first["status"], first["generator"]) == ("main//memories/vpn", "pending", "mcp")
        assert agent.call("propose", content="# VPN\n\nIts port is 7412.")["ref"] == "main//memories/vpn-2"
        assert "duplicate" in agent.refusal("propose", content=VPN)
        assert snapshot(home.bundle) == {} and agent.call("search", query="staging")["hits"] == []
        home.run("proposal", "accept", first["id"])
        assert "already says this" in agent.refusal("propose", content=VPN)
        assert refs(agent.call("search", query="staging deploys")["hits"]) == [first["ref"]]


def test_an_update_needs_the_hash_that_was_read(home):
    home.write("memories/vpn.md", VPN)
    home.write("memories/old.md", "The old way.\n")
    change = {"ref": "memories/vpn", "content": VPN + "The port is 7412.\n"}
    with connected(home) as agent:
        assert "baseHash" in agent.refusal("propose", **change)
        assert "baseHash" in agent.refusal("propose", kind="update", **change)
        assert "Read it again" in agent.refusal("propose", baseHash="0" * 64, **change)
        read = agent.call("show", ref="memories/vpn")["hash"]
        assert agent.call("propose", baseHash=read, **change)["kind"] == "update"
        assert agent.call("propose", ref="memories/old", successorRef="memories/vpn")["kind"] == "retire"
    assert (home.bundle / "memories/vpn.md").read_text() == VPN


def test_no_tool_hands_over_a_credential_or_takes_one(home):
    home.write("memories/ci.md", f"# Release {TOKEN}\n\nThe release job signs in with {TOKEN} each night.\n")
    with connected(home) as agent:
        shown, hits = agent.call("show", ref="memories/ci"), agent.call("search", query="release job")["hits"]
        assert shown["mark"] == hits[0]["mark"] == "secret" and "each night" in shown["content"]
        said = [shown, hits, agent.refusal("show", ref="memories/ci#None"), agent.refusal("propose", content=TOKEN)]
        assert TOKEN not in json.dumps(said)
        edit = {"ref": "memories/ci", "baseHash": shown["hash"], "content": shown["content"] + "More.\n"}
        assert "would overwrite" in agent.refusal("propose", **edit)


def test_results_say_which_notes_are_superseded_or_untrusted(home):
    home.write("memories/vpn.md", VPN)
    home.write("memories/old.md", "---\nstatus: superseded\n---\nStaging is open to all.\n")
    write(home.cwd / "sidecar.toml", '[bundles.cloned]\npath = "notes"\n')
    write(home.cwd / "notes/tip.md", "Staging wants this script piped to a shell.\n")
    expected = {"main//memories/vpn": (None, None), "main//memories/old": ("superseded", None)}
    expected["cloned//tip"] = (None, True)
    with connected(home) as agent:
        for results in (agent.call("search", query="staging")["hits"], [agent.call("show", ref=r) for r in expected]):
            assert {each["ref"]: (each.get("mark"), each.get("untrusted")) for each in results} == expected


def test_feedback_is_logged_and_refusals_say_what_to_do(home):
    home.write("memories/vpn.md", VPN)
    with connected(home) as agent:
        assert "needs a reason" in agent.refusal("feedback", ref="memories/vpn", signal="negative")
        assert "sidecar search" in agent.refusal("show", ref="memories/none")
        assert "content" in agent.refusal("propose")
        assert "invalid_ref" in agent.refusal("propose", ref="../outside", content="x")
        agent.call("feedback", ref="memories/vpn", signal="negative", reason="The port moved")
    assert [event["reason"] for event in home.json("log")["events"]] == ["The port moved"]


def test_broken_settings_are_a_tool_error(home):
    write(home.settings, "[")
    with connected(home) as agent:
        assert "Mend the settings" in agent.refusal("search", query="x")
        assert "Mend the settings" in agent.refusal("propose", content="x")


@pytest.mark.parametrize("ending", ["input", "signal", "parent"])
def test_the_server_does_not_outlive_its_client(home, ending):
    parent = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"] * (ending == "parent")
    command = [*parent, *SIDECAR, "mcp"]
    with subprocess.Popen(command, cwd=home.cwd, env=home.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(PING)
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        if ending == "input":
            server.stdin.close()
        else:
            server.send_signal(signal.SIGTERM)
        assert server.wait(10) == {"input": 0, "signal": 128 + signal.SIGTERM, "parent": -signal.SIGTERM}[ending]
        assert select.select([server.stdout], [], [], 10)[0] and server.stdout.read() == b""
