"""`instructions adopt`: prohibitions in instruction files become proposed guards."""

import json
import shlex
import shutil
import subprocess
import sysconfig

import pytest

from sidecar.instructions.adopt_rules import prohibitions
from sidecar.notes import note, sources
from tests.core import Core
from tests.home import write
from tests.test_consent import at_a_terminal

RULE = "Never run `npm install`."
AGENTS = f"# Rules\n\n- {RULE} Use `pnpm add`.\n- Do not edit `src/gen/` by hand.\n"
GENERATED = {
    "rule": "Do not edit src/gen by hand.",
    "quotes": [{"id": 0, "quote": "Do not edit `src/gen/` by hand."}],
    "paths": ["src/gen/**"],
    "guard": True,
}


@pytest.fixture
def repository(home):
    write(home.cwd / "AGENTS.md", AGENTS)
    write(home.cwd / "sidecar.toml", 'defaultWriteTarget = "project"\n[bundles.project]\npath = "notes"\n')
    (home.cwd / "notes").mkdir()
    home.run("trust", "--yes")
    return home.cwd


def adopt(server, **params):
    return server.call("instructions/adopt", **params)


def reasons(result):
    return " ".join(skipped["reason"] for skipped in result["skipped"])


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("Never run `npm install`.", ["npm install"]),
        ("- **NEVER** run `make clean` or `make nuke`: they wipe the cache", ["make clean", "make nuke"]),
        ("Never run `vite` or any other server command.", ["vite"]),
        ("Use `pnpm`, never `npm`.", ["npm"]),
        ("1. IMPORTANT: Don't use\r\n   `git push --force`!\r\n", ["git push --force"]),
        ("Tests are slow. Do not run `tox` here, because it takes an hour.", ["tox"]),
        ("## Examples\n\nNever run `a1`.\n\n## Rules\n\nNever run `b1`.", ["b1"]),
        ("Never run the following:\n\n- `tox`\n- `make a` (slow)\n\nRun:\n\n- `make b`", ["tox", "make a"]),
        ("We use uv. **Do NOT use these commands:**\n1. `pip install` → use `uv add`\n2. `any`", ["pip install"]),
        ("- Never:\n  - run `tox`\n    - `nox`\n- `make a`", ["tox"]),
        ("Never run any of these: `tox`, `nox`.", ["tox", "nox"]),
        ("Never run the following on main:\n\n- `tox`", []),
        ("Never run these:\n\n- `tox` without `-e`\n- `nox`. Unless asked.\n- Use `make a`", []),
        ("Never run `tox`. Use these:\n\n- `nox`", ["tox"]),
        ("Never run `tox`, use:\n\n- `nox`", ["tox"]),
        ("Never run `deploy` without `--check`.", []),
        ("Never run `git push` on main.", []),
        ("Never run `deploy`; ask first if you must.", []),
        ("Never run `deploy`. Unless you are asked to.", []),
        ("If CI is red, never run `deploy`.", []),
        ("When releasing:\n\n- Never run `npm test`.", []),
        ("For example:\n\n- Never run `npm test`.", []),
        ('Write rules such as "Never run `rm -rf`."', []),
        ("```\nNever run `npm install`.\n```\n\n    Never run `yarn`.", []),
        ("<!--\nNever run `npm install`.\n-->", []),
        ("Never use `any`. Do not use `console.log`.", []),
        ("Don't forget to run `make lint`.", []),
        ("Never run `pytest` directly. Use `pytest -x`.", []),
    ],
)
def test_the_rules_take_only_plain_prohibitions_of_a_command(text, commands):
    found = list(prohibitions(text))
    assert [command for finding in found for command in finding.commands] == commands
    assert all(finding.quotes[0].quote in text for finding in found)


def test_each_prohibition_of_a_paragraph_keeps_its_own_advice():
    found = prohibitions("Never run `yarn`. Use `pnpm`. Never run `tox`. The docs are in docs/.")
    assert [finding.rule for finding in found] == ["Never run `yarn`. Use `pnpm`.", "Never run `tox`."]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "lines",
    [
        ["These are slow:", "", "- `tox`", "", "Never run the following:", "", "- `tox`"],
        ["---", "title: Rules", "---", "> Never run `tox`.", "", "Tests are slow.", "Never run `tox`."],
    ],
)
def test_a_guard_cites_the_line_of_its_rule_though_the_same_words_stand_earlier(home, repository, lines, line_end):
    write(repository / "AGENTS.md", line_end.join(lines))
    with Core(home) as core:
        [guard] = core.call("instructions/adopt", dryRun=True)["guards"]
    assert guard["line"] == len(lines)


