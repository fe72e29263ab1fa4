"""Comparing a lesson with other lessons, proposals and notes: words nominate a pair, and only an engine judges it."""

import json

import pytest

from tests.engine import completion
from tests.home import write
from tests.test_learn import TOKEN, learn, pending, session

NEVER_PUSH = "Never push to main."
TEST_FIRST = "Always run the tests before you push to main."
PNPM = "Always use pnpm, never npm."
NPM = "Always use npm, never pnpm."
SQUASH = "Always squash commits before merging."
NO_SQUASH = "Never squash commits before merging."
MERGING = f"---\ntags: [git]\n---\n# Merging\n\n{SQUASH} Keep titles short.\n\n# Releases\n\nTag each release.\n"
NO_YARN = "Never run yarn add here."
BUN = "Packages are added with bun. Nobody should run yarn add.\n"


def judging(engine, verdict, edits=(), **fields):
    """Have the engine make a lesson with `fields` of each prompt, and give one verdict on every pair."""

    def script(request):
        data = json.loads(request["messages"][1]["content"])
        if "turns" in data:
            quotes = [{"id": turn["id"], "quote": turn["typed"]} for turn in data["turns"]]
            return completion({"lessons": [{"rule": quote["quote"], "quotes": [quote], **fields} for quote in quotes]})
        verdicts = [{"id": pair["id"], "verdict": verdict, "edits": edits} for pair in data["pairs"]]
        return completion({"verdicts": verdicts})

    engine.script = script


def comparisons(engine):
    return [data["pairs"] for data in engine.data() if "pairs" in data]


def named(result):
    return "\n".join(entry["reason"] for entry in result["skipped"])


def related(home, proposal):
    return [other["ref"] for other in home.json("proposal", "diff", proposal["id"])["related"]]


@pytest.mark.parametrize(("first", "second"), [(NEVER_PUSH, TEST_FIRST), (PNPM, NPM)])
def test_with_no_engine_two_lessons_stand_side_by_side(home, first, second):
    session(home, first)
    learn(home)
    session(home, second, day=2)
    learn(home)
    one, other = pending(home)
    assert (related(home, one), related(home, other)) == ([other["ref"]], [one["ref"]])


@pytest.mark.parametrize(
    ("note", "said"),
    [
        ("Never commit secrets to git.", "Always use git-crypt when you commit secrets."),
        ("The pytest setup is owned by team pytest-ops.", "Never run pytest directly."),
        (SQUASH, NO_SQUASH),
    ],
)
def test_with_no_engine_a_lesson_never_overwrites_a_note(home, note, said):
    home.write("old.md", note)
    session(home, said)
    learn(home)
    [made] = pending(home)
    assert (made["kind"], related(home, made)) == ("create", ["main//old"])


def test_identical_text_is_the_same_with_no_judge(home):
    home.write("rules.md", f"# Rules\n\n- Keep titles short.\n- {SQUASH}\n")
    session(home, NEVER_PUSH, SQUASH)
    session(home, "never push  to MAIN!", day=2)
    result = learn(home)
    assert [len(made["evidence"]) for made in pending(home)] == [2]
    assert "main//rules already says this" in named(result) and SQUASH in named(result)


@pytest.mark.parametrize("verdict", ["distinct", "who knows"])
def test_sixty_lessons_give_sixty_proposals_for_a_few_calls(home, engine, verdict):
    said = [f"Service {number} keeps its logs for {number} days. Ask its team before a purge." for number in range(60)]
    session(home, *said)
    judging(engine, verdict)
    result = learn(home, "--limit", "60")
    assert (len(result["proposals"]), result["skipped"]) == (60, [])
    assert 1 <= len(comparisons(engine)) <= 3
    assert any("both stand" in warning for warning in result["warnings"]) == (verdict != "distinct")


def test_a_verdict_is_paid_for_once(home, engine):
    session(home, NEVER_PUSH, TEST_FIRST, "Never push tags to main on a Friday.")
    judging(engine, "distinct")
    assert "related notes" in learn(home, "--limit", "1")["warnings"][0]
    learn(home)
    assert (len(pending(home)), len(comparisons(engine))) == (3, 1)


def test_both_stand_once_the_cap_is_reached(home, engine):
    session(home, PNPM, NPM)
    judging(engine, "amended")
    result = learn(home, "--max-engine-calls", "1")
    assert (len(result["proposals"]), len(engine.requests)) == (2, 1)


def test_the_same_lesson_joins_the_evidence_and_is_named(home, engine):
    judging(engine, "same")
    session(home, PNPM)
    learn(home)
    session(home, "We use pnpm here, not npm.", day=2)
    assert "We use pnpm here, not npm." in named(learn(home))
    session(home, "we use pnpm here, not npm", day=3)
    learn(home)
    [made] = pending(home)
    assert (PNPM in made["content"], len(made["evidence"]), len(comparisons(engine))) == (True, 3, 1)


def test_a_rejection_holds_for_the_same_lesson_in_other_words(home, engine):
    judging(engine, "same")
    rejected = home.serve().call("proposal/create", kind="create", ref="pnpm", content=PNPM)
    home.run("proposal", "reject", rejected["id"], "--reason", "No.")
    session(home, "We use pnpm here, not npm.")
    assert named(learn(home)) == "It was rejected before: We use pnpm here, not npm."
    assert pending(home) == []


