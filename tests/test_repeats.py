"""An agent is never given what it has: not a copy of a note that it was given, and not what it loads by itself."""

import json

import pytest

from sidecar.agents.own_files import OwnFiles
from sidecar.notes import copies
from tests.home import refs, write
from tests.test_agent_hook import ask, context, sockets, start  # noqa: F401

RULE = "Never edit the heron lockfile by hand."
BODY = f"# Heron lockfile\n\n- {RULE}\n- Run `heron lock` after a change to the manifest.\n"
PROMPT = "may I edit the heron lockfile by hand"
EDIT = {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "heron.lock"}}
SCOPED = {
    ".cursor/rules/heron.mdc": "description: About the heron lockfile\nglobs: *.lock\nalwaysApply: false",
    ".claude/rules/heron.md": 'paths: ["*.lock"]',
    ".github/instructions/heron.instructions.md": 'applyTo: "*.lock"\nversion: 2',
}
PINNED = dict(zip(SCOPED, ["alwaysApply: true", "tags: [heron]", 'applyTo: "**"'], strict=True))


def copy_to_each_tool(home, headers):
    bundles = ""
    for number, (path, header) in enumerate(headers.items()):
        file = write(home.cwd / path, f"---\n{header}\n---\n<!-- From {path} -->\n{BODY}")
        bundles += f"[bundles.tool{number}]\npath = {json.dumps(str(file.parent))}\n"
    home.configure(bundles)


@pytest.mark.parametrize(
    ("headers", "event"),
    [(SCOPED, {"prompt": PROMPT}), (SCOPED, EDIT), (PINNED, {"hook_event_name": "SessionStart", "source": "startup"})],
)
def test_one_body_in_each_tools_rules_comes_once_and_not_to_an_agent_that_loads_a_copy(home, headers, event):
    copy_to_each_tool(home, headers)
    assert context(ask(home, "codex", **event)).count(RULE) == 1
    assert context(ask(home, "codex", prompt=PROMPT)) == ""
    assert context(ask(home, "codex", **EDIT)) == ""
    assert context(ask(home, "claude", session_id="other", **event)) == ""


def test_a_copy_takes_no_place_from_another_note(home):
    for number in range(3):
        home.write(f"copy{number}.md", f"---\nkeywords: [heron lockfile]\ntags: [t{number}]\n---\n{BODY}")
    home.write("other.md", "---\nkeywords: [heron lockfile]\n---\nThe pelican team reviews each release.")
    injection = home.serve().call("context/inject", prompt=PROMPT, limit=2)
    assert "main//other" in refs(injection["delivered"])
    assert injection["text"].count(RULE) == 1
    assert [note["reason"] for note in injection["withheld"]] == ["duplicate", "duplicate"]


def test_copies_of_a_pinned_note_that_does_not_fit_are_listed_once(home):
    for number in range(3):
        home.write(f"copy{number}.md", f"---\npinned: true\ntags: [t{number}]\n---\n{BODY * 80}")
    assert context(start(home)).count("- Heron lockfile (") == 1


def test_copies_get_one_lead_in_a_session_and_none_once_one_is_delivered(home):
    for word in ("osprey", "gannet"):
        home.write(f"{word}.md", f"---\nkeywords: [{word} manifest]\n---\n{BODY}")
    server = home.serve()

    def given(prompt, session, limit):
        return server.call("context/inject", prompt=prompt, sessionId=session, limit=limit, leads=3)["text"]

    assert given("osprey manifest and gannet manifest", "both", 0).count("Heron lockfile") == 1
    for limit in (0, 1):
        assert "Heron lockfile" in given("osprey manifest", f"s{limit}", limit)
        assert given("gannet manifest", f"s{limit}", 0) == ""


def test_notes_that_differ_in_a_delivered_property_are_no_copies(home):
    for port in (7001, 7002):
        home.write(f"{port}.md", f"---\nkeywords: [heron lockfile]\nport: {port}\n---\n{BODY}")
    assert len(home.json("inject", PROMPT)["delivered"]) == 2


def test_a_rule_whose_lines_stand_in_the_instructions_is_loaded_and_one_with_a_new_line_is_not(home):
    write(home.cwd / "CLAUDE.md", "@AGENTS.md\n")
    compiled = f"# Rules\n\n### Heron lockfile\n\n1. {RULE}\n2. Run `heron lock` after\n   a change to the manifest.\n"
    write(home.cwd / "AGENTS.md", compiled.replace("\n", "\r\n"))
    home.write("heron.md", f"---\ndescription: The heron lockfile\n---\n{BODY}")
    assert context(ask(home, prompt=PROMPT)) == ""
    assert RULE in context(ask(home, "gemini", prompt=PROMPT))
    home.write("heron.md", f"{BODY}- Commit it with the manifest.\n")
    assert RULE in context(ask(home, prompt=PROMPT))


def test_a_section_that_stands_in_the_instructions_is_loaded(home):
    home.write("guide.md", "# Guide\n\n" + "The pelican team reviews each release.\n" * 60 + f"\n#{BODY}")
    assert RULE in context(ask(home, prompt=PROMPT, session_id="before"))
    write(home.cwd / "CLAUDE.md", BODY)
    assert RULE not in context(ask(home, prompt=PROMPT))


