"""Who can reach a prompt, and who did."""

import json
import shutil

import pytest

from tests.core import Core
from tests.home import SAMPLES, snapshot, write
from tests.test_secrets import TOKEN

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411."
OURS, LEGACY, GPTME = "<!-- sidecar-context -->", "<!-- sidecar-legacy-inject -->", "<!-- gptme-knowledge-inject -->"


def test_readers_lists_every_hook_with_every_store(home):
    home.write("port.md", NOTE)
    home.write("rule.md", "---\npinned: true\n---\nBe brief.")
    home.write("old.md", "---\nstatus: superseded\n---\nOld.")
    shutil.copytree(SAMPLES / "gptme/knowledge", home.root / "data/gptme/knowledge")
    write(home.root / ".claude/projects/x/memory/a.md", NOTE)
    home.configure('[bundles.claude]\npath = "~/.claude/projects/x/memory"\ndelivery = "explicit"')
    result = home.json("readers")
    assert [(each["hook"], each["store"], each["enabled"], each["notes"]) for each in result["readers"]] == [
        ("memory_inject", "claude", False, 0),
        ("memory_inject", "main", True, 2),
        ("pinned_inject", "claude", False, 0),
        ("pinned_inject", "main", True, 1),
        ("knowledge_inject", "legacy", False, 8),
        ("observe", "none", True, 0),
        ("cli_confirm", "none", True, 0),
        ("server_confirm", "none", False, 0),
        ("auto_confirm", "none", False, 0),
        ("action_inject", "claude", False, 0),
        ("action_inject", "main", True, 0),
        ("history_leads", "history", False, 0),
    ]
    assert [(each["program"], each["store"]) for each in result["outside"]] == [
        ("gptme", "legacy"),
        ("Claude Code", "claude"),
    ]


def test_a_receipt_has_the_refs_and_terms_but_no_credential_and_no_prompt(home):
    home.write("port.md", NOTE)
    server = home.serve()
    server.call("context/explain", prompt=PROMPT)
    server.call("context/inject", prompt="run the tests")
    prompt = f"{PROMPT}? I use {TOKEN} and password=h7Gq2xLp9 and zq81kfo3vnd72mxw0c, my password is swordfish"
    result = server.call("context/inject", prompt=prompt, sessionId="s")
    (receipt,) = server.call("context/receipts")["receipts"]
    assert (receipt["id"], receipt["hook"], receipt["sessionId"]) == (result["receiptId"], "memory_inject", "s")
    assert receipt["delivered"] == [{"ref": "main//port", "hash": result["delivered"][0]["hash"]}]
    assert "pelican" in receipt["terms"]
    stored = b"".join(snapshot(home.root / "data").values()).lower()
    assert not [
        each
        for each in (TOKEN[4:12], "h7Gq2x", "swordfish", "zq81kfo3", "pelican gateway")
        if each.lower().encode() in stored
    ]
    assert server.call("context/receipts", ref="port", sessionId="s")["receipts"] == [receipt]
    assert server.call("context/receipts", ref="other")["receipts"] == []
    assert server.call("context/receipts", sessionId="other")["receipts"] == []


def test_receipts_expire(home):
    home.write("port.md", NOTE)
    with Core(home) as core:
        core.call("context/inject", prompt=PROMPT)
        core.days_passed = 29
        assert len(core.call("context/receipts")["receipts"]) == 1
        core.days_passed = 31
        assert core.call("context/receipts")["receipts"] == []


def test_with_receipts_off_a_session_still_gets_a_note_once(home):
    home.write("port.md", NOTE)
    server = home.serve({"receipts": {"enabled": False}})
    first, second = (server.call("context/inject", prompt=PROMPT, sessionId="s") for _ in range(2))
    assert (bool(first["text"]), second["text"], "receiptId" in first) == (True, "", False)
    assert server.call("context/receipts")["receipts"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_census_counts_system_messages_that_begin_with_a_sentinel(home, encoding):
    messages = [
        {"role": "system", "content": f"{OURS}\na"},
        {"role": "system", "content": [{"type": "text", "text": f"{OURS}\nb"}]},
        {"role": "system", "content": f"{GPTME}\nc"},
        {"role": "system", "content": f"Ran grep:\n{LEGACY}"},
        {"role": "user", "content": LEGACY},
        {"role": "tool", "content": LEGACY},
    ]
    lines = "\r\n\r\n".join(map(json.dumps, messages)) + '\n{"role": "sys'
    log = write(home.cwd / "logs/a/conversation.jsonl", lines.encode(encoding))
    other = write(home.cwd / "logs/other.jsonl", json.dumps({"type": "user", "message": messages[0]}) + "\n")
    assert home.json("census", "logs", log, "absent") == {
        "files": 1,
        "unreadable": [str(other), str(home.cwd / "absent")],
        "deliveries": {OURS: 2, "<!-- sidecar-leads -->": 0, LEGACY: 0, GPTME: 1},
    }
