"""The manual is true: the pages and files that it names exist."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_source_file_exists(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", text)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
    for source in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / source).exists() or (ROOT / "sidecar" / source).exists(), source


@pytest.mark.parametrize("command", ["lint", "test"])
def test_the_manual_passes_as_a_bundle(home, command):
    assert not home.json(command, cwd=ROOT / "docs")["failed"]


def test_the_readmes_first_question_is_answered(home):
    (arguments,) = re.findall(r"\.venv/bin/sidecar (inject .*)", (ROOT / "README.md").read_text())
    assert "Whoever next takes the lock" in home.run(*shlex.split(arguments), cwd=ROOT).stdout
