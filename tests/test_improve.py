"""Runs that need no engine."""

import pytest

from sidecar import files, locks
from sidecar.errors import Refusal
from sidecar.index import wording
from tests.core import Core
from tests.home import refs, snapshot, write

NOTE = "The pelican gateway listens on port 7411 in staging and needs the office network."
PROMPT = "which port does the pelican gateway listen on"


@pytest.fixture
def core(home):
    write(home.root / "team/skills/x/SKILL.md", NOTE)
    home.configure('[bundles.team]\npath = "~/team"')
    with Core(home) as core:
        yield core


def improve(core, **params):
    """The proposals that a run queues."""
    return [core.call("proposal/show", id=id) for id in core.call("improve/run", **params)["proposals"]]


def skips(core):
    return [each["reason"] for each in core.call("improve/run")["skipped"] if each["reason"] != "no_engine"]


def liked(home, core, text=NOTE, name="memories/port"):
    home.write(f"{name}.md", text)
    core.call("feedback/record", ref=name, signal="positive")


def test_a_run_takes_only_its_write_target_and_its_dry_run_previews_it(home, core):
    liked(home, core)
    core.call("feedback/record", ref="team//skills/x", signal="negative", reason="It is wrong.")
    before = snapshot(home.bundle)
    preview = home.json("improve", "--plan")
    assert core.call("proposal/list")["proposals"] == []
    live = core.call("improve/run")
    would = [{"stage": "consolidate", "kind": "create", "ref": "main//knowledge/port"}]
    assert live | {"proposals": [], "wouldPropose": would} == preview
    assert (live["bundle"], live["planned"], len(live["proposals"])) == ("main", ["main//memories/port"], 1)
    assert {"stage": "reflect", "reason": "no_engine"} in live["skipped"]
    assert (snapshot(home.bundle), improve(core)) == (before, [])


def test_a_note_that_lives_elsewhere_is_not_found_with_a_hint(home, core):
    error = home.json("improve", "skills/x", status=1)["error"]
    assert (error["kind"], "team//skills/x" in error["hint"]) == ("not_found", True)
    assert home.json("improve", "team//skills/x")["planned"] == ["team//skills/x"]


def test_one_run_a_bundle_at_a_time(home, core):
    with locks.lock(home.root / f"data/sidecar/locks/improve-{files.folder_name(str(home.bundle))}"):
        assert home.json("improve", status=1)["error"]["kind"] == "locked"
        assert home.json("improve", "--skip-if-locked")["skipped"] == [{"reason": "locked"}]
        assert home.json("improve", "--bundle", "team")["bundle"] == "team"


def test_require_engines_fails_before_any_work(home, core):
    liked(home, core)
    with pytest.raises(Refusal, match="No engine"):
        core.call("improve/run", requireEngines=True)
    assert core.call("proposal/list")["proposals"] == []


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("One fact. Another.", "---\ntags: [x]\n---\nOne fact.\r\nAnother.\r\n", "duplicate"),
        ("Restart it nightly.", "It leaks. Restart it nightly. That helps.", "subsumed"),
        ("Restart it nightly.", "Do not restart it nightly.", None),
        ("restart it nightly.", "Never\nrestart it nightly.", None),
        ("- Restart it nightly.", "Things not to do:\n\n- Restart it nightly.", None),
        ("Restart it nightly.", "# What to avoid\n\nRestart it nightly.", None),
        ("## Staging\nDrop it.\n## Production\nAsk.", "## Staging\nAsk.\n## Production\nDrop it.", None),
        ("# Ops\nRestart it.", "# Ops\n## Nightly\nRestart it.", "subsumed"),
        ("Restart it nightly.", "---\nexpires: 2999-01-01\n---\nRestart it nightly. For now.", None),
        ("It listens on 7411.", "It listens on 7412.", None),
        ("Pin version 3.", "Pin version 3.11.", None),
        ("Run chmod -r on it.", "Run chmod -R on it.", None),
        ("```\na:\n  b: 1\n```", "```\na:\nb: 1\n```", None),
        ("Restart it nightly.", "---\nstatus: superseded\n---\nRestart it nightly.", None),
    ],
)
def test_with_no_engine_only_what_is_certain_is_retired(home, core, first, second, label):
    home.write("memories/a.md", first)
    home.write("knowledge/b.md", second)
    verdicts = [core.call("proposal/diff", id=each["id"])["retirement"] for each in improve(core)]
    expected = [("main//memories/a", "main//knowledge/b", label)] if label else []
    assert [(each["retiredRef"], each["successorRef"], each["judgeLabel"]) for each in verdicts] == expected


@pytest.mark.parametrize("verbs", [["reject"], ["accept", "revert"]])
def test_a_refused_pair_is_held_until_either_note_changes(home, core, verbs):
    home.write("a.md", NOTE)
    home.write("b.md", NOTE)
    (proposal,) = improve(core)
    for verb in verbs:
        core.call(f"proposal/{verb}", id=proposal["id"], reason="No.")
    assert skips(core) == ["held"]
    home.write("a.md", f"{NOTE} More.")
    assert refs(improve(core)) == ["main//b"]


def test_many_copies_come_down_to_one(home, core):
    for number in range(9):
        home.write(f"{number}.md", NOTE)
    while improve(core):
        assert improve(core) == []
        core.call("proposal/decideMany", outcome="accepted")
    assert len(list(home.bundle.glob("*.md"))) == 1


