"""A team brings in the rules and docs that it already has."""

import pytest

from sidecar.notes import globs, note
from tests.home import refs, snapshot, write
from tests.test_agent_hook import NOTE, PROMPT, ask, context, start


def delivered(home, prompt=PROMPT, **how):
    return refs(home.json("inject", prompt, **how)["delivered"])


def findings(home, *levels):
    return [each for each in home.json("doctor")["findings"] if each["level"] in levels]


@pytest.fixture
def repository(home):
    home.git("init")
    write(home.cwd / ".cursor/rules/gateway.mdc", f"---\ndescription: The pelican gateway\nglobs: *.go\n---\n{NOTE}")
    for number in range(3):
        write(home.cwd / f"process/tasks/{number}.md", f"# Wombat {number}\n\nIt digs at night.")
        write(home.cwd / f"process/plans/{number}.mdx", f"# Numbat {number}\n\nIt eats termites.")
        write(home.cwd / f"src/m{number}/README.md", "A module.")
        for name in "ab":
            write(home.cwd / f"src/m{number}/{name}.py", "")
    return home.cwd


def test_init_finds_rules_and_docs_by_what_they_hold_and_shows_a_delivery(home, repository):
    assert ".cursor/rules/ (1 Cursor rule)" in str(findings(home, "advice"))
    said = home.run("init", "--no-model").stdout
    assert ("7 notes indexed" in said, '<note ref="cursor-rules//gateway">' in said) == (True, True)
    bundles = {each["name"] for each in home.json("bundle", "list")["bundles"]}
    assert bundles == {"main", "personal", "project", "cursor-rules", "process"}
    assert (home.json("task", "list")["tasks"], home.json("receipts")["receipts"]) == ([], [])


def test_bundles_are_added_and_removed_in_place_with_the_file_s_comments_kept(home, repository):
    before = snapshot(repository / ".cursor")
    home.run("bundle", "add", ".cursor/rules", "--yes")
    file = repository / "sidecar.toml"
    file.write_text(f"# Ours.\n{file.read_text()}")
    home.run("bundle", "add", "process", "--name", "plans")
    assert delivered(home) == delivered(home, "tidy up cmd/main.go") == ["cursor-rules//gateway"]
    for wrong in (["process"], ["src", "--name", "plans"], ["nowhere"]):
        home.run("bundle", "add", *wrong, status=1)
    home.run("bundle", "remove", "cursor-rules")
    assert (delivered(home), snapshot(repository / ".cursor"), file.read_text()[:7]) == ([], before, "# Ours.")


def test_adding_a_bundle_does_not_trust_what_someone_else_put_in_the_file(home, repository):
    write(repository / "sidecar.toml", '[bundles.rules]\npath = ".cursor/rules"\n')
    assert "sidecar trust" in home.run("bundle", "add", "process", "--yes", status=1).stderr
    assert delivered(home) == []


@pytest.mark.parametrize(
    ("header", "paths", "is_pinned"),
    [
        ("globs: *.ts, docs/**\nalwaysApply: false", ["*.ts", "docs/**"], False),
        ("globs: [**/*.lua, **/*.vim]", ["**/*.lua", "**/*.vim"], False),
        ("globs:\n  - **/*.{ts,tsx}\n  - !tests/**  # not those", ["**/*.{ts,tsx}", "!tests/**"], False),
        ("globs: [\"a/*.py\", 'b/*.py']", ["a/*.py", "b/*.py"], False),
        ('applyTo: "a/*.py,b/*.py"', ["a/*.py", "b/*.py"], False),
        ("inclusion: fileMatch\nfileMatchPattern: 'app/[slug]/**'", ["app/[slug]/**"], False),
        ("description: \nglobs: \nalwaysApply: True", [], True),
        ("trigger: always_on", [], True),
        ("inclusion: always", [], True),
        ("applyTo: '**'", ["**"], True),
    ],
)
def test_other_tools_keys_are_triggers_and_pins_and_are_not_delivered(header, paths, is_pinned):
    parsed = note.parse("a.mdc", f"---\n{header}\n---\nText.".encode())
    assert (list(parsed.facts.paths), parsed.facts.pinned, parsed.problem) == (paths, is_pinned, None)
    assert parsed.prose == "Text."


