"""Keeping, searching and forgetting past sessions and commits."""

import json
import shutil
import signal
import stat
import subprocess
import sys
import time

import pytest

from sidecar import clock, locks
from sidecar.api.table import METHODS
from sidecar.config import load
from sidecar.history.archive import Archive
from sidecar.history.search import search
from sidecar.index.vocabulary import Weights
from tests.home import eventually, write

NOW = time.time()
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
WHY = "Cap the retries at three\n\nThe payment provider bans clients that retry more often, as it did in March."


def transcript(home, name, *turns, days_ago=1, folder=None):
    """Write a session of Claude Code. A turn is a prompt, or a prompt and the blocks of what followed."""
    lines = []
    for number, turn in enumerate(turns):
        prompt, *blocks = [turn] if isinstance(turn, str) else turn
        at = clock.timestamp(NOW - days_ago * clock.DAY + 60 * number)
        for block in [{"role": "user", "type": "text", "text": prompt}, *blocks]:
            message = {"role": block["role"], "content": [block]}
            entry = {"type": block["role"], "sessionId": name, "cwd": str(home.cwd), "timestamp": at}
            lines.append(json.dumps(entry | {"message": message}) + "\n")
    return write((folder or home.root / "logs") / f"{name}.jsonl", "".join(lines))


def said(words):
    return {"role": "assistant", "type": "text", "text": words}


def called(tool, **arguments):
    return {"role": "assistant", "type": "tool_use", "id": "call", "name": tool, "input": arguments}


def printed(output, *, is_error):
    return {"role": "user", "type": "tool_result", "tool_use_id": "call", "content": output, "is_error": is_error}


def agents_folder(home):
    slug = "".join(character if character.isalnum() else "-" for character in str(home.cwd))
    return home.root / ".claude/projects" / slug


def commit(home, message, file="app.py", cwd=None):
    if not (home.cwd / ".git").exists():
        home.git("init", "-b", "main")
    write((cwd or home.cwd) / file, message)
    home.git("add", file, cwd=cwd)
    home.git("commit", "-m", message, cwd=cwd)
    return home.git("rev-parse", "HEAD", cwd=cwd)


def sync(server, home):
    return server.call("history/sync", paths=[str(home.root / "logs")])


def hits(server, query, **params):
    return server.call("history/search", query=query, **params)["hits"]


def sources(server, query, **params):
    return [hit["source"] for hit in hits(server, query, **params)]


def archive_of(home):
    return Archive.of(load.load(home.cwd, home.env))


def files_holding(home, word):
    folders = [home.root / name for name in ("data", "cache", "state", "config")]
    found = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in found if word.encode() in path.read_bytes()]


@pytest.fixture
def server(home):
    return home.serve()


def test_history_is_refused_until_the_first_sync(home, server):
    path = transcript(home, "a", "Why did we drop redis?", "Go on")
    assert server.refusal("history/search", query="redis").data["kind"] == "refused"
    assert not (home.root / "data/sidecar/history").exists()

    assert sync(server, home) == {"sessions": 1, "commits": 0, "skipped": []}
    (hit,) = hits(server, "redis")
    assert (hit["kind"], hit["source"], hit["title"]) == ("session", str(path), "Why did we drop redis?")
    assert 0 < hit["score"] <= 1


def test_turning_on_and_forgetting_are_the_person_s():
    assert [METHODS[f"history/{name}"].may for name in ("sync", "forget", "search")] == ["grant", "grant", "read"]


def test_a_hit_is_a_whole_session_with_the_passage_that_matched(home, server):
    filler = "Nothing of note happened here. " * 40
    transcript(home, "a", "Start on the queue", f"{filler}The queue must use quorum replicas. {filler}", "Queue done")
    sync(server, home)
    (hit,) = hits(server, "queue quorum")
    assert "must use quorum replicas" in hit["snippet"]
    assert hit["turn"] == 2


def test_what_the_person_typed_outranks_the_agent_s_prose(home, server):
    typed = transcript(home, "a", "The ledger rounds half to even", days_ago=3)
    prose = transcript(home, "b", ("Look around", said("The ledger rounds half to even")))
    sync(server, home)
    assert sources(server, "ledger rounds") == [str(typed), str(prose)]


def test_a_commit_that_explains_itself_outranks_a_bare_one(home, server):
    explained = commit(home, WHY)
    bare = commit(home, "fix retries typo")
    assert server.call("history/sync")["commits"] == 2
    assert sources(server, "retries") == [explained, bare]


