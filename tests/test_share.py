"""`sidecar share` commits what was accepted, and disputes travel in their notes."""

import json
import os

import pytest

from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import disputes, note
from sidecar.notes.disputes import Complaint, Mark
from sidecar.review import sharing, unshared
from tests.core import Core
from tests.home import refs, snapshot, write
from tests.test_agent_hook import NOTE, PROMPT, start
from tests.test_mcp import connected

SETTINGS = """defaultBundle = "project"
[bundles.project]
path = "kb"
[bundles.docs]
path = "docs"
writable = false
"""
REASON = 'Zebra says: it is 7412, "really"'


def call(home, name, /, **params):
    with Core(home) as core:
        core.service.library.refresh()
        return core.call(name, **params)


def share(home, branch=None):
    with Core(home) as core:
        library, queue = core.service.library, core.service.queue
        return sharing.share(library, queue, sharing.plan(library, queue, branch), branch)


def waiting(home):
    with Core(home) as core:
        core.service.library.refresh()
        return unshared.find(core.service.library, core.service.state)


def remember(home, name="vpn", **params):
    return call(home, "knowledge/remember", text=f"Staging needs the {name}.", name=name, **params)


def dispute(home, ref="port", reason=REASON):
    call(home, "feedback/record", ref=ref, signal="negative", reason=reason)


def doubts(home):
    return {doubt["ref"]: doubt["complaints"] for doubt in call(home, "knowledge/doubts")["notes"]}


def accept_all(home):
    for proposal in call(home, "proposal/list")["proposals"]:
        call(home, "proposal/accept", id=proposal["id"])


def add_personal_bundle(home, extra=""):
    home.configure(f"[bundles.mine]\npath = {json.dumps(str(home.cwd / 'mine'))}\n{extra}")


def committed(home):
    return home.git("show", "--name-only", "--no-renames", "--format=", "-z").strip("\0").split("\0")


def git_state(home):
    return [home.git(*words) for words in (["status", "--porcelain=v2", "--branch"], ["diff"], ["for-each-ref"])]


