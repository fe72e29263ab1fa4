"""gptme's JSONL store: access without delivery, and the ways out of it."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.home import SAMPLES, refs, snapshot, write
from tests.systems import posix_module

SAMPLE = (SAMPLES / "gptme/knowledge/entries.jsonl").read_bytes()
IDS = [json.loads(line)["id"] for line in SAMPLE.splitlines()]
REAL, FIXTURES = IDS[:5], IDS[5:]
PROMPT = "orchard sync stalls with a cold lantern cache"
OPTED_IN = {"hooks": {"allowlist": ["memory_inject", "knowledge_inject", "cli_confirm"]}}
ODD = b'not json \xff\n{"id":  "x", "problem": "p\\ud83d", "resolution": "r", "later": [1.10]}\r\n\n{"torn'


@pytest.fixture
def store(home):
    return write(home.root / "data/gptme/knowledge/entries.jsonl", SAMPLE)


def ids(items):
    return [each["id"] for each in items]


def test_default_hooks_deliver_nothing_from_a_matching_legacy_store(home, store):
    assert home.json("inject", PROMPT)["blocks"] == []
    assert ids(home.json("legacy", "search", PROMPT)["entries"])[0] == REAL[0]


def test_opted_in_a_meaningful_match_is_delivered_once_and_nothing_else_is(home, store):
    server = home.serve(OPTED_IN)
    (block,) = server.call("context/inject", prompt=PROMPT, sessionId="s")["blocks"]
    assert block["text"].startswith("<!-- sidecar-legacy-inject -->\n")
    assert "orchardctl warm" in block["text"]
    for prompt in (PROMPT, "why are the tooltips so slow?", "test", "test problem", "what is the test resolution?"):
        assert server.call("context/inject", prompt=prompt, sessionId="s")["blocks"] == [], prompt
    assert snapshot(store.parent) == {"entries.jsonl": SAMPLE}
    assert server.call("context/receipts", ref=f"legacy//{REAL[0]}")["receipts"][0]["hook"] == "knowledge_inject"


def test_the_legacy_block_is_first_in_the_text_and_last_in_line_for_the_limit(home, store):
    home.write("a.md", "When orchard sync stalls, the lantern cache is cold.")
    server = home.serve(OPTED_IN)
    result = server.call("context/inject", prompt=PROMPT)
    assert [block["hook"] for block in result["blocks"]] == ["knowledge_inject", "memory_inject"]
    assert refs(server.call("context/inject", prompt=PROMPT, limit=1)["delivered"]) == ["main//a"]
    assert len(server.call("context/inject", prompt=PROMPT, budgetChars=len(result["text"]) - 1)["blocks"]) == 1


def test_commands_follow_xdg_warn_and_leave_a_store_outside_alone(home):
    outside = write(home.root / ".local/share/gptme/knowledge/entries.jsonl", SAMPLE)
    done = home.run("legacy", "save", "Use café_ledger", "It rounds well.", "--tag", "Billing", "--format", "json")
    entry = json.loads(done.stdout)["entry"]
    assert "deprecated" in done.stderr
    assert list(entry) == list(json.loads(SAMPLE.splitlines()[0]))
    assert json.loads((home.root / "data/gptme/knowledge/entries.jsonl").read_text()) == entry
    assert home.json("legacy", "list", "--tag", "billing")["entries"] == [entry]
    assert home.json("legacy", "list", "--tag", "other")["entries"] == []
    assert home.json("legacy", "delete", entry["id"][:8])["entry"] == entry
    assert snapshot(outside.parent) == {"entries.jsonl": SAMPLE}


def test_lines_that_do_not_parse_and_unknown_keys_survive_every_rewrite(home, store):
    store.write_bytes(SAMPLE + ODD)
    server = home.serve()
    assert "9, 12" in server.call("legacy/list")["warnings"][1]
    server.call("legacy/restore", backupPath=server.call("legacy/quarantine", ids=FIXTURES[1:])["backupPath"])
    assert store.read_bytes() == SAMPLE + ODD
    server.call("legacy/delete", id=server.call("legacy/save", problem="雪", resolution="r")["entry"]["id"])
    assert store.read_bytes() == SAMPLE + ODD + b"\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_store_saved_by_windows_is_read_and_kept_in_kind(home, store, encoding):
    store.write_bytes(saved := SAMPLE.decode().replace("\n", "\r\n").encode(encoding))
    home.run("legacy", "save", "p", "r")
    assert len(home.json("legacy", "list")["entries"]) == 9
    assert store.read_bytes().startswith(saved)


def test_a_write_waits_for_gptme_s_lock_and_keeps_what_gptme_added(home, store):
    fcntl = posix_module("fcntl")
    server = home.serve()
    with open(store.with_name(".entries.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        request = server.request("legacy/delete", id=REAL[0])
        with pytest.raises(TimeoutError):
            server.reply(request, wait=0.5)
        store.write_bytes(SAMPLE + b'{"id": "theirs", "problem": "p", "resolution": "r"}\n')
    server.reply(request)
    assert {*ids(server.call("legacy/list")["entries"])} == {*IDS[1:], "theirs"}


def test_migration_queues_real_rows_once_and_its_dry_run_predicts_it(home, store):
    copy = SAMPLE.splitlines(keepends=True)[0].replace(REAL[0].encode(), b"copy")
    store.write_bytes(SAMPLE + copy)
    server = home.serve()
    before = snapshot(home.root / "data")
    predicted = server.call("legacy/migrate", dryRun=True)
    assert snapshot(home.root / "data") == before
    live = server.call("legacy/migrate")
    proposals = [each.pop("proposalId") for each in live["migrated"]]
    assert live == predicted
    assert (ids(live["migrated"]), [each["reason"] for each in live["skipped"]]) == (REAL, ["junk"] * 3 + ["duplicate"])
    assert (snapshot(home.bundle), server.call("context/inject", prompt=PROMPT)["text"]) == ({}, "")
    assert REAL[0] in server.call("proposal/show", id=proposals[0])["content"]
    server.call("proposal/accept", id=proposals[0])
    server.call("proposal/reject", id=proposals[1], reason="No.")
    assert server.call("legacy/migrate")["migrated"] == []
    assert server.call("context/inject", prompt=PROMPT)["blocks"][0]["hook"] == "memory_inject"
    assert len({*refs(server.call("legacy/migrate", ids=FIXTURES)["migrated"])}) == 3
    assert store.read_bytes() == SAMPLE + copy


def test_quarantine_keeps_the_original_and_removes_only_the_named_rows(home, store):
    server = home.serve()
    assert server.refusal("legacy/quarantine", ids=[*FIXTURES, REAL[0][:8]]).data["kind"] == "not_found"
    assert store.read_bytes() == SAMPLE
    result = server.call("legacy/quarantine", ids=FIXTURES)
    assert (result["removed"], result["sha256"]) == (FIXTURES, hashlib.sha256(SAMPLE).hexdigest())
    assert Path(result["backupPath"]).read_bytes() == SAMPLE
    assert store.read_bytes().splitlines() == SAMPLE.splitlines()[:5]


def test_restore_keeps_newer_rows_works_into_an_empty_store_and_is_done_once(home, store):
    server = home.serve()
    backup = server.call("legacy/quarantine", ids=FIXTURES)["backupPath"]
    store.unlink()
    assert server.call("legacy/restore", backupPath=backup)["restored"] == FIXTURES
    server.call("legacy/delete", id=FIXTURES[0])
    newer = server.call("legacy/save", problem="p", resolution="r")["entry"]["id"]
    assert [server.call("legacy/restore", backupPath=backup)["restored"] for _ in range(2)] == [FIXTURES[:1], []]
    assert {*ids(server.call("legacy/list")["entries"])} == {newer, *FIXTURES}


def test_restore_refuses_other_content_and_a_damaged_backup(home, store):
    server = home.serve()
    backup = server.call("legacy/quarantine", ids=FIXTURES)["backupPath"]
    store.write_text(clash := json.dumps({"id": FIXTURES[2], "problem": "other", "resolution": "other"}))
    assert server.refusal("legacy/restore", backupPath=backup).data["kind"] == "conflict"
    Path(backup).write_bytes(SAMPLE + b"\n")
    assert "checksum" in server.refusal("legacy/restore", backupPath=backup).message
    assert store.read_text() == clash


def test_a_fixture_row_is_held_back_and_named(home):
    id = home.json("legacy", "save", "pytest issue", "use pytest -k")["entry"]["id"]
    assert home.json("legacy", "migrate")["skipped"] == [{"id": id, "reason": "junk"}]
    home.env["SIDECAR_HOOK_ALLOWLIST"] = "knowledge_inject,cli_confirm"
    assert home.json("inject", "pytest issue: use pytest -k")["withheld"] == [
        {"ref": f"legacy//{id}", "reason": "too_generic"}
    ]
