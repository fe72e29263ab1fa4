"""What the rules take, what a model is sent, and what the validator keeps or names."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from sidecar.learn.orders import looks_like_a_correction, standing_orders
from tests.engine import completion
from tests.test_learn import RULE, TASK, TOKEN, learn, pending, session

POLICY = "Retries follow one policy, because the bank bills each call:\n" + "\n".join(
    f"- Part {number}: " + "wait for the ledger and then try again, " * 6 + "once." for number in range(5)
)


def sent(engine):
    return [[turn["typed"] for turn in data["turns"]] for data in engine.data() if "turns" in data]


def lesson(rule, quote):
    return {"rule": rule, "quotes": [{"id": 0, "quote": quote}]}


@pytest.mark.parametrize(
    ("prompt", "rule"),
    [
        ("no, never push to main", "Never push to main."),
        ("Fix the header. From now on, sign your commits.", "Sign your commits."),
        ("use bun for scripts from now on", "Use bun for scripts."),
        ("We use uv in this repo. Never run pip here.", "We use uv in this repo. Never run pip here."),
        ("logs go to stderr. Remember that for next time", "Logs go to stderr."),
        ("Always do these first:\n- lint\n- build\n\nNow fix it", "Always do these first:\n- lint\n- build"),
    ],
)
def test_a_standing_order_is_taken_with_its_exact_words(prompt, rule):
    [order] = standing_orders(prompt)
    assert order.rule == rule
    assert order.quote in prompt


@pytest.mark.parametrize(
    "prompt",
    [
        "It seems to always crash when I click save.",
        "In this repo we have a flaky heron test, take a look",
        "Create a task to ensure that we always close the socket",
        "The button should always be visible.",
        "Always fails on the second run.",
        "Never seen this error before.",
        "Always nice to see green tests.",
        "Never do that again.",
        "Don't reformat the vendored parsers.",
        "From now on do the following:",
    ],
)
def test_a_remark_or_a_task_is_no_standing_order(prompt):
    assert not list(standing_orders(prompt))


def test_the_agent_is_asked_about_a_correction_that_the_rules_leave():
    assert looks_like_a_correction("Don't reformat the vendored parsers.")
    assert not looks_like_a_correction("It seems to always crash when I click save.")


def test_no_cue_is_invented(home, engine):
    session(home, TASK, RULE)
    learn(home, "--max-engine-calls", "0")
    engine.answer(learn={"lessons": [lesson("Dates are handled with luxon.", TASK)]})
    learn(home)
    assert ["cues" in proposal["content"] for proposal in pending(home)] == [False, False]


def test_without_an_engine_each_run_says_what_is_unread_and_how_to_add_one(home):
    session(home, TASK, "Benutze niemals npm, immer bun.")
    for result in (learn(home, "--dry-run"), learn(home), learn(home)):
        [warning] = result["warnings"]
        assert result["unread"] == 2
        assert all(part in warning for part in ("2 prompt", "other languages", "sidecar engine add AGENT"))


def test_what_the_rules_read_for_a_failed_engine_still_waits_for_one(home, engine):
    session(home, TASK)
    engine.script = lambda request: completion("no json")
    assert learn(home)["unread"] == 1
    home.configure(f'[engines.other]\nurl = "{engine.url}"\nmodel = "better"')
    engine.answer(learn={"lessons": []})
    result = learn(home)
    assert (result["prompts"], result["unread"]) == (1, 0)


def test_the_newest_session_goes_first_in_its_own_order_without_go_aheads(home, engine):
    session(home, "new start", "Yes, go ahead!", "no, use bun", "ok thanks", "no", day=9)
    session(home, "old start", "continue", "yes, but with bun", day=1)
    engine.answer(learn={"lessons": []})
    result = learn(home)
    assert sent(engine) == [["new start", "no, use bun", "no", "old start", "yes, but with bun"]]
    assert (result["prompts"], result["unread"], learn(home)["prompts"]) == (8, 0, 0)


def test_the_notice_says_about_how_many_tokens_are_sent(home, engine):
    session(home, *(f"step {number} " + "of the long plan " * 20 for number in range(30)))
    engine.answer(learn={"lessons": []})
    notice = learn(home, "--max-engine-calls", "1")["warnings"][0]
    tokens = re.search(r"25 prompt\(s\) in 1 call\(s\), about ([\d,]+) tokens", notice)[1]
    chars = sum(len(message["content"]) for message in engine.requests[0]["messages"])
    assert int(tokens.replace(",", "")) == pytest.approx(chars / 4, rel=0.2)


def test_progress_is_shown_for_each_engine_call(home, engine):
    session(home, *(f"step number {number}" for number in range(60)))
    engine.answer(learn={"lessons": []})
    server = home.serve()
    server.call("session/learn", paths=[str(home.root / "logs")], workDoneToken="learning")
    steps = [sent["params"]["value"] for sent in server.notifications if sent["method"] == "$/progress"]
    asking = [step["percentage"] for step in steps if "Asking the engine" in json.dumps(step)]
    assert asking == [0, 33, 66, 100]


def test_an_agent_is_told_how_many_turns_are_left(home):
    session(home, "yes", *(f"step number {number}" for number in range(30)))
    learn(home)
    server = home.serve()
    batches = [server.call("session/turns"), server.call("session/turns", lessons=[])]
    assert [(len(batch["turns"]), batch["left"]) for batch in batches] == [(25, 5), (5, 0)]


def test_a_decision_after_a_long_paste_is_seen_and_delivered_whole(home, engine):
    session(home, "a line of the log\n" * 900 + POLICY)
    engine.answer(learn={"lessons": [lesson(POLICY, "Retries follow one policy")]})
    [id] = learn(home)["proposals"]
    assert sent(engine)[0][0].endswith(POLICY)
    home.run("proposal", "accept", id)
    assert POLICY in home.json("inject", "what is the policy for retries to the bank ledger?")["text"]


def test_every_refused_lesson_is_named_with_its_reason_and_no_credential(home, engine):
    session(home, TASK)
    made_up = [lesson(f"Deploy on day {day}.", "never typed") for day in (1, 2, 2)]
    unfit = [lesson(POLICY * 2, TASK), lesson(f"Log in with {TOKEN}.", TASK)]
    engine.answer(learn={"lessons": made_up + unfit})
    result = learn(home)
    reasons = [skipped["reason"] for skipped in result["skipped"]]
    expected = [
        "never typed.*day 1",
        "never typed.*day 2",
        "never typed.*day 2",
        "too long.*Retries",
        "credential.*Log",
    ]
    assert all(re.search(pattern, reason) for pattern, reason in zip(expected, reasons, strict=True))
    assert TOKEN not in json.dumps(result)


def test_a_lesson_that_0_2_0_kept_as_a_hash_opens_and_is_not_proposed(home):
    session(home, RULE)
    learn(home)
    quote = {"source": "old.jsonl", "turn": 1, "quote": "", "at": "2026-01-01T10:00:00Z"}
    hashed = json.dumps({"id": "0" * 16, "text": "", "evidence": [quote]})
    with closing(sqlite3.connect(home.root / "data/sidecar/state.db")) as db, db:
        db.execute("INSERT INTO lessons (id, bundle, lesson) SELECT ?, bundle, ? FROM lessons", ("0" * 16, hashed))
    session(home, "Always sign your commits.", day=2)
    result = learn(home)
    assert [candidate["text"] for candidate in result["candidates"]] == ["Always sign your commits."]
    assert (len(result["proposals"]), result["skipped"]) == (1, [])
