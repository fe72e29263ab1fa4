"""Getting cues written, reviewing them, and the cue file for notes that are read-only."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from sidecar import files
from sidecar.errors import Refusal
from sidecar.index import catalog
from sidecar.notes import note
from sidecar.notes.cue_file import CueEntry, fingerprint_of
from sidecar.review import cue_entries
from tests.core import Core
from tests.engine import completion
from tests.home import eventually, snapshot, write
from tests.test_mcp import TOKEN, connected
from tests.wire import SIDECAR

VPN = "# VPN\n\nStaging deploys need the VPN, since the gateway drops every other address without an answer.\n"
BUN = "# Packages\n\nInstall packages with bun and never with npm, or the two lock files will disagree.\n"
REWRITE = "# VPN\n\nWe turned the tunnel off in March. Sign in through the proxy with your hardware token.\n"
CUES = ["push this to staging", 'why does it say "timed out": again?']
ANSWER = {"genre": "rule", "cues": CUES}


def keys(cues):
    return files.short_digest("\0".join(["cues", *cues]))


def indexed(home, path, bundle="main"):
    """The key of a note's cues, as a new process finds them, or 0."""
    with Core(home) as core:
        return core.service.library.indexes[bundle].current().notes[path].cues


def hand_back(home, notes, status=0):
    return home.json("proposal", "cues", "-", input=json.dumps(notes), status=status)


def accept_all(home):
    return home.json("proposal", "accept", "--generator", "cues", "--yes")


def reasons(result):
    return {each["ref"]: each["reason"] for each in result["skipped"]}


def advice(home):
    return "\n".join(f"{each['message']} {each.get('remedy')}" for each in home.json("doctor")["findings"])


@pytest.fixture
def cue_file(home):
    """A trusted workspace with two notes in the read-only bundle `docs`."""
    write(home.cwd / "sidecar.toml", '[bundles.docs]\npath = "docs"\nwritable = false\n')
    write(home.cwd / "docs/vpn.md", VPN)
    write(home.cwd / "docs/bun.md", BUN)
    home.run("trust", "--yes")
    return home.cwd / "sidecar.cues.toml"


def test_remember_and_propose_put_cues_and_genre_in_the_frontmatter(home):
    flags = ["--cue", CUES[0], "--cue", CUES[1], "--cue", CUES[0].upper(), "--genre", "rule"]
    home.run("remember", VPN, "--name", "vpn", *flags)
    home.run("proposal", "create", "create", "bun", "--content", BUN, *flags)
    with connected(home) as agent:
        agent.call("propose", content=REWRITE, **ANSWER)
        assert "duplicate" in agent.refusal("propose", content=REWRITE, **ANSWER)
        assert "none is given" in agent.refusal("propose", ref="bun", successorRef="memories/vpn", cues=CUES)
    home.run("proposal", "accept", "--all", "--yes")
    written = [note.parse(path, data) for path, data in snapshot(home.bundle).items()]
    assert [(each.genre, list(each.cues)) for each in written] == [("rule", CUES)] * 3
    assert "Cue 1 holds a credential" in home.run("remember", "Other.", "--cue", TOKEN, status=1).stderr


@pytest.mark.parametrize(
    "original",
    [
        VPN.encode(),
        f"\ufeff---\r\ntitle:   VPN  # ours\r\n---\r\n{VPN.replace(chr(10), chr(13) + chr(10))}".encode(),
        f"---\ngenre: Reference\n---\n{VPN}Café".encode("cp1252"),
        VPN.encode("utf-16"),
    ],
    ids=["plain", "windows", "own genre", "utf-16"],
)
def test_an_engines_cues_wait_for_review_keep_every_other_byte_and_revert(home, engine, original):
    file = home.write("vpn.md", original)
    engine.answer(cues=ANSWER)
    assert home.json("cues", "--dry-run")["planned"] == ["main//vpn"] and not engine.requests
    (id,) = home.json("cues")["proposals"]
    assert home.json("proposal", "drain")["accepted"] == [] and file.read_bytes() == original
    assert reasons(home.json("cues")) == {"main//vpn": "already_pending"} and len(engine.requests) == 1
    assert accept_all(home)["accepted"] == [id] and indexed(home, "vpn.md") == keys(CUES)
    remaining = iter(file.read_bytes())
    assert all(byte in remaining for byte in original)
    assert note.parse("", file.read_bytes()).genre == ("reference" if b"Reference" in original else "rule")
    assert home.json("cues")["planned"] == []
    home.run("proposal", "revert", id)
    assert file.read_bytes() == original and reasons(home.json("cues")) == {"main//vpn": "held"}


