"""Consent to read, keep and send past sessions, and the cursors that say which turns have been read."""

import json
import os
import re
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from sidecar import files
from sidecar.agents.permissions import GUARDED
from sidecar.config import git
from tests.engine import ScriptedEngine
from tests.home import snapshot, write
from tests.releases.record import restore
from tests.systems import posix_module
from tests.test_learn import RULE, TASK, claude, learn, pending, session
from tests.test_mcp import connected
from tests.test_releases import RELEASES
from tests.wire import SIDECAR

NOTHING = {"read": False, "readPaths": [], "keep": False, "sendTo": []}
OTHER_RULE = "Always sign your commits with gpg."


def own_session(home, *said, day=1, folder=None):
    """Write a session where Claude Code keeps those of a folder."""
    folder = (folder or home.cwd).resolve()
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(folder))
    return write(home.root / f".claude/projects/{slug}/{day}.jsonl", claude(*said, day=day, cwd=str(folder)))


def allowed(home, **how):
    return home.json("status", **how)["consent"]


def proposed(server):
    return server.call("proposal/create", kind="create", ref="luxon", content="Add luxon with bun.")["id"]


def typed(batch):
    return [turn["typed"] for turn in batch["turns"]]


def notices(result):
    return [warning for warning in result["warnings"] if "goes to" in warning]


def at_a_terminal(home, answer, *arguments):
    """Run a command at a terminal with an answer typed ahead, and return its status and what it printed."""
    pty = posix_module("pty")
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode())
    command = [*SIDECAR, *map(str, arguments)]
    done = subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, env=home.env, cwd=home.cwd, timeout=120)
    screen = os.read(ours, 65_536).decode()
    os.close(ours)
    os.close(theirs)
    return done.returncode, screen


def bookmark_as_0_2_0(home, path, turns, last):
    """Restore the state of release 0.2.0, with the row that it wrote once the rules had read a file to its end."""
    restore(home, next(release for release in RELEASES if release.name == "0.2.0"))
    status = path.stat()
    bookmark = {
        "source": str(path),
        "turns": turns,
        "last": files.short_digest(last),
        "stamp": [status.st_size, status.st_mtime_ns],
    }
    row = (git.identity(home.bundle.resolve()), str(path), False, json.dumps(bookmark))
    with closing(sqlite3.connect(home.root / "data/sidecar/state.db")) as db, db:
        db.execute("INSERT INTO bookmarks VALUES (?, ?, ?, ?)", row)


def test_a_back_test_needs_paths_or_consent(home):
    path = own_session(home, TASK, RULE)
    server = home.serve()
    id = proposed(server)
    assert "sidecar learn" in server.refusal("proposal/impact", id=id).data["hint"]
    assert server.call("proposal/impact", id=id, ifLearned=True)["prompts"] == 0
    assert server.call("proposal/impact", id=id, paths=[str(path)])["prompts"] == 2
    server.call("session/learn", dryRun=True)
    assert server.call("sidecar/status")["consent"] == NOTHING
    assert not (home.root / "data/sidecar/consent").exists()
    server.call("session/learn")
    assert server.call("proposal/impact", id=id)["prompts"] == 2


def test_an_agent_must_ask_before_it_reads_past_sessions():
    readers = {"learn", "session turns", "proposal impact", "proposal brief", "review", "census", "consent withdraw"}
    assert readers <= set(GUARDED)


def test_naming_paths_allows_only_those_to_be_read(home):
    own_session(home, TASK)
    path = session(home, RULE)
    server = home.serve()
    server.call("session/learn", paths=[str(home.root / "gone")])
    assert server.call("sidecar/status")["consent"] == NOTHING
    server.call("session/learn", paths=[str(path)])
    assert server.call("sidecar/status")["consent"] == NOTHING | {"readPaths": [str(path)]}
    assert typed(server.call("session/turns")) == [RULE]
    assert server.call("proposal/impact", id=proposed(server))["prompts"] == 1


def test_consent_is_private_and_holds_for_one_repository_and_its_worktrees(home):
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "Start")
    home.git("worktree", "add", home.root / "tree")
    (home.root / "other").mkdir()
    home.run("learn")
    assert allowed(home, cwd=home.root / "tree") == NOTHING | {"read": True}
    assert allowed(home, cwd=home.root / "other") == NOTHING
    [record] = (home.root / "data/sidecar/consent").glob("*.json")
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    record.write_text("{torn")
    assert allowed(home) == NOTHING


def test_a_withdrawal_holds_at_once_in_a_running_server(home, engine):
    own_session(home, TASK)
    engine.answer(learn={"lessons": []})
    server = home.serve()
    server.call("session/learn")
    assert server.call("session/turns")["turns"] == []
    assert re.search(rf"may read .*\nmay send to +{engine.url}", home.run("status").stdout)
    assert "No past session" in home.run("consent", "withdraw").stdout
    assert "sidecar learn" in server.refusal("session/turns").data["hint"]
    assert notices(server.call("session/learn"))


def test_each_destination_gets_one_notice_whoever_has_read_before(home):
    session(home, TASK)
    learn(home)
    server = home.serve()
    server.call("session/turns")
    server.call("session/turns", lessons=[])
    for day in (2, 4):
        with closing(ScriptedEngine()) as engine:
            engine.answer(learn={"lessons": []})
            home.configure(f'[engines.local]\nurl = "{engine.url}"\nmodel = "mock"')
            session(home, f"step {day}", day=day)
            [notice] = notices(learn(home))
            assert engine.url in notice
            session(home, f"step {day + 1}", day=day + 1)
            assert (notices(learn(home)), len(engine.requests)) == ([], 2)


