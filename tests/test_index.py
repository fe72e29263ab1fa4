"""The index follows the files, and can be shared, deleted or damaged."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from sidecar.index.index import Index
from sidecar.index.store import FolderStore
from tests.core import Core
from tests.home import eventually, refs, write

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411."


def found(server, query):
    return refs(server.call("knowledge/search", query=query)["hits"])


def test_outside_changes_show_without_being_asked_for(home):
    server = home.serve()
    note = home.write("sub/a.md", "wombat")
    eventually(lambda: found(server, "wombat") == ["main//sub/a"])
    note.write_text("numbat")
    eventually(lambda: found(server, "numbat") and not found(server, "wombat"))
    (home.bundle / "sub").rename(home.bundle / "moved.d")
    eventually(lambda: found(server, "numbat") == ["main//moved.d/a"])
    ignore = home.write(".gitignore", "moved.d/")
    eventually(lambda: not found(server, "numbat"))
    ignore.unlink()
    eventually(lambda: found(server, "numbat"))
    (home.bundle / "moved.d/a.md").unlink()
    eventually(lambda: not found(server, "numbat"))


def test_a_bundle_s_folder_may_go_and_come_back(home):
    home.write("a.md", "wombat")
    server = home.serve()
    shutil.rmtree(home.bundle)
    eventually(lambda: not found(server, "wombat"))
    assert any("no folder" in warning for warning in server.call("sidecar/status")["warnings"])
    home.write("b.md", "wombat")
    eventually(lambda: found(server, "wombat") == ["main//b"])


@pytest.mark.parametrize(
    "change",
    [
        lambda home: (home.bundle / "a.md").unlink(),
        lambda home: home.write("a.md", f"---\nstatus: superseded\n---\n{NOTE}"),
        lambda home: home.write("b.md", "---\nsupersedes: [a]\n---\nIt was shut down."),
        lambda home: home.write("b.md", "---\nsupersedes: older, [[a|the old one]]\n---\nIt was shut down."),
    ],
    ids=["deleted", "superseded", "superseded by another", "by a wiki link"],
)
def test_a_one_shot_command_never_delivers_what_changed_since_indexing(home, change):
    home.write("a.md", NOTE)
    assert refs(home.json("inject", PROMPT)["delivered"]) == ["main//a"]
    change(home)
    assert home.json("inject", PROMPT)["delivered"] == []


def test_a_running_server_checks_the_disk_before_it_delivers(home):
    note = home.write("a.md", NOTE)
    server = home.serve()
    assert server.call("context/inject", prompt=PROMPT)["delivered"]
    note.unlink()
    assert server.call("context/inject", prompt=PROMPT)["text"] == ""


@pytest.mark.parametrize("pattern", ["*", "catalog", "meta.json", "*.store", "*.term", ".managed.json"])
@pytest.mark.parametrize("damage", [b"", b"\xff" * 300, None], ids=["emptied", "garbled", "deleted"])
def test_a_damaged_index_rebuilds_itself(home, pattern, damage):
    for number in range(200):
        home.write(f"{number}.md", f"filler {number} " * 30)
    home.write("a.md", "wombat")
    server = home.serve()
    victims = [path for path in (home.root / "cache").rglob(pattern) if path.is_file()]
    assert victims
    for path in victims:
        path.unlink(missing_ok=True) if damage is None else path.write_bytes(damage)
    assert found(server, "wombat") == ["main//a"]
    home.write("b.md", "wombat wombat")
    assert sorted(refs(home.json("search", "wombat")["hits"])) == ["main//a", "main//b"]
    assert server.call("index/sync")["notes"] == 202


def test_a_search_waits_for_another_thread_to_rebuild_a_damaged_index(home, monkeypatch):
    home.write("a.md", "wombat")
    searches = []

    def search_and_refresh(index):
        monkeypatch.undo()
        searches.append(pool.submit(found, core, "wombat"))
        wait(searches, timeout=0.3)  # time in which a search that does not wait finds nothing
        index.refresh()

    with Core(home) as core, ThreadPoolExecutor(1) as pool:
        assert found(core, "wombat") == ["main//a"]
        monkeypatch.setattr(Index, "refresh", search_and_refresh)
        core.service.library.indexes["main"].rebuild()
        assert searches[0].result() == ["main//a"]


@pytest.mark.parametrize("step", ["writer", "save"])
@pytest.mark.parametrize("pattern", [".", "tantivy", "tantivy/meta.json", "tantivy/*.store"])
def test_an_index_that_is_deleted_in_the_middle_of_a_write_is_made_again_whole(home, monkeypatch, step, pattern):
    home.write("a.md", "wombat")
    take_step = getattr(FolderStore, step)

    def delete_and_take_step(store, *arguments):
        monkeypatch.undo()
        for path in [store.folder] if pattern == "." else list(store.folder.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return take_step(store, *arguments)

    with Core(home) as core:
        core.call("index/sync")
        home.write("b.md", "wombat wombat")
        monkeypatch.setattr(FolderStore, step, delete_and_take_step)
        core.call("index/sync")
    with Core(home) as core:
        assert sorted(found(core, "wombat")) == ["main//a", "main//b"]


def test_processes_share_one_index_and_lose_no_write(home):
    servers = [home.serve() for _ in range(3)]

    def remember(number):
        return [servers[number].call("knowledge/remember", text=f"wombat {number} {each}")["ref"] for each in range(6)]

    with ThreadPoolExecutor(3) as pool:
        written = sorted(ref for batch in pool.map(remember, range(3)) for ref in batch)
    for server in servers:
        assert sorted(refs(server.call("knowledge/search", query="wombat", limit=50)["hits"])) == written
    assert len(list((home.root / "cache").rglob("catalog"))) == 1


def test_without_the_model_search_is_lexical_and_status_says_so(home):
    server = home.serve()
    status = server.call("sidecar/status")
    assert status["semantic"] is server.call("index/sync")["semantic"] is False
    assert any("sidecar model pull" in warning for warning in status["warnings"])


def test_a_broken_model_is_a_warning_and_words_still_work(home):
    home.write("a.md", "wombat")
    write(home.root / "model/model.onnx", "nonsense")
    write(home.root / "model/tokenizer.json", "{}")
    server = home.serve({"semantic": {"model": str(home.root / "model")}})
    assert found(server, "wombat") == ["main//a"]
    assert any("cannot be loaded" in warning for warning in server.call("sidecar/status")["warnings"])


def test_the_model_finds_by_meaning_what_words_do_not(home, model):
    home.write("a.md", "Automobiles require petrol.")
    home.write("b.md", "Bake bread slowly.")
    assert found(home.serve({"semantic": {"enabled": False}}), "cars need fuel") == []
    assert found(home.serve({"semantic": {"model": str(model)}}), "cars need fuel")[0] == "main//a"


def test_the_model_s_runtime_keeps_no_telemetry(home, model):
    home.env.pop("CI", None)  # under which the runtime would hold back by itself
    home.env.pop("ORT_DISABLE_TELEMETRY", None)
    home.write("a.md", "wombat")
    assert home.json("index")["semantic"]
    assert [path.name for path in (home.root / "cache").iterdir()] == ["sidecar"]


def test_embedding_runs_in_the_background_with_progress(home, model):
    for number in range(40):
        home.write(f"{number}.md", f"Note number {number}.")
    server = home.spawn()
    server.initialize(capabilities={"window": {"workDoneProgress": True}})
    assert server.notification("$/progress", wait=60)["value"]["title"] == "Embedding main"
    eventually(lambda: server.call("sidecar/status").get("unembedded") == 0)


def test_vectors_are_kept_by_content_and_mended_when_damaged(home, model):
    note = home.write("a.md", "Automobiles require petrol.")
    home.run("index")
    (rows,) = (home.root / "cache").rglob("rows")
    cached = rows.read_bytes()
    note.rename(home.bundle / "b.md")
    home.run("index")
    assert rows.read_bytes() == cached
    rows.write_bytes(b"\xff" * len(cached))
    assert refs(home.json("search", "cars need fuel")["hits"]) == ["main//b"]


def test_a_job_large_enough_for_two_processes_indexes_each_note_as_one_would(home):
    for number in range(6_000):
        home.write(f"{number}.md", f"---\nexpires: never\nkeywords: [k{number}]\n---\n# T{number}\n\nwombat w{number}x")
    home.write("0-binary.md", bytes(range(256)))
    result = home.json("index")
    assert (result["notes"], len(result["problems"])) == (6_000, 1)
    server = home.serve()
    assert all(each["title"] == f"T{each['ref'][6:]}" for each in server.call("knowledge/list", limit=9_999)["notes"])
    assert [found(server, f"w{number}x") for number in (0, 999, 3_000)] == [["main//0"], ["main//999"], ["main//3000"]]


def test_a_cache_that_cannot_be_written_is_named_and_not_mistaken_for_an_empty_bundle(home):
    home.write("a.md", NOTE)
    home.env["XDG_CACHE_HOME"] = str(write(home.root / "a-file", ""))
    done = home.run("search", "pelican")
    assert ("a-file" in done.stderr, "main//a" in done.stdout) == (True, True)
    result = home.serve().call("context/inject", prompt=PROMPT)
    assert (refs(result["delivered"]), result["notices"][0]["kind"]) == (["main//a"], "private_index")