def test_a_bad_reply_costs_its_note_alone_and_is_paid_for_once(home, engine):
    replies = {
        "good": (ANSWER, None),
        "prose": ("Here you are!", "invalid_reply"),
        "none": ({"genre": "rule", "cues": []}, "refused"),
        "genre": ({"genre": "poem", "cues": CUES}, "refused"),
        "long": ({"genre": "rule", "cues": ["word " * 50]}, "too_large"),
        "many": ({"genre": "rule", "cues": [f"cue {n}" for n in range(25)]}, "too_large"),
        "leak": ({"genre": "rule", "cues": [f"use {TOKEN}"]}, "secret"),
        "hidden": ({"genre": "rule", "cues": ["deploy\u202eit"]}, "refused"),
    }
    for name in replies:
        home.write(f"{name}.md", f"The note called {name}.")
    home.write("ci.md", f"Sign in with {TOKEN}.")
    engine.script = lambda request: completion(replies[json.loads(request["messages"][1]["content"])["ref"][6:]][0])
    result = home.json("cues")
    assert reasons(result) == {f"main//{name}": why for name, (_, why) in replies.items() if why}
    assert len(result["proposals"]) == 1 and TOKEN not in json.dumps([result, engine.requests])
    assert reasons(home.json("cues", "ci")) == {"main//ci": "secret"}
    assert home.json("cues")["proposals"] == [] and len(engine.requests) == len(replies)


def test_the_call_cap_spans_bundles_and_the_next_run_goes_on(home, engine, cue_file):
    home.write("a.md", "One more note.")
    engine.answer(cues=ANSWER)
    first = home.json("cues", "--max-engine-calls", "2")
    assert (len(first["proposals"]), list(reasons(first).values())) == (2, ["engine_call_cap"])
    assert len(home.json("cues")["proposals"]) == 1 and len(engine.requests) == 3


def long_note(subject):
    return "".join(f"## {subject} {number}\n\n{'The gateway routes each request. ' * 30}\n\n" for number in range(4))


def test_the_rules_of_every_bundle_get_cues_before_any_other_note(home, engine, cue_file):
    home.write("a-design.md", long_note("Design"))
    home.write("b-log.md", f"---\ngenre: record\n---\n{REWRITE}")
    home.write("lessons/retries.md", long_note("Retries"))
    home.write("style.md", f"---\ngenre: rule\n---\n{long_note('Style')}")
    rules = {"main//lessons/retries", "main//style", "docs//bun", "docs//vpn"}
    run = home.json("cues", "--brief", "--limit", "4")
    assert {excerpt["ref"] for excerpt in run["batch"]} == rules
    assert run["planned"][4:] == ["main//a-design", "main//b-log"]
    engine.answer(cues=ANSWER)
    assert reasons(home.json("cues", "--max-engine-calls", "4")).keys() == {"main//a-design", "main//b-log"}
    assert len(home.json("cues", "main//a-design")["proposals"]) == 1


def test_doctor_asks_for_the_cues_of_rules_alone(home):
    home.write("design.md", long_note("Design"))
    home.write("log.md", f"---\ngenre: record\n---\n{REWRITE}")
    assert "sidecar cues" not in advice(home)
    home.write("bun.md", BUN)
    assert re.search("1 of 3 notes lack cues.* sidecar cues", advice(home))


def test_doctor_asks_for_no_cues_for_a_rule_that_is_pinned(home):
    home.write("bun.md", f"---\npinned: true\n---\n{BUN}")
    assert "sidecar cues" not in advice(home)
    home.write("vpn.md", VPN)
    assert "1 of 2 notes lack cues" in advice(home)


def test_doctor_asks_for_no_cues_for_a_rule_file_that_always_applies(home):
    home.run("bundle", "add", write(home.cwd / ".cursorrules", BUN))
    assert "cursorrules: no rule or short note is without cues, apart from pinned ones." in advice(home)