def test_a_program_with_other_arguments_is_another_destination(home):
    for day in (1, 2):
        command = [sys.executable, "-c", """print('{"lessons": []}')""", f"--key=hush{day}"]
        home.configure(f"[engines.agent]\ncommand = {json.dumps(command)}")
        session(home, TASK, day=day)
        [notice] = notices(learn(home))
        assert "hush" not in notice


def test_a_scheduled_run_keeps_its_notice(home, engine):
    own_session(home, TASK)
    engine.answer(learn={"lessons": []})
    home.run("task", "add", "nightly", "--preset", "learn")
    home.run("task", "run", "nightly")
    assert engine.url in json.dumps(home.json("task", "history", "nightly"))


def test_a_terminal_asks_once_and_sends_nothing_after_a_no(home, engine):
    own_session(home, TASK)
    engine.answer(learn={"lessons": []})
    status, screen = at_a_terminal(home, "n\n", "learn")
    assert (status, engine.url in screen, engine.requests, allowed(home)) == (1, True, [], NOTHING)
    status, _ = at_a_terminal(home, "y\n", "learn")
    assert (status, len(engine.requests)) == (0, 1)
    own_session(home, RULE, day=2)
    status, _ = at_a_terminal(home, "n\n", "learn")
    assert (status, len(engine.requests)) == (0, 2)


def test_a_run_with_since_is_consent_and_leaves_older_turns_unread(home):
    write(home.root / "logs/1.jsonl", claude(OTHER_RULE) + claude(TASK, RULE, day=9))
    assert learn(home, "--since", "2026-01-05")["prompts"] == 2
    assert typed(home.serve().call("session/turns")) == [OTHER_RULE, TASK, RULE]
    assert (learn(home)["prompts"], learn(home)["prompts"]) == (1, 0)


@pytest.mark.parametrize("sends_token", [True, False])
def test_turns_that_come_between_a_batch_and_its_hand_back_stay_unread(home, sends_token):
    session(home, "why are we using node?")
    learn(home)
    server = home.serve()
    first = server.call("session/turns")
    session(home, "why are we using node?", TASK)
    session(home, "rename the heron module", day=2)
    token = {"token": first["token"]} if sends_token else {}
    lessons = [{"rule": "Run scripts with bun.", "quotes": [{"id": 0, "quote": "using node"}]}]
    second = home.serve().call("session/turns", lessons=lessons, **token)
    assert len(second["proposals"]) == 1
    assert sorted(typed(second)) == [TASK, "rename the heron module"]


def test_lessons_for_no_known_batch_mark_nothing_as_read(home):
    session(home, TASK)
    learn(home)
    server = home.serve()
    assert "token" in server.refusal("session/turns", lessons=[], token="made-up").message
    result = server.call("session/turns", lessons=[{"rule": "Run scripts with bun.", "quotes": []}])
    assert (typed(result), len(result["skipped"])) == ([TASK], 1)
    assert server.call("session/turns", lessons=[])["turns"] == []


def test_an_agent_hands_back_its_own_batch_while_another_reads_on(home):
    session(home, *(f"step number {number}" for number in range(30)))
    learn(home)
    server = home.serve()
    with connected(home) as agent:
        agent.call("learn")
        rest = server.call("session/turns", lessons=[], token=server.call("session/turns")["token"])
        assert typed(agent.call("learn", lessons=[])) == typed(rest) != []


def test_a_fork_that_is_read_in_a_later_run_counts_once(home):
    original = session(home, TASK, RULE)
    learn(home)
    original.unlink()
    session(home, TASK, RULE, "now the admin page", name="fork")
    assert (learn(home)["prompts"], len(pending(home)[0]["evidence"])) == (1, 1)
    session(home, TASK, RULE, day=2)
    assert (learn(home)["prompts"], len(pending(home)[0]["evidence"])) == (2, 2)


def test_a_file_that_is_replaced_is_read_again_though_it_ends_alike(home):
    session(home, RULE, "continue")
    learn(home)
    session(home, OTHER_RULE, "continue")
    assert (learn(home)["prompts"], len(pending(home))) == (2, 2)


def test_cursors_and_batches_hold_none_of_the_words(home):
    session(home, "look at the quokka importer")
    learn(home)
    assert home.json("session", "turns")["token"]
    assert not any(b"quokka" in data for data in snapshot(home.root / "data").values())


@pytest.mark.parametrize("has_grown", [False, True])
def test_a_bookmark_of_0_2_0_is_a_cursor_and_consent_to_read_but_not_to_keep(home, has_grown):
    bookmark_as_0_2_0(home, own_session(home, TASK, RULE), turns=2, last=RULE)
    if has_grown:
        own_session(home, TASK, RULE, "thanks")
    server = home.serve()
    assert server.call("sidecar/status")["consent"] == NOTHING | {"read": True}
    assert typed(server.call("session/turns"))[:2] == [TASK, RULE]
    assert [server.call("session/learn")["prompts"] for _ in range(2)] == [int(has_grown), 0]
    assert server.call("consent/withdraw") == NOTHING


def test_a_bookmark_of_0_2_0_for_a_named_file_allows_only_that_file(home):
    own_session(home, TASK)
    path = session(home, RULE)
    bookmark_as_0_2_0(home, path, turns=1, last=RULE)
    assert typed(home.serve().call("session/turns")) == [RULE]


def test_learning_is_no_consent_to_keep_and_a_sync_is(home):
    own_session(home, TASK)
    server = home.serve()
    server.call("session/learn")
    assert "history sync" in json.dumps(server.refusal("history/search", query="luxon").data)
    server.call("history/sync")
    assert server.call("consent/withdraw") == NOTHING | {"keep": True}
    server.call("history/forget", all=True)
    assert allowed(home) == NOTHING
