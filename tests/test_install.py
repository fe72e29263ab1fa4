import json
import re
import shlex
import subprocess
import sys
import tomllib
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.agents.install import json_edit
from sidecar.agents.install.installed import installations
from sidecar.agents.install.plan import connecting
from sidecar.agents.install.settings_files import save
from sidecar.agents.install.targets import target
from sidecar.agents.known.codex import AGENT as CODEX
from sidecar.agents.permissions import GUARDED
from sidecar.api.table import COMMAND_POWERS
from sidecar.cli.root import root
from sidecar.config import load
from tests.home import snapshot, write
from tests.wire import SIDECAR

HOOK_FILES = {
    "claude-code": "work/.claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".copilot/hooks/sidecar.json",
    "opencode": "config/opencode/plugins/sidecar.js",
}
THEIRS = {"type": "command", "command": "notify-send done"}
every_agent = pytest.mark.parametrize("agent", HOOK_FILES)


@pytest.fixture(autouse=True)
def no_real_agent(home):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        home.env.pop(variable, None)


def read(home, name):
    return json.loads((home.root / name).read_bytes())


def settings(home):
    return {name: data for name, data in snapshot(home.root).items() if not name.startswith(("cache", "data", "state"))}


def found(home):
    return installations(load.load(home.cwd, home.env))


def hooked(command, *events):
    return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}] for event in events}})


@pytest.mark.parametrize(
    ("agent", "events", "timeout"),
    [
        ("claude-code", ["UserPromptSubmit", "SessionStart", "PreToolUse", "PostToolUseFailure", "SubagentStart"], 10),
        ("codex", ["UserPromptSubmit", "SessionStart", "PreToolUse", "SubagentStart"], 10),
        ("gemini", ["BeforeAgent", "SessionStart", "PreCompress", "BeforeTool", "AfterTool"], 10_000),
    ],
)
def test_the_installed_command_delivers_a_note(home, agent, events, timeout):
    home.write("memories/vpn.md", "Staging deploys hang unless the WireGuard tunnel is up.\n")
    home.run("install", agent, "--yes")
    hooks = read(home, HOOK_FILES[agent])["hooks"]
    assert list(hooks) == events
    [handler] = hooks[events[0]][0]["hooks"]
    assert handler["timeout"] == timeout
    prompt = "why do staging deploys hang without the WireGuard tunnel?"
    event = json.dumps({"session_id": "s", "cwd": str(home.cwd), "hook_event_name": events[0], "prompt": prompt})
    done = subprocess.run(handler["command"], shell=True, env=home.env, input=event, capture_output=True, text=True)
    assert "WireGuard" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert [(each.agent, each.problem) for each in found(home)] == [(agent, None)]


@every_agent
def test_a_second_install_changes_nothing_and_uninstall_leaves_nothing(home, agent):
    before = settings(home)
    home.run("install", agent, input="y\n")
    once = settings(home)
    assert once != before
    assert "already connected" in home.run("install", agent).stdout
    assert settings(home) == once
    home.run("uninstall", agent, "--yes")
    assert settings(home) == before


def test_the_items_added_to_one_list_are_shown_under_one_heading(home):
    shown = home.run("install", "claude-code", "--dry-run", "--yes").stdout
    assert shown.count("@@ permissions.ask") == 1
    assert '@@ permissions.allow\n+"Bash(sidecar show *)"\n+"Bash(sidecar search *)"\n' in shown


def test_nothing_is_written_without_consent(home):
    before = settings(home)
    assert "sidecar-hook claude" in home.run("install", "claude-code", "--dry-run", "--yes").stdout
    assert "--yes" in home.run("install", "claude-code", status=1).stderr
    home.run("install", "claude-code", input="n\n", status=1)
    assert settings(home) == before


def test_claude_code_gets_the_server_for_this_person_in_this_project(home):
    home.git("init")
    assert ".gitignore" in home.run("install", "claude-code", "--yes").stderr
    assert read(home, ".claude.json")["projects"][str(home.cwd)]["mcpServers"]["sidecar"]["args"] == ["mcp"]
    assert not (home.cwd / ".mcp.json").exists()


