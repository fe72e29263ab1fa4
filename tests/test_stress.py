"""Nothing is lost, stuck or unbounded when files are replaced, processes stop and disks refuse."""

import base64
import json
import os
import random
import select
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from sidecar import files
from sidecar.index import watcher
from sidecar.lsp.outgoing import MOST_OPEN_REQUESTS
from sidecar.lsp.transport import frame
from tests import probes
from tests.benchmarks.machine import resident_mb
from tests.core import Core
from tests.home import eventually, refs, write
from tests.systems import posix_module, skip_on_windows
from tests.test_agent_hook import NOTE, PROMPT, ask, context, start
from tests.wire import SIDECAR


def propose(server, name):
    return server.call("proposal/create", kind="create", ref=name, content=f"The {name} digs at night.")["id"]


def found(server, query):
    return refs(server.call("knowledge/search", query=query)["hits"])


@pytest.mark.parametrize("change", ["delete", "move aside", "move a backup in", "copy a backup over"])
def test_a_proposal_survives_the_database_being_replaced_under_the_server(home, change):
    database, backup = home.root / "data/sidecar/state.db", home.root / "backup"
    home.run("remember", NOTE)
    shutil.copy(database, backup)
    server = home.serve()
    propose(server, "wombat")
    {
        "delete": database.unlink,
        "move aside": lambda: database.rename(backup),
        "move a backup in": lambda: backup.replace(database),
        "copy a backup over": lambda: shutil.copyfile(backup, database),
    }[change]()
    id = propose(server, "numbat")
    server.close()
    assert [each["id"] for each in home.json("proposal", "list")["proposals"]] == [id]
    with closing(sqlite3.connect(database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_server_follows_a_bundle_whose_folder_was_remade(home):
    home.write("a.md", NOTE)
    server = home.serve()
    shutil.copytree(home.bundle, home.root / "backup")
    for word in ("wombat", "numbat", "bilby"):
        home.write("b.md", word)
        eventually(lambda word=word: found(server, word) == ["main//b"])
        shutil.rmtree(home.bundle)
        shutil.copytree(home.root / "backup", home.bundle)
        eventually(lambda word=word: found(server, word) == [])


def test_a_watcher_that_fails_is_reported_and_polls(home):
    write(home.root / "site/watchfiles.py", "def watch(*_, **__):\n    raise OSError('no inotify watches left')\n")
    home.env["PYTHONPATH"] = str(home.root / "site")
    server = home.serve()
    eventually(lambda: "no inotify" in str(server.call("sidecar/status")["warnings"]))
    home.write("a.md", NOTE)
    eventually(lambda: found(server, "pelican"))
    assert "no inotify" in home.run("doctor").stdout
    assert "Traceback" in (home.root / "state/sidecar/sidecar.log").read_text()
    server.close()
    del home.env["PYTHONPATH"]
    server = home.serve()
    eventually(lambda: "no inotify" not in str(server.call("sidecar/status")["warnings"]))


def test_a_plugin_s_traceback_reaches_the_log_and_its_fault_status_and_doctor(home):
    plugin = "from sidecar.hooks.hook import Hook\nhook = Hook('x', ('prompt',), lambda event, context: 1 / 0)\n"
    write(home.root / "site/weather.py", plugin)
    write(home.root / "site/weather-1.dist-info/METADATA", "Name: weather\nVersion: 1\n")
    write(home.root / "site/weather-1.dist-info/entry_points.txt", "[sidecar.hooks]\nweather = weather:hook\n")
    home.env |= {"PYTHONPATH": str(home.root / "site"), "SIDECAR_HOOK_ALLOWLIST": "weather,cli_confirm"}
    home.run("inject", PROMPT)
    assert "weather.py" in (home.root / "state/sidecar/sidecar.log").read_text()
    assert "division by zero" in home.run("doctor").stdout
    assert "division by zero" in home.run("status").stderr


def test_only_a_change_that_may_touch_notes_leads_to_a_scan(home):
    home.write(".gitignore", "build/\n")
    home.write("sub/a.md", NOTE)
    home.write("build/new/b.md", NOTE)
    with Core(home) as core:
        index = core.service.library.indexes["main"]
        index.refresh()
    shutil.rmtree(home.bundle / "sub")

    def notes_for(*paths):
        return watcher._changed_notes(index, [str(home.bundle / each) for each in paths])

    assert notes_for("build/gone.o", "build/new", "build/new/b.md", "gone.tmp") == set()
    assert (notes_for("sub/a.md"), notes_for("sub"), notes_for(".gitignore")) == ({"sub/a.md"}, None, None)


def test_an_undone_accept_is_pending_again_with_its_edit(home):
    server = home.serve()
    id = propose(server, "wombat")
    server.call("proposal/accept", id=id, content="Edited.")
    assert server.call("proposal/revert", id=id, reopen=True)["status"] == "pending"
    assert not (home.bundle / "wombat.md").exists()
    server.call("proposal/accept", id=id)
    assert (home.bundle / "wombat.md").read_text() == "Edited."


def test_a_ref_with_several_proposals_asks_a_person_and_warns_a_script(home):
    pty = posix_module("pty")
    server = home.serve()
    first, second, third = (
        server.call("proposal/create", kind="create", ref="vpn", content=each)["id"] for each in "xyz"
    )
    done = home.run("proposal", "reject", "vpn", "--reason", "No.")
    assert (third in done.stdout, first in done.stderr, second in done.stderr) == (True, True, True)
    ours, theirs = pty.openpty()
    command, screen = [*SIDECAR, "proposal", "accept", "vpn"], b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=home.env, cwd=home.cwd):
        while b"Which one" not in screen and select.select([ours], [], [], 30)[0]:
            screen += os.read(ours, 4_096)
        os.write(ours, b"1\n")
    os.close(ours), os.close(theirs)
    assert (second[:8].encode() in screen, (home.bundle / "vpn.md").read_text()) == (True, "x")


def test_a_reverted_retirement_keeps_its_mode_without_the_archive(home):
    home.write("a.md", NOTE).chmod(0o600)
    home.write("b.md", NOTE)
    server = home.serve()
    server.call("proposal/accept", id=server.call("proposal/create", kind="retire", ref="a", successorRef="b")["id"])
    shutil.rmtree(home.bundle / ".archive")
    server.call("proposal/revert", id="main//a")
    assert (home.bundle / "a.md").stat().st_mode & 0o777 == 0o600


def test_a_task_does_not_wait_for_a_clock_that_was_once_ahead(home):
    with Core(home) as core:
        core.days_passed = 365
        core.call("task/add", name="nightly", schedule="15 3 * * *", method="index/sync")
        core.days_passed = 0
        assert [len(core.call("task/run", due=True)["runs"]) for _ in range(2)] == [1, 0]


def test_a_huge_inline_image_neither_blocks_the_hook_nor_is_delivered(home):
    image = base64.b64encode(random.Random(0).randbytes(2_900_000)).decode()
    home.write("a.md", f"{NOTE}\n\n![diagram](data:image/png;base64,{image})\n")
    delivered = context(ask(home))
    assert (NOTE in delivered, len(delivered) < 300) == (True, True)


def test_with_no_time_left_each_run_still_indexes_more_and_says_that_it_is_indexing(home):
    rng = random.Random(0)
    home.write("a.md", "\n\n".join(rng.randbytes(30).hex(" ", 5) for _ in range(45_000)) + "\n\nThe last wombat.")
    home.write("z.md", NOTE)
    sizes = []
    for _ in range(40):
        with Core(home) as core:
            index = core.service.library.indexes["main"]
            index.refresh(until=time.monotonic())
            result = core.call("context/inject", prompt=PROMPT)
            sizes.append(index.current().reader.size)
        assert refs(result["delivered"]) == ["main//z"]
        if index.is_whole:
            break
        assert [each["kind"] for each in result["notices"]] == ["indexing"]
    assert sizes == sorted(set(sizes))
    assert (len(sizes) > 1, sizes[-1]) == (True, len(index.current().notes["a.md"].sections) + 1)
    assert refs(home.json("search", "wombat")["hits"]) == ["main//a"]


@contextmanager
def stopped_holder(*locks):
    skip_on_windows("SIGSTOP")
    script = "import fcntl, sys\nheld = [open(each, 'a') for each in sys.argv[1:]]\n"
    script += "for each in held: fcntl.flock(each, fcntl.LOCK_EX)\nprint(flush=True)\ninput()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *locks], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as held:
        held.stdout.readline()
        held.send_signal(signal.SIGSTOP)
        try:
            yield held
        finally:
            held.kill()


def test_reads_go_on_and_writes_say_whom_they_wait_for_while_a_stopped_process_holds_every_lock(home):
    home.run("remember", NOTE)
    server = home.serve()
    with stopped_holder(*home.root.glob("data/sidecar/locks/*"), *home.root.glob("cache/**/*.lock")) as holder:
        home.write("b.md", "The wombat digs at night.")
        waiting = [server.request("knowledge/remember", text=f"Numbat {number}.") for number in range(30)]
        assert f"process {holder.pid} (" in server.notification("window/showMessage")["message"]
        assert len(found(server, "pelican")) == len(server.call("proposal/list", status="all")["proposals"]) == 1
        with ThreadPoolExecutor() as pool:
            search, doctor = pool.submit(home.json, "search", "wombat"), pool.submit(home.run, "doctor")
            assert refs(search.result()["hits"]) == ["main//b"]
            assert "stopped" in doctor.result().stdout
        assert NOTE in context(ask(home))
        for id in waiting[1:]:
            server.notify("$/cancelRequest", id=id)
        assert {server.reply(id)["error"]["code"] for id in waiting[1:]} == {-32800}
    assert "result" in server.reply(waiting[0])


def test_many_hooks_at_once_each_deliver(home, model):
    home.write("a.md", NOTE)
    home.run("index")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda number: ask(home, session_id=str(number)), range(6)))
    assert all(NOTE in context(each) for each in answers)
    assert "broken" not in start(home).get("systemMessage", "")


