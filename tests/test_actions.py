"""Notes that come at a tool call, and guards."""

import json
import subprocess
from pathlib import Path, PureWindowsPath

import pytest

from sidecar import __version__
from sidecar.actions.matching import Action
from sidecar.agents.install.plan import hook_command
from sidecar.agents.known.claude import AGENT as CLAUDE
from sidecar.agents.known.claude import posix_path
from sidecar.agents.known.codex import AGENT as CODEX
from sidecar.agents.known.gemini import AGENT as GEMINI
from tests.home import refs, snapshot, write
from tests.test_agent_hook import NOTE, PROMPT, ask, context, run, serve, sockets, start  # noqa: F401

RULE = "Use pnpm here."


def rule(home, keys="commands: [npm install]", name="pnpm.md", text=RULE):
    return home.write(name, f"---\n{keys}\n---\n{text}")


def call(home, command, agent="claude", event="PreToolUse", tool="Bash", **fields):
    given = {"command": command} if isinstance(command, str) else command
    sent = {"session_id": "s", "cwd": str(home.cwd), "hook_event_name": event, "tool_name": tool, "tool_input": given}
    return run(home, agent, input=json.dumps(sent | fields).encode())


def decision(output):
    return output.get("hookSpecificOutput", {}).get("permissionDecision")