@pytest.mark.parametrize(
    ("guarded", "is_new"), [("src/*/schema.ts", True), ("src/**/schema.ts", False), ("src/**", False)]
)
def test_a_glob_is_already_guarded_only_by_one_that_is_as_deep(home, repository, guarded, is_new):
    write(repository / "notes/generated.md", f'---\npaths: ["{guarded}"]\nguard: deny\n---\nIt is generated.\n')
    with Core(home) as core:
        adopted = core.call("instructions/adopt", lessons=[GENERATED | {"paths": ["src/**/schema.ts"]}], dryRun=True)
    assert bool(adopted["guards"]) == is_new
    assert ("already guarded" in reasons(adopted)) != is_new


def test_a_folder_without_instruction_files_is_named_in_place_of_the_workspace(home, repository):
    with Core(home) as core:
        assert core.call("instructions/adopt", paths=["notes"])["warnings"] == [
            "No instruction file was found in notes."
        ]


def test_an_accepted_guard_stops_the_command_and_its_tests_come_and_go_with_it(home, repository):
    own_cases = b'# Ours\r\n[[case]]\r\nprompt = "hello there"\r\nsilent = true\r\n'
    tests = repository / "sidecar.tests.toml"
    tests.write_bytes(own_cases)
    [id] = home.json("instructions", "adopt")["proposals"]
    assert tests.read_bytes() == own_cases
    home.run("proposal", "accept", id)
    assert "3 of 3 cases pass" in home.run("test").stdout
    assert claude_is_told(home, "npm install left-pad")["permissionDecision"] == "deny"
    assert "permissionDecision" not in claude_is_told(home, "pnpm add left-pad")
    home.run("proposal", "revert", id)
    assert tests.read_bytes() == own_cases
    assert (repository / "AGENTS.md").read_text() == AGENTS


def test_a_forgotten_guard_takes_its_tests_along_and_a_revert_brings_them_back(home, repository):
    write(repository / "AGENTS.md", "Never run the following:\n\n- `tox`\n- `make clean`\n")
    server = home.serve()
    adopted = adopt(server)
    for id in adopted["proposals"]:
        server.call("proposal/accept", id=id)
    forgotten = server.call("knowledge/forget", ref=adopted["guards"][0]["ref"])
    assert [case["failures"] for case in server.call("knowledge/test")["cases"]] == [[]] * 2
    server.call("proposal/revert", id=forgotten["proposalId"])
    assert [case["failures"] for case in server.call("knowledge/test")["cases"]] == [[]] * 4


def test_a_terminal_asks_once_before_the_files_are_sent_and_that_lets_no_prompt_go(home, engine, repository):
    engine.answer(adopt=json.dumps({"lessons": [GENERATED]}))
    status, screen = at_a_terminal(home, "n\n", "instructions", "adopt")
    assert (status, engine.url in screen, engine.requests) == (1, True, [])
    assert "--yes" not in screen
    status, screen = at_a_terminal(home, "y\n", "instructions", "adopt")
    assert (status, len(engine.requests)) == (0, 1)
    assert "warning: The text of" not in screen
    assert home.run("instructions", "adopt").stderr.count("The text of AGENTS.md goes to") == 1
    assert "Go on?" not in at_a_terminal(home, "n\n", "instructions", "adopt")[1]
    assert "Go on?" in at_a_terminal(home, "n\n", "learn")[1]


def claude_is_told(home, command):
    write(home.cwd / "CLAUDE.md", "@AGENTS.md\n")
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "one",
        "cwd": str(home.cwd),
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    hook = shutil.which("sidecar-hook", path=sysconfig.get_path("scripts"))
    done = subprocess.run(
        [hook, "claude"],
        input=json.dumps(event),
        env=home.env,
        cwd=home.cwd,
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})


def test_a_guard_is_stale_only_once_its_words_leave_the_file(home, repository):
    server = home.serve()
    server.call("proposal/accept", id=adopt(server)["proposals"][0])
    for same in ("Be kind. Never run\n`npm install`.", "* **Never** run `npm install`.", "_Never run `npm install`_."):
        write(repository / "AGENTS.md", f"# Other\n\n{same}\n")
        assert server.call("knowledge/doubts")["notes"] == []
    write(repository / "AGENTS.md", "# Other\n")
    assert [note["changedSources"] for note in server.call("knowledge/doubts")["notes"]] == [["AGENTS.md"]]
    assert f"AGENTS.md no longer says: {RULE}" in home.run("doubts").stdout
    assert f'no longer says "{RULE}"' in server.call("knowledge/lint")["problems"][0]["message"]


def test_an_adopted_guard_is_not_said_to_lack_cues(home, repository):
    write(repository / "notes/memories/vpn.md", "Staging needs the VPN.")
    server = home.serve()
    server.call("proposal/accept", id=adopt(server)["proposals"][0])
    assert "project: 1 of 2 notes lack cues" in home.run("doctor").stdout