@every_agent
def test_team_files_hold_no_path_of_this_machine(home, agent):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "knowledge-base"\n')
    home.run("install", agent, "--scope", "team", "--yes")
    written = b"".join(snapshot(home.cwd).values()).decode()
    assert re.search('"sidecar-hook[ "]', written)
    assert str(home.root) not in written and sys.prefix not in written
    assert not list(home.root.glob(".*"))


@pytest.mark.parametrize(
    ("agent", "variable", "names"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", {"settings.json", ".claude.json"}),
        ("codex", "CODEX_HOME", {"hooks.json", "config.toml", "rules/sidecar.rules"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json", ".gemini/policies/sidecar.toml"}),
    ],
)
def test_relocated_settings_are_followed(home, agent, variable, names):
    home.env[variable] = str(home.root / "moved")
    home.run("install", agent, "--scope", "user", "--yes")
    assert set(snapshot(home.root / "moved")) == names
    assert not list(home.root.glob(".*"))


@pytest.mark.parametrize("indent", [None, 4, "\t"])
def test_a_linked_windows_file_comes_back_byte_for_byte(home, indent):
    theirs = {"z": "é", "env": {"PIN": "hunter2"}, "hooks": {"SessionStart": [{"hooks": [THEIRS]}]}, "a": 1.5}
    original = ("\ufeff" + json.dumps(theirs, indent=indent) + "\n").replace("\n", "\r\n").encode()
    real, link = write(home.root / "dotfiles/gemini.json", original), home.root / HOOK_FILES["gemini"]
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    assert "hunter2" not in home.run("install", "gemini", "--yes").stdout
    assert json.loads(real.read_bytes())["hooks"]["SessionStart"][0] == {"hooks": [THEIRS]}
    assert real.read_bytes().count(b"\n") == real.read_bytes().count(b"\r\n")
    home.run("uninstall", "gemini", "--yes")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (original, 0o640, True)


@pytest.mark.parametrize(
    ("agent", "name", "original"),
    [
        ("gemini", ".gemini/settings.json", '{\n  // mine\n  "url": "http://x/*" /* a */ // b\n}\n'),
        ("codex", ".codex/config.toml", '# mine\nmodel = "x"  # why\n'),
        ("codex", ".codex/config.toml", '[mcp_servers.a]\ncommand = "a"\n\n# about tui\n[tui]\nx = 1\n'),
    ],
)
def test_comments_survive(home, agent, name, original):
    path = write(home.root / name, original)
    home.run("install", agent, "--yes")
    assert '"mcp"' in path.read_text()
    home.run("uninstall", agent, "--yes")
    assert path.read_text() == original


def test_a_new_table_swallows_no_key_that_follows_dotted_ones(home):
    path = write(home.root / ".codex/config.toml", original := 'mcp_servers.a.command = "a"\nmodel = "x"\n')
    home.run("install", "codex", "--yes")
    merged = tomllib.loads(path.read_text())
    assert (merged["model"], list(merged["mcp_servers"])) == ("x", ["a", "sidecar"])
    home.run("uninstall", "codex", "--yes")
    assert tomllib.loads(path.read_text()) == tomllib.loads(original)


def test_uninstall_keeps_what_was_added_after_ours(home):
    home.run("install", "codex", "--yes")
    config, rules, hooks = (
        home.root / ".codex" / name for name in ("config.toml", "rules/sidecar.rules", "hooks.json")
    )
    write(config, config.read_text() + "\n# about tui\n[tui]\nx = 1\n")
    write(rules, rules.read_text() + '\nprefix_rule(pattern = ["ls"])\n')
    shared = json.loads(hooks.read_text())
    shared["hooks"]["SessionStart"][0]["hooks"].append(THEIRS)
    write(hooks, json.dumps(shared))
    home.run("uninstall", "codex", "--yes")
    assert config.read_text().strip() == "# about tui\n[tui]\nx = 1"
    assert rules.read_text().strip() == 'prefix_rule(pattern = ["ls"])'
    assert json.loads(hooks.read_text()) == {"hooks": {"SessionStart": [{"hooks": [THEIRS]}]}}


@pytest.mark.parametrize(
    "content", ['{"a": 1,}', "[]", '{"projects": []}', "// no\n{}", "[" * 100_000], ids=lambda text: text[:16]
)
def test_a_file_that_cannot_be_parsed_is_refused_before_any_is_written(home, content):
    write(home.root / ".claude.json", content)
    before = settings(home)
    assert ".claude.json cannot be read" in home.run("install", "claude-code", "--yes", status=1).stderr
    assert settings(home) == before


def test_another_server_of_the_same_name_is_neither_replaced_nor_removed(home):
    write(home.root / ".codex/config.toml", '[mcp_servers.sidecar]\ncommand = "envoy"\n')
    before = settings(home)
    assert "another MCP server" in home.run("install", "codex", "--yes", status=1).stderr
    home.run("uninstall", "codex", "--yes")
    assert settings(home) == before


def test_an_outdated_path_is_reported_and_then_updated(home):
    write(home.root / ".codex/hooks.json", hooked("'/old venv/sidecar-hook' codex", *CODEX.events))
    old = '[mcp_servers.sidecar]\ncommand = "/old/sidecar"\nargs = ["mcp"]\nenv = { PIN = "hunter2" }\n'
    config = write(home.root / ".codex/config.toml", old)
    [stale] = found(home)
    assert "/old venv/sidecar-hook" in stale.problem and stale.remedy == "Run: sidecar install codex"
    home.run("install", "codex", "--yes")
    assert found(home)[0].problem is None
    assert len(read(home, ".codex/hooks.json")["hooks"]["SessionStart"]) == 1
    assert "/old/" not in config.read_text() and "hunter2" in config.read_text()
    assert "hunter2" not in home.run("uninstall", "codex", "--yes").stdout


def test_a_hook_inside_a_persons_own_command_is_left_alone(home):
    path = write(home.root / ".codex/hooks.json", original := hooked("uv run sidecar-hook codex", *CODEX.events))
    home.run("install", "codex", "--yes")
    assert "still runs the hook" in home.run("uninstall", "codex", "--yes").stderr
    assert path.read_text() == original


def test_a_missing_event_and_a_broken_file_are_reported(home):
    assert found(home) == []
    write(home.root / ".codex/hooks.json", hooked("uv run sidecar-hook codex", "SessionStart"))
    write(home.root / ".gemini/settings.json", "{")
    codex, gemini = found(home)
    assert "UserPromptSubmit" in codex.problem and "line 1" in gemini.problem


def test_a_path_with_spaces_and_quotes_is_one_word(home, monkeypatch):
    for name in ("sidecar", "sidecar-hook"):
        (script := write(home.root / "Ann's tools" / name, "")).chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script.with_name("python")))
    config = load.load(home.cwd, home.env)
    save(connecting(config, target(config, CODEX, "user"), with_rules=False))
    command = read(home, ".codex/hooks.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    assert shlex.split(command) == [str(script), "codex;", "exit", "0"]


def test_claude_codes_rules_ask_and_can_be_declined(home):
    home.run("install", "claude-code", "--yes", "--no-permissions")
    assert "permissions" not in read(home, HOOK_FILES["claude-code"])
    home.run("install", "claude-code", "--yes")
    [(decision, rules), (other_decision, _)] = read(home, HOOK_FILES["claude-code"])["permissions"].items()
    assert other_decision == "allow"
    assert decision == "ask" and f"Edit(/{home.bundle}/**)" in rules
    assert any(fnmatchcase("Bash(uv run sidecar proposal accept 3fa2)", rule) for rule in rules)
    assert not any(fnmatchcase("Bash(sidecar search vpn)", rule) for rule in rules)


def test_geminis_rules_match_an_accept_and_an_edit_of_a_bundle(home):
    home.run("install", "gemini", "--yes")
    shell, edit, *_ = tomllib.loads((home.root / ".gemini/policies/sidecar.toml").read_text())["rule"]
    assert re.match(shell["commandRegex"], "sidecar proposal drain")
    assert not re.match(shell["commandRegex"], "sidecar proposal list")
    assert re.search(edit["argsPattern"], f'{{"file_path":"{home.bundle}/memories/vpn.md"}}')
    assert not re.search(edit["argsPattern"], f'{{"file_path":"{home.cwd}/README.md"}}')


@pytest.mark.parametrize("words", GUARDED)
def test_every_guarded_command_exists(words):
    command = root()
    for word in words.split():
        command = command.get_command(None, word)
    assert command


def test_every_command_says_what_it_may_do():
    def leaves(command, words):
        if not hasattr(command, "list_commands"):
            return [" ".join(words)]
        inside = command.list_commands(None)
        return [leaf for name in inside for leaf in leaves(command.get_command(None, name), [*words, name])]

    assert set(leaves(root(), [])) == set(COMMAND_POWERS)


def test_what_decides_or_grants_is_guarded_and_what_reads_or_proposes_is_not():
    assert {"hook disable", "install", "trust", "proposal reject", "proposal draft", "learn"} <= set(GUARDED)
    assert not {"show", "search", "proposal create", "feedback", "cues"} & set(GUARDED)


def test_claude_code_may_follow_a_lead_without_asking_until_uninstall(home):
    path = write(home.root / HOOK_FILES["claude-code"], original := '{"permissions": {"allow": ["Bash(ls *)"]}}')
    home.run("install", "claude-code", "--yes")
    assert read(home, HOOK_FILES["claude-code"])["permissions"]["allow"] == [
        "Bash(ls *)",
        "Bash(sidecar show *)",
        "Bash(sidecar search *)",
        "Bash(sidecar history show *)",
        "Bash(sidecar history search *)",
        "mcp__sidecar__show",
        "mcp__sidecar__search",
        "mcp__sidecar__history_show",
        "mcp__sidecar__history_search",
    ]
    home.run("uninstall", "claude-code", "--yes")
    assert path.read_text() == original


def test_gemini_may_follow_a_lead_without_asking(home):
    home.run("install", "gemini", "--yes")
    rules = tomllib.loads((home.root / ".gemini/policies/sidecar.toml").read_text())["rule"]
    shell, *tools = [rule for rule in rules if rule["decision"] == "allow"]
    assert shell["commandPrefix"] == [
        "sidecar show",
        "sidecar search",
        "sidecar history show",
        "sidecar history search",
    ]
    assert {rule["mcpName"] for rule in tools} == {"sidecar"}
    assert [rule["toolName"] for rule in tools] == ["show", "search", "history_show", "history_search"]


def test_codexs_older_rules_are_replaced_by_ones_that_allow_following_a_lead(home):
    older = 'prefix_rule(pattern = [["sidecar"], "trust"], decision = "prompt")'
    path = write(home.root / ".codex/rules/sidecar.rules", f"# Added by sidecar install\n{older}\n")
    home.run("install", "codex", "--yes")
    assert path.read_text().count('"trust"') == 1
    allowed = re.findall(r'\], (".*")\], decision = "allow"', path.read_text())
    assert allowed == ['"search"', '"history", "show"', '"history", "search"']


def test_an_edit_made_while_the_person_reads_is_kept(home):
    path = write(home.root / ".gemini/settings.json", '{"theme": "old"}')
    command = [*SIDECAR, "install", "gemini"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=home.cwd, env=home.env, **pipes) as process:
        process.stderr.read(1)
        write(path, '{"theme": "new"}')
        process.communicate(b"y\n")
    assert read(home, ".gemini/settings.json").keys() == {"theme", "hooks", "mcpServers"}
    assert '"new"' in path.read_text()


values = st.recursive(
    st.integers() | st.text('/*"\\,}é\n'), lambda inner: st.lists(inner) | st.dictionaries(st.text("/a:"), inner)
)


@given(st.dictionaries(st.text("/a:"), values, min_size=1), values, st.sampled_from([None, 0, 2]), st.booleans())
def test_splicing_json_changes_only_the_member_named(data, value, indent, has_comments):
    def parsed(text):
        return json.loads(json_edit.without_comments(text))

    text = json.dumps(data, indent=indent).replace("\n", " // ,}\n" if has_comments else "\n")
    added = json_edit.put(text, ["new"], value)
    assert parsed(added) == {**data, "new": value}
    assert json_edit.remove(added, ["new"]) == text
    for key in data:
        assert parsed(json_edit.remove(text, [key])) == {other: data[other] for other in data if other != key}
