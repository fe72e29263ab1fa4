"""Making and deciding proposals."""

import hashlib
import shlex
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.home import refs, snapshot, write
from tests.test_secrets import TOKEN
from tests.wire import SIDECAR

OLD, NEW = "The wombat digs at night.\n", "The wombat digs at dawn.\n"
DRAFTS = {
    "create": {"kind": "create", "ref": "memories/new", "content": "The numbat eats termites.\n"},
    "update": {"kind": "update", "ref": "memories/a", "content": NEW},
    "retire": {"kind": "retire", "ref": "memories/a", "successorRef": "memories/b"},
}

pytestmark = pytest.mark.usefixtures("either_store")


@pytest.fixture
def server(home):
    for name, text in (("a", OLD), ("b", "Burrows have two exits.\n"), ("c", "Third.\n")):
        home.write(f"memories/{name}.md", text)
    write(home.root / "team/skills/x/SKILL.md", "Steps.\n")
    home.configure('[bundles.team]\npath = "~/team"')
    return home.serve()


def propose(server, draft, **changes):
    return server.call("proposal/create", **DRAFTS[draft] | changes)["id"]


def rejected(server, draft, **changes):
    return server.call("proposal/reject", id=propose(server, draft, **changes), reason="No.")["id"]


def listed(server, **params):
    return [each["id"] for each in server.call("proposal/list", **params)["proposals"]]


def found(server, query):
    return refs(server.call("knowledge/search", query=query)["hits"])


@pytest.mark.parametrize(
    ("kind", "query", "before", "after"),
    [
        ("create", "numbat", [], ["main//memories/new"]),
        ("update", "dawn", [], ["main//memories/a"]),
        ("retire", "wombat", ["main//memories/a"], []),
    ],
)
def test_a_change_shows_only_between_accept_and_revert(home, server, kind, query, before, after):
    (home.bundle / "memories/a.md").chmod(0o600)
    original = snapshot(home.bundle)
    id = propose(server, kind)
    assert (found(server, query), snapshot(home.bundle)) == (before, original)
    accepted = server.call("proposal/accept", id=id)
    assert (accepted["status"], found(server, query)) == ("accepted", after)
    assert server.call("proposal/accept", id=id) == accepted
    assert server.call("proposal/revert", id=id)["status"] == "reverted"
    assert (found(server, query), snapshot(home.bundle)) == (before, original)
    assert (home.bundle / "memories/a.md").stat().st_mode & 0o777 == 0o600
    types = [event["type"] for event in server.call("log/list")["events"]]
    assert types == ["proposal_created", "proposal_accepted", "proposal_reverted"]


def test_a_retired_note_is_kept_in_the_bundle_s_archive(home, server):
    id = server.call("proposal/accept", id=propose(server, "retire"))["id"]
    assert (home.bundle / f".archive/{id[:8]}/memories/a.md").read_text() == OLD


def test_a_direct_write_can_be_reverted(home, server):
    ref = server.call("knowledge/remember", text="The numbat eats termites.")["ref"]
    assert server.call("proposal/revert", id=ref)["generator"] == "remember"
    assert found(server, "numbat") == []


def test_the_reviewer_s_edit_is_what_is_written_shown_and_reverted(home, server):
    id = propose(server, "update")
    assert server.refusal("proposal/accept", id=id, content=TOKEN).data["kind"] == "secret"
    server.call("proposal/accept", id=id, content="Edited.\n")
    assert (home.bundle / "memories/a.md").read_text() == server.call("proposal/diff", id=id)["after"] == "Edited.\n"
    assert server.refusal("proposal/accept", id=id, content="Again.\n").data["kind"] == "wrong_status"
    server.call("proposal/revert", id=id)
    assert (home.bundle / "memories/a.md").read_text() == OLD


@pytest.mark.parametrize(
    ("draft", "changes", "kind"),
    [
        ("update", {"content": " \n"}, "refused"),
        ("update", {"content": OLD}, "duplicate"),
        ("update", {"content": TOKEN}, "secret"),
        ("update", {"content": "<!-- sidecar-legacy-inject -->\nfed back"}, "refused"),
        ("update", {"baseHash": hashlib.sha256(b"other").hexdigest()}, "target_changed"),
        ("update", {"ref": "main//memories/a", "bundle": "team"}, "wrong_bundle"),
        ("update", {"ref": "memories/a#Part"}, "invalid_ref"),
        ("retire", {"ref": "main//memories/a", "successorRef": "team//skills/x"}, "wrong_bundle"),
        ("retire", {"successorRef": "memories/a"}, "refused"),
        ("retire", {"successorRef": "memories/none"}, "not_found"),
        ("create", {"ref": "memories/a"}, "conflict"),
        ("create", {"ref": ".git/hooks/x"}, "invalid_ref"),
    ],
)
def test_a_bad_proposal_is_refused_at_creation(server, draft, changes, kind):
    assert server.refusal("proposal/create", **DRAFTS[draft] | changes).data["kind"] == kind
    assert listed(server) == []