@pytest.mark.parametrize("has_temporary_folder", [True, False])
@pytest.mark.parametrize("was_used", [True, False])
def test_reads_work_where_nothing_can_be_written(home, was_used, has_temporary_folder):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    if was_used:
        home.run("remember", "The wombat digs at night.")
    home.write("a.md", NOTE)
    folders = [home.root] if has_temporary_folder else ["/tmp", "/var/tmp", home.root]
    mounts = "".join(f"mount --rbind {each} {each} && mount -o remount,bind,ro {each} && " for each in folders)

    def sandboxed(*command, input=""):
        line = ["unshare", "-rm", "sh", "-c", f'{mounts} cd {home.cwd} && ! touch x && exec "$@"', "-", *command]
        done = subprocess.run(line, env=home.env, input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    for command in (["search", "pelican"], ["show", "a"], ["inject", PROMPT, "--session-id", "s"]):
        assert NOTE in sandboxed(*SIDECAR, *command)
    assert f"in {1 + was_used} note" in sandboxed(*SIDECAR, "lint")
    assert ("accepted" in sandboxed(*SIDECAR, "proposal", "list", "--status", "all")) == was_used
    event = {"session_id": "s", "cwd": str(home.cwd), "hook_event_name": "UserPromptSubmit", "prompt": PROMPT}
    assert NOTE in sandboxed(sys.executable, "-m", "sidecar.agents.hook", "claude", input=json.dumps(event))


def test_a_change_of_settings_does_not_load_the_model_again(home, model):
    home.write("a.md", NOTE)
    server, sizes = home.serve(), []
    for number in range(10):
        home.configure(f'[bundles.b{number}]\npath = "{home.cwd}"')
        eventually(
            lambda name=f"b{number}": name in [each["name"] for each in server.call("sidecar/status")["bundles"]]
        )
        assert server.call("index/sync")["semantic"]
        sizes.append(resident_mb(server.process.pid))
    assert sizes[-1] - sizes[1] < 40


def test_requests_past_the_limit_are_refused_and_the_others_are_answered(home):
    server = probes.probe(home)
    held = [server.request("probe/spin", value=0, sessionId="s") for _ in range(MOST_OPEN_REQUESTS)]
    assert server.refusal("probe/echo").data["kind"] == "too_large"
    for id in reversed(held):
        server.notify("$/cancelRequest", id=id)
    assert {server.reply(id)["error"]["code"] for id in held} == {-32800}
    assert server.call("probe/echo", value=1) == {"value": 1}


def test_a_client_that_does_not_read_is_held_back_and_then_gets_every_reply(home):
    home.write("a.md", "word " * 400_000)
    requests = [("initialize", {}), *[("knowledge/show", {"ref": "a"})] * 150]
    frames = [
        frame(json.dumps({"jsonrpc": "2.0", "id": n, "method": m, "params": p}).encode())
        for n, (m, p) in enumerate(requests)
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SIDECAR, "serve"], env=home.env, cwd=home.cwd, **pipes) as server:
        threading.Thread(target=lambda: (server.stdin.write(b"".join(frames)), server.stdin.flush())).start()
        time.sleep(4)
        assert resident_mb(server.pid) < 280  # the replies come to 300 MB
        for _ in requests:
            length = int(server.stdout.readline().split(b":")[1])
            assert b'"result"' in server.stdout.read(length + 2)[:60]


