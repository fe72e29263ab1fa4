"""Which files are notes, and which note a ref means."""

import os
import subprocess

import pytest

from tests.home import refs, write
from tests.systems import skip_on_windows
from tests.test_agent_hook import NOTE, PROMPT


def listed(server, **params):
    return refs(server.call("knowledge/list", **params)["notes"])


def test_gitignore_is_honoured_as_git_honours_it(home):
    home.git("init", cwd=home.root)
    write(home.root / ".gitignore", "build/\n*.draft.md\n/main/top.md\n*.log\n")
    write(home.root / ".git/info/exclude", "mine.md\n")
    home.write("sub/.gitignore", "/local.md\r\n!kept.draft.md\r\n")
    names = ["a", "top", "mine", "build/b", "c.draft", "sub/top", "sub/local", "sub/deep/local", "sub/kept.draft"]
    for name in names:
        home.write(f"{name}.md", "text")
    command = ["git", "ls-files", "--others", "--exclude-standard", "*.md"]
    by_git = subprocess.run(command, cwd=home.bundle, env=home.env, capture_output=True, text=True).stdout.split()
    assert len(by_git) == 4
    assert listed(home.serve()) == [f"main//{path.removesuffix('.md')}" for path in by_git]


def test_an_ignored_folder_can_still_be_a_bundle(home):
    home.git("init", cwd=home.root)
    write(home.root / ".gitignore", "*\n")
    home.write("a.md", "text")
    assert listed(home.serve()) == ["main//a"]


def test_excluded_files_and_dot_folders_are_neither_listed_nor_shown(home):
    for name in ("a.md", "B.MD", "drafts/b.md", ".obsidian/c.md", "d.txt"):
        home.write(name, "text")
    server = home.serve({"bundles": {"main": {"exclude": ["drafts/**"]}}})
    assert listed(server) == ["main//B", "main//a"]
    for ref in ("drafts/b", ".obsidian/c", "d.txt"):
        assert server.refusal("knowledge/show", ref=ref).data["kind"] == "not_found"


@pytest.mark.parametrize("ref", ["../work/x", "main//../work/x", "/etc/passwd", "a\\..\\b", "a\0", "", "out", "dir/x"])
def test_refs_and_symlinks_cannot_leave_a_bundle(home, ref):
    outside = write(home.cwd / "x.md", "The outside wombat.")
    (home.bundle / "out.md").symlink_to(outside)
    (home.bundle / "dir").symlink_to(home.cwd)
    server = home.serve()
    assert server.refusal("knowledge/show", ref=ref).data["kind"] == "invalid_ref"
    assert server.call("knowledge/search", query="wombat")["hits"] == []


def test_one_bad_file_is_named_and_costs_only_itself(home):
    skip_on_windows("named pipes among files")
    home.write("good.md", "The wombat digs.")
    home.write("huge.md", "wombat " * 700_000)
    home.write("binary.md", bytes(range(256)))
    home.write(os.fsdecode(b"bad\xff.md"), "wombat")
    home.write("deep/" * 70 + "x.md", "wombat")
    os.mkfifo(home.bundle / "pipe.md")
    (home.bundle / "loop").symlink_to(home.bundle)
    server = home.serve()
    result = server.call("index/sync")
    assert result["notes"] == 1
    assert [os.path.basename(each["path"]) for each in result["problems"]] == [
        "bad?.md",
        "binary.md",
        "deep",
        "huge.md",
        "pipe.md",
    ]
    assert server.refusal("knowledge/show", ref="huge").data["kind"] == "too_large"


def test_a_short_ref_tries_the_default_bundle_and_then_must_be_unique(home):
    home.write("both.md", "mine")
    for name in ("one/both.md", "one/shared.md", "two/shared.md", "two/only.md"):
        write(home.root / name, name)
    server = home.serve({"bundles": {name: {"path": str(home.root / name)} for name in ("one", "two")}})
    assert server.call("knowledge/show", ref="both")["ref"] == "main//both"
    assert server.call("knowledge/show", ref="only")["ref"] == "two//only"
    assert server.refusal("knowledge/show", ref="shared").data["kind"] == "ambiguous"


def test_letter_case_and_unicode_form_do_not_matter_in_a_ref(home):
    home.write("Notes/Cafe\u0301.md", "text")
    home.write("C#.md", "# Intro\n\nabove\n\n## Set up\n\nsteps\n\n## Next\n\nbelow")
    server = home.serve()
    assert server.call("knowledge/show", ref="notes/CAF\u00c9")["ref"] == "main//Notes/Caf\u00e9"
    shown = server.call("knowledge/show", ref="C##set-up")
    assert (shown["ref"], shown["section"], shown["content"]) == ("main//C#", "Set up", "## Set up\n\nsteps\n")


def test_a_note_in_a_nested_bundle_has_only_that_bundle_s_rights(home):
    home.write("private/a.md", "The pelican gateway listens on 7411.")
    server = home.serve({"bundles": {"inner": {"path": str(home.bundle / "private"), "delivery": "explicit"}}})
    assert listed(server) == ["inner//a"]
    result = server.call("context/inject", prompt="which port does the pelican gateway listen on")
    assert (result["text"], result["withheld"]) == ("", [{"ref": "inner//a", "reason": "explicit_only"}])


def test_pages_cover_every_note_once_and_types_filter(home):
    for name in ("memories/a", "memories/b", "lessons/c", "d", "knowledge/e"):
        home.write(f"{name}.md", "wombat")
    server = home.serve()
    pages = [server.call("knowledge/list", limit=2)]
    while "cursor" in pages[-1]:
        pages.append(server.call("knowledge/list", limit=2, cursor=pages[-1]["cursor"]))
    assert [ref for page in pages for ref in refs(page["notes"])] == listed(server)
    assert len(pages) == 3
    assert listed(server, type="knowledge") == ["main//d", "main//knowledge/e"]
    assert refs(server.call("knowledge/search", query="wombat", type="lessons")["hits"]) == ["main//lessons/c"]


def delivered(home, prompt=PROMPT, **how):
    return refs(home.json("inject", prompt, **how)["delivered"])


@pytest.mark.parametrize("name", ["a (Dana's conflicted copy 2030-01-02).md", "a.sync-conflict-20300102-1200-AB.md"])
def test_a_conflict_copy_is_withheld_and_named(home, name):
    home.write("merge-conflict-rules.md", NOTE)
    home.write(name, NOTE.replace("7411", "7412"))
    assert delivered(home) == ["main//merge-conflict-rules"]
    assert [each["path"] for each in home.json("index")["problems"]] == [str(home.bundle / name)]


def test_forgetting_a_read_only_note_offers_to_exclude_it(home):
    write(home.cwd / "sidecar.toml", '[bundles.docs]\npath = "docs"\nwritable = false\n')
    for name in ("old [1]", "old 1"):
        write(home.cwd / f"docs/{name}.md", f"The {name} way.\n")
    home.run("trust", "--yes")
    error = home.json("forget", "old [1]", status=1)["error"]
    assert (error["kind"], error["excludable"]) == ("read_only", "docs//old [1]")
    assert error["hint"].endswith("sidecar exclude 'docs//old [1]'")
    assert "sidecar.toml" in home.run("exclude", error["excludable"]).stdout
    listed = home.run("list")
    assert "old 1" in listed.stdout and "old [1]" not in listed.stdout and not listed.stderr
    assert (home.cwd / "docs/old [1].md").exists()
