import os
import re
import select
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.review import diff
from tests.home import eventually, snapshot
from tests.systems import posix_module
from tests.wire import SIDECAR


@pytest.mark.parametrize(
    ("name", "before", "content", "after"),
    [
        ("a", b"one\ntwo\n", "one\n2\n", b"one\n2\n"),
        ("a", b"\xef\xbb\xbfone\r\ntwo\r\n", "1\ntwo\n", b"\xef\xbb\xbf1\r\ntwo\r\n"),
        ("a", b"\xef\xbb\xbfone\r\ntwo", "\ufeffone\r\ntwo\r\n", b"\xef\xbb\xbfone\r\ntwo\r\n"),
        ("a", b"one\r\ntwo\nsix\r\n", "one\ntwo\n6", b"one\r\ntwo\n6"),
        ("a", "-- x\f\u2028y\n".encode(), "++ x\f\u2028y\n", "++ x\f\u2028y\n".encode()),
        ("my café", b"", "one", b"one"),
        ('new/say "hi"', None, "one\n", b"one\n"),
        ("a b", b"one\r\ntwo", None, None),
    ],
)
def test_git_apply_at_the_bundle_s_root_gives_what_accept_writes(home, name, before, content, after):
    home.git("init", cwd=home.root)
    home.write("successor.md", "Kept.")
    path = home.bundle / f"{name}.md" if before is None else home.write(f"{name}.md", before)
    server = home.serve()
    params = {"kind": "create" if before is None else "update", "content": content}
    id = server.call(
        "proposal/create", ref=name, **params if content else {"kind": "retire", "successorRef": "successor"}
    )["id"]
    patch = server.call("proposal/diff", id=id)["unified"].encode()
    home.git("apply", cwd=home.bundle, input=patch)
    assert snapshot(home.bundle).get(f"{name}.md") == after
    path.unlink() if before is None else path.write_bytes(before)
    server.call("proposal/accept", id=id)
    assert snapshot(home.bundle).get(f"{name}.md") == after


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_note_keeps_its_encoding_on_accept(home, encoding):
    path = home.write("a.md", "café\none\n".encode(encoding))
    id = home.json("proposal", "create", "update", "a", "--content", "café\ndéjà\n")["id"]
    assert " café\n-one\n+déjà\n" in home.run("proposal", "diff", id).stdout
    home.run("proposal", "accept", id)
    assert path.read_bytes() == "café\ndéjà\n".encode(encoding)


@given(*[st.lists(st.sampled_from("abcd"), max_size=12)] * 2)
def test_edits_are_correct_and_minimal(before, after):
    result, longest = list(before), [0] * (len(after) + 1)
    edits = diff.edits(before, after)
    for edit in reversed(edits):
        result[edit.old.start : edit.old.stop] = after[edit.new.start : edit.new.stop]
    for item in before:
        above, longest = longest, [0]
        for at, other in enumerate(after):
            longest.append(above[at] + 1 if item == other else max(above[at + 1], longest[-1]))
    assert result == after
    assert sum(len(edit.old) for edit in edits) == len(before) - longest[-1]


@pytest.mark.parametrize("line", [lambda number: f"line {number}\n", lambda number: f"{number % 7}\n"])
def test_a_large_note_s_diff_holds_only_what_changed(line):
    before = list(map(line, range(200_000)))
    after = [*before[1:90_000], "new\n", *before[90_000:-1]]
    assert diff.changed_lines("".join(before).encode(), "".join(after).encode()) <= 40


def test_a_retirement_is_drawn_as_one_and_other_kinds_are_not(home):
    home.write("a.md", "One.\nTwo.\n")
    home.write("b.md", "One. Two.\n")
    server = home.serve()
    id = server.call("proposal/create", kind="retire", ref="a", successorRef="b", reason="Says\n+the same")["id"]
    result = server.call("proposal/diff", id=id)
    assert result["text"].splitlines() == [
        f"proposal {id[:8]} (retire: main//a)",
        "verdict: not judged",
        "reason: Says +the same",
        f"note: {result['note']}",
        "--- a/a.md",
        "+++ /dev/null (retired: archived; successor main//b)",
        "@@ -1,2 +0,0 @@",
        "-One.",
        "-Two.",
    ]
    assert (result["op"], result["retirement"]["judgeLabel"], result["retirement"]["cosine"]) == ("delete", None, None)
    assert "Content" not in home.run("proposal", "show", id).stdout
    update = server.call("proposal/diff", id=server.call("proposal/create", kind="update", ref="a", content="x")["id"])
    assert "(update: main//a)" in update["text"]
    assert not {"op", "note", "retirement"} & update.keys()


def test_a_diff_cannot_hide_what_it_adds():
    added = "safe\x1b[2K\rhid\u200bden\u202e\U000e0041 é\u200d\u200d\ufe0f\u200d\n"
    shown = diff.readable(b"safe\n", added.encode())
    assert "+safe<U+001B>[2K<U+000D>hid<U+200B>den<U+202E><U+E0041> é<U+200D><U+200D>" in shown


def test_review_takes_one_key_each_to_accept_edit_reject_skip_and_undo(home):
    pty = posix_module("pty")
    termios = posix_module("termios")
    server = home.serve()
    for name in "abcde":
        home.write(f"{name}.md", "The wombat digs at night.\n")
        server.call("proposal/create", kind="update", ref=name, content="The wombat digs at dawn.\n")
    ours, theirs = pty.openpty()
    env = home.env | {"VISUAL": "sed -i s/dawn/noon/"}
    process = subprocess.Popen([*SIDECAR, "review"], stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=home.cwd)
    screen = b""
    for keys in ["a", "e", "r", "Wrong.\n", "r", "Slip.\n", "u", "s", "a", "u", "q"]:
        seen = len(screen)
        while not re.search(rb"\[q\]uit.*\n|Reason:", screen[seen:]):
            assert select.select([ours], [], [], 30)[0], screen.decode()
            screen += os.read(ours, 65_536)
        # Keys are read in raw mode, and entering it discards what was typed before.
        eventually(lambda keys=keys: len(keys) > 1 or not termios.tcgetattr(ours)[3] & termios.ICANON)
        os.write(ours, keys.encode())
    assert process.wait(30) == 0
    os.close(ours), os.close(theirs)
    statuses = [each["status"] for each in server.call("proposal/list", status="all")["proposals"]]
    assert statuses == ["accepted", "accepted", "rejected", "pending", "pending"]
    assert [text.split()[-1] for _, text in sorted(snapshot(home.bundle).items())] == [
        b"dawn.",
        b"noon.",
        *[b"night."] * 3,
    ]
    assert b"\x1b[7mdawn" in screen
    assert b"\x1b[7mwombat" not in screen


def test_review_shows_every_fact_of_the_brief(home):
    pty = posix_module("pty")
    home.write("vpn.md", "Staging deploys need the VPN.\n")
    home.write("deploy.md", "See [[vpn]].\n")
    id = home.json("proposal", "create", "retire", "vpn", "--reason", "No VPN now")["id"]
    facts = home.json("proposal", "brief", id, "--replay")["facts"]
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*SIDECAR, "review"], stdin=theirs, stdout=theirs, stderr=theirs, env=home.env, cwd=home.cwd
    )
    screen = b""
    try:
        while b"past sessions." not in screen:
            assert select.select([ours], [], [], 30)[0], screen.decode()
            screen += os.read(ours, 65_536)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert {"reason", "from", "breaks a link in", "impact"} <= {fact["label"] for fact in facts}
    for fact in facts:
        assert screen.decode().count(f"{fact['label']}: {fact['text']}") == 1