def test_cues_do_not_vouch_for_a_source_that_has_changed(home):
    write(home.cwd / "app.py", "port = 1")
    home.run("remember", VPN, "--name", "vpn", "--source", "app.py")
    write(home.cwd / "app.py", "port = 2")
    hand_back(home, {"memories/vpn": ANSWER})
    accept_all(home)
    assert indexed(home, "memories/vpn.md") == keys(CUES)
    assert "app.py has changed" in home.run("lint", status=1).stdout


def test_cues_wait_for_a_change_that_they_would_make_stale(home):
    home.write("vpn.md", VPN)
    home.write("old.md", REWRITE)
    id = home.json("proposal", "create", "retire", "old", "--successor-ref", "vpn")["id"]
    assert reasons(home.json("cues")) == {"main//old": "already_pending", "main//vpn": "already_pending"}
    home.run("proposal", "accept", id)
    assert home.json("cues")["planned"] == ["main//vpn"]


def test_a_promoted_copy_with_cues_still_follows_its_memory(home):
    with Core(home) as core:
        for content in (VPN, VPN + "Its port is 7412.\n"):
            home.write("memories/vpn.md", content)
            core.call("feedback/record", ref="memories/vpn", signal="positive")
            (id,) = core.call("improve/run")["proposals"]
            core.call("proposal/accept", id=id)
            (id,) = core.call("cues/propose", notes={"knowledge/vpn": ANSWER})["proposals"]
            core.call("proposal/accept", id=id)
    assert "7412" in (home.bundle / "knowledge/vpn.md").read_text()


def test_with_no_engine_the_briefs_own_command_hands_cues_back_batch_by_batch(home):
    folder = home.root / "my notes"
    for name, content in {"bun": BUN, "vpn": VPN + "filler " * 300 + "\n\n## Rollback\n"}.items():
        write(folder / f"{name}.md", content)
    briefs = []
    for _ in range(2):
        briefs.append(home.run("cues", "--bundle", folder, "--limit", "1").stdout)
        command = re.search(r"^sidecar (proposal cues.*?^JSON)$", briefs[-1], re.DOTALL | re.MULTILINE)[1]
        script = '"$@" ' + command.replace('["...","..."]', json.dumps(CUES))
        subprocess.run(["sh", "-c", script, "sh", *SIDECAR], cwd=home.cwd, env=home.env, check=True)
    assert "never with npm" in briefs[0] and "left after these: 1" in briefs[0] and "Staging deploys" not in briefs[0]
    assert '"laterHeadings":["Rollback"]' in briefs[1] and "left after" not in briefs[1]
    assert len(home.json("proposal", "list", "--bundle", folder, "--generator", "cues")["proposals"]) == 2
    assert "brief" not in home.json("cues", "--bundle", folder)


def test_an_agents_bad_item_costs_only_itself(home):
    home.write("vpn.md", VPN)
    home.write("bun.md", BUN)
    home.write("open.md", "---\ntitle: Open\n\nNever closed.")
    items = {
        "gone": ANSWER,
        "bun": {"cues": "x"},
        "vpn#VPN": ANSWER,
        "vpn": ANSWER,
        "main//vpn": ANSWER,
        "open": ANSWER,
    }
    result = hand_back(home, items, status=1)
    assert len(result["proposals"]) == 1
    assert reasons(result) == {
        "gone": "not_found",
        "bun": "refused",
        "vpn#VPN": "invalid_ref",
        "main//vpn": "already_pending",
        "open": "bad_frontmatter",
    }


def test_mcp_hands_out_the_job_and_takes_the_cues(home, engine):
    home.write("vpn.md", VPN)
    with connected(home) as agent:
        job = agent.call("cues")
        assert job["notes"][0]["text"] == VPN.strip() and "six cues" in job["instructions"]
        assert agent.call("cues", notes={job["notes"][0]["ref"]: ANSWER}) == {"proposed": 1, "skipped": []}
        assert agent.call("cues")["lacking"] == 0
    assert not engine.requests and indexed(home, "vpn.md") == 0


