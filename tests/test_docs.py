"""The manual is true: its tutorial runs, and the pages and files that it names exist."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_tutorial_prints_what_it_shows(home):
    home.settings.unlink()
    env = home.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{home.env['PATH']}"}
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    steps, cwd = re.split(r"(?m)^\$ ", "".join(blocks))[1:], home.cwd
    assert len(steps) > 10
    for command, *shown in map(str.splitlines, steps):
        done = subprocess.run(f"{command} && pwd", shell=True, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        *printed, cwd = done.stdout.splitlines()
        for line in shown:
            assert any(line in each for each in printed), f"{command}: {printed}"
        if "inject" in command:
            assert bool(printed) == bool(shown), command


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