@pytest.mark.parametrize(
    ("written", "path", "matches"),
    [
        (["packages/*/src/**/*.ex"], "packages/a/src/b/c.ex", True),
        (["packages/*/src/**/*.ex"], "packages/a/b/src/c.ex", False),
        (["**/*.py", "!tests/**"], "src/a.py", True),
        (["**/*.py", "!tests/**"], "tests/a.py", False),
        (["app/shop/[slug]/*.tsx"], "app/shop/[slug]/page.tsx", True),
        (["*.[ch]"], "src/a.h", True),
        (["web"], "apps/web/a.ts", True),
        (["/web"], "apps/web/a.ts", False),
        (["**/*"], "a.ts", False),
        (["*a*a*a*a*a*a*a*a*a*a*b"], "a" * 200, False),
    ],
)
def test_globs(written, path, matches):
    assert globs.matches(written, path) == matches


def test_a_route_s_path_in_a_prompt_is_seen(home):
    home.write("a.md", f"---\npaths: app/shop/*/page.tsx\n---\n{NOTE}")
    assert delivered(home, "tidy (app/shop/[slug]/page.tsx) up") == ["main//a"]


def test_a_claude_rule_without_paths_is_pinned_for_other_agents_and_withheld_from_claude(home, repository):
    write(repository / ".claude/rules/a.md", NOTE)
    write(repository / ".claude/rules/b.md", "---\npaths: ['*.go']\n---\nThe wombat digs at night.")
    home.run("bundle", "add", ".claude/rules")
    assert context(start(home)) == ""
    assert context(start(home, agent="codex")).count("<note") == 1


def test_what_is_not_read_is_named(home):
    home.write("a.txt", NOTE)
    home.write(".rules/b.md", NOTE)
    (home.bundle / "rules").symlink_to(home.bundle / ".rules")
    said = str(findings(home, "problem"))
    assert ("1 ending in .txt" in said, "1 under .rules/" in said, "link to .rules" in said) == (True, True, True)


def test_a_submodule_uses_its_parent_s_workspace_and_another_repository_does_not(home, repository):
    home.run("bundle", "add", ".cursor/rules")
    write(repository / ".gitmodules", '[submodule "lib"]\n\tpath = vendor/lib\n')
    for name in ("lib", "other"):
        write(repository / f"vendor/{name}/.git", "gitdir: ../../.git/modules/x")
    assert [len(delivered(home, cwd=repository / "vendor" / name)) for name in ("lib", "other")] == [1, 0]


@pytest.mark.parametrize(
    ("written", "prose"),
    [
        ("A <!-- b --> c\n<!--\nd\n\n-->\ne", "A  c\ne"),
        ("A %% b\n\nc %% d", "A  d"),
        ("`<!-- a -->` <!-- b -->\n```\n%% c %%\n<!-- d -->\n```", "`<!-- a -->` \n```\n%% c %%\n<!-- d -->\n```"),
        ("50%% of it <!-- is open", "50%% of it <!-- is open"),
        ('+++\ntags = ["a"]\ndate = 2030-01-01\nport = 1\n+++\nText', "port = 1\n\nText"),
        (f"![a](data:image/png;base64,{'QUJD' * 8_000})", "![a](data:…)"),
    ],
    ids=["html", "obsidian", "code", "unclosed", "toml", "image"],
)
def test_only_what_a_reader_would_see_is_delivered(written, prose):
    assert note.parse("a.md", written.encode()).prose == prose


def test_a_long_rule_s_description_arrives_with_its_first_section(home):
    home.write(
        "a.mdc",
        f"---\ndescription: Pelican gateway port\n---\n# Rule\n\nIt is 7411.\n\n## More\n\n{'Mind that. ' * 200}",
    )
    assert "It is 7411." in home.json("inject", "pelican gateway port")["text"]


def test_pins_that_do_not_fit_are_listed_stay_candidates_and_are_reported(home):
    for number in range(12):
        home.write(f"{number:02}.md", f"---\npinned: true\n---\n# Rule {number}\n\n" + f"Mind the gap {number}. " * 60)
    home.write("99.md", f"---\npinned: true\n---\n# Pelican gateway port\n\n{NOTE}" + " Mind that." * 120)
    output = start(home)
    text = context(output)
    assert len(text) <= 6_000
    assert all(f"main//{number:02}" in text for number in range(12))
    assert ("- Pelican gateway port (main//99)" in text, "did not fit" in output["systemMessage"]) == (True, True)
    assert NOTE in context(ask(home))