@pytest.mark.parametrize("bundle", ["main", "docs"])
def test_rejected_cues_do_not_come_back_unchanged(home, cue_file, bundle):
    file, ref = (home.write("vpn.md", VPN) if bundle == "main" else home.cwd / "docs/vpn.md"), f"{bundle}//vpn"
    (id,) = hand_back(home, {ref: ANSWER})["proposals"]
    home.run("proposal", "reject", id, "--reason", "Off the mark")
    assert reasons(home.json("cues")) == {ref: "held"} and home.json("cues", ref)["planned"] == [ref]
    write(file, REWRITE)
    assert ref in home.json("cues")["planned"]
    assert reasons(hand_back(home, {ref: ANSWER | {"cues": CUES[::-1]}}, status=1)) == {ref: "held"}
    assert hand_back(home, {ref: ANSWER | {"cues": ["log in to staging"]}})["proposals"]


def test_cues_for_read_only_notes_are_accepted_together_and_reverted_in_any_order(home, cue_file):
    write(home.cwd / "docs/日本 語.md", "ステージングにはVPNが必要です。")
    before = snapshot(home.cwd)
    ids = hand_back(home, {"docs//vpn": ANSWER, "docs//日本 語": ANSWER, "docs//bun": ANSWER})["proposals"]
    assert "+++ b/sidecar.cues/docs+vpn.toml" in home.run("proposal", "diff", ids[0]).stdout
    assert indexed(home, "vpn.md", "docs") == 0 and accept_all(home)["accepted"] == ids
    own_files = snapshot(home.cwd / "sidecar.cues")
    assert sorted(own_files) == ["docs+____=08e1fd338e78.toml", "docs+bun.toml", "docs+vpn.toml"]
    entries = tomllib.loads(b"".join(own_files.values()).decode())
    assert sorted(entries) == ["docs//bun", "docs//vpn", "docs//日本 語"] and entries["docs//vpn"]["cues"] == CUES
    assert snapshot(home.cwd).items() > before.items() and indexed(home, "日本 語.md", "docs") == keys(CUES)
    home.run("proposal", "revert", ids[0])
    assert (indexed(home, "vpn.md", "docs"), indexed(home, "bun.md", "docs")) == (0, keys(CUES))
    for id in ids[1:]:
        home.run("proposal", "revert", id)
    assert snapshot(home.cwd) == before and indexed(home, "bun.md", "docs") == 0


def propose_cues(core, ref, cues=CUES):
    """Propose an entry, whether or not the note has one, and return the proposal's id."""
    located = core.service.bundles.locate(ref)
    entry = CueEntry(cues=tuple(cues), fingerprint=fingerprint_of(note.parse(located.path, located.read())))
    return cue_entries.propose(core.service.queue, located.bundle, located.path, entry, "cues", ref).id


@pytest.mark.parametrize("ref", ["docs//vpn", "docs//bun"], ids=["in the common file", "in its own"])
def test_the_patch_is_what_an_accept_writes_and_peoples_lines_stay(home, cue_file, ref):
    comments = b"# Ours\r\n\r\n# About the VPN\r\n"
    write(cue_file, comments + b'["docs//vpn"]\r\ncues = ["by hand"]\r\n')
    original = snapshot(home.cwd)
    with Core(home) as core:
        id = propose_cues(core, ref)
        patch = core.call("proposal/diff", id=id)["unified"].encode()
        core.call("proposal/accept", id=id)
        accepted = snapshot(home.cwd)
        assert accepted != original and cue_file.read_bytes().startswith(comments)
        core.call("proposal/revert", id=id)
    assert snapshot(home.cwd) == original
    home.git("apply", input=patch)
    assert snapshot(home.cwd) == accepted


@pytest.mark.parametrize(
    "common",
    [
        "",
        '["docs//aaa"]\ncues = ["old"]\n',
        '["docs//bun"]\ncues = ["old"]\n',
        '["docs//bun"]\ncues = ["old"]\n["docs//vpn"]\ncues = ["old"]\n',
    ],
    ids=["the first cues", "neighbours", "a changed and a new entry", "two changed entries"],
)
def test_two_peoples_cues_for_different_notes_merge_in_plain_git(home, cue_file, common):
    if common:
        write(cue_file, common)
    home.git("init", "--initial-branch=main")
    home.git("add", ".")
    home.git("commit", "-m", "Start")
    home.run("trust", "--yes")
    for name in ("bun", "vpn"):
        home.git("checkout", "-b", name, "main")
        with Core(home) as core:
            core.call("proposal/accept", id=propose_cues(core, f"docs//{name}", [f"ask about {name}"]))
        home.git("add", ".")
        home.git("commit", "-m", name)
    home.git("merge", "bun")
    for name in ("bun", "vpn"):
        assert indexed(home, f"{name}.md", "docs") == keys([f"ask about {name}"])


