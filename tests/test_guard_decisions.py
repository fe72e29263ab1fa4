"""A guard decides from the notes alone, in whichever workspace its file lies."""

import json
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.home import eventually, write
from tests.test_actions import RULE, call, decision, rule
from tests.test_agent_hook import run, sockets, start  # noqa: F401

GUARD = "commands: [npm install]\nguard: deny"
PROJECT = '[bundles.project]\npath = "kb"\n'


def reason(output):
    return output["hookSpecificOutput"]["permissionDecisionReason"]


def test_a_listed_guard_says_what_the_pipeline_says_without_loading_the_core(home):
    rule(home, GUARD)
    rule(home, GUARD, "copy.md")
    rule(home, "commands: [npm install]\nguard: ask", "a.md", "Mind the <note> lockfile.")
    home.run("index")
    output = call(home, "npm install")
    assert decision(output) == "deny" and not home.hook_did_the_work
    result = home.serve().call("hook/run", event="tool.pre", tool={"name": "shell", "command": "npm install"})
    assert reason(output) == f"A note guards this call.\n{result['text']}"


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_denial_does_not_wait_for_the_database_and_its_receipt_follows(home, is_cached):
    rule(home, GUARD)
    rule(home, "commands: [make]", "make.md", "Build with care.")
    home.run("index")
    call(home, "make")
    if not is_cached:
        shutil.rmtree(home.env["XDG_CACHE_HOME"])
    with closing(sqlite3.connect(next(home.root.rglob("state.db")))) as database:
        database.execute("BEGIN IMMEDIATE")
        assert RULE in reason(call(home, "npm install"))
    eventually(lambda: len(home.json("receipts")["receipts"]) == 2)
    assert call(home, "npm install", event="PostToolUse") == {}
    assert decision(call(home, "npm install")) == "deny" and not home.hook_did_the_work


def test_many_calls_at_once_with_no_cache_are_all_denied_and_recorded(home):
    rule(home, GUARD)
    with ThreadPoolExecutor(6) as pool:
        outputs = list(pool.map(lambda _: call(home, "npm install"), range(6)))
    assert list(map(decision, outputs)) == ["deny"] * 6
    eventually(lambda: len(home.json("receipts")["receipts"]) == 6)


def test_a_listed_guard_ends_when_it_is_superseded_or_expires(home):
    rule(home, GUARD)
    assert decision(call(home, "npm install")) == "deny"
    rule(home, "supersedes: [pnpm]", "newer.md", "Any installer will do.")
    assert call(home, "npm install") == {}
    ends = time.time() + 8
    expiry = datetime.fromtimestamp(ends, UTC).isoformat()
    rule(home, f"commands: [yarn add]\nguard: deny\nexpires: {expiry}", "yarn.md", "No yarn today.")
    assert decision(call(home, "yarn add x")) == "deny"
    time.sleep(max(ends - time.time(), 0))
    assert call(home, "yarn add x") == {}


def test_a_listed_guard_says_that_it_is_disputed(home):
    rule(home, GUARD)
    home.run("index")
    assert "Disputed" not in reason(call(home, "npm install"))
    home.run("feedback", "pnpm", "negative", "--reason", "We use npm again.")
    assert "Disputed" in reason(call(home, "npm install"))


@pytest.mark.parametrize("was_empty", [False, True])
def test_a_guard_in_a_new_folder_is_seen_at_once(home, was_empty):
    home.write("other.md", "Something else.")
    if was_empty:
        (home.bundle / "v1.2").mkdir()
    home.run("index")
    rule(home, GUARD, "v1.2/pnpm.md")
    assert decision(call(home, "npm install")) == "deny"


def test_a_file_is_guarded_by_the_workspace_in_which_it_lies(home):
    project = home.cwd
    write(project / "sidecar.toml", PROJECT)
    home.git("init")
    home.git("add", ".")
    home.git("commit", "-m", "First")
    home.git("worktree", "add", ".worktrees/f")
    write(project / "kb/gen.md", f"---\npaths: [web/gen.ts]\ncommands: [npm install]\nguard: deny\n---\n{RULE}")
    outside = home.root / "outside"
    outside.mkdir()
    file = str(project / "web/gen.ts")

    def from_outside(given, tool):
        return decision(call(home, given, tool=tool, cwd=str(outside)))

    assert from_outside({"file_path": file}, "Edit") is None
    home.run("trust", "--yes")
    assert from_outside({"file_path": file}, "Edit") == "deny"
    assert from_outside(f"echo x > {file}", "Bash") == "deny"
    assert from_outside({"command": "sed -i s/a/b/ gen.ts", "workdir": str(project / "web")}, "Bash") == "deny"
    assert from_outside(f"cat {file}; npm install", "Bash") is None
    assert decision(call(home, {"file_path": ".worktrees/f/web/gen.ts"}, tool="Edit")) == "deny"
    assert call(home, {"file_path": ".worktrees/f/web/app.ts"}, tool="Edit") == {}
    cursor = {
        "hook_event_name": "preToolUse",
        "workspace_roots": [str(outside), str(project)],
        "tool_name": "Write",
        "tool_input": {"file_path": file},
    }
    assert run(home, "cursor", input=json.dumps(cursor).encode())["permission"] == "deny"


def test_a_fresh_clone_says_that_it_is_not_trusted_without_loading_the_core(home):
    write(home.cwd / "sidecar.toml", PROJECT)
    write(home.cwd / "kb/a.md", "---\npinned: true\n---\nBe slow.")
    assert "not trusted" in start(home)["systemMessage"] and not home.hook_did_the_work
    home.write("pin.md", "---\npinned: true\n---\nBe brief.")
    output = json.dumps(start(home))
    assert "not trusted" in output and "Be brief." in output and "Be slow." not in output