def test_a_short_ref_in_another_bundle_is_not_found_with_its_full_ref(server):
    refusal = server.refusal("proposal/create", kind="update", ref="skills/x", content="New.")
    assert (refusal.data["kind"], "team//skills/x" in refusal.data["hint"]) == ("not_found", True)


def test_a_copy_of_a_pending_proposal_and_a_second_retirement_of_its_notes_are_refused(server):
    for draft in DRAFTS:
        propose(server, draft)
        assert server.refusal("proposal/create", **DRAFTS[draft]).data["kind"] == "duplicate"
    for ref, successor in (("b", "c"), ("c", "a"), ("c", "b")):
        params = {"kind": "retire", "ref": f"memories/{ref}", "successorRef": f"memories/{successor}"}
        assert server.refusal("proposal/create", **params).data["kind"] == "conflict"


@pytest.mark.parametrize(("draft", "changed"), [("create", "new"), ("update", "a"), ("retire", "a"), ("retire", "b")])
def test_one_freshness_rule_serves_stale_accept_and_reopen(home, server, draft, changed):
    id = propose(server, draft)
    home.write(f"memories/{changed}.md", "Changed outside.")
    before = snapshot(home.bundle)
    assert server.call("proposal/show", id=id)["stale"]
    assert server.refusal("proposal/accept", id=id).data["kind"] == "target_changed"
    server.call("proposal/reject", id=id, reason="Stale.")
    assert "after this proposal" in server.refusal("proposal/reopen", ids=[id]).data["refusals"][0]["reason"]
    assert snapshot(home.bundle) == before


@pytest.mark.parametrize(("draft", "changed"), [("create", "new"), ("update", "a"), ("retire", "a")])
def test_revert_refuses_a_file_that_has_changed_since(home, server, draft, changed):
    id = server.call("proposal/accept", id=propose(server, draft))["id"]
    home.write(f"memories/{changed}.md", "Changed outside.")
    before = snapshot(home.bundle)
    assert server.refusal("proposal/revert", id=id).data["kind"] == "target_changed"
    assert snapshot(home.bundle) == before


def test_an_id_is_looked_up_among_what_the_verb_can_act_on(server):
    older, newer = propose(server, "update"), rejected(server, "update", content="Other.\n")
    assert server.call("proposal/show", id="memories/a")["id"] == newer
    assert server.refusal("proposal/accept", id=newer).data["kind"] == "wrong_status"
    assert server.call("proposal/accept", id="memories/a")["id"] == older
    assert server.call("proposal/revert", id=older[:8])["id"] == older
    firsts = [propose(server, "create", ref=f"n{number}")[0] for number in range(17)]
    assert server.refusal("proposal/accept", id=max(firsts, key=firsts.count)).data["kind"] == "ambiguous"


def test_reopen_keeps_each_rejection_and_logs_it(home, server):
    id = rejected(server, "update")
    server.call("proposal/reopen", ids=["memories/a"], reason="Misread.")
    server.call("proposal/reject", id=id, reason="Still no.")
    (proposal,) = server.call("proposal/reopen", ids=[id, id])["proposals"]
    assert (proposal["status"], "review" in proposal) == ("pending", False)
    assert [(each["reason"], each.get("reopenReason")) for each in proposal["reviewHistory"]] == [
        ("No.", "Misread."),
        ("Still no.", None),
    ]
    assert len(server.call("log/list", type="proposal_reopened", ref="memories/a")["events"]) == 2
    assert "Misread." in home.run("proposal", "show", id).stdout


def test_reopen_takes_all_or_none_and_lists_every_refusal(server):
    good = rejected(server, "create")
    first, second = rejected(server, "retire"), rejected(server, "retire", ref="memories/c")
    older, pending = rejected(server, "update", ref="memories/b"), propose(server, "update", ref="memories/b")
    bad = [second, pending, older[:8], "memories/b", "memories/a", "nothing"]
    refusal = server.refusal("proposal/reopen", ids=[good, first, *bad])
    assert (refusal.data["kind"], [each["id"] for each in refusal.data["refusals"]]) == ("refused", bad)
    assert listed(server) == [pending]


