"""Lint and review name a cue that would fire at nearly any prompt."""

import json
import os
import select
import subprocess
from pathlib import Path

import pytest

from tests.core import Core
from tests.editor import Editor
from tests.home import write
from tests.systems import posix_module
from tests.test_cues import BUN, VPN, accept_all, cue_file, hand_back  # noqa: F401
from tests.wire import SIDECAR

BROAD = ["continue", "Yes please!", "fix it", "do it", "yes, go ahead", "thanks", "try again", "sounds good"]
TOPICAL = ["run the tests", "run tests", "add a dependency", "commit this", "push it", "yes, deploy", "which log level"]
WHY = "would fire at nearly any prompt"


def with_cues(cues, body=VPN):
    return f"---\ncues: {json.dumps(cues)}\n---\n{body}"


def named(messages):
    return [message.split('"')[1] for message in messages if WHY in message]


def test_lint_names_each_cue_of_everyday_words_and_none_with_a_topic(home):
    home.write("bun.md", with_cues(TOPICAL, BUN))
    assert home.json("lint")["problems"] == []
    home.write("vpn.md", with_cues(TOPICAL + BROAD))
    problems = home.json("lint", status=1)["problems"]
    assert named(problem["message"] for problem in problems) == BROAD
    assert {(problem["code"], problem["severity"]) for problem in problems} == {("broad-cue", "warning")}
    assert home.json("lint", "--ignore", "broad-cue")["problems"] == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_lint_names_the_line_in_the_cue_file_even_without_trust(home, cue_file, line_end):  # noqa: F811
    lines = ["[broken", '["docs//vpn"]', "cues = [", '  "do it over the VPN",', '  "do it",', "]"]
    write(cue_file, line_end.join(lines).encode())
    home.run("trust", "--revoke")
    (problem,) = home.json("lint", status=1)["problems"]
    assert (Path(problem["path"]).name, problem["line"], problem["column"]) == (cue_file.name, 5, 4)
    assert home.json("lint", "docs//bun")["problems"] == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("docs/vpn.md", f"---\ncues:\n  - reach staging and carry on\n  - carry on\n---\n{VPN}"),
        ("sidecar.cues/docs+vpn.toml", '["docs//vpn"]\ncues = [\n  "reach staging",\n  "carry on",\n]\n'),
        ("sidecar.cues.toml", '["docs//vpn"]\r\ncues = [\r\n  "reach staging",\r\n  "carry on",\r\n]\r\n'),
    ],
    ids=["frontmatter", "own cue file", "common cue file"],
)
def test_an_editor_marks_the_cue_until_it_has_a_topic(home, cue_file, name, content):  # noqa: F811
    editor = Editor(home.serve(), home.cwd / name, content)
    (diagnostic,) = editor.diagnostics()
    assert (diagnostic["code"], diagnostic["range"]["start"]["line"]) == ("broad-cue", 3)
    editor.edit({"range": diagnostic["range"], "newText": "carry on with the deploy"})
    assert editor.diagnostics() == []


@pytest.mark.parametrize("ref", ["main//vpn", "docs//vpn"])
def test_a_reviewer_is_warned_and_can_still_accept(home, cue_file, ref):  # noqa: F811
    home.write("vpn.md", VPN)
    (id,) = hand_back(home, {ref: {"genre": "rule", "cues": ["run the tests", "continue"]}})["proposals"]
    assert named(home.run("proposal", "diff", id).stderr.splitlines()) == ["continue"]
    facts = home.json("proposal", "brief", id)["facts"]
    assert named(fact["text"] for fact in facts if fact.get("warning")) == ["continue"]
    assert accept_all(home)["accepted"] == [id]


@pytest.mark.parametrize(
    ("command", "question"), [(["review"], b"[q]uit"), (["proposal", "accept", "--all"], b"Accept 1 proposal?")]
)
def test_a_terminal_shows_the_warning_before_it_asks(home, command, question):
    pty = posix_module("pty")
    home.run("proposal", "create", "create", "vpn", "--content", VPN, "--cue", "fix it", "--cue", "reach staging")
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*SIDECAR, *command], stdin=theirs, stdout=theirs, stderr=theirs, env=home.env, cwd=home.cwd
    )
    screen = b""
    try:
        while question not in screen:
            assert select.select([ours], [], [], 30)[0], screen.decode()
            screen += os.read(ours, 65_536)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert named(screen.decode().splitlines()) == ["fix it"]


def test_review_names_only_the_cues_that_accepting_would_add(home):
    home.write("vpn.md", with_cues(["continue"]))
    with Core(home) as core:
        proposed = with_cues(["continue", "fix it"])
        id = core.call("proposal/create", kind="update", ref="vpn", content=proposed)["id"]
        assert named(core.call("proposal/diff", id=id)["warnings"]) == ["fix it"]
        core.call("proposal/draft", id=id, content=with_cues(["continue", "do it"]))
        assert named(fact["text"] for fact in core.call("proposal/brief", id=id)["facts"]) == ["do it"]
