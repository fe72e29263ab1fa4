"""Each stated limit, and text made to be slow, under a cap on memory and processor time."""

import json
import subprocess
import sys

import pytest

from sidecar.notes.note import MAX_BYTES

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from sidecar.cli.main import main
main()
"""
UNITS = [
    "a",
    "token=",
    "token: a1-v-v",
    "\u0301\u0323",
    "[[",
    "](",
    "a//",
    "`",
    "```\n",
    "# \n",
    " ",
    "\n",
    "\r",
    "<<<<<<< \n",
]
UNITS += ["://a:", "eyJ", "-----BEGIN PRIVATE KEY-----", "\x1b[", "a\n\n", "雪", "{,"]


def capped(home, *arguments, input=""):
    command = [sys.executable, "-c", CAPPED, *arguments, "--format", "json"]
    done = subprocess.run(command, input=input, env=home.env, cwd=home.cwd, capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1), done.stderr[-2_000:] or done.returncode
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout)


def test_no_repeated_text_makes_a_pattern_quadratic(home):
    """At this size one quadratic pattern alone would take minutes."""
    for number, unit in enumerate(UNITS):
        home.write(f"body{number}.md", f"x{unit * (200_000 // len(unit))}(")
        home.write(f"header{number}.md", f"---\ntags: {unit * (60_000 // len(unit.encode()))}\n---\nText.")
    assert capped(home, "lint")["notes"] >= len(UNITS)
    assert capped(home, "improve", "--dry-run")["proposals"] == []


@pytest.mark.parametrize("unit", ["a", "token=", "a/", "\u0301", "a. "])
def test_a_huge_prompt_is_trimmed(home, unit):
    home.write("a.md", '---\npaths: ["*a*a*a*a*a*b", "**/a*/*b"]\nkeywords: ["a*a*a*b", "a*a*a*a*a*a*a*b"]\n---\nText.')
    assert capped(home, "inject", input=unit * 5_000_000 + "b.py")["warnings"] == []


def test_a_file_at_each_limit_is_indexed_and_one_past_it_is_named(home):
    words = " ".join(f"word{number}" for number in range(MAX_BYTES // 8))
    home.write("at-size.md", words[:MAX_BYTES])
    home.write("at-depth.md", f"---\na: {'[' * 31}{']' * 31}\n---\nText.")
    home.write("past-size.md", words[: MAX_BYTES + 1])
    home.write("past-depth.md", f"---\na: {'[' * 30_000}{']' * 30_000}\n---\nText.")
    home.write("past-indent.md", "---\na:\n" + "".join(f"{' ' * depth}b:\n" for depth in range(1, 300)) + "---\nText.")
    home.write(
        "past-aliases.md",
        "---\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(999)) + "---\n",
    )
    with open(home.bundle / "past-memory.md", "wb") as sparse:
        sparse.truncate(8 << 30)
    result = capped(home, "index")
    assert (result["notes"], ["past-" in each["path"] for each in result["problems"]]) == (2, [True] * 5)
