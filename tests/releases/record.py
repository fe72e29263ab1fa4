"""Record this version's fixtures: `python -m tests.releases.record`."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from sidecar import __version__
from sidecar.config import load
from sidecar.history import archive
from sidecar.history.archive import Archive
from sidecar.history.records import Session
from tests.benchmarks.machine import scratch_home
from tests.core import Core
from tests.engine import ScriptedEngine
from tests.home import SAMPLES, write

FOLDERS = ("main", "data")
ELSEWHERE = "/home/user"
FOREVER = "proposals.expireAfterDays = 36500\nreceipts.retentionDays = 36500\nhistory.keepDays = 36500"
REPOSITORY = "repository"
"""Stands in a fixture for the digest of the repository's path, which names its history and its consent."""
PROMPT = "which port does the pelican gateway listen on"
CUE = "the release is broken, take it back"


def restore(home, release):
    """Give `home` a release's folders, as if the user had moved them there."""
    for folder in FOLDERS:
        shutil.copytree(release / folder, home.root / folder, dirs_exist_ok=True)
    home.configure(FOREVER)
    rename_repository(home, REPOSITORY, archive_of(home).folder.name)
    home.run("bundle", "reconnect", f"{ELSEWHERE}/main")


def archive_of(home):
    return Archive.of(load.load(home.cwd, home.env, None))


def rename_repository(home, old, new):
    for path in list((home.root / "data/sidecar").glob(f"*/{old}*")):
        path.rename(path.with_name(path.name.replace(old, new)))


