"""Nothing is lost to a kill, a full disk or a later version."""

import errno
import itertools
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from sidecar.errors import Refusal
from sidecar.review.writer import BundleWriter
from tests.core import Core
from tests.home import Home, refs, snapshot
from tests.systems import posix_module, skip_on_windows

DRAFTS = {
    "create": {"kind": "create", "ref": "sub/new", "content": "New.\n"},
    "update": {"kind": "update", "ref": "a", "content": "New.\n"},
    "retire": {"kind": "retire", "ref": "a", "successorRef": "b"},
}
EFFECTS = {"mkdir", "write", "fsync", "replace", "unlink", "rmdir", "execute"}

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_child(work):
    """Run `work` in a fork, and give its exit status or the negated signal."""
    skip_on_windows("fork")
    if not (child := os.fork()):
        status = 1
        try:
            status = work()
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def call_with_fault(home, verb, id, step, fault):
    """Strike before the write routine's `step`th effect on the disk or the database."""
    skip_on_windows("SIGKILL")
    effects, write = itertools.count(), BundleWriter.write

    def strike(frame, event, function):
        if event == "c_call" and function.__name__ in EFFECTS and next(effects) == step:
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if function.__name__ == "execute":
                raise sqlite3.OperationalError("database or disk is full")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def watched(*arguments):
        sys.setprofile(strike)
        try:
            write(*arguments)
        finally:
            sys.setprofile(None)
        os._exit(0 if next(effects) <= step else 2)

    BundleWriter.write = watched
    try:
        Core(home).call(f"proposal/{verb}", id=id)
    except Refusal:
        return 3
    return 1


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("verb", ["accept", "revert"])
@pytest.mark.parametrize("kind", DRAFTS)
def test_a_fault_at_any_step_leaves_files_and_queue_wholly_before_or_wholly_after(home, kind, verb, fault):
    skip_on_windows("SIGKILL")
    home.write("a.md", "Old.\n")
    home.write("b.md", "Successor.\n")
    with Core(home) as core:
        id = core.call("proposal/create", **DRAFTS[kind])["id"]
        if verb == "revert":
            core.call("proposal/accept", id=id)
    for folder in ("main", "data"):
        shutil.copytree(home.root / folder, home.root / "saved" / folder)

    def state():
        with Core(home) as core:
            status = core.call("proposal/show", id=id)["status"]
            return status, snapshot(home.bundle), len(core.call("log/list")["events"])

    before, outcomes = state(), []
    for step in itertools.count():
        for folder in ("main", "data"):
            shutil.rmtree(home.root / folder)
            shutil.copytree(home.root / "saved" / folder, home.root / folder)
        status = in_child(lambda step=step: call_with_fault(home, verb, id, step, fault))
        outcomes.append((status, state()))
        if status == 0:
            break
    after = outcomes[-1][1]
    assert len(outcomes) > 15
    assert (after[0], after[1] != before[1]) == (f"{verb}ed", True)
    expected = {-signal.SIGKILL: [before, after], 3: [before], 2: [after], 0: [after]}
    for step, (status, outcome) in enumerate(outcomes):
        assert outcome in expected[status], step


def test_a_real_limit_on_file_size_refuses_the_accept_and_keeps_the_proposal(home):
    resource = posix_module("resource")
    home.write("a.md", "Old.\n")
    with Core(home) as core:
        id = core.call("proposal/create", kind="update", ref="a", content="word " * 400_000)["id"]

    def accept():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        with pytest.raises(Refusal):
            Core(home).call("proposal/accept", id=id)
        return 0

    assert in_child(accept) == 0
    assert home.json("proposal", "show", id)["status"] == "pending"
    assert snapshot(home.bundle) == {"a.md": b"Old.\n"}


