import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core import Core
from tests.home import write
from tests.test_agent_hook import NOTE

NIGHTLY = ["task", "add", "nightly", "--schedule", "15 3 * * *", "--command"]
CRONTAB = """#!/bin/sh
if [ "$1" = - ]; then cat > "$HOME/crontab"; elif [ -f "$HOME/crontab" ]; then cat "$HOME/crontab"
else echo "no crontab for you" >&2; exit 1; fi
"""


def test_a_task_is_a_method_with_its_workspace_and_runs_there_from_anywhere(home):
    write(home.cwd / "sidecar.toml", '[bundles.team]\npath = "kb"\n')
    for name in "ab":
        write(home.cwd / f"kb/{name}.md", "The same text.")
    home.run("trust", "--yes")
    task = home.json(*NIGHTLY, "improve --bundle team --skip-if-locked")
    assert (task["method"], task["params"]) == ("improve/run", {"bundle": "team", "skipIfLocked": True})
    assert home.json("task", "list", cwd=home.root)["tasks"] == [task]
    assert "proposals 1" in home.run("task", "run", "nightly", cwd=home.root).stdout
    home.run("trust", "--revoke")
    assert "not trusted" in home.run("task", "run", "nightly", status=1).stderr
    home.run("task", "remove", "nightly")
    assert [run["outcome"] for run in home.json("task", "history")["runs"]] == ["failed", "succeeded"]
    assert home.json("task", "list")["tasks"] == []


@pytest.mark.parametrize(
    ("schedule", "command"),
    [
        ("15 3 * * *", "rm -rf ."),
        ("15 3 * * *", "improve --nonsense"),
        ("61 3 * * *", "index"),
        ("0 0 30 2 *", "index"),
    ],
)
def test_a_bad_command_or_schedule_is_a_usage_error(home, schedule, command):
    home.run("task", "add", "bad", "--schedule", schedule, "--command", command, status=2)
    assert home.json("task", "list")["tasks"] == []


def test_missed_runs_are_caught_up_once_however_many_callers_there_are(home):
    with Core(home) as core:
        core.days_passed = -10
        core.call("task/add", name="old", schedule="@daily", method="index/sync")
    home.run(*NIGHTLY, "index")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: home.json("task", "run", "--due")["runs"], range(4)))
    assert [run["name"] for runs in results for run in runs].count("old") == 1


def test_install_adds_one_marked_line_and_keeps_the_rest(home):
    write(home.root / "bin/crontab", CRONTAB).chmod(0o755)
    home.env |= {"PATH": f"{home.root / 'bin'}{os.pathsep}{home.env['PATH']}", "HF_HOME": "/100% mine"}
    home.run("task", "install")
    ours = (home.root / "crontab").read_text()
    assert "HF_HOME='/100\\% mine'" in ours
    assert ours.endswith("task run --due >/dev/null # knowledge-sidecar\n")
    (home.root / "crontab").write_text(both := f"# mine\n{ours}0 0 * * * backup\n")
    home.run("task", "install")
    assert (home.root / "crontab").read_text() == both
    home.run("task", "install", "--remove")
    assert (home.root / "crontab").read_text() == "# mine\n0 0 * * * backup\n"
    shutil.rmtree(home.root / "bin")
    home.env["PATH"] = str(home.root / "bin")
    assert ours in home.run("task", "install").stdout


def test_init_offers_a_nightly_task(home):
    home.run("init", "--yes", "--no-model")
    assert [task["params"] for task in home.json("task", "list")["tasks"]] == [
        {"bundle": "project", "skipIfLocked": True}
    ]


def test_detail_and_ready_made_tasks(home):
    home.run("proposal", "create", "create", "a", "--content", NOTE)
    for command in (["list"], ["show", "a"]):
        assert [f"+{NOTE}" in home.run("proposal", *command, *flag).stdout for flag in ([], ["--detail"])] == [
            False,
            True,
        ]
    task = home.json("task", "add", "nightly", "--preset", "improve", "--bundle", "main")
    assert json.dumps(task["params"], sort_keys=True) == '{"bundle": "main", "skipIfLocked": true}'