def test_a_search_is_narrowed_by_kind_file_time_and_limit(home, server):
    old = transcript(home, "a", ("Tune the retries", called("Edit", file_path=f"{home.cwd}/src/pay.py")), days_ago=30)
    new = transcript(home, "b", "More retries")
    made = commit(home, WHY, "lib/net.py")
    sync(server, home)
    assert sources(server, "retries", kind="commit") == [made]
    assert set(sources(server, "retries", since="7d")) == {str(new), made}
    assert len(hits(server, "retries", limit=2)) == 2
    for name in ("src/pay.py", "./src/pay.py", "pay.py", "src/", f"{home.cwd}/src/pay.py"):
        assert sources(server, "retries", file=name) == [str(old)]
    assert sources(server, "retries", file="lib/net.py") == [made]
    assert sources(server, "retries", file="y.py") == []


@pytest.mark.parametrize("query", ["", "   ", 'typed:"(* OR', "\0", "zebra " * 50_000], ids=range(5))
def test_a_query_is_never_read_as_syntax(home, server, query):
    transcript(home, "a", "Why did we drop redis?")
    sync(server, home)
    assert hits(server, query) == []
    assert hits(server, f"{query} redis")


def test_a_failed_command_s_output_is_searched_on_its_own_and_other_output_is_not_kept(home, server):
    failure = (called("Bash", command="make"), printed("Exit code 2\nlibfrob is missing", is_error=True))
    failed = transcript(home, "a", ("Build it", *failure))
    transcript(home, "b", ("Is libfrob missing?", called("Bash", command="cat x"), printed("qzxwv", is_error=False)))
    sync(server, home)
    weights = Weights.load(home.root / "cache/sidecar")
    found = search(archive_of(home), "libfrob is missing", weights=weights, within="failed")
    assert [hit.source for hit in found] == [str(failed)]
    assert len(hits(server, "libfrob")) == 2
    assert not files_holding(home, "qzxwv")