@pytest.mark.parametrize(("prompt", "at_risk"), [(PROMPT, False), ("what about the cormorant bastion failover", True)])
def test_a_retirement_whose_successor_would_not_be_found_is_flagged_and_left_out_of_bulk(home, core, prompt, at_risk):
    home.write("memories/a.md", f"---\ntitle: Cormorant bastion failover\n---\n{NOTE}")
    home.write("knowledge/b.md", NOTE)
    assert "main//memories/a" in refs(core.call("context/inject", prompt=prompt)["delivered"])
    (proposal,) = improve(core)
    diff = core.call("proposal/diff", id=proposal["id"])
    assert diff["retirement"].get("continuityRisk", False) == ("continuity risk" in diff["text"]) == at_risk
    assert bool(core.call("proposal/decideMany", outcome="accepted")["deferred"]) == at_risk


def test_a_promoted_copy_is_never_delivered_beside_its_memory_nor_retired(home, core):
    liked(home, core)
    (proposal,) = improve(core)
    assert (proposal["ref"], proposal["content"]) == (
        "main//knowledge/port",
        f"---\npromotedFrom: memories/port\n---\n{NOTE}",
    )
    core.call("proposal/accept", id=proposal["id"])
    assert [len(core.call("context/inject", prompt=PROMPT, sessionId="s")["delivered"]) for _ in range(2)] == [1, 0]
    assert improve(core) == []
    home.write("fuller.md", f"{NOTE} And more.")
    assert "main//knowledge/port" not in refs(improve(core))


@pytest.mark.parametrize("verbs", [["reject"], ["accept"], ["accept", "revert"]])
def test_a_memory_is_offered_again_only_when_its_body_changes(home, core, verbs):
    liked(home, core)
    (proposal,) = improve(core)
    for verb in verbs:
        core.call(f"proposal/{verb}", id=proposal["id"], reason="No.")
    core.days_passed = 400
    home.write("memories/port.md", f"---\ntags: [new]\n---\n{NOTE}")
    assert improve(core) == []
    home.write("memories/port.md", NOTE.replace("7411", "7412"))
    assert refs(improve(core)) == ["main//knowledge/port"]


def test_expiry_holds_nothing_and_mixed_feedback_promotes_nothing(home, core):
    liked(home, core)
    improve(core)
    core.days_passed = 91
    assert len(improve(core)) == 1
    core.days_passed = 182
    core.call("feedback/record", ref="memories/port", signal="negative", reason="It is wrong.")
    assert improve(core) == []


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("guide", "Know that the pelican gateway listens on port 7411 in staging, too.", "dedup_covered_by_knowledge"),
        ("guide", "Know that the pelican gateway listens on port 7411, too.", None),
        ("docs/Port", "Something else entirely.", "dedup_same_slug"),
    ],
)
def test_a_memory_that_knowledge_already_covers_is_not_promoted(home, core, name, text, reason):
    liked(home, core, "The pelican gateway listens on port 7411 in staging and nowhere else at all.")
    home.write(f"{name}.md", text)
    assert skips(core) == [reason] * bool(reason)


def test_a_note_that_holds_a_placeholder_is_reported(home, core):
    home.write("a.md", "It listens on 7411. TODO: verify")
    assert core.call("improve/run")["warnings"] == ['main//a holds a "TODO: verify" placeholder.']


def test_promoting_again_never_undoes_a_person_s_edits_to_the_copy(home, core):
    liked(home, core)
    (proposal,) = improve(core)
    core.call("proposal/accept", id=proposal["id"])
    home.write("knowledge/port.md", proposal["content"] + "\n\nCurated by hand.")
    home.write("memories/port.md", "The gateway has moved to the new cluster.")
    assert skips(core) == ["copy_was_edited"]


@pytest.mark.parametrize(
    "notes",
    [
        {"a.md": f"---\nport: 7001\n---\n{NOTE}", "b.md": f"---\nport: 7002\n---\n{NOTE}"},
        {"Templates/service.md": NOTE, "acme.md": NOTE, "globex.md": f"{NOTE} It is new."},
        {"a.md": "# Meeting\n\n## Actions\n\n- [ ]\n\nOwner:", "b.md": "# Meeting\n\n## Actions\n\n- [ ]\n\nOwner:"},
        {"form.md": f"{NOTE} Ask {{{{owner}}}}.", "copy.md": f"{NOTE} Ask {{{{owner}}}}."},
    ],
    ids=["properties", "template folder", "skeleton", "blanks"],
)
def test_notes_that_differ_in_a_property_or_are_templates_are_no_duplicates(home, core, notes):
    for name, text in notes.items():
        home.write(name, text)
    assert improve(core) == []
    assert {each["code"] for each in core.call("knowledge/lint", refs=[next(iter(notes))])["problems"]} <= {
        "too-generic"
    }


def test_of_two_copies_the_one_with_more_properties_stays(home, core):
    home.write("memories/a.md", f"---\nport: 7001\n---\n{NOTE}")
    home.write("knowledge/b.md", NOTE)
    assert refs(improve(core)) == ["main//knowledge/b"]


def test_every_kind_of_placeholder_counts():
    added = ["TODO: check the port", "Port: TBD", "FIXME", "to be confirmed", "[insert port]", "Keep a todo list."]
    assert [bool(wording.PLACEHOLDER.search(each)) for each in added] == [True] * 5 + [False]


def test_a_dry_run_lists_what_needs_no_engine_and_fails_if_a_required_one_is_down(home, engine):
    home.write("a.md", NOTE)
    home.write("b.md", NOTE)
    home.write("memories/c.md", "Warm the lantern cache before the orchard sync starts.")
    home.write("knowledge/d.md", "Warm the lantern cache before the orchard sync starts, or it stalls.")
    home.run("feedback", "memories/c", "positive")
    result = home.json("improve", "--dry-run", "--require-engines")
    assert ([each["kind"] for each in result["wouldPropose"]], engine.requests) == (["retire"], [])
    assert "main//knowledge/d covers it" in result["warnings"][0]
    engine.close()
    home.run("improve", "--dry-run", "--require-engines", status=1)