def test_an_agent_with_only_a_shell_hands_its_findings_back_as_the_brief_says(home, repository):
    command = shlex.split(home.run("instructions", "adopt", "--brief").stdout.splitlines()[-1])
    assert json.loads(command[-1]).keys() >= GENERATED.keys()
    assert [guard["paths"] for guard in home.json(*command[1:-1], json.dumps(GENERATED))["guards"]] == [["src/gen/**"]]
    assert "--lesson" in home.run(*command[1:-1], "no JSON", status=2).stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_with_no_workspace_or_engine_a_run_gives_the_line_and_the_ways_to_more(home, line_end):
    write(home.cwd / "AGENTS.md", AGENTS.replace("\n", line_end))
    result = home.json("instructions", "adopt", "--dry-run")
    assert [guard["line"] for guard in result["guards"]] == [3]
    assert [warning.rpartition(": ")[2] for warning in result["warnings"]] == [
        "sidecar engine add AGENT",
        "sidecar init",
    ]


def test_a_guard_that_is_still_true_without_its_words_loses_that_source(tmp_path):
    content = '---\nsources: [AGENTS.md]\nsourceQuotes:\n  AGENTS.md: "Use pnpm."\n---\nUse pnpm.\n'
    for written, kept in (("Use pnpm. Be kind.", ["AGENTS.md"]), ("Be kind.", [])):
        write(tmp_path / "AGENTS.md", written)
        facts = note.parse("pnpm.md", sources.vouched_for(tmp_path, tmp_path, content).encode()).facts
        assert [source for source, _ in facts.source_quotes] == kept
        assert sources.changed(tmp_path, facts) == []


def test_a_second_run_proposes_only_what_is_new(home, repository):
    write(repository / "notes/yarn.md", "---\ncommands: [yarn]\nguard: deny\n---\nWe use pnpm.\n")
    rules = "- Never run `make a`.\n- Never run `make b`.\n- Never run `make c`.\n- Never run `yarn add`.\n"
    write(repository / "AGENTS.md", rules)
    server = home.serve()
    dry = adopt(server, dryRun=True)
    assert (len(dry["guards"]), dry["proposals"]) == (3, [])
    accepted, rejected, _ = adopt(server)["proposals"]
    server.call("proposal/accept", id=accepted)
    server.call("proposal/reject", id=rejected, reason="Too strict")
    write(repository / "AGENTS.md", rules.replace("Never", "Do not") + "- Never run `make d`.\n")
    again = adopt(server)
    assert [guard["commands"] for guard in again["guards"]] == [["make d"]]
    for words in ("`make a` is already guarded", "was rejected", "is pending", "guarded by project//yarn"):
        assert words in reasons(again)
    server.call("proposal/revert", id=accepted)
    assert not (repository / "sidecar.tests.toml").exists()
    assert "was reverted" in reasons(adopt(server))


def test_the_engine_reads_after_a_notice_and_an_invented_quote_is_dropped(home, engine, repository):
    invented = GENERATED | {"quotes": [{"id": 0, "quote": "Never touch docs."}], "paths": ["docs/**"]}
    engine.answer(adopt=json.dumps({"lessons": [GENERATED, invented]}))
    server = home.serve()
    adopt(server, dryRun=True)
    assert not engine.requests
    result = adopt(server)
    assert engine.data() == [{"files": [{"id": 0, "path": "AGENTS.md", "folder": "", "text": AGENTS}]}]
    assert "The text of AGENTS.md goes to" in result["warnings"][0]
    assert "its quotes are not in the file" in reasons(result)
    [id] = result["proposals"]
    server.call("proposal/accept", id=id)
    assert claude_is_told(home, "echo x > src/gen/api.py")["permissionDecision"] == "deny"
    assert [(case["name"], case["failures"]) for case in server.call("knowledge/test")["cases"]] == [
        ("file src/gen/example", [])
    ]


def test_the_rules_read_what_the_engine_could_not(home, engine, repository):
    result = adopt(home.serve())
    assert [guard["commands"] for guard in result["guards"]] == [["npm install"]]
    assert "did not read all of AGENTS.md" in result["warnings"][1]


def test_a_command_from_a_nested_file_only_asks(home, repository):
    write(repository / "web/AGENTS.md", "Never run `cargo build`.\n")
    guards = adopt(home.serve())["guards"]
    assert {guard["path"]: guard["guard"] for guard in guards} == {"AGENTS.md": "deny", "web/AGENTS.md": "ask"}


def test_a_broken_file_of_tests_stops_the_accept_whole(home, repository):
    write(repository / "sidecar.tests.toml", "[[case\n")
    [id] = home.json("instructions", "adopt")["proposals"]
    assert "tests cannot be added" in home.run("proposal", "accept", id, status=1).stderr
    assert not list((repository / "notes").rglob("*.md"))
