"""The check of instruction files reaches people in an editor, in `init`, before a commit and in CI."""

import re
from pathlib import Path

import pytest

from tests.editor import CAPABILITIES, Editor
from tests.home import write
from tests.test_history_doors import at_a_terminal

PROJECT = Path(__file__).parent.parent
ROTTEN = "# Rules\r\n\r\n😀 The gateway is in `src/gateway.py`.\r\n\r\nNever run `git push --force`.\r\n"


@pytest.fixture
def agents_md(home):
    """An AGENTS.md that names a file which has since been renamed, in a repository that is not set up."""
    home.git("init")
    write(home.cwd / "src/gateway.py", "PORT = 7411\n")
    write(home.cwd / "package.json", '{"scripts": {"test": "jest"}}')
    file = write(home.cwd / "AGENTS.md", ROTTEN)
    home.git("add", ".")
    home.git("commit", "-m", "First")
    home.git("mv", "src/gateway.py", "src/door.py")
    home.git("commit", "-m", "Rename")
    return file


def codes(editor):
    return [diagnostic["code"] for diagnostic in editor.diagnostics()]


def test_a_dead_path_is_marked_with_no_set_up_and_its_quick_fix_is_the_rename(home, agents_md):
    home.settings.unlink()
    editor = Editor(home.serve(capabilities=CAPABILITIES), agents_md)
    (diagnostic,) = editor.diagnostics()
    assert (diagnostic["code"], diagnostic["range"]) == ("dead-path", editor.span("src/gateway.py"))
    assert editor.actions(editor.span("# Rules")) == []
    (action,) = editor.actions(diagnostic["range"])
    (edit,) = action["edit"]["changes"][editor.uri]
    editor.edit(edit)
    assert editor.text == ROTTEN.replace("gateway.py", "door.py")
    assert codes(editor) == []
    assert agents_md.read_bytes().decode() == ROTTEN


def test_a_mark_follows_the_unsaved_text_and_the_disk_without_trust(home, agents_md):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "notes"\n')
    editor = Editor(home.serve(), agents_md)
    assert codes(editor) == ["dead-path"]
    editor.replace("# Rules", "Check with `npm run lint`.")
    assert codes(editor) == ["dead-command", "dead-path"]
    write(home.cwd / "src/gateway.py", "")
    assert codes(editor) == ["dead-command"]
    write(home.cwd / "package.json", '{"scripts": {"lint": "eslint"}}')
    assert codes(editor) == []


@pytest.mark.parametrize("name", [".cursorrules", "docs/imported.md", "src/CLAUDE.md"])
def test_bare_imported_and_unsaved_instruction_files_are_marked_and_other_markdown_is_not(home, agents_md, name):
    write(home.cwd / "CLAUDE.md", "@docs/imported.md")
    write(home.cwd / "docs/imported.md", "Be brief.")
    write(home.cwd / ".cursorrules", "Be kind.")
    server = home.serve()
    Editor(server, write(home.cwd / "README.md", ROTTEN))
    editor = Editor(server, home.cwd / name, "The gateway is in `src/gateway.py`.")
    published = server.notification("textDocument/publishDiagnostics")
    assert (published["uri"], published["diagnostics"][0]["code"]) == (editor.uri, "dead-path")


def test_an_instruction_file_that_is_also_a_note_gets_both_checks(home, agents_md):
    home.run("bundle", "add", "AGENTS.md")
    assert codes(Editor(home.serve(), agents_md, f"{ROTTEN}\nSee [[nowhere]].")) == ["broken-link", "dead-path"]


@pytest.mark.parametrize("shipped", [".pre-commit-hooks.yaml", "clients/ci/memory.yml"])
def test_the_shipped_hook_and_workflow_fail_on_a_finding_and_pass_without(home, agents_md, shipped):
    (command,) = re.findall(r"(?:entry|run): sidecar (instructions .*)", (PROJECT / shipped).read_text())
    assert "AGENTS.md:3" in home.run(*command.split(), status=1).stdout
    write(agents_md, ROTTEN.replace("gateway.py", "door.py"))
    home.run(*command.split())


def test_init_ends_with_the_check_and_neither_fails_nor_adopts_unasked(home, agents_md):
    said = home.run("init", "--yes", "--no-model").stdout
    assert "AGENTS.md:3" in said
    assert said.endswith("sidecar instructions adopt\n")
    assert home.json("proposal", "list")["proposals"] == []


def test_init_says_nothing_of_instruction_files_where_there_are_none(home):
    done = home.run("init", "--no-model")
    assert "instruction" not in done.stdout + done.stderr


@pytest.mark.parametrize(("reply", "proposals"), [("y", 1), ("n", 0)])
def test_init_at_a_terminal_offers_to_adopt(home, agents_md, reply, proposals):
    with at_a_terminal(home, "init", "--no-model") as terminal:
        terminal.answer("each night?", "n")
        terminal.answer("[y/N]", "n")
        terminal.wait_for("AGENTS.md:3")
        terminal.answer("Propose guards", reply)
        assert terminal.process.wait(60) == 0
    assert len(home.json("proposal", "list")["proposals"]) == proposals


def test_init_names_the_engine_before_the_files_go_to_it_and_the_answer_is_kept(home, agents_md, engine):
    with at_a_terminal(home, "init", "--no-model") as terminal:
        terminal.answer("each night?", "n")
        terminal.answer("[y/N]", "n")
        terminal.wait_for(f"goes to {engine.url}")
        assert engine.requests == []
        terminal.answer("Propose guards", "y")
        assert terminal.process.wait(60) == 0
    assert engine.requests
    (destination,) = home.json("status")["consent"]["sendTo"]
    assert "for instruction files only" in destination