def keep_a_session(home, call):
    """Turn history on with one session, and give its id."""
    said = [("user", "Why is the quokka cache cleared hourly?"), ("assistant", "Its keys expire after an hour.")]
    lines = [{"type": role, "sessionId": "q", "message": {"role": role, "content": text}} for role, text in said]
    write(home.root / "old.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    call("history/sync", paths=[str(home.root / "old.jsonl")])
    return call("history/search", query="quokka")["hits"][0]["id"]


def detach_history(home):
    """Take the home's path out of what history keeps, and leave out what can be made again."""
    kept = archive_of(home)
    for file in kept.sessions_folder.iterdir():
        archive.save(file, replace(archive.load(file, Session), source=f"{ELSEWHERE}/old.jsonl"))
    shutil.rmtree(kept.index_folder)
    for file in kept.folder.iterdir():
        if file.is_file() and file != kept.on_file:
            file.unlink()
    for file in (home.root / "data/sidecar/consent").glob("*.json"):
        file.write_text(file.read_text().replace(str(home.root), ELSEWHERE))
    rename_repository(home, kept.folder.name, REPOSITORY)


def exchange(home, server, method, params):
    """A reply, with the home's path as `~` both ways."""
    request = server.request(method, **json.loads(json.dumps(params).replace('"~', f'"{home.root}')))
    reply = json.loads(json.dumps(server.reply(request)).replace(str(home.root), "~"))
    return {key: reply[key] for key in ("result", "error") if key in reply}


def live_in(home):
    """Leave something in every table, and give the calls that read it all back."""
    write(home.root / "data/gptme/knowledge/entries.jsonl", (SAMPLES / "gptme/knowledge/entries.jsonl").read_bytes())
    write(home.cwd / "port.py", "PORT = 7411\n")
    for name in "abc":
        home.write(f"{name}.md", f"\ufeffThe wombat {name} digs at night.\r\n")
    engine = ScriptedEngine()
    lesson = {"title": "Check ports", "description": "They move", "whenToUse": "Deploying", "lesson": "Look first."}
    engine.answer(distill=lesson, judge={"novelty": 3, "nonRedundancy": 3, "grounding": 5})
    call = home.serve({"engines": {"local": {"url": engine.url, "model": "mock"}}}).call
    call("knowledge/remember", text="The pelican gateway listens on port 7411.", name="port", sources=["port.py"])
    call("context/inject", prompt=PROMPT, sessionId="old")
    call("feedback/record", ref="memories/port", signal="positive", reason="It helped.")
    call("feedback/record", ref="memories/port", signal="irrelevant", prompt="paint the gateway green")
    call("improve/run", refs=["memories/port"])
    engine.close()
    retired = call("proposal/accept", id=call("proposal/create", kind="retire", ref="b", successorRef="c")["id"])["id"]
    update = call("proposal/create", kind="update", ref="a", content="The wombat digs at dawn.\n")["id"]
    call("proposal/reject", id=update, reason="No.")
    call("task/add", name="nightly", schedule="15 3 * * *", method="index/sync")
    call("task/run", name="nightly")
    backup = call("legacy/quarantine", ids=[call("legacy/list")["entries"][0]["id"]])["backupPath"]
    session = keep_a_session(home, call)
    observed = {"event": "tool.post", "sessionId": "s", "observation": {"nodes": [{"ref": "a"}]}}
    return [
        ("context/inject", {"prompt": PROMPT, "sessionId": "old"}),
        *((method, {}) for method in ("context/receipts", "log/list", "knowledge/list", "task/list", "task/history")),
        *((method, {}) for method in ("index/sync", "hook/list", "legacy/list", "proposal/drain", "knowledge/lint")),
        ("proposal/list", {"status": "all"}),
        *((method, {"id": id}) for id in (retired, update) for method in ("proposal/show", "proposal/diff")),
        ("knowledge/search", {"query": "pelican"}),
        ("history/search", {"query": "quokka"}),
        ("history/show", {"id": session}),
        ("context/explain", {"prompt": "pelican gateway port"}),
        ("proposal/accept", {"id": update}),
        ("proposal/reopen", {"ids": [update]}),
        ("proposal/accept", {"id": update}),
        ("proposal/revert", {"id": retired}),
        *(("knowledge/show", {"ref": ref}) for ref in ("a", "b", "../a")),
        ("knowledge/remember", {"text": "The numbat eats termites.", "tags": ["zoo"]}),
        ("feedback/record", {"ref": "a", "signal": "negative"}),
        ("feedback/record", {"ref": "memories/port", "signal": "relevant", "prompt": "paint the gateway green"}),
        ("improve/run", {"dryRun": True}),
        ("legacy/restore", {"backupPath": backup.replace(str(home.root), "~")}),
        ("legacy/migrate", {"dryRun": True}),
        ("hook/run", {"event": "tool.pre", "tool": {"name": "shell"}}),
        ("hook/run", observed),
        ("hook/run", observed),
        ("session/writeMetadata", {"artifactsDir": "out", "metadata": {"sessionId": "s"}}),
    ]


def work_as_a_team(home):
    """Leave in the workspace what travels to teammates: a guard, its tests, a dispute, cues and a file of counts."""
    home.settings.unlink()
    write(home.root / ".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n")
    write(home.cwd / "AGENTS.md", "Never run `npm install`.\n")
    write(home.cwd / "docs/rollback.md", "# Rolling back\n\nPromote the previous image.\n")
    home.git("init")
    home.run("init", "--yes", "--no-model")
    home.run("instructions", "adopt")
    cues = {"docs//rollback": {"genre": "rule", "cues": [CUE]}}
    home.run("proposal", "cues", "-", input=json.dumps(cues))
    for proposal in home.json("proposal", "list")["proposals"]:
        home.run("proposal", "accept", proposal["id"])
    home.run("remember", "--name", "port", "The pelican gateway listens on port 7411.")
    home.run("inject", PROMPT)
    home.run("feedback", "memories/port", "negative", "--reason", "It is 7412.")
    home.run("share", "--yes")
    home.run("report", "--counts", "counts.json")


def main():
    release = Path(__file__).parent / __version__
    with scratch_home(semantic=False) as home:
        work_as_a_team(home)
        shutil.copytree(home.cwd, release / "repository", ignore=shutil.ignore_patterns(".git"))
    with scratch_home(semantic=False) as home:
        calls = live_in(home)
        home.close()
        detach_history(home)
        with Core(home) as core:
            core.service.state.rekey_bundle(str(home.bundle), f"{ELSEWHERE}/main", f"{ELSEWHERE}/main")
        with closing(sqlite3.connect(home.root / "data/sidecar/state.db", isolation_level=None)) as db:
            db.execute("UPDATE tasks SET workspace = ?", (f"{ELSEWHERE}/work",))
            db.execute("UPDATE prompts SET workspace = ?", (f"{ELSEWHERE}/work",))
            for seq, file in db.execute("SELECT seq, file FROM writes").fetchall():
                moved = file.replace(bytes(home.root), ELSEWHERE.encode())
                db.execute("UPDATE writes SET file = ? WHERE seq = ?", (moved, seq))
            db.execute("VACUUM")
        for manifest in home.root.rglob("manifest.json"):
            manifest.write_text(manifest.read_text().replace(str(home.root), ELSEWHERE))
        for folder in FOLDERS:
            shutil.copytree(home.root / folder, release / folder, ignore=shutil.ignore_patterns("locks", "*.lock"))
    with scratch_home(semantic=False) as home:
        restore(home, release)
        server = home.serve()
        lines = [
            {"method": method, "params": params} | exchange(home, server, method, params) for method, params in calls
        ]
    (release / "conversation.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
