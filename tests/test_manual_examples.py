"""Every `console` block of the manual is run, and prints what it shows.

A page's blocks run in order in one shell, in a new git repository `~/shop` with `sidecar init` done. If the page needs
more than that, `tests/manual/PAGE.sh` is run first, in the same shell.

The lines that are shown must be printed, whole and in order, though others may come between them. `…` stands for any
text, and ids, hashes and times may differ. A command that is shown with no output may print anything, but for `inject`.
A command that fails must be shown with its `error:` line.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
SET_UPS = Path(__file__).parent / "manual"
BLOCK = re.compile(r"(?ms)^```console\n(.*?)^```")
PAGES = [page for page in sorted(DOCS.rglob("*.md")) if BLOCK.search(page.read_text("utf-8"))]
VARYING = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\d{4}-\d\d-\d\d(?:[T ][\d:.]+Z?)?|\bs?(?=[a-f]*\d)[0-9a-f]{7,64}\b|\bs?[a-f]{7,}\b"
)
END_OF_STEP = "\x1e"
IN_A_PROJECT = "git init -q -b main shop; cd shop; sidecar init --yes --no-model"
PERSON = {f"GIT_{role}_{key}": "dev" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def steps_of(page):
    """Return each command of a page with the lines that are shown after it. A line that starts with `> ` goes on."""
    steps = []
    for line in "".join(BLOCK.findall(page.read_text("utf-8"))).splitlines():
        if line.startswith("$ "):
            steps.append([line[2:], []])
        elif line.startswith(">") and line[1:2] in ("", " ") and not steps[-1][1]:
            steps[-1][0] += f"\n{line[2:]}"
        elif line.strip():
            steps[-1][1].append(line)
    return steps


def plain(line):
    return " ".join(VARYING.sub("ID", line).split())


def first_missing(shown, printed):
    """Return the first of the lines shown that was not printed in its place, or None."""
    remaining = map(plain, printed.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, plain(line).split("…")))
        if line.strip() != "…" and not any(re.fullmatch(pattern, other) for other in remaining):
            return line
    return None


def test_a_line_that_is_changed_cut_short_or_out_of_order_is_missed():
    printed = "3fa2c81d0 create vpn\nstatus   pending\nmade 2026-01-02T03:04:05Z"
    assert first_missing(["0badcafe1 create vpn", "status pend…", "made 2027-01-01"], printed) is None
    assert first_missing(["status accepted"], printed) == "status accepted"
    assert first_missing(["status"], printed) == "status"
    assert first_missing(["status pending", "… create vpn"], printed) == "… create vpn"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(DOCS).as_posix())
def test_a_page_s_commands_print_what_it_shows(home, page, request):
    home.settings.unlink()
    steps = steps_of(page)
    set_up_file = SET_UPS / page.relative_to(DOCS).with_suffix(".sh")
    set_up = [] if page.name == "tutorial.md" else [IN_A_PROJECT]
    if set_up_file.exists():
        set_up.append(set_up_file.read_text("utf-8"))
    script = ["exec 2>&1; set -e", *set_up, f"set +e; echo {END_OF_STEP}0"]
    for command, _ in steps:
        script += [command, f"echo {END_OF_STEP}$?"]

    path = f"{Path(sys.executable).parent}{os.pathsep}{home.env['PATH']}"
    env = home.env | PERSON | {"PATH": path, "MANUAL": str(SET_UPS)}
    if page.name == "team-queue.md":
        env["DATABASE_URL"] = request.getfixturevalue("cluster").new_database()
    how = {"cwd": home.root, "env": env, "stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 600}
    output = subprocess.run(["bash", "-c", "\n".join(script)], **how).stdout.decode().replace(str(home.root), "~")

    results = re.findall(rf"(?s)(.*?){END_OF_STEP}(\d+)\n", output)[1:]
    assert len(results) == len(steps), output
    for (command, shown), (printed, status) in zip(steps, results, strict=True):
        told = f"$ {command}\n{printed}"
        assert first_missing(shown, printed) is None, told
        assert (status != "0") == any(line.startswith("error:") for line in shown), told
        if " inject " in command and not shown:
            assert not printed, told
