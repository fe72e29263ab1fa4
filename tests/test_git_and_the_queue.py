"""What becomes of proposals when git takes their changes away, or brings them in."""

import socket
import subprocess

import pytest

from sidecar.agents import answer
from sidecar.errors import Refusal
from tests.core import Core
from tests.home import snapshot, write

CHANGES = {
    "create": {"kind": "create", "ref": "new", "content": "New.\n"},
    "update": {"kind": "update", "ref": "a", "content": "Changed.\n"},
    "retire": {"kind": "retire", "ref": "b", "reason": "Gone."},
}


@pytest.fixture
def core(home):
    """The core, with the main bundle committed in a repository of its own."""
    home.cwd = home.bundle
    home.write("a.md", "See [[b]].\n")
    home.write("b.md", "Old.\n")
    write(home.root / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    home.git("init", "--initial-branch=main")
    home.git("add", ".")
    home.git("commit", "-m", "Start")
    with Core(home) as opened:
        yield opened


def notes(home):
    return {path: data for path, data in snapshot(home.bundle).items() if not path.startswith(".git/")}


def accepted(core, kind):
    id = core.call("proposal/create", **CHANGES[kind])["id"]
    core.call("proposal/accept", id=id)
    return id


def statuses(core):
    return [proposal["status"] for proposal in core.call("proposal/list", status="all")["proposals"]]


@pytest.mark.parametrize("way", ["redo", "accept", "reopen", "revert and reopen"])
@pytest.mark.parametrize("kind", CHANGES)
def test_an_accepted_change_that_git_took_away_can_be_written_again(home, core, kind, way):
    id = accepted(core, kind)
    written = notes(home)
    home.git(*(["clean", "-fd"] if kind == "create" else ["reset", "--hard"]))
    with pytest.raises(Refusal) as refused:
        core.call("proposal/revert", id=id)
    assert refused.value.hint.endswith(f"sidecar proposal redo {id[:8]}")
    if way == "reopen":
        core.call("proposal/reopen", ids=[id])
    if way == "revert and reopen":
        core.call("proposal/revert", id=id, reopen=True)
    core.call("proposal/redo" if way == "redo" else "proposal/accept", id=CHANGES[kind]["ref"])
    assert notes(home) == written and statuses(core) == ["accepted"]
    core.call("proposal/revert", id=id)
    assert not home.git("status", "--porcelain")


@pytest.mark.parametrize("resets", [False, True])
def test_a_move_that_git_took_away_can_be_made_again(home, core, resets):
    id = core.call("knowledge/move", ref="b", to="c")["proposalId"]
    written = notes(home)
    home.git("clean", "-fd")
    if resets:
        home.git("reset", "--hard")
    core.call("proposal/redo", id=id)
    assert notes(home) == written


@pytest.mark.parametrize(("method", "params"), [("knowledge/forget", {}), ("knowledge/move", {"to": "other"})])
def test_a_note_that_a_later_change_took_away_is_not_written_again(home, core, method, params):
    id = accepted(core, "create")
    core.call(method, ref="new", **params)
    core.call("proposal/accept", id=id)
    assert "new.md" not in notes(home)
    with pytest.raises(Refusal) as refused:
        core.call("proposal/revert", id=id)
    assert refused.value.hint == "Revert the later change first."


def test_an_edit_by_hand_is_not_called_a_later_proposal(home, core):
    id = accepted(core, "update")
    home.write("a.md", "By hand.\n")
    with pytest.raises(Refusal) as refused:
        core.call("proposal/revert", id=id)
    assert refused.value.hint.startswith("No later proposal")


@pytest.fixture
def exported(core):
    for change in CHANGES.values():
        core.call("proposal/create", **change)
    core.call("proposal/export", branch="notes")


@pytest.mark.parametrize("how", ["merged", "squashed", "edited"])
def test_an_exported_branch_that_is_merged_makes_its_proposals_accepted(home, core, exported, how):
    home.git("checkout", "notes")
    if how == "edited":
        home.write("a.md", "Changed in review.\n")
        home.git("commit", "--all", "-m", "Reword")
    assert statuses(core) == ["pending"] * 3
    home.git("checkout", "main")
    assert statuses(core) == ["pending"] * 3
    if how == "squashed":
        home.git("merge", "--squash", "notes")
        home.git("commit", "-m", "Notes")
    else:
        home.git("merge", "--no-ff", "notes")
    assert statuses(core) == ["accepted"] * 3


def test_a_session_s_start_does_not_count_what_was_merged(home, core, exported, monkeypatch):
    monkeypatch.setattr(answer, "_SECONDS_FOR_GIT", 60)
    assert answer._status(core.service, [], False) == ["3 proposals are waiting (sidecar review)"]
    home.git("merge", "notes~")
    assert answer._status(core.service, [], False) == ["1 proposal is waiting (sidecar review)"]


def test_a_session_s_start_asks_no_team_s_database_what_was_merged(home, core, exported):
    home.git("merge", "notes")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with Core(home.join(f"postgresql://127.0.0.1:{listener.getsockname()[1]}/queue")) as joined:
            assert answer._status(joined.service, [], False) == ["3 proposals are waiting (sidecar review)"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_report_does_not_count_what_was_merged(home, core, exported):
    home.git("merge", "notes~")
    home.run("report", "--out", home.root / "report.html")
    assert "Decide the 1 proposal in the queue." in (home.root / "report.html").read_text("utf-8")


@pytest.mark.parametrize("flags", [["--squash"], ["--no-ff", "--no-commit"]])
def test_a_merge_that_is_not_yet_committed_accepts_nothing(home, core, exported, flags):
    home.git("merge", *flags, "notes")
    assert statuses(core) == ["pending"] * 3


def test_a_rebase_of_the_exported_branch_accepts_nothing(home, core, exported):
    with pytest.raises(subprocess.CalledProcessError):
        home.git("rebase", "--exec", "false", "main", "notes")
    assert "new.md" in notes(home)
    assert statuses(core) == ["pending"] * 3


def test_other_changes_to_exported_notes_accept_nothing(home, core, exported):
    home.write("a.md", "Something else.\n")
    home.git("commit", "--all", "-m", "Other")
    (home.bundle / "b.md").unlink()
    assert statuses(core) == ["pending"] * 3