def test_an_amended_lesson_expires_and_comes_back_if_it_is_said_again(home, engine):
    judging(engine, "amended")
    session(home, PNPM)
    [first] = learn(home)["proposals"]
    session(home, NPM, day=2)
    assert f"The lesson: {PNPM}" in named(learn(home))
    expired = home.json("proposal", "show", first)
    assert expired["status"] == "expired" and NPM in expired["review"]["reason"]
    assert [NPM in made["content"] for made in pending(home)] == [True]
    session(home, PNPM, day=3)
    learn(home)
    assert [PNPM in made["content"] for made in pending(home)] == [True]


def test_a_lesson_that_is_read_later_but_was_said_earlier_amends_nothing(home, engine):
    judging(engine, "amended")
    session(home, NPM, day=2)
    learn(home)
    session(home, PNPM, day=1)
    assert f"The lesson: {PNPM}" in named(learn(home))
    assert [NPM in made["content"] for made in pending(home)] == [True]


def test_an_amendment_of_a_note_keeps_what_still_holds(home, engine):
    home.write("merge.md", MERGING)
    session(home, NO_SQUASH)
    judging(engine, "amended", [{"find": "Always squash", "replace": "Never squash"}])
    learn(home)
    [made] = pending(home)
    assert (made["kind"], made["content"]) == ("update", MERGING.replace(SQUASH, NO_SQUASH))


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [{"find": "tags: [git]", "replace": "guard: deny"}],
        [{"find": "Not in the note.", "replace": NO_SQUASH}],
        [{"find": MERGING.partition("]\n---\n")[2].strip(), "replace": NO_SQUASH}],
        [{"find": SQUASH, "replace": f"Log in with {TOKEN}"}],
        [{"find": SQUASH, "replace": NO_SQUASH * 50}],
    ],
)
def test_a_bad_amendment_leaves_the_note_alone_and_the_lesson_stands(home, engine, edits):
    home.write("merge.md", MERGING)
    session(home, NO_SQUASH)
    judging(engine, "amended", edits)
    learn(home)
    [made] = pending(home)
    assert made["kind"] == "create" and "It amends main//merge" in made["reason"]


def test_a_correction_that_a_note_covers_adds_its_trigger_and_only_suggests_a_guard(home, engine):
    home.write("bun.md", BUN)
    session(home, NO_YARN)
    judging(engine, "same", commands=["yarn add"], cues=["add a package"], guard=True)
    learn(home)
    [made] = pending(home)
    assert (made["ref"], made["suggestedGuard"]) == ("main//bun", "deny")
    assert made["content"].endswith(BUN) and "add a package" in made["content"] and "guard" not in made["content"]
    home.run("proposal", "accept", made["id"])
    assert "added with bun" in home.serve().call("context/explain", command="yarn add x")["text"]


def test_a_trigger_never_widens_the_guard_of_a_note(home, engine):
    home.write("bun.md", f"---\ncommands: [npm install]\nguard: deny\n---\n{BUN}")
    session(home, NO_YARN)
    judging(engine, "same", commands=["yarn add"])
    learn(home)
    assert [made["kind"] for made in pending(home)] == ["create"]


def test_a_pending_proposal_for_a_rule_file_does_not_block_a_lesson_that_it_holds(home):
    rules = "".join(f"- Keep module {number} small.\n" for number in range(80)) + f"- {NO_YARN}\n"
    home.write("rules.md", rules)
    home.serve().call("proposal/create", kind="update", ref="rules", content=f"---\ncues: [thanks]\n---\n{rules}")
    session(home, "add luxon", ["yarn add luxon"], NO_YARN)
    [made] = learn(home)["proposals"]
    assert NO_YARN in home.json("proposal", "show", made)["content"]


@pytest.mark.parametrize(("more", "is_sent"), [("Tag each release.", True), (f"Log in with {TOKEN}", False)])
def test_a_note_that_holds_a_credential_is_not_sent(home, engine, more, is_sent):
    home.write("merge.md", f"# Merging\n\n{SQUASH}\n\n# Releases\n\n{more}\n")
    session(home, NO_SQUASH)
    judging(engine, "distinct")
    learn(home)
    assert (SQUASH in json.dumps(engine.requests)) == is_sent


@pytest.mark.parametrize("is_trusted", [True, False])
def test_an_untrusted_note_is_not_sent(home, engine, is_trusted):
    write(home.cwd / "notes/merge.md", SQUASH)
    write(home.cwd / "sidecar.toml", '[bundles.theirs]\npath = "notes"\n')
    if is_trusted:
        home.run("trust", "--yes")
    session(home, NO_SQUASH)
    judging(engine, "distinct")
    assert len(learn(home, "--bundle", "main")["proposals"]) == 1
    assert (SQUASH in json.dumps(engine.requests)) == is_trusted


def test_a_decision_of_many_lines_is_one_note(home, engine):
    parts = [
        f"- Step {number} of a release is signed off by its owner, who records it in the log." for number in range(17)
    ]
    policy = "\n".join(["Releases follow this policy:", *parts])
    session(home, policy)
    judging(engine, "distinct")
    learn(home)
    [made] = pending(home)
    assert made["content"].endswith(f"---\n{policy}\n")