def settle_in(home):
    write(home.root / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    with Core(home) as core:
        core.service.config.workspace.trust(core.service.config.places)


@pytest.fixture
def empty(home):
    """A trusted workspace in a repository with no commit."""
    home.git("init", "-b", "main")
    write(home.cwd / "sidecar.toml", SETTINGS)
    write(home.cwd / "kb/port.md", f"{NOTE}\n")
    write(home.cwd / "kb/deploy.md", "Deploy by [the port](port.md).\n")
    write(home.cwd / "docs/guide.md", "The walrus importer reads CSV files.\n")
    write(home.cwd / "app.py", "one\n")
    settle_in(home)
    return home


@pytest.fixture
def repo(empty):
    empty.git("add", ".")
    empty.git("commit", "-m", "Start")
    return empty


@pytest.fixture
def clone(repo, teammate):
    """A teammate with an empty state, and a clone from the same remote."""
    repo.git("init", "--bare", "-b", "main", repo.root / "remote.git")
    repo.git("remote", "add", "origin", repo.root / "remote.git")
    repo.git("push", "-u", "origin", "main")
    teammate.git("clone", repo.root / "remote.git", ".")
    settle_in(teammate)
    return teammate


def send(sender, receiver):
    sender.git(*share(sender).push[1:])
    receiver.git("pull", "--ff-only")


def test_only_what_accepted_changes_wrote_is_committed_and_other_work_stays_as_it_was(repo):
    write(repo.cwd / "app.py", "two\n")
    write(repo.cwd / "staged.py", "new\n")
    repo.git("add", ".")
    write(repo.cwd / "app.py", "three\n")
    write(repo.cwd / "kb/draft.md", "Written by hand.\n")
    others = [repo.git("status", "--porcelain=v2"), repo.git("diff")]
    remember(repo)
    remember(repo, "diary", bundle="main")
    call(repo, "knowledge/move", ref="port", to="ops/port")
    shared = repo.json("share", "--yes")
    assert shared["files"] == committed(repo) == ["kb/deploy.md", "kb/memories/vpn.md", "kb/ops/port.md", "kb/port.md"]
    message = repo.git("log", "-1", "--format=%B")
    assert message == "Share 2 changes to notes\n\n- Add memories/vpn\n- Move port to ops/port"
    assert [repo.git("status", "--porcelain=v2"), repo.git("diff")] == others
    assert shared["leftOut"] == [{"path": "kb/draft.md", "why": "no accepted change wrote it"}]
    assert "no remote" in shared["warnings"][0]
    assert share(repo).commit is None


def test_a_forgotten_note_goes_with_its_archive_and_so_does_the_revert(repo):
    id = call(repo, "knowledge/forget", ref="port", reason=REASON)["proposalId"]
    both = [f"kb/.archive/{id[:8]}/port.md", "kb/port.md"]
    assert (share(repo).files, repo.git("log", "-1", "--format=%B")) == (both, "Forget port")
    call(repo, "proposal/revert", id=id)
    assert (share(repo).changes, committed(repo)) == (["Restore port"], both)


def test_a_note_that_is_taken_back_before_it_is_shared_never_reaches_git(repo):
    call(repo, "knowledge/forget", ref=remember(repo)["ref"])
    call(repo, "proposal/revert", id=remember(repo, "proxy")["proposalId"])
    assert share(repo).commit is None


def test_cues_and_a_guards_tests_go_with_their_changes(repo):
    write(repo.cwd / "AGENTS.md", "Never run `npm install`.\n")
    cues = {"docs//guide": {"genre": "reference", "cues": ["how does the walrus importer load spreadsheets"]}}
    call(repo, "cues/propose", notes=cues)
    call(repo, "instructions/adopt")
    accept_all(repo)
    shared = share(repo)
    assert "Update the cues of guide" in shared.changes
    assert "sidecar.tests.toml" in shared.files
    assert (len(shared.files), repo.git("status", "--porcelain")) == (3, "?? AGENTS.md")


def test_a_forgotten_guard_takes_its_cases_along_and_leaves_no_archive_if_git_never_had_it(repo):
    write(repo.cwd / "AGENTS.md", "Never run `npm install`.\nNever run `yarn add`.\n")
    call(repo, "instructions/adopt")
    accept_all(repo)
    call(repo, "knowledge/forget", ref="memories/never-run-npm-install")
    assert share(repo).files == ["kb/memories/never-run-yarn-add.md", "sidecar.tests.toml"]
    call(repo, "knowledge/forget", ref="memories/never-run-yarn-add")
    archive, *others = share(repo).files
    assert (".archive" in archive, others) == (True, ["kb/memories/never-run-yarn-add.md", "sidecar.tests.toml"])


def test_the_relinked_notes_of_a_move_go_by_their_own_bundle_whichever_bundle_it_was_in(repo):
    write(repo.cwd / "sidecar.toml", f'{SETTINGS}[bundles.ops]\npath = "ops"\n')
    write(repo.cwd / "ops/run.md", "See [the port](../kb/port.md) and [a diary](../mine/diary.md).\n")
    repo.git("add", ".")
    repo.git("commit", "-m", "Add a bundle")
    write(repo.cwd / "mine/diary.md", "I broke [the port](../kb/port.md).\n")
    add_personal_bundle(repo)
    settle_in(repo)
    call(repo, "knowledge/move", ref="port", to="net/port")
    assert "net/port" in (repo.cwd / "mine/diary.md").read_text()
    assert share(repo).files == ["kb/deploy.md", "kb/net/port.md", "kb/port.md", "ops/run.md"]
    call(repo, "knowledge/move", ref="mine//diary", to="journal")
    assert share(repo).files == ["ops/run.md"]


def test_the_cues_of_a_personal_read_only_note_are_not_shared(repo):
    write(repo.cwd / "mine/diary.md", "My walrus is ill.\n")
    add_personal_bundle(repo, "writable = false")
    call(repo, "cues/propose", notes={"mine//diary": {"genre": "reference", "cues": ["how is my walrus doing"]}})
    accept_all(repo)
    assert (repo.cwd / "sidecar.cues/mine+diary.toml").exists()
    assert share(repo).commit is None


def test_what_git_clean_left_of_a_move_waits_until_the_move_is_redone(repo):
    id = call(repo, "knowledge/move", ref="port", to="ops/port")["proposalId"]
    repo.git("clean", "-fd")
    shared = share(repo)
    assert shared.commit is None
    assert [file.path for file in shared.left_out] == ["kb/deploy.md", "kb/port.md"]
    assert shared.left_out[0].why == "it goes with kb/ops/port.md, which is gone"
    call(repo, "proposal/redo", id=id)
    assert not any(file.is_edited for file in waiting(repo).files.values())
    assert share(repo).files == ["kb/deploy.md", "kb/ops/port.md", "kb/port.md"]


def test_a_moved_note_that_git_ignores_is_not_deleted_from_git(repo):
    call(repo, "knowledge/move", ref="port", to="build/port")
    write(repo.cwd / ".git/info/exclude", "build/")
    shared = share(repo)
    assert (shared.commit, shared.left_out[-1].why) == (None, "it goes with kb/build/port.md, which is left out")


def test_a_merged_export_leaves_nothing_to_share(repo):
    call(repo, "proposal/create", kind="create", ref="vpn", content="Staging needs the VPN.")
    repo.run("proposal", "export", "--bundle", "project", "--branch", "notes")
    repo.git("merge", "notes")
    shared = share(repo)
    assert (shared.commit, shared.left_out, call(repo, "proposal/list")["proposals"]) == (None, [], [])


def test_a_note_that_was_edited_after_its_accept_goes_as_it_stands_with_a_warning(repo):
    remember(repo)
    assert not waiting(repo).files["kb/memories/vpn.md"].is_edited
    write(repo.cwd / "kb/memories/vpn.md", "Mended by hand.")
    assert "kb/memories/vpn.md was also edited by hand" in repo.run("share", "--yes").stderr
    assert repo.git("show", "HEAD:kb/memories/vpn.md") == "Mended by hand."


@pytest.mark.parametrize("edits_first", [False, True])
def test_edits_to_a_note_that_was_committed_by_hand_are_the_persons_own(repo, edits_first):
    remember(repo)
    if edits_first:
        write(repo.cwd / "kb/memories/vpn.md", "Mended.")
    repo.git("add", ".")
    repo.git("commit", "-m", "By hand")
    write(repo.cwd / "kb/memories/vpn.md", "Half a thought.")
    assert share(repo).commit is None


def test_a_version_that_only_the_index_has_is_not_overwritten(repo):
    remember(repo)
    remember(repo, "proxy")
    write(repo.cwd / "kb/memories/vpn.md", "Only staged.")
    repo.git("add", ".")
    write(repo.cwd / "kb/memories/vpn.md", "On the disk.")
    call(repo, "knowledge/edit", ref="memories/proxy", content="Staged as it was accepted, and changed again.")
    shared = share(repo)
    assert (shared.files, shared.left_out[0].why) == (["kb/memories/proxy.md"], "another version of it is staged")
    assert repo.git("show", ":kb/memories/vpn.md") == "Only staged."


def test_a_change_that_was_put_aside_waits_again_when_it_is_back(repo):
    remember(repo)
    repo.git("stash", "--include-untracked")
    assert waiting(repo).changes == []
    repo.git("stash", "pop")
    assert waiting(repo).changes == ["Add memories/vpn"]


@pytest.mark.parametrize("pattern", ["kb/", "memories/", "vpn.md"])
def test_a_note_that_git_ignores_is_named_and_left_out(repo, pattern):
    remember(repo)
    write(repo.cwd / ".git/info/exclude", pattern)
    shared = share(repo)
    assert (shared.commit, shared.left_out) == (None, [unshared.LeftOut("kb/memories/vpn.md", "git ignores it")])


def test_a_personal_bundle_is_not_shared_even_inside_the_repository(repo):
    add_personal_bundle(repo)
    dispute(repo, remember(repo, bundle="mine")["ref"])
    assert share(repo).commit is None


@pytest.mark.parametrize("branch", [None, "notes"])
def test_a_first_commit_says_that_teammates_need_the_settings(empty, branch):
    remember(empty)
    shared = share(empty, branch)
    assert (committed(empty), shared.branch) == (["kb/memories/vpn.md"], branch or "main")
    assert "sidecar.toml is not committed" in shared.warnings[0]


def test_a_new_branch_gets_the_commit_and_nothing_is_pushed(repo, clone):
    remember(repo)
    repo.git("switch", "--detach")
    printed = repo.run("share", "--branch", "notes", input="y\n").stdout
    assert "git push -u origin notes\n" in printed
    assert "gh pr create --head notes\n" in printed
    assert (repo.git("branch", "--show-current"), repo.git("log", "--format=%s", "main")) == ("notes", "Start")
    assert "notes" not in repo.git("ls-remote", "origin")


@pytest.mark.parametrize(
    ("steps", "branch", "words"),
    [
        (["switch --detach"], None, "No branch is checked out"),
        (["branch notes"], "notes", "The branch notes exists"),
        ([], "a..b", "cannot name a branch"),
        ([], "--force", "cannot name a branch"),
        (["switch -c b", "commit --allow-empty -m b", "switch main", "merge --no-ff --no-commit b"], None, "A merge"),
        (["commit --allow-empty -m b", "-c sequence.editor=echo\tbreak> rebase -i HEAD~"], "notes", "A rebase"),
        (["config user.name "], None, "who you are"),
    ],
)
def test_nothing_changes_where_a_commit_cannot_be_made(repo, steps, branch, words):
    for step in steps:
        repo.git(*step.split(" "))
    dispute(repo)
    before = git_state(repo)
    with pytest.raises((Refusal, InvalidParams), match=words):
        share(repo, branch)
    assert git_state(repo) == before


def test_a_folder_outside_git_is_refused_by_name(home):
    write(home.cwd / "sidecar.toml", SETTINGS)
    settle_in(home)
    assert "in no git repository" in home.json("share", "--yes", status=1)["error"]["message"]


def test_without_consent_the_reason_is_shown_and_nothing_changes(repo):
    remember(repo)
    dispute(repo)
    before = git_state(repo)
    asked = repo.run("share", status=1).stderr
    assert (REASON in asked, "--yes" in asked, git_state(repo)) == (True, True, before)
    assert repo.json("share", "--no-disputes", "--yes")["files"] == ["kb/memories/vpn.md"]
    assert repo.run("share", "--no-disputes").stdout.startswith("Disputes still wait.")


@pytest.mark.parametrize("branch", [None, "notes"])
def test_a_failing_hook_is_heard_and_loses_nothing(repo, branch):
    hook = write(repo.cwd / ".git/hooks/pre-commit", "#!/bin/sh\necho Spelling is wrong\nexit 1\n")
    hook.chmod(0o755)
    remember(repo)
    call(repo, "knowledge/forget", ref="port")
    before = git_state(repo)
    with pytest.raises(Refusal, match="Spelling is wrong"):
        share(repo, branch)
    assert git_state(repo) == before
    hook.unlink()
    assert share(repo, branch).changes == ["Add memories/vpn", "Forget port"]


def test_each_worktree_shares_its_own_changes(repo):
    main = repo.cwd
    repo.git("worktree", "add", "trees/other")
    remember(repo)
    repo.cwd = main / "trees/other"
    remember(repo, "proxy")
    assert (share(repo).branch, committed(repo)) == ("other", ["kb/memories/proxy.md"])
    repo.cwd = main
    assert share(repo).files == ["kb/memories/vpn.md"]


def test_a_files_name_is_never_a_pattern_or_an_option(repo):
    write(repo.cwd / "kb/a.md", "Written by hand.\n")
    for name in ("[a]", "--amend $(x) 'é'"):
        write(repo.cwd / f"kb/{name}.md", "Old.\n")
        call(repo, "knowledge/edit", ref=f"{name}.md", content=f"New {len(name)}.\n")
    share(repo)
    assert committed(repo) == ["kb/--amend $(x) 'é'.md", "kb/[a].md"]


def test_doctor_and_a_sessions_start_say_what_waits_until_it_is_shared(repo):
    remember(repo)
    assert "1 change waits to be shared (sidecar share)" in start(repo)["systemMessage"]
    assert "sidecar share" in repo.run("doctor").stdout
    share(repo)
    log = repo.root / "git.log"
    repo.env["GIT_TRACE"] = str(log)
    assert (start(repo), log.exists()) == ({}, False)
    assert "sidecar share" not in repo.run("doctor").stdout


def test_review_ends_with_what_waits(repo, monkeypatch, capsys):
    from sidecar.cli import review, terminal

    call(repo, "proposal/create", kind="create", ref="vpn", content="Staging needs the VPN.")
    keys = iter("aq")
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setattr(review, "read_key", lambda *_: next(keys))
    monkeypatch.setattr(os, "environ", repo.env)
    monkeypatch.chdir(repo.cwd)
    review.review.callback(bundle=None, generator=None)
    assert capsys.readouterr().out.endswith("1 change waits to be shared. Run: sidecar share\n")


def test_a_dispute_reaches_a_teammate_without_its_reason_reaching_an_agent(repo, clone):
    dispute(repo)
    assert repo.git("status", "--porcelain") == ""
    send(repo, clone)
    assert clone.git("log", "-1", "--format=%B") == "Dispute port"
    assert doubts(repo) == doubts(clone) == {"project//port": [REASON]}
    with connected(clone) as agent:
        shown = agent.call("show", ref="port")
        found = agent.call("search", query="pelican gateway")
        assert agent.call("search", query="zebra")["hits"] == []
    assert refs(found["hits"]) == ["project//port"]
    assert "Zebra" not in str(found)
    for told in (clone.json("inject", PROMPT)["text"], clone.run("show", "port").stdout, str(shown)):
        assert ("Disputed" in told, "7411" in told, "Zebra" in told) == (True, True, False)


@pytest.mark.parametrize("settler", ["teammate", "first person"])
def test_a_pulled_settling_ends_the_dispute_for_everyone(repo, clone, settler):
    dispute(repo)
    send(repo, clone)
    sender, receiver = (clone, repo) if settler == "teammate" else (repo, clone)
    call(sender, "feedback/settle", ref="port")
    assert (doubts(sender), waiting(sender).changes) == ({}, ["Settle port"])
    send(sender, receiver)
    assert (doubts(receiver), waiting(receiver).changes, waiting(sender).changes) == ({}, [], [])
    assert "Zebra" not in (receiver.cwd / "kb/port.md").read_text()
    dispute(receiver, reason="Wrong again.")
    send(receiver, sender)
    assert doubts(sender) == {"project//port": ["Wrong again."]}


def test_a_settling_ends_only_the_complaints_that_were_seen(repo, clone):
    dispute(repo)
    send(repo, clone)
    dispute(repo, reason="The host is wrong too.")
    call(clone, "feedback/settle", ref="port")
    send(clone, repo)
    assert doubts(repo) == {"project//port": ["The host is wrong too."]}


def test_a_correction_ends_a_shared_dispute_and_new_links_do_not(repo, clone):
    dispute(repo, "deploy")
    send(repo, clone)
    call(clone, "knowledge/move", ref="port", to="ops/port")
    send(clone, repo)
    assert list(doubts(clone)) == list(doubts(repo)) == ["project//deploy"]
    marked = (clone.cwd / "kb/deploy.md").read_text()
    call(clone, "knowledge/edit", ref="deploy", content=marked.replace("Deploy by", "Ship by"))
    send(clone, repo)
    assert (doubts(repo), (repo.cwd / "kb/deploy.md").read_text()) == ({}, "Ship by [the port](ops/port.md).\n")


@pytest.mark.parametrize("sides", ["theirs", "union"])
def test_two_disputes_of_one_note_both_arrive_however_the_conflict_is_resolved(repo, clone, sides):
    dispute(repo)
    dispute(clone, reason="The host is wrong.")
    repo.git(*share(repo).push[1:])
    share(clone)
    if sides == "union":
        write(clone.cwd / ".git/info/attributes", "*.md merge=union")
    clone.git("pull", "--no-rebase", "--no-edit", "-X", "theirs" if sides == "theirs" else "patience")
    share(clone)
    clone.git("push")
    repo.git("pull", "--ff-only")
    share(repo)
    assert sorted(doubts(repo)["project//port"]) == ["The host is wrong.", REASON]
    assert (repo.cwd / "kb/port.md").read_text().count("disputed:") == 1


def test_the_mark_can_be_reverted(repo):
    before = snapshot(repo.cwd / "kb")
    dispute(repo)
    share(repo)
    assert snapshot(repo.cwd / "kb") != before
    call(repo, "proposal/revert", id="port")
    assert snapshot(repo.cwd / "kb") == before


@pytest.mark.parametrize("is_made_first", [True, False])
@pytest.mark.parametrize(("content", "stays"), [(f"---\ntags: [ops]\n---\n{NOTE}\n", True), ("It is 7412.\n", False)])
def test_a_proposal_stays_fresh_past_a_mark_and_keeps_it_unless_it_corrects(repo, clone, content, stays, is_made_first):
    dispute(repo)
    if not is_made_first:
        share(repo)
    proposal = call(repo, "proposal/create", kind="update", ref="port", content=content)
    share(repo)
    call(repo, "proposal/accept", id=proposal["id"])
    send(repo, clone)
    assert bool(doubts(clone)) == stays


def test_a_dispute_of_a_read_only_note_is_listed_to_take_upstream(repo):
    dispute(repo, "docs//guide")
    printed = repo.run("share").stdout
    assert ("upstream" in printed, "docs//guide" in printed, REASON in printed) == (True, True, True)
    assert repo.git("status", "--porcelain") == ""


def test_no_quote_from_a_session_goes_into_git(repo):
    typed = "Ugh, Quentin broke it again. Never run npm install here."
    transcript = {"type": "user", "cwd": str(repo.cwd), "message": {"role": "user", "content": typed}}
    file = write(repo.root / "session.jsonl", json.dumps(transcript) + "\n")
    repo.run("learn", file, "--yes")
    (proposal,) = call(repo, "proposal/list")["proposals"]
    call(repo, "proposal/accept", id=proposal["id"])
    assert "learned from your sessions" in repo.run("share", "--yes").stderr
    in_git = repo.git("show")
    assert ("npm install" in in_git, "Quentin" in in_git, "session" in in_git) == (True, False, False)


@pytest.mark.parametrize(
    "content",
    [
        "Plain.\n",
        "\ufeffPlain.\r\n",
        "---\ntitle: T\n---\nText.\n",
        "---\r\ntitle: T\r\n---\r\nText.",
        '+++\ntitle = "T"\n[extra]\na = 1\n+++\nText.\n',
        "---\n\nProse below a rule.\n",
    ],
)
def test_a_mark_is_read_back_and_changes_nothing_that_is_delivered(content):
    mark = Mark((Complaint("2030-01-01-abcdef", 'a, b: [c] # "d" --- +++ é'),), ("2030-01-01-123456",))
    marked = note.parse("a.md", disputes.with_mark(content, mark).encode())
    plain = note.parse("a.md", content.encode())
    assert (marked.facts.mark, marked.prose, marked.copy_key) == (mark, plain.prose, plain.copy_key)
    assert "abcdef" not in disputes.without_mark(disputes.with_mark(content, mark))


@pytest.mark.parametrize(
    ("written", "reasons"),
    [
        ("\n  - 2030-01-01-abcdef: It moved", ["It moved"]),
        ("\n  [\n    '2030-01-01-abcdef: It\n    moved',\n  ]", ["It moved"]),
        ("{by: ops, why: It moved}", ["by: ops, why: It moved"]),
        ("It moved, I think", ["It moved, I think"]),
        *((nothing, []) for nothing in ("", "[]", "{}", "false", "null", "0")),
    ],
)
def test_a_mark_may_be_written_by_hand_or_laid_out_by_a_formatter(written, reasons):
    parsed = note.parse("a.md", f"---\ndisputed: {written}\n---\nText.\n".encode())
    assert [complaint.reason for complaint in parsed.facts.mark.complaints] == reasons