def test_rejected_retirements_are_reopened_through_jq_and_xargs(home, server):
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    wanted = propose(server, "retire", generator="pairs")
    server.call("proposal/reject", id=wanted, reason="looks like data loss")
    rejected(server, "create", generator="pairs")
    sidecar = shlex.join(SIDECAR)
    pipeline = (
        f"{sidecar} proposal list --status rejected --generator pairs --format json"
        """ | jq -r '.proposals[] | select(.review.reason | test("data loss")) | .id'"""
        f" | xargs {sidecar} proposal reopen --reason 'It only archives'"
    )
    subprocess.run(pipeline, shell=True, check=True, env=home.env, cwd=home.cwd, capture_output=True)
    assert listed(server) == [wanted]


def test_pages_cover_every_proposal_once(server):
    ids = [propose(server, "create", ref=f"n{number}") for number in range(4)]
    first = server.call("proposal/list", limit=2)
    second = server.call("proposal/list", limit=2, cursor=first["cursor"])
    assert [each["id"] for each in first["proposals"] + second["proposals"]] == ids
    assert "cursor" not in second
    assert listed(server, ref="n2") == [ids[2]]


def test_a_change_by_another_process_is_announced(home, server):
    home.run("proposal", "create", "create", "new", "--content-file", "-", input="Text.")
    assert server.notification("proposal/didChange") == {"pending": 1}


def test_worktrees_share_a_queue_and_an_accept_writes_to_the_caller_s_checkout(home):
    write(home.cwd / "kb/a.md", OLD)
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    for command in (["init"], ["add", "."], ["commit", "-m", "first"], ["worktree", "add", home.root / "tree"]):
        home.git(*command)
    home.run("trust", "--yes")
    id = home.json("proposal", "create", "update", "project//a", "--content", NEW, cwd=home.root / "tree")["id"]
    other = write(home.root / "other/sidecar.toml", '[bundles.project]\npath = "kb"\n').parent
    assert home.json("proposal", "list", cwd=other)["proposals"] == []
    home.run("proposal", "accept", id)
    assert [(root / "kb/a.md").read_text() for root in (home.cwd, home.root / "tree")] == [NEW, OLD]


def test_of_rival_updates_accepted_at_once_exactly_one_wins(home, server):
    servers = [server, home.serve(), home.serve(), home.serve()]
    ids = [propose(server, "update", content=f"Version {number}.\n") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda each, id: each.reply(each.request("proposal/accept", id=id)), servers, ids))
    (winner,) = [number for number, reply in enumerate(replies) if "result" in reply]
    assert {reply["error"]["data"]["kind"] for reply in replies if "error" in reply} == {"target_changed"}
    assert (home.bundle / "memories/a.md").read_text() == f"Version {winner}.\n"


def test_a_cancelled_accept_tells_the_truth(home, server):
    for number in range(20):
        id = propose(server, "create", ref=f"n{number}")
        request = server.request("proposal/accept", id=id)
        time.sleep(number / 4_000)
        server.notify("$/cancelRequest", id=request)
        was_accepted = "result" in server.reply(request)
        assert (home.bundle / f"n{number}.md").exists() == was_accepted == (id not in listed(server))


def test_a_bundle_made_read_only_keeps_its_proposals_pending(home, server):
    id = propose(server, "update")
    frozen = home.serve({"bundles": {"main": {"writable": False}}})
    assert frozen.refusal("proposal/accept", id=id).data["kind"] == "read_only"
    assert listed(server) == [id]


@pytest.mark.parametrize("either_store", ["sqlite"], indirect=True)  # a team's history goes by id, wherever it lies
def test_a_moved_bundle_is_reconnected_to_its_history(home, server):
    id, old = propose(server, "update"), home.bundle
    home.bundle = old.rename(home.root / "moved")
    home.configure()
    assert home.json("proposal", "list")["proposals"] == []
    assert str(old) in home.run("bundle", "reconnect", "elsewhere", status=1).stderr
    home.run("bundle", "reconnect", old)
    home.run("proposal", "accept", id)
    assert (home.bundle / "memories/a.md").read_text() == NEW


@pytest.mark.parametrize("either_store", ["sqlite"], indirect=True)
@pytest.mark.parametrize("change", ["moved", "put under git", "copied", "another project"])
def test_status_and_doctor_name_the_history_that_a_workspace_left_behind(home, change):
    settings = 'defaultBundle = "project"\n[bundles.project]\npath = "kb"\nid = "shop"\n'
    old, new = home.cwd, home.root / "new place"
    write(old / "sidecar.toml", settings)
    (old / "kb").mkdir()
    if change != "put under git":
        home.git("init")
    home.run("trust", "--yes")
    id = home.json("propose", "Staging needs the VPN.")["id"]
    if change == "put under git":
        home.git("init")
    elif change == "copied":
        home.cwd = shutil.copytree(old, new)
    else:
        home.cwd = old.rename(new)
    if change == "another project":
        write(new / "sidecar.toml", settings.replace("shop", "blog"))
    home.run("trust", "--yes")
    remedies = [each["remedy"] for each in home.json("doctor")["findings"] if each["check"] == "moved"]
    if change in ("copied", "another project"):
        assert remedies == []
        return
    (remedy,) = remedies
    assert remedy in home.run("status").stderr
    home.run(*shlex.split(remedy.removeprefix("Run: sidecar ")))
    assert [each["id"] for each in home.json("proposal", "list")["proposals"]] == [id]
    assert "reconnect" not in home.run("status").stderr