@pytest.mark.parametrize(
    ("entry", "line", "matches"),
    [
        ("npm install", "cd web && CI=1 ./bin/npm install x | tail", True),
        ("npm install", 'bash -lc "npm install"', True),
        ("npm install", "sudo -u ci env A=1 timeout 5 npm --silent install", True),
        ("npm install", "x=$(npm install)", True),
        ("npm install", "if true; then (npm 'install'); fi", True),
        ("npm install", "npm.cmd install", True),
        ("npm install", 'git commit -m "npm install"', False),
        ("npm install", "echo npm install", False),
        ("npm install", "cat <<EOF\nnpm install\nEOF", False),
        ("npm install", "pnpm install # npm install", False),
        ("npm install", "npm test; make install", False),
        ("git push --force", "git push origin main --force", True),
        ("git push --force", "git push 2>&1 --force", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push --force*", "git push --force-with-lease", True),
        ("git push --force", "git --force push", False),
    ],
)
def test_a_shell_line_is_parsed(entry, line, matches):
    assert bool(Action(line, (), True, "/w", "/w").match([entry], [])) == matches


@pytest.mark.parametrize("with_server", [False, True])
def test_a_note_comes_once_a_session_with_a_receipt(home, sockets, with_server):  # noqa: F811
    rule(home)
    if with_server:
        serve(home, sockets)
    first = call(home, "npm install left-pad")
    assert RULE in context(first) and not decision(first)
    assert (call(home, "npm install"), call(home, "npm test", session_id="t")) == ({}, {})
    assert RULE in context(call(home, "npm install", session_id="t"))
    assert [each["hook"] for each in home.json("receipts")["receipts"]] == ["action_inject"] * 2


def test_a_guard_stops_the_call_each_time_and_never_by_its_old_text(home):
    path = rule(home, "commands: [npm install]\nguard: deny")
    for output in (call(home, "npm install") for _ in range(2)):
        assert decision(output) == "deny" and RULE in output["hookSpecificOutput"]["permissionDecisionReason"]
    rule(home, "commands: [yarn add]\nguard: ask")
    assert (call(home, "npm install"), decision(call(home, "yarn add x"))) == ({}, "ask")
    path.unlink()
    assert call(home, "yarn add x") == {}
    rule(home, "commands: [bun add]\nguard: deny", "new/bun.md")
    assert decision(call(home, "bun add x")) == "deny"


def test_a_guard_on_paths_stops_writes_and_not_reads(home):
    rule(home, 'paths: ["gen/**"]\nguard: deny')
    file = {"file_path": str(home.cwd / "gen/a.py")}
    read = call(home, file, tool="Read")
    assert RULE in context(read) and not decision(read)
    patch = "*** Begin Patch\n*** Update File: gen/a.py\n*** End Patch"
    writes = [call(home, file, tool="Edit"), call(home, patch, "codex", tool="apply_patch"), call(home, "ls > gen/a")]
    assert list(map(decision, writes)) == ["deny"] * 3
    assert (call(home, "cat gen/a.py"), call(home, {"file_path": "src/a.py"}, tool="Write")) == ({}, {})


def test_a_long_guard_still_stops_the_call(home):
    rule(home, "commands: [npm install]\nguard: deny", text="雪" * 9_000)
    assert decision(call(home, "npm install", "codex")) == "deny"


def test_each_agent_is_answered_in_its_own_way(home):
    rule(home, "commands: [npm install]\nguard: ask")
    codex = call(home, "npm install", "codex")
    assert decision(codex) == "deny" and "cannot ask" in codex["hookSpecificOutput"]["permissionDecisionReason"]
    assert call(home, "npm install", "gemini", "BeforeTool", "run_shell_command")["decision"] == "deny"
    cursor = {"hook_event_name": "beforeShellExecution", "command": "npm install", "workspace_roots": [str(home.cwd)]}
    assert run(home, "cursor", input=json.dumps(cursor).encode())["permission"] == "ask"
    copilot = {"toolName": "bash", "toolArgs": '{"command": "npm install"}', "cwd": str(home.cwd), "timestamp": 1}
    for installed_for in ("copilot", "claude"):
        assert run(home, installed_for, input=json.dumps(copilot).encode())["permissionDecision"] == "ask"


def test_nothing_is_recorded_where_the_agent_would_drop_it(home):
    rule(home)
    home.write("port.md", NOTE)
    assert call(home, "npm install", "gemini", "BeforeTool", "run_shell_command") == {}
    assert ask(home, hook_event_name="beforeSubmitPrompt", conversation_id="c") == {}
    assert home.json("receipts")["receipts"] == []
    assert RULE in context(call(home, "npm install", "gemini", "AfterTool", "run_shell_command"))
    assert RULE in call(home, "npm install", event="postToolUse", conversation_id="c")["additional_context"]


def test_an_untrusted_workspace_and_broken_settings_guard_nothing(home):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/a.md", f"---\ncommands: [npm install]\nguard: deny\n---\n{RULE}")
    assert call(home, "npm install") == {}
    home.run("trust", "--yes")
    assert decision(call(home, "npm install")) == "deny"
    home.configure("[broken")
    assert call(home, "npm install") == {}


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_call_that_matches_nothing_writes_nothing(home, is_indexed):
    rule(home)
    if is_indexed:
        home.run("index")
    before = snapshot(home.root)
    assert call(home, "echo npm install") == {}
    assert snapshot(home.root) == before
    assert not (is_indexed and home.hook_did_the_work)


def test_the_method_decides_and_explain_takes_a_command_or_a_file(home):
    rule(home, 'commands: [npm install]\npaths: ["web/**"]\nguard: deny')
    server = home.serve()
    result = server.call("hook/run", event="tool.pre", tool={"name": "shell", "command": "npm install"})
    assert (result["decision"], refs(result["delivered"])) == ("deny", ["main//pnpm"])
    explained = home.run("explain", "--command", "npm install").stdout
    assert " ".join(explained.split()) == "guard: deny main//pnpm by command: matched npm install"
    assert refs(home.json("explain", "--files", "web/a.ts")["delivered"]) == ["main//pnpm"]
    assert home.json("explain", "--command", "npm test")["delivered"] == []


@pytest.mark.parametrize(
    ("asked", "said"),
    [(["--command", "npm test"], "no guard stops it"), (["--file", "a.ts"], "no guard stops it"), (["hi"], "generic")],
)
def test_explain_words_a_silence_for_what_was_asked(home, asked, said):
    rule(home)
    assert said in home.run("explain", *asked).stdout


def test_lint_names_a_trigger_for_nearly_everything_and_a_bad_guard(home):
    rule(home, 'commands: ["*"]', "a.md", "One.")
    rule(home, 'paths: ["**"]\nguard: deny', "b.md", "Two.")
    rule(home, "commands: [npm ci]\nguard: allow", "c.md", "Three.")
    rule(home)
    found = home.serve().call("knowledge/lint")["problems"]
    assert [(Path(each["path"]).stem, each["code"]) for each in found] == [
        ("a", "broad-trigger"),
        ("b", "broad-trigger"),
        ("c", "bad-guard"),
    ]


def test_an_allowlist_without_the_hook_is_named(home):
    rule(home)
    home.configure('[hooks]\nallowlist = ["memory_inject", "cli_confirm"]')
    assert call(home, "npm install") == {}
    assert "action_inject" in home.run("install", "codex", "--yes").stderr
    assert "action_inject" in home.run("doctor").stdout


def test_a_sub_agent_has_its_own_record_and_gets_the_pins(home):
    rule(home)
    home.write("pin.md", "---\npinned: true\n---\nBe brief.")
    assert "Be brief." in context(start(home))
    assert "Be brief." in context(ask(home, "codex", hook_event_name="SubagentStart", agent_id="a"))
    assert RULE in context(call(home, "npm install", "codex", agent_id="a"))
    assert RULE in context(call(home, "npm install", "codex"))


def test_only_a_real_compaction_resets_a_gemini_session(home):
    home.write("port.md", NOTE)
    home.write("pin.md", "---\npinned: true\n---\nBe brief.")
    assert start(home, "clear", agent="gemini") == {}
    given = context(ask(home, "gemini"))
    assert "Be brief." in given and NOTE in given
    ask(home, "gemini", hook_event_name="PreCompress", trigger="auto")
    assert ask(home, "gemini") == {}
    summary = str(write(home.root / "t.jsonl", '{"content": "<state_snapshot>So far</state_snapshot>"}'))
    assert [bool(ask(home, "gemini", transcript_path=summary)) for _ in range(2)] == [True, False]
    assert ask(home, "gemini", session_id="t", prompt=f"<hook_context>{PROMPT}</hook_context>\n\nhi").keys()
    assert NOTE in context(ask(home, "gemini", session_id="t"))


def test_imports_are_left_out_only_for_an_agent_that_follows_them(home):
    home.cwd = home.bundle
    home.write("port.md", NOTE)
    home.write("AGENTS.md", "See @port.md")
    home.write(".claude/CLAUDE.md", "See @../port.md")
    assert [NOTE in context(ask(home, each, session_id=each)) for each in ("claude", "codex")] == [False, True]


def test_an_older_installation_is_named_by_doctor_and_upgraded(home):
    old = {each: [{"hooks": [{"type": "command", "command": "sidecar-hook codex"}]}] for each in list(CODEX.events)[:2]}
    write(home.root / ".codex/hooks.json", json.dumps({"hooks": old}))
    assert "sidecar install codex" in home.run("doctor").stdout
    home.run("install", "codex", "--yes")
    assert "sidecar install codex" not in home.run("doctor").stdout


def test_claude_codes_server_is_keyed_by_the_main_checkout(home):
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "First")
    home.git("worktree", "add", home.root / "tree")
    home.run("install", "claude-code", "--yes", cwd=home.root / "tree")
    assert list(json.loads((home.root / ".claude.json").read_text())["projects"]) == [str(home.cwd)]