def test_a_folder_that_may_not_be_written_is_read_only(home, monkeypatch):
    home.write("a.md", "Old.\n")

    def denied(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with Core(home) as core:
        id = core.call("proposal/create", **DRAFTS["update"])["id"]
        monkeypatch.setattr(os, "replace", denied)  # permission bits do not stop root, as which CI may run
        with pytest.raises(Refusal) as refusal:
            core.call("proposal/accept", id=id)
        assert (refusal.value.kind, snapshot(home.bundle)) == ("read_only", {"a.md": b"Old.\n"})


@pytest.mark.parametrize("locks_us_out", [False, True])
def test_a_later_database_is_used_unless_it_says_otherwise_and_then_is_left_untouched(home, locks_us_out):
    home.run("remember", "wombat")
    path = home.root / "data/sidecar/state.db"
    db = sqlite3.connect(path)
    db.executescript("PRAGMA user_version = 99; ALTER TABLE proposals ADD COLUMN later TEXT;")
    db.executescript("UPDATE meta SET value = 99 WHERE key = 'minimum_reader';" * locks_us_out)
    db.close()
    before = path.read_bytes()
    result = home.run("remember", "numbat", status=int(locks_us_out))
    assert ("newer sidecar" in result.stderr, path.read_bytes() == before) == (locks_us_out, locks_us_out)


NAMES, TEXTS = st.sampled_from("abc"), st.sampled_from(["One.\n", "Two.\n", "Three"])


class Proposals(RuleBasedStateMachine):
    """The product against a model that knows only which text each name should have."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.home = Home(Path(self.scratch.name).resolve())
        self.core = Core(self.home)
        self.notes, self.proposals = {}, []
        for name in "ab":
            self.edit_outside(name, "One.\n")

    def teardown(self):
        self.core.service.state.close()
        self.scratch.cleanup()

    def attempt(self, should_work, method, **params):
        if should_work:
            return self.core.call(f"proposal/{method}", **params)
        with pytest.raises(Refusal):
            self.core.call(f"proposal/{method}", **params)
        return None

    def is_fresh(self, proposal):
        return all(self.notes.get(name) == text for name, text in proposal["needs"].items())

    def pending(self):
        return [each for each in self.proposals if each["status"] == "pending"]

    def has_rival(self, needs):
        return len(needs) == 2 and any(
            len(each["needs"]) == 2 and each["needs"].keys() & needs for each in self.pending()
        )

    def queue(self, should_work, name, after, needs, **params):
        if made := self.attempt(should_work, "create", ref=name, **params):
            self.proposals.append({"id": made["id"], "name": name, "after": after, "needs": needs, "status": "pending"})

    @rule(name=NAMES, text=st.none() | TEXTS)
    def edit_outside(self, name, text):
        self.notes[name] = text
        self.home.write(f"{name}.md", text) if text else (self.home.bundle / f"{name}.md").unlink(missing_ok=True)

    @rule(name=NAMES, text=TEXTS)
    def propose(self, name, text):
        needs = {name: self.notes.get(name)}
        is_new = text != needs[name] and not any(
            (each["needs"], each["after"]) == (needs, text) for each in self.pending()
        )
        self.queue(is_new, name, text, needs, kind="update" if needs[name] else "create", content=text)

    @rule(name=NAMES, successor=NAMES)
    def retire(self, name, successor):
        needs = {each: self.notes.get(each) for each in (name, successor)}
        should_work = len(needs) == 2 and all(needs.values()) and not self.has_rival(needs)
        self.queue(should_work, name, None, needs, kind="retire", successorRef=successor)

    @precondition(lambda self: self.proposals)
    @rule(number=st.integers(0, 9), verb=st.sampled_from(["accept", "reject", "revert", "reopen"]))
    def decide(self, number, verb):
        proposal = self.proposals[number % len(self.proposals)]
        id, name, status, is_fresh = proposal["id"], proposal["name"], proposal["status"], self.is_fresh(proposal)
        if verb == "accept":
            if (
                self.attempt(status == "accepted" or (status == "pending" and is_fresh), verb, id=id)
                and status == "pending"
            ):
                proposal["status"], self.notes[name] = "accepted", proposal["after"]
        elif verb == "reject":
            if self.attempt(status == "pending", verb, id=id, reason="No."):
                proposal["status"] = "rejected"
        elif verb == "revert":
            if self.attempt(status == "accepted" and self.notes.get(name) == proposal["after"], verb, id=id):
                proposal["status"], self.notes[name] = "reverted", proposal["needs"][name]
        elif self.attempt(status == "rejected" and is_fresh and not self.has_rival(proposal["needs"]), verb, ids=[id]):
            proposal["status"] = "pending"

    @invariant()
    def files_queue_and_index_agree_with_the_model(self):
        notes = {name: text for name, text in sorted(self.notes.items()) if text}
        assert {path.stem: path.read_text() for path in self.home.bundle.glob("*.md")} == notes
        listed = self.core.call("proposal/list", status="all")["proposals"]
        assert [each["status"] for each in listed] == [each["status"] for each in self.proposals]
        assert [each["stale"] for each in listed if each["status"] == "pending"] == [
            not self.is_fresh(each) for each in self.pending()
        ]
        self.core.call("index/sync")
        assert refs(self.core.call("knowledge/list")["notes"]) == [f"main//{name}" for name in notes]


TestProposals = Proposals.TestCase
TestProposals.settings = settings(max_examples=30, stateful_step_count=30)