def test_an_entry_that_an_earlier_release_put_in_the_common_file_is_reverted_there(home, cue_file):
    with Core(home) as core:
        id = propose_cues(core, "docs//vpn")
        core.call("proposal/accept", id=id)
        own_file = home.cwd / "sidecar.cues/docs+vpn.toml"
        other = '["docs//bun"]\ncues = ["x"]\n'
        write(cue_file, f"{other}\n{own_file.read_text()}")
        own_file.unlink()
        core.call("proposal/revert", id=id)
    assert cue_file.read_text() == other


def test_an_entry_that_is_overruled_or_in_the_wrong_file_is_named(home, cue_file):
    write(cue_file, '["docs//vpn"]\ncues = ["common"]\n')
    write(home.cwd / "sidecar.cues/docs+vpn.toml", '["docs//vpn"]\ncues = ["own"]\n')
    write(home.cwd / "sidecar.cues/bun.toml", '["docs//bun"]\ncues = ["astray"]\n')
    assert (indexed(home, "vpn.md", "docs"), indexed(home, "bun.md", "docs")) == (keys(["own"]), 0)
    warnings = home.run("list").stderr
    assert "It belongs in docs+bun.toml" in warnings and "docs+vpn.toml has one" in warnings


def test_a_reviewers_edit_of_an_entry_is_checked_and_a_later_edit_stops_a_revert(home, cue_file):
    (id,) = hand_back(home, {"docs//vpn": ANSWER})["proposals"]
    with Core(home) as core:
        entry = core.call("proposal/show", id=id)["content"]
        for wrong in (entry.replace("vpn", "bun"), entry.replace("staging", TOKEN), "not toml"):
            with pytest.raises(Refusal):
                core.call("proposal/accept", id=id, content=wrong)
        core.call("proposal/accept", id=id, content=entry.replace(CUES[0], "ship it"))
        assert core.service.library.indexes["docs"].current().notes["vpn.md"].cues == keys(["ship it", CUES[1]])
    own_file = home.cwd / "sidecar.cues/docs+vpn.toml"
    write(own_file, own_file.read_text().replace("ship it", "ship it now"))
    assert "changed after" in home.run("proposal", "revert", id, status=1).stderr


def test_filed_cues_outlast_a_typo_lapse_with_a_rewrite_and_yield_to_frontmatter(home, cue_file):
    vpn = home.cwd / "docs/vpn.md"
    ids = hand_back(home, {"docs//vpn": ANSWER, "docs//bun": ANSWER})["proposals"]
    write(vpn, VPN.replace("gateway", "gateways"))
    write(home.cwd / "docs/bun.md", REWRITE)
    assert accept_all(home) == {"accepted": ids[:1], "rejected": [], "deferred": [{"id": ids[1], "reason": "stale"}]}
    assert indexed(home, "vpn.md", "docs") == keys(CUES)
    write(vpn, f"---\ncues: [its own]\n---\n{VPN}")
    assert indexed(home, "vpn.md", "docs") == keys(["its own"])
    write(vpn, REWRITE)
    assert indexed(home, "vpn.md", "docs") == 0
    assert re.search(r"2 of 2 notes lack cues.* For 1 .* lapsed.* sidecar cues --bundle docs", advice(home))
    hand_back(home, {"docs//vpn": ANSWER})
    accept_all(home)
    assert indexed(home, "vpn.md", "docs") == keys(CUES)
    assert (home.cwd / "sidecar.cues/docs+vpn.toml").read_text().count("docs//vpn") == 1


def test_the_fingerprint_of_a_text_never_changes():
    assert (
        fingerprint_of(note.parse("", VPN.encode()))
        == "--mv-d------mm-9f---m-f--b-----nb-b-tbjb----8-8e-7-----c--o-7---"
    )