def test_a_ref_that_is_also_another_proposal_s_prefix_is_ambiguous(server):
    prefix = propose(server, "create")[:3]
    propose(server, "create", ref=prefix)
    assert server.refusal("proposal/accept", id=prefix).data["kind"] == "ambiguous"


def test_a_reason_never_puts_a_credential_in_the_log(home, server):
    id = server.call("proposal/reject", id=propose(server, "update"), reason=f"use {TOKEN}")["id"]
    server.call("proposal/reopen", ids=[id], reason=f"or {TOKEN}")
    assert TOKEN.encode() not in b"".join(snapshot(home.root / "data").values())


@pytest.mark.parametrize("names", [("skills/z", "skills/z.md"), ("memories/VPN", "memories/vpn")])
def test_two_creates_of_one_name_cannot_both_be_accepted(server, names):
    first, second = (propose(server, "create", ref=name) for name in names)
    predicted = server.call("proposal/decideMany", outcome="accepted", dryRun=True)
    assert server.call("proposal/decideMany", outcome="accepted") == predicted
    assert predicted["accepted"] == [first]
    assert server.refusal("proposal/accept", id=second).data["kind"] == "target_changed"


def test_a_draft_outlasts_its_server_and_is_never_passed_over(home, server):
    id = propose(server, "update")
    server.call("proposal/draft", id=id, content="Mine.\n")
    server.close()
    later = home.serve()
    assert later.call("proposal/list")["proposals"][0]["hasDraft"]
    assert later.refusal("proposal/accept", id=id).data["kind"] == "conflict"
    assert later.call("proposal/decideMany", outcome="accepted")["deferred"] == [{"id": id, "reason": "has_draft"}]
    later.call("proposal/accept", id=id, draft=True)
    assert (home.bundle / "memories/a.md").read_text() == "Mine.\n"
    assert "draft" not in later.call("proposal/show", id=id)


def test_a_discarded_draft_leaves_the_proposal_as_it_was(home, server):
    id = propose(server, "update")
    home.run("proposal", "draft", id, "--content", "Mine.\n")
    home.run("proposal", "draft", id, "--discard")
    server.call("proposal/accept", id=id)
    assert (home.bundle / "memories/a.md").read_text() == NEW


def test_a_draft_of_a_stale_proposal_replaces_only_the_text_that_was_shown(home, server):
    id = propose(server, "update")
    server.notification("proposal/didChange")
    server.call("proposal/draft", id=id, content="Mine.\n")
    file = home.write("memories/a.md", "By hand.\n")
    assert server.notification("proposal/didChange") == {"pending": 1}
    brief = server.call("proposal/brief", id=id)
    assert (brief["proposal"]["stale"], brief["before"], brief["after"]) == (True, "By hand.\n", "Mine.\n")
    for hash in (None, "0" * 64):
        assert server.refusal("proposal/accept", id=id, draft=True, overHash=hash).data["kind"] == "target_changed"
    server.call("proposal/accept", id=id, draft=True, overHash=brief["presentHash"])
    assert file.read_text() == "Mine.\n"
    server.call("proposal/revert", id=id)
    assert file.read_text() == "By hand.\n"


@pytest.mark.parametrize("kind", DRAFTS)
def test_a_revert_can_be_undone(home, server, kind):
    id = server.call("proposal/accept", id=propose(server, kind))["id"]
    accepted = snapshot(home.bundle)
    server.call("proposal/revert", id=id)
    assert (server.call("proposal/redo", id=id)["status"], snapshot(home.bundle)) == ("accepted", accepted)


def test_a_brief_has_the_reason_the_links_that_break_and_nothing_invisible(home, server):
    def facts(id):
        return {each["label"]: each["text"] for each in server.call("proposal/brief", id=id, replay=True)["facts"]}

    home.write("memories/c.md", "See [[a]].\n")
    server.call("index/sync")
    retiring = facts(propose(server, "retire", reason="Out of\ndate\u202e"))
    assert (retiring["reason"], retiring["breaks a link in"]) == ("Out of date<U+202E>", "main//memories/c")
    assert facts(id := propose(server, "create", content="A\u200bB"))["invisible"] == "It holds <U+200B>"
    assert server.call("proposal/brief", id=id)["after"] == "A<U+200B>B"