def test_an_installed_command_is_harmless_where_the_program_is_missing():
    done = subprocess.run(hook_command("/gone/sidecar-hook", GEMINI, is_powershell=False), shell=True, stdout=-1)
    assert (done.returncode, done.stdout) == (0, b"")


def test_windows_gets_its_own_quoting_and_paths():
    command = hook_command("C:/Ann's tools/sidecar-hook.exe", CODEX, is_powershell=True)
    assert command == "& 'C:/Ann''s tools/sidecar-hook.exe' codex; exit 0"
    assert posix_path(PureWindowsPath(r"C:\notes\kb")) == "/c/notes/kb"


@pytest.mark.parametrize(
    ("agent", "manifest"), [(CLAUDE, ".claude-plugin/plugin.json"), (GEMINI, "gemini-extension.json")]
)
def test_a_shipped_plugin_has_the_hooks_that_install_writes(home, agent, manifest):
    folder = Path(__file__).parents[1] / "clients" / agent.name
    home.run("install", agent.name, "--scope", "team", "--yes")
    installed = json.loads((home.cwd / f".{agent.dialect}/settings.json").read_text())
    assert json.loads((folder / "hooks/hooks.json").read_text())["hooks"] == installed["hooks"]
    assert json.loads((folder / manifest).read_text())["version"] == __version__