def test_pruning_keeps_what_any_proposal_refers_to_and_the_indexes_in_use(home):
    server = home.serve()
    edited, rejected, reverted = (propose(server, name) for name in ("wombat", "numbat", "bilby"))
    server.call("proposal/accept", id=edited, content="Edited.")
    server.call("proposal/reject", id=rejected, reason="No.")
    for verb in ("accept", "revert"):
        server.call(f"proposal/{verb}", id=reverted)
    server.close()
    home.run("search", "x", "--bundle", write(home.root / "worktree/a.md", NOTE).parent)
    shutil.rmtree(home.root / "worktree")
    cache = home.root / "cache/sidecar"
    write(cache / "index-1/old/catalog", "")
    os.utime(cache / "pruned", (0, 0))
    start(home)
    assert len(list(cache.glob("index-*/*/catalog"))) == 1
    with closing(sqlite3.connect(home.root / "data/sidecar/state.db")) as db:
        kept = {hash for (hash,) in db.execute("SELECT hash FROM blobs")}
    assert kept == set(map(files.digest, [b"Edited.", b"The numbat digs at night.", b"The bilby digs at night."]))
    assert "indexes" in home.run("doctor").stdout


def test_the_vectors_of_texts_that_are_gone_are_pruned(home, model):
    for number in range(8):
        home.write(f"{number}.md", f"The wombat digs {number} holes.")
    home.write("a.md", NOTE)
    server = home.serve()
    (keys,) = home.root.glob("cache/sidecar/vectors-1/*/keys")
    size = keys.stat().st_size
    for number in range(8):
        (home.bundle / f"{number}.md").unlink()
    home.run("index")
    assert 0 < keys.stat().st_size < size / 3
    assert server.call("context/explain", prompt=PROMPT)["candidates"][0]["evidence"]["cosine"] > 0.5
