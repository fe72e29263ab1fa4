"""Expiry, bulk decisions and drain."""

import pytest

from tests.core import Core
from tests.home import snapshot

POLICY = {"drain": {"maxAccepts": 2, "accept": [{"generator": "bot", "maxChangedLines": 2}]}}


@pytest.fixture(autouse=True)
def notes(home, either_store):
    for name in "abcde":
        home.write(f"{name}.md", f"Note {name}.\n")


def update(core, ref, content="New.\n", generator="bot"):
    return core.call("proposal/create", kind="update", ref=ref, content=content, generator=generator)["id"]


def retire(core):
    return core.call("proposal/create", kind="retire", ref="d", successorRef="e", generator="bot")["id"]


def ids(core, **params):
    return [each["id"] for each in core.call("proposal/list", **params)["proposals"]]


def test_updates_expire_retirements_never_do_and_reopening_restarts_the_age(home):
    with Core(home) as core:
        changing, retiring = update(core, "a"), retire(core)
        core.days_passed = 89
        assert ids(core, olderThan="30d") == [changing, retiring]
        core.days_passed = 91
        assert (ids(core), ids(core, status="expired")) == ([retiring], [changing])
        core.call("proposal/reopen", ids=[changing])
        core.days_passed = 100
        assert (ids(core), ids(core, olderThan="30d")) == ([changing, retiring], [retiring])


def test_drain_with_no_policy_accepts_nothing(home):
    with Core(home) as core:
        id = update(core, "a")
        assert core.call("proposal/drain") == {
            "accepted": [],
            "rejected": [],
            "deferred": [{"id": id, "reason": "no_policy"}],
        }


def test_drain_follows_the_policy_and_its_dry_run_predicts_it(home):
    with Core(home, POLICY) as core:
        first = update(core, "a")
        deferred = {
            update(core, "a", "Rival.\n"): "stale",
            update(core, "b", "One.\nTwo.\n"): "no_policy",
            update(core, "b", generator="other"): "no_policy",
            retire(core): "retirement",
            update(core, "c"): "stale",
        }
        second = update(core, "b", "Small.\n")
        deferred[update(core, "e")] = "over_cap"
        home.write("c.md", "Another branch.\n")
        before = snapshot(home.bundle)
        predicted = core.call("proposal/drain", dryRun=True)
        assert snapshot(home.bundle) == before
        assert core.call("proposal/drain") == predicted
        assert predicted["accepted"] == [first, second]
        assert {each["id"]: each["reason"] for each in predicted["deferred"]} == deferred
        assert ids(core) == list(deferred)


def test_a_misspelt_condition_never_widens_a_rule(home):
    home.configure('[[drain.accept]]\ngenerator = "bot"\nmaxChangedLine = 2')
    assert "maxChangedLine" in home.run("proposal", "drain", status=1).stderr


def test_bulk_commands_filter_and_ask_unless_told_yes(home):
    with Core(home) as core:
        mine, other = update(core, "a"), update(core, "b", generator="other")
        home.run("proposal", "accept", status=2)
        home.run("proposal", "accept", "--generator", "bot", input="n\n", status=1)
        assert home.json("proposal", "accept", "--older-than", "1d", "--yes")["accepted"] == []
        assert ids(core) == [mine, other]
        home.run("proposal", "accept", "--generator", "bot", input="y\n")
        assert home.json("proposal", "reject", "--all", "--reason", "Old.", "--yes")["rejected"] == [other]
        assert ids(core, status="accepted") == [mine]