def test_no_credential_is_kept_and_only_the_user_can_read_the_files(home, server):
    failure = (called("Bash", command=f"login {TOKEN}"), printed(f"Exit code 1\nbad {TOKEN}", is_error=True))
    transcript(home, "a", (f"Deploy with {TOKEN}", said(f"I used {TOKEN}"), *failure))
    commit(home, f"Deploy with {TOKEN}")
    sync(server, home)
    assert len(hits(server, "deploy")) == 2
    assert not files_holding(home, TOKEN[4:])
    assert not hits(server, TOKEN)
    top = home.root / "data/sidecar/history"
    for path in (top, *top.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_with_paths_no_other_transcript_is_read(home, server):
    transcript(home, "named", "About the pelican")
    transcript(home, "own", "About the walrus", folder=agents_folder(home))
    assert sync(server, home)["sessions"] == 1
    assert server.call("history/sync", paths=[str(home.root / "logs/named.jsonl")])["sessions"] == 1
    assert server.call("history/sync")["sessions"] == 2


def test_what_cannot_be_read_is_named_at_every_sync(home, server):
    transcript(home, "a", "About the pelican")
    junk = write(home.root / "logs/junk.jsonl", "not a transcript\n")
    for _ in range(2):
        assert [skipped["path"] for skipped in sync(server, home)["skipped"]] == [str(junk)]


def test_a_named_transcript_without_a_prompt_is_named_as_skipped(home, server):
    path = transcript(home, "a", "")
    assert [skipped["path"] for skipped in server.call("history/sync", paths=[str(path)])["skipped"]] == [str(path)]


def test_a_session_keeps_its_id_as_it_grows_and_its_words_when_its_transcript_shrinks_or_goes(home, server):
    path = transcript(home, "a", "About the pelican")
    sync(server, home)
    (first,) = hits(server, "pelican")
    transcript(home, "a", "About the pelican", "And the walrus")
    sync(server, home)
    transcript(home, "a", "About the pelican")
    sync(server, home)
    path.unlink()
    shutil.rmtree(archive_of(home).index_folder)
    archive_of(home).catalog_file.unlink()
    assert sync(server, home)["sessions"] == 1
    assert [hit["id"] for hit in hits(server, "walrus")] == [first["id"]]


def test_a_fork_s_copied_turns_count_once(home, server):
    fork = transcript(home, "a-fork", "About the pelican", "Now the walrus")
    original = transcript(home, "b-original", "About the pelican")
    assert sync(server, home)["sessions"] == 2
    assert sources(server, "pelican") == [str(original)]
    assert sources(server, "walrus") == [str(fork)]


def test_specstory_s_copy_is_no_second_hit_and_is_forgotten_with_its_session(home, server):
    original = transcript(home, "abc", "About the qzxwv")
    header = "<!-- Generated by SpecStory -->\n\n<!-- Claude Code Session abc -->\n\n"
    write(home.root / "logs/a-copy.md", f"{header}_**User**_\n\nAbout the qzxwv\n\n---\n")
    assert sync(server, home)["sessions"] == 1
    (hit,) = hits(server, "qzxwv")
    assert hit["source"] == str(original)
    server.call("history/forget", ids=[hit["id"]])
    assert sync(server, home)["sessions"] == 0
    assert not files_holding(home, "qzxwv")


def test_forgetting_removes_the_words_for_good_and_nothing_else(home, server):
    transcript(home, "a", "About the qzxwv")
    transcript(home, "fork", "About the qzxwv", "Now the walrus")
    commit(home, "Start")
    made = commit(home, "Add the vkjqz", "other.py")
    sync(server, home)
    assert files_holding(home, "qzxwv")
    ids = [hit["id"] for hit in hits(server, "qzxwv vkjqz")]
    assert server.call("history/forget", ids=[*ids, made]) == {"forgotten": 2}
    assert not files_holding(home, "qzxwv") + files_holding(home, "vkjqz")

    transcript(home, "a", "About the qzxwv", "More of the qzxwv")
    transcript(home, "later-fork", "About the qzxwv", "Now the heron")
    home.git("-c", "committer.name=another", "commit", "--amend", "--no-edit")
    assert home.git("rev-parse", "HEAD") != made
    assert sync(server, home) == {"sessions": 2, "commits": 1, "skipped": []}
    assert not files_holding(home, "qzxwv") + files_holding(home, "vkjqz")
    assert len(hits(server, "walrus heron")) == 2


def test_words_that_were_led_to_are_forgotten_too(home, server):
    transcript(home, "a", "The pelican gateway must use qzxwv")
    sync(server, home)
    assert "qzxwv" in server.call("context/inject", prompt="Mend the pelican gateway", sessionId="s", leads=3)["text"]
    server.call("history/forget", ids=[hits(server, "qzxwv")[0]["id"]])
    assert not files_holding(home, "qzxwv")


def test_half_an_emoji_anywhere_costs_no_session(home, server):
    half = "\ud83d"
    calls = (called("Edit", file_path=f"a{half}.py"), called("Bash", command=f"make {half}"))
    failure = printed(f"Exit code 1\n{half}", is_error=True)
    transcript(home, "a", (f"About the pelican {half}", said(half), *calls, failure))
    assert sync(server, home) == {"sessions": 1, "commits": 0, "skipped": []}
    assert hits(server, "pelican")


def test_forgetting_a_fork_spares_the_session_that_it_came_from(home, server):
    original = transcript(home, "a", "About the pelican")
    transcript(home, "fork", "About the pelican", "Now the qzxwv")
    sync(server, home)
    server.call("history/forget", ids=[hits(server, "qzxwv")[0]["id"]])
    assert sources(server, "pelican qzxwv") == [str(original)]


def test_a_forget_with_a_wrong_id_or_none_removes_nothing(home, server):
    transcript(home, "a", "About the pelican")
    sync(server, home)
    (hit,) = hits(server, "pelican")
    assert server.refusal("history/forget", ids=[hit["id"], "../catalog"]).data["kind"] == "not_found"
    assert server.refusal("history/forget").code == -32602
    assert hits(server, "pelican") == [hit]


def test_forgetting_all_turns_history_off_in_every_server(home, server):
    transcript(home, "a", "About the qzxwv")
    commit(home, "Add the vkjqz")
    sync(server, home)
    assert hits(server, "qzxwv")
    assert home.serve().call("history/forget", all=True) == {"forgotten": 2}
    detached = [sys.executable, "-m", "sidecar.history.upkeep", home.cwd, "0"]
    subprocess.run(detached, env=home.env, check=True)
    assert server.refusal("history/search", query="qzxwv").data["kind"] == "refused"
    assert not files_holding(home, "qzxwv") + files_holding(home, "vkjqz")
    assert sync(server, home)["sessions"] == 1


def test_sessions_expire_even_in_a_repository_that_is_never_synced_again(home):
    transcript(home, "old", "About the qzxwv", days_ago=40)
    transcript(home, "new", "About the walrus")
    assert sync(home.serve(), home)["sessions"] == 2
    home.close()
    home.configure("[history]\nkeepDays = 30")
    home.run("index", cwd=home.bundle)
    assert not files_holding(home, "qzxwv")

    synced = sync(home.serve(), home)
    assert synced["sessions"] == 1
    assert "keepDays" in synced["skipped"][0]["reason"]
    home.configure("[history]\nkeepDays = 50")
    assert sync(home.serve(), home)["sessions"] == 2


def test_a_workspace_cannot_lengthen_how_long_sessions_are_kept(home):
    write(home.cwd / "sidecar.toml", "[history]\nkeepDays = 1000")
    home.run("trust", "--yes")
    transcript(home, "old", "About the pelican", days_ago=400)
    assert sync(home.serve(), home)["sessions"] == 0


def test_commits_follow_the_branch_and_worktrees_share_one_history(home, server):
    commit(home, "Start")
    commit(home, "Add the pelican")
    server.call("history/sync")
    home.git("commit", "--amend", "-m", "Add the walrus")
    worktree = home.root / "other"
    home.git("worktree", "add", "-b", "side", worktree, "HEAD~")
    commit(home, "Add the heron", cwd=worktree)
    server.call("history/sync")
    other = home.serve(cwd=worktree)
    assert other.call("history/sync")["commits"] == 3
    assert {hit["title"] for hit in hits(server, "pelican walrus heron")} == {"Add the walrus", "Add the heron"}
    assert home.serve(cwd=home.bundle).refusal("history/search", query="heron").data["kind"] == "refused"


def test_a_search_repairs_whichever_file_is_damaged(home, server):
    transcript(home, "a", "About the pelican")
    commit(home, "Add the pelican")
    sync(server, home)
    folder = archive_of(home).folder
    for pattern in ("sessions/*", "commits/*", "catalog", "index/manifest", "index/*/*.idx", "index/*/meta.json"):
        next(folder.glob(pattern)).write_bytes(b"\xc1junk")
        assert len(hits(server, "pelican")) == 2, pattern


def test_a_session_that_is_lost_for_good_is_named(home, server):
    path = transcript(home, "a", "About the pelican")
    sync(server, home)
    path.unlink()
    (kept,) = archive_of(home).sessions_folder.iterdir()
    kept.write_bytes(b"")
    assert [skipped["path"] for skipped in sync(server, home)["skipped"]] == [str(kept)]


def test_a_search_waits_for_no_lock(home, server):
    transcript(home, "a", "About the pelican")
    sync(server, home)
    archive = archive_of(home)
    with archive.locked(), locks.lock(archive.index_folder / "tantivy/.tantivy-meta.lock"):
        assert hits(server, "pelican")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_sync_that_is_killed_carries_on(home, server):
    for number in range(300):
        transcript(home, f"s{number}", f"About pelican {number}")
    server.request("history/sync", paths=[str(home.root / "logs")])
    eventually(archive_of(home).catalog_file.exists)
    server.process.send_signal(signal.SIGKILL)
    server.process.wait()
    again = home.serve()
    assert sync(again, home)["sessions"] == 300
    assert len(hits(again, "pelican", limit=1000)) == 300


def test_a_server_keeps_the_named_transcripts_and_the_commits_current(home, server):
    transcript(home, "a", "About the pelican")
    sync(server, home)
    transcript(home, "own", "About the walrus", folder=agents_folder(home))
    path = transcript(home, "b", "More on the walrus")
    made = commit(home, "Add the walrus")
    eventually(lambda: len(hits(server, "walrus")) > 1, wait=90)
    assert set(sources(server, "walrus")) == {str(path), made}


@pytest.mark.parametrize("event", ["SessionStart", "SessionEnd"])
def test_with_no_server_the_agents_hook_keeps_history_current(home, event):
    server = home.serve()
    server.call("history/sync")
    server.close()
    transcript(home, "own", "About the walrus", folder=agents_folder(home))
    write(home.cwd / "sidecar/__init__.py", "raise SystemExit")
    sent = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(home.cwd)})
    hook = [sys.executable, "-P", "-m", "sidecar.agents.hook", "claude"]
    subprocess.run(hook, input=sent.encode(), env=home.env, cwd=home.cwd, check=True)
    assert eventually(archive_of(home).last_session, wait=60).own_ids == ("own",)


def test_doctor_says_what_history_holds(home, server):
    transcript(home, "a", "About the pelican")
    sync(server, home)
    assert "1 session(s) and 0 commit(s)" in " ".join(home.run("doctor").stdout.split())
