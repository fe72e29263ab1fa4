"""Cursor and Copilot: the workspace of their MCP server, their events, and the upgrade of their settings."""

import json

import pytest

from sidecar.agents.known.copilot import AGENT as COPILOT
from sidecar.agents.known.cursor import AGENT as CURSOR
from tests.home import refs, snapshot, write
from tests.test_agent_hook import NOTE, PROMPT, run, sockets  # noqa: F401
from tests.test_install import found, read
from tests.test_mcp import connected

LESSON = "Staging deploys need the VPN."
OLD_SERVER = {"command": "sidecar", "args": ["mcp"]}
THEIR_SERVERS = {"mcpServers": {"theirs": {"command": "theirs"}}}


def hook(home, agent, **event):
    return run(home, agent, input=json.dumps({"session_id": "s", "cwd": str(home.cwd)} | event).encode())


def old_hooks(agent, *events):
    handler = {"type": "command", "command": f"sidecar-hook {agent}; exit 0"}
    return json.dumps({"version": 1, "hooks": {event: [handler] for event in events}})


def test_the_server_that_cursor_starts_in_the_home_folder_serves_the_open_project(home):
    write(home.cwd / "sidecar.toml", 'defaultBundle = "project"\n[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/port.md", NOTE)
    home.run("trust", "--yes")
    home.run("install", "cursor", "--yes")
    assert read(home, ".cursor/mcp.json")["mcpServers"]["sidecar"]["args"][1:] == ["--workspace", "${workspaceFolder}"]
    home.cwd = home.root
    with connected(home, "--workspace", "~/work") as agent:
        assert refs(agent.call("search", query=PROMPT)["hits"]) == ["project//port"]
        assert agent.call("propose", content=LESSON)["ref"].startswith("project//")


@pytest.mark.parametrize("arguments", [[], ["--workspace", "${workspaceFolder}"]])
def test_a_server_in_the_home_folder_proposes_only_into_a_bundle_that_is_named(home, arguments):
    home.cwd = home.root
    with connected(home, *arguments) as agent:
        assert "--workspace" in agent.call("search", query=PROMPT)["warnings"][-1]
        assert "--workspace" in agent.refusal("propose", content=LESSON)
        assert 'bundle = "main"' in agent.refusal("propose", content=LESSON, ref="vpn")
        assert agent.call("propose", content=LESSON, bundle="main")["status"] == "pending"
        assert agent.call("propose", content=NOTE, ref="main//port")["status"] == "pending"


def test_a_server_in_the_home_folder_proposes_into_the_folder_that_the_environment_names(home):
    home.env["SIDECAR_BUNDLE_DIR"] = str(home.cwd)
    home.cwd = home.root
    with connected(home) as agent:
        assert agent.call("propose", content=LESSON)["ref"].startswith("work//")


def test_a_workspace_that_is_no_folder_is_named(home):
    assert "absent is not a folder" in home.run("mcp", "--workspace", "absent", status=2).stderr


@pytest.mark.parametrize(
    ("sent", "meant"),
    [("/c:/code/shop", "c:/code/shop"), ("/D:/", "D:/"), ("C:\\shop", "C:\\shop"), ("/c/code", "/c/code")],
)
def test_cursor_s_windows_paths_lose_the_slash_before_the_drive(sent, meant):
    call = {"hook_event_name": "preToolUse", "tool_name": "Write", "tool_input": {"file_path": sent}}
    event = CURSOR.read_event(call | {"cwd": "", "workspace_roots": [sent]})
    assert (event["cwd"], event["files"]) == (meant, [meant])


def test_a_note_at_a_prompt_is_put_where_each_copilot_looks(home):
    home.write("port.md", NOTE)
    reply = hook(home, "copilot", hook_event_name="UserPromptSubmit", prompt=PROMPT)
    assert NOTE in reply["additionalContext"]
    assert NOTE in reply["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    ("agent", "name", "key"),
    [("cursor", "postToolUseFailure", "additional_context"), ("copilot", "PostToolUseFailure", "additionalContext")],
)
def test_a_failed_call_gets_its_note_unless_it_was_stopped(home, agent, name, key):
    home.write("folders.md", "---\ncommands: [mkdir]\n---\nName folders after herons.")
    call = {"hook_event_name": name, "tool_name": "Shell", "tool_input": {"command": "mkdir a/b"}, "error": "No a"}
    assert hook(home, agent, is_interrupt=True, **call) == {}
    assert "herons" in hook(home, agent, **call)[key]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("No such file\n<shellId: 0 completed with exit code 1>", "No such file"),
        ("No such file\n<exited with exit code 10>\n", "No such file"),
        ("Fine\n<shellId: 0 completed with exit code 0>", ""),
        ("<exited with exit code 1>\nStill running", ""),
    ],
)
def test_copilot_cli_tells_of_a_failed_command_in_the_last_line_of_a_success(text, error):
    call = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}}
    assert COPILOT.read_event(call | {"tool_result": {"text_result_for_llm": text}})["error"] == error
    older_call = {"toolName": "bash", "toolArgs": '{"command": "make"}', "toolResult": {"textResultForLlm": text}}
    assert COPILOT.read_event(older_call)["error"] == error


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_what_0_2_0_installed_is_upgraded_and_is_removed_either_way(home, is_upgraded):
    cursor_events = ("sessionStart", "beforeShellExecution", "preToolUse", "postToolUse", "preCompact")
    copilot_events = ("SessionStart", "PreToolUse", "PostToolUse", "SubagentStart", "PreCompact")
    write(home.cwd / ".cursor/hooks.json", old_hooks("cursor", *cursor_events))
    write(home.cwd / ".cursor/mcp.json", json.dumps({"mcpServers": {"sidecar": OLD_SERVER}}))
    write(home.cwd / ".github/hooks/sidecar.json", old_hooks("copilot", *copilot_events))
    write(home.cwd / ".vscode/mcp.json", json.dumps({"servers": {"sidecar": OLD_SERVER}}))
    if is_upgraded:
        for agent in ("cursor", "copilot"):
            home.run("install", agent, "--scope", "team", "--yes")
        assert "--workspace" in read(home, "work/.cursor/mcp.json")["mcpServers"]["sidecar"]["args"]
        assert list(read(home, "work/.cursor/hooks.json")["hooks"]) == [*cursor_events, "postToolUseFailure"]
        assert "UserPromptSubmit" in read(home, "work/.github/hooks/sidecar.json")["hooks"]
        assert read(home, "work/.github/mcp.json")["mcpServers"]["sidecar"]["args"] == ["mcp"]
        assert not (home.cwd / ".mcp.json").exists()
    for agent in ("cursor", "copilot"):
        home.run("uninstall", agent, "--scope", "team", "--yes")
    assert (snapshot(home.cwd), found(home)) == ({}, [])


def test_a_workspace_that_a_person_has_named_stays(home):
    theirs = {"command": "sidecar", "args": ["mcp", "--workspace", "shop"]}
    write(home.cwd / ".cursor/mcp.json", json.dumps({"mcpServers": {"sidecar": theirs}}))
    home.run("install", "cursor", "--scope", "team", "--yes")
    assert read(home, "work/.cursor/mcp.json")["mcpServers"]["sidecar"] == theirs


def test_the_server_in_a_shared_mcp_json_stays_until_its_last_agent_goes(home):
    write(home.cwd / ".mcp.json", json.dumps(THEIR_SERVERS))
    home.run("install", "copilot", "--scope", "team", "--yes")
    assert "sidecar" in read(home, "work/.mcp.json")["mcpServers"]
    home.run("install", "claude-code", "--scope", "team", "--yes")
    home.run("uninstall", "copilot", "--scope", "team", "--yes")
    assert "sidecar" in read(home, "work/.mcp.json")["mcpServers"]
    home.run("uninstall", "claude-code", "--scope", "team", "--yes")
    assert read(home, "work/.mcp.json") == THEIR_SERVERS
