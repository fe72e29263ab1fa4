"""A proposal's back-test: its verdict, what is kept of it, and that a review never waits for it."""

import random

import pytest
from msgspec.structs import replace

from sidecar.api.service import Service
from sidecar.caller import NOBODY
from sidecar.config.load import load
from sidecar.history.transcripts import sources
from sidecar.learn import replay
from tests.home import write
from tests.test_history_doors import at_a_terminal
from tests.test_learn import claude

PORT = "which port does the pelican gateway listen on"
TOPICS = ["invoice totals", "avatar upload", "search ranking", "password reset", "currency rounding", "dark theme"]
CHORES = [f"{verb} the {topic} in the storefront" for verb in ("debug", "document", "profile") for topic in TOPICS]
NOTES = {
    "broad": "---\nkeywords: [storefront]\n---\nThe storefront is written in Svelte.",
    "svelte": "---\ntopics: [storefront]\n---\nThe storefront is written in Svelte.",
    "port": "The pelican gateway listens on port 7411.",
    "wombat": "The wombat enclosure is cleaned with vinegar on Tuesdays.",
}


def past(home, *said):
    """Write a session, and allow it to be read."""
    path = write(home.root / "logs/one.jsonl", claude(*said))
    home.json("learn", str(path))
    return path


def propose(server, name):
    return server.call("proposal/create", kind="create", ref=name, content=NOTES[name])["id"]


def facts(server, id):
    return {fact["label"]: fact["text"] for fact in server.call("proposal/brief", id=id, replay=True)["facts"]}


def kept(home):
    return list(home.root.rglob("back-tests-*/*/*.json"))


def test_a_back_test_leads_with_a_verdict(home):
    past(home, *CHORES, PORT)
    server = home.serve()
    ids = {name: propose(server, name) for name in ("broad", "port", "wombat")}
    verdicts = {name: server.call("proposal/impact", id=id)["verdict"] for name, id in ids.items()}
    assert verdicts == {"broad": "too broad", "port": "fine", "wombat": "would never have arrived"}
    assert facts(server, ids["broad"])["impact"].startswith("too broad: ")
    assert server.call("proposal/impact", id=ids["wombat"], limit=3)["verdict"] == "too few prompts to tell"
    server.call("proposal/accept", id=ids["port"])
    retire = server.call("proposal/create", kind="retire", ref="port", reason="Gone.")["id"]
    assert server.call("proposal/impact", id=retire)["verdict"] == "would be missed"


def test_a_lead_counts_as_arriving(home):
    past(home, *CHORES[:10])
    for number, topic in enumerate(TOPICS * 3):
        home.write(f"note-{number}.md", f"Team {number} looks after {topic}.")
    server = home.serve()
    result = server.call("proposal/impact", id=propose(server, "svelte"))
    assert result["verdict"] != "would never have arrived"
    assert not any("main//svelte" in gain["refs"] for gain in result["gains"])
    assert "arrived as a lead in 1 session(s)" in result["summary"]


def test_a_back_test_is_kept_without_text_until_the_sessions_change_or_consent_ends(home):
    path = past(home, *CHORES, PORT)
    server = home.serve()
    id = propose(server, "port")
    assert facts(server, id)["would arrive at"] == PORT
    [file] = kept(home)
    assert "pelican" not in file.read_text()
    inode = file.stat().st_ino
    assert facts(home.serve(), id)["would arrive at"] == PORT
    assert file.stat().st_ino == inode
    assert server.call("proposal/list")["proposals"][0]["verdict"] == "fine"
    write(path, claude(*CHORES))
    assert facts(server, id)["impact"].startswith("would never have arrived")
    home.json("consent", "withdraw")
    assert kept(home) == []
    assert facts(server, id)["impact"].startswith("Not known")


def test_a_review_puts_the_too_broad_last_and_fills_in_each_back_test(home):
    past(home, *CHORES, PORT)
    server = home.serve()
    facts(server, propose(server, "broad"))
    propose(server, "port")
    with at_a_terminal(home, "review") as terminal:
        terminal.wait_for("impact: fine")
        assert terminal.screen.index("[q]uit") < terminal.screen.index("Back-test of main//port")
        assert "main//broad" not in terminal.screen
        terminal.press("s")
        terminal.wait_for("impact: too broad")
        terminal.press("q")
        assert terminal.process.wait(60) == 0


def about_its_note(result):
    """The back-test without the prompts at which only other notes change places."""
    gains = [gain for gain in result.gains if result.ref in gain.refs]
    losses = [loss for loss in result.losses if result.ref in loss.refs]
    return replace(result, gains=gains, losses=losses)


@pytest.mark.usefixtures("either_mode")
def test_the_quick_back_test_agrees_with_the_full_replay(home):
    rng = random.Random(0)
    for number, topic in enumerate(TOPICS * 3):
        home.write(f"note-{number}.md", f"Always ask team {number} before you change the {topic}.")
    home.write("theme.md", "Debug the dark theme of the storefront with the contrast checker.")
    said = [*CHORES, PORT, "thanks", "the totals are off by a cent. Why is that?"]
    for number in range(3):
        write(home.root / f"logs/{number}.jsonl", claude(*rng.sample(said, 16), ["yarn add a"], ["ls"], day=number + 1))
    server = home.serve()
    changes = [
        {"kind": "create", "ref": "port", "content": NOTES["port"]},
        {"kind": "create", "ref": "rank", "content": "---\nkeywords: [search ranking]\n---\nWombats go first."},
        {"kind": "create", "ref": "cents", "content": "Invoice totals are rounded to a cent, once, at the end."},
        {"kind": "create", "ref": "bun", "content": "---\ncommands: [yarn add]\nguard: deny\n---\nUse bun."},
        {"kind": "create", "ref": "pin", "content": "---\npinned: true\n---\nAnswer in Welsh."},
        {"kind": "update", "ref": "note-0", "content": NOTES["port"]},
        {"kind": "retire", "ref": "theme", "reason": "Gone."},
    ]
    ids = [server.call("proposal/create", **change)["id"] for change in changes]
    service = Service(load(home.cwd, home.env))
    service.prepare(NOBODY)
    logs = sources.named(service.config, [str(home.root / "logs")])
    recent = service.past_reader.read(service.library, logs, 1_000, NOBODY)
    for id in ids:
        arguments = (service.library, service.queue, service.queue.pick(id), recent, NOBODY)
        full = replay.back_test(*arguments, in_full=True)
        assert full.arrives or full.losses
        assert about_its_note(replay.back_test(*arguments)) == about_its_note(full)