@pytest.mark.parametrize("path", ["sidecar.cues.toml", "sidecar.cues/docs+vpn.toml"])
def test_a_running_server_follows_the_cue_files(home, cue_file, path):
    server = home.serve()

    def saved_cues():
        """From the catalogs on disk, since a scan by this process would do the server's work."""
        saved = filter(None, map(catalog.load_catalog, (home.root / "cache").rglob("catalog")))
        found = [catalog.Snapshot(None, each) for each in saved]
        return {each.entries["vpn.md"].cues for each in found if each and "vpn.md" in each.entries}

    for cue in ("first", "second"):
        write(home.cwd / path, f'["docs//vpn"]\ncues = ["{cue}"]\n')
        eventually(lambda cue=cue: saved_cues() == {0, keys([cue])})
        assert [hit["ref"] for hit in server.call("knowledge/search", query="gateway")["hits"]] == ["docs//vpn"]


def test_workspaces_over_one_folder_keep_their_own_cues_and_only_while_trusted(home):
    write(home.root / "shared/vpn.md", VPN)
    home.configure(f"[bundles.docs]\npath = {json.dumps(str(home.root / 'shared'))}\nwritable = false")
    assert "sidecar init" in home.run("cues", "--bundle", "docs", status=1).stderr
    for name in "ab":
        home.cwd = write(home.root / name / "sidecar.toml", "").parent
        write(home.cwd / "sidecar.cues.toml", f'["docs//vpn"]\ncues = ["{name}"]\n')
        assert indexed(home, "vpn.md", "docs") == 0
        home.run("trust", "--yes")
        assert indexed(home, "vpn.md", "docs") == keys(name)
    catalogs = {path: path.stat().st_mtime_ns for path in (home.root / "cache").rglob("catalog")}
    for name in "ab":
        home.cwd = home.root / name
        assert indexed(home, "vpn.md", "docs") == keys(name)
    assert catalogs == {path: path.stat().st_mtime_ns for path in catalogs}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('["docs//bun"]\ncues = ["open', "not valid TOML"),
        ('["docs//bun"]\ncue = ["x"]', "unknown field `cue`"),
        ('["docs//bun"]\ngenre = "poem"', "'poem' is not one of"),
        ('["docs//bun"]\nfingerprint = "x"', "fingerprint is damaged"),
        ('[bun]\ncues = ["x"]', "a ref in quotes"),
        ('["docs//vpn"]\ncues = ["again"]', "already has an entry"),
    ],
)
def test_a_broken_entry_is_named_and_costs_no_other(home, cue_file, entry, cause):
    (id,) = hand_back(home, {"docs//bun": ANSWER})["proposals"]
    write(cue_file, f'["docs//vpn"]\ncues = ["fine"]\n\n{entry}')
    assert indexed(home, "vpn.md", "docs") == keys(["fine"])
    for said in (home.run("search", "vpn").stderr, advice(home), home.run("proposal", "accept", id, status=1).stderr):
        assert "line 4" in said and cause in said


def test_doctor_names_entries_that_count_for_nothing(home, cue_file):
    home.write("vpn.md", VPN)
    write(cue_file, "".join(f'["{ref}"]\ncues = ["x"]\n' for ref in ("docs//gone", "docs//vpn", "main//vpn")))
    assert "(2): docs//gone, main//vpn." in advice(home) and indexed(home, "vpn.md") == 0


def test_lint_names_the_cues_and_the_genre_that_are_dropped(home):
    home.write("fine.md", f"---\ngenre: Rule\ncues: {json.dumps([f'cue {n}' for n in range(24)])}\n---\n{VPN}")
    home.write("over.md", f"---\ngenre: howto\ncues: {json.dumps([f'cue {n}' for n in range(25)])}\n---\n{BUN}")
    home.write("colon.md", f"---\ncues:\n  - error: no route\n---\n{REWRITE}")
    found = [(Path(each["path"]).stem, each["line"], each["code"]) for each in home.json("lint", status=1)["problems"]]
    assert found == [("colon", 2, "unread-cue"), ("over", 2, "unknown-genre"), ("over", 3, "too-many-cues")]