def test_a_guard_stops_each_call_though_the_agent_has_its_words(home):
    home.write("pinned.md", f"---\npinned: true\n---\n{BODY}")
    home.write("guard.md", f'---\npaths: ["*.lock"]\nguard: deny\n---\n{BODY}')
    assert RULE in context(start(home))
    assert ask(home, **EDIT)["hookSpecificOutput"]["permissionDecision"] == "deny"
    write(home.cwd / "CLAUDE.md", BODY)
    assert ask(home, **EDIT)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_instructions_of_another_folder_are_delivered(home):
    home.bundle = home.cwd / "notes"
    home.configure()
    file = home.write("billing/AGENTS.md", BODY)
    assert RULE in context(ask(home, "codex", prompt=PROMPT))
    assert context(ask(home, "codex", prompt=PROMPT, session_id="inside", cwd=str(file.parent))) == ""


def test_an_agents_own_folder_is_found_where_a_variable_has_moved_it(home):
    home.write("heron.md", BODY)
    write(home.root / "moved/AGENTS.md", BODY)
    assert RULE in context(ask(home, "codex", prompt=PROMPT, session_id="before"))
    home.env["CODEX_HOME"] = str(home.root / "moved")
    assert context(ask(home, "codex", prompt=PROMPT)) == ""


@pytest.mark.parametrize(
    ("agent", "files", "is_loaded"),
    [
        ("claude", {".claude/CLAUDE.md": BODY}, True),
        ("claude", {".claude/rules/a/b.md": BODY}, True),
        ("claude", {"code/CLAUDE.md": BODY}, True),
        ("claude", {"code/shop/CLAUDE.md": "See @~/shared/heron.mdc.", "shared/heron.mdc": BODY}, True),
        ("claude", {"code/shop/CLAUDE.md": "```\n@heron.md\n```", "code/shop/heron.md": BODY}, False),
        ("claude", {"code/shop/CLAUDE.md": f"<!--\n{BODY}-->"}, False),
        ("claude", {"code/shop/web/deep/CLAUDE.md": BODY}, False),
        ("claude", {"code/other/.claude/rules/heron.md": BODY}, False),
        ("codex", {".codex/AGENTS.md": BODY}, True),
        ("codex", {"code/shop/AGENTS.md": BODY}, True),
        ("codex", {"code/AGENTS.md": BODY}, False),
        ("codex", {"code/shop/AGENTS.md": BODY, "code/shop/AGENTS.override.md": "Be brief."}, False),
        ("codex", {"code/shop/AGENTS.md": "Be brief.\n" * 4_000 + BODY}, False),
        ("codex", {"code/shop/A.md": BODY, ".codex/config.toml": 'project_doc_fallback_filenames = ["A.md"]'}, True),
        ("gemini", {".gemini/GEMINI.md": BODY, ".gemini/settings.json": "{broken"}, True),
        ("gemini", {"code/shop/AGENTS.md": BODY}, False),
        ("gemini", {"code/shop/A.md": BODY, ".gemini/settings.json": '{"context": {"fileName": "A.md"}}'}, True),
        ("cursor", {"code/shop/.cursor/rules/a.mdc": f"---\ndescription:\nglobs: *.lock\n---\n{BODY}"}, True),
        ("cursor", {"code/shop/.cursor/rules/a.mdc": f"---\nglobs:\nalwaysApply: false\n---\n{BODY}"}, False),
        ("copilot", {"code/shop/.github/copilot-instructions.md": BODY}, True),
        ("copilot", {"code/shop/.github/instructions/a.instructions.md": BODY}, False),
        ("opencode", {"code/shop/CLAUDE.md": BODY}, True),
        ("opencode", {"code/shop/CLAUDE.md": BODY, "code/shop/AGENTS.md": "Be brief."}, False),
    ],
)
def test_only_files_that_the_agent_really_reads_count(tmp_path, agent, files, is_loaded):
    (tmp_path / "code/shop/.git").mkdir(parents=True)
    for path, content in files.items():
        write(tmp_path / path, content)
    own_files = OwnFiles(agent, str(tmp_path / "code/shop/web"), str(tmp_path))
    assert own_files.has_file(write(tmp_path / "note.md", BODY)) == is_loaded


def test_copies_may_differ_in_their_markers_but_not_in_their_code():
    assert copies.words_of("# A\n\n- b\n  c\n") == copies.words_of("### A\n1. b c")
    assert copies.words_of("```\n- a\n```") != copies.words_of("```\n+ a\n```")


@pytest.mark.parametrize(
    ("text", "loaded"),
    [("push to main", "Never push to main"), ("rm -R x", "rm -r x"), ("```\n- a\n```", "```\n+ a\n```"), ("", "a")],
)
def test_a_text_that_only_resembles_the_instructions_does_not_stand_in_them(text, loaded):
    assert copies.stands_in(loaded, copies.lines_of(loaded))
    assert not copies.stands_in(text, copies.lines_of(loaded))
