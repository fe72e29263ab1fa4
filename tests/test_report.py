"""`sidecar report`: what is counted, the file of counts, and the page in real Chromium."""

import html
import json
import os
import re
import shlex
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from sidecar import clock, pruning
from sidecar.errors import InvalidParams, Refusal
from sidecar.history import upkeep
from tests.core import Core
from tests.home import write
from tests.test_history_leads import DECISION, transcript
from tests.test_history_leads import PROMPT as ABOUT_THE_PAST
from tests.test_learn import RULE, claude, lines

PROMPT = "which port does the pelican gateway listen on, my aardvark asks"
NOTE = "# The gateway\n\nThe pelican gateway listens on port 7411.\n"
GUARD = "---\ncommands: [npm install]\nguard: deny\n---\nUse pnpm here.\n"
HOSTILE = "<img src=x onerror=alert(1)></table><script>alert(2)</script> {{ 7 * 7 }} &amp; " + "W" * 90


def clone(home):
    """Give a machine the project, whose bundle has a note and a guard."""
    home.git("init")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/port.md", NOTE)
    write(home.cwd / "kb/pnpm.md", GUARD)
    return trusting(home)


def trusting(home):
    config = Core(home).service.config
    config.workspace.trust(config.places)
    return Core(home)


@pytest.fixture
def core(home):
    with clone(home) as core:
        yield core


@pytest.fixture
def mate(teammate):
    with clone(teammate) as core:
        yield core


def deliver(core, times=1, prompt=PROMPT):
    for _ in range(times):
        assert core.call("context/inject", prompt=prompt)["delivered"]


def lead(core, session="session-zebra"):
    assert core.call("context/inject", prompt=PROMPT, limit=0, leads=3, sessionId=session)["leads"]


def stop(core):
    assert (
        core.call("hook/run", event="tool.pre", tool={"name": "shell", "command": "npm install"})["decision"] == "deny"
    )


def counts_file(core, name="counts.json"):
    return Path(core.call("report/write", counts=f"../{name}")["path"])


def page(core, *files):
    core.service.library.refresh()
    return Path(core.call("report/write", out="../report.html", countFiles=list(map(str, files)))["path"])


def table(core, *files):
    """The page's rows by ref or week, each with the numbers that are not zero by heading."""
    source = page(core, *files).read_text("utf-8")
    headings = re.findall(r'<th scope="col">(.*?)</th>', source)[1:11]
    rows = {}
    for name, cells in re.findall(r'<th scope="row">(?:.*<code>)?(.*?)(?:</code>)?</th>(.*)</tr>', source):
        numbers = [int(number.replace(",", "")) for number in re.findall(r">([\d,]+)<", cells)]
        rows[html.unescape(name)] = {key: number for key, number in zip(headings, numbers, strict=True) if number}
    return rows


def without_tokens(row):
    return {heading: number for heading, number in row.items() if heading != "Tokens"}


def commands(file):
    return [html.unescape(found) for found in re.findall(r'class="command">(.*?)<', file.read_text("utf-8"))]


def test_each_kind_of_use_is_counted_by_note_and_by_week(core, home):
    write(home.cwd / "relay.py", "PORT = 1")
    core.call(
        "knowledge/remember", text="Relays restart at dawn.", name="relay", sources=["relay.py"], bundle="project"
    )
    write(home.cwd / "relay.py", "PORT = 2")
    core.days_passed = -14
    deliver(core, 2)
    core.days_passed = 0
    stop(core)
    lead(core)
    core.call("knowledge/show", ref="project//port")
    core.call("feedback/record", ref="project//port", signal="negative", reason="It moved")
    core.call("feedback/record", ref="project//port", signal="irrelevant")
    rows = table(core)
    of_port = {"Delivered": 2, "Leads": 1, "Opened": 1, "Disputes": 1, "Not relevant": 1}
    assert without_tokens(rows["project//port"]) == of_port
    assert without_tokens(rows["project//pnpm"]) == {"Stopped": 1, "Delivered": 1}
    assert rows["project//memories/relay"] == {"Stale": 1}
    assert without_tokens(rows["All weeks"]) == of_port | {"Delivered": 3, "Stopped": 1, "Stale": 1}
    assert rows["All weeks"]["Tokens"] > core.call("context/stats")["approximateTokens"] > 0  # leads cost some too
    assert [row["Delivered"] for name, row in rows.items() if name[0].isdigit() and "Delivered" in row] == [1, 2]


def test_corrections_are_counted_before_and_since_their_note_wherever_it_has_moved(core, home):
    for day in (1, 2):
        write(home.root / f"logs/{day}.jsonl", claude(RULE, day=day))
    core.days_passed = -1
    core.call("session/learn", paths=[str(home.root / "logs")])
    [proposal] = core.call("proposal/list")["proposals"]
    core.call("proposal/accept", id=proposal["id"])
    core.call("knowledge/move", ref=proposal["ref"], to="rules/bun")
    core.days_passed = 0
    write(home.root / "logs/later.jsonl", claude("put a chart on the admin page", RULE).replace("2026-", "2999-"))
    core.call("session/learn", paths=[str(home.root / "logs")])
    assert table(core)["main//rules/bun"] == {"Typed before": 2, "Typed since": 1}
    assert "sidecar edit main//rules/bun" in commands(page(core))


def test_counts_outlive_their_receipts_and_last_two_years(core):
    deliver(core, 3)
    stop(core)
    lead(core)
    core.call("knowledge/show", ref="project//port")
    before = table(core)
    for core.days_passed in (40, 41, 725):
        assert core.call("context/receipts")["receipts"] == []
        pruning.prune(core.service.config, core.service.state)
        assert table(core) == before
    core.days_passed = 735
    pruning.prune(core.service.config, core.service.state)
    assert table(core) == {}


def test_counts_follow_a_move_onto_a_path_that_has_counts_of_its_own(core, home):
    write(home.cwd / "kb/old.md", "The heron relay restarts at dawn.")
    deliver(core, prompt="when does the heron relay restart")
    deliver(core, 2)
    core.call("feedback/record", ref="project//port", signal="negative", reason="It moved")
    core.days_passed = 40
    core.call("context/receipts")
    (home.cwd / "kb/old.md").unlink()
    core.call("knowledge/move", ref="project//port", to="project//old")
    rows = table(core)
    assert (without_tokens(rows["project//old"]), "project//port" in rows) == ({"Delivered": 3, "Disputes": 1}, False)


def test_the_receipts_of_an_older_release_count_once_even_when_that_release_deletes_them(home):
    release = Path(__file__).parent / "releases/0.2.0"
    shutil.copytree(release / "data", home.root / "data")
    shutil.copytree(release / "main", home.bundle, dirs_exist_ok=True)
    with Core(home) as core:
        core.call("bundle/reconnect", oldPath="/home/user/main")
        before = table(core)
        assert before["main//memories/port"]["Delivered"] == 1
        with closing(sqlite3.connect(home.root / "data/sidecar/state.db")) as older, older:
            assert older.execute("DELETE FROM receipts WHERE at < '3000'").rowcount == 1
        assert table(core) == before


def test_show_opens_a_lead_once_and_only_within_the_hour(core):
    core.call("knowledge/show", ref="project//port")
    assert not core.service.state.exists()
    lead(core)
    core.days_passed = 0.1
    core.call("knowledge/show", ref="project//port")
    assert without_tokens(table(core)["project//port"]) == {"Leads": 1}
    lead(core, "another")
    core.call("knowledge/show", ref="project//port")
    core.call("knowledge/show", ref="project//port")
    assert without_tokens(table(core)["project//port"]) == {"Leads": 2, "Opened": 1}


def session_that_calls(home, session, tool, arguments, *, then_goes_on=False):
    shared = {"sessionId": session, "cwd": str(home.cwd), "timestamp": clock.timestamp(time.time() - 60)}
    call = [{"type": "tool_use", "id": "call", "name": tool, "input": arguments}]
    entries = [shared | {"type": "user", "message": {"content": "hello"}}]
    entries.append(shared | {"type": "assistant", "message": {"content": call}})
    if then_goes_on:
        entries.append(shared | {"type": "user", "message": {"content": "now something else"}})
    write(home.root / "logs/session.jsonl", lines(*entries))


@pytest.mark.parametrize(
    ("session", "tool", "arguments", "was_earlier", "opened"),
    [
        ("session-zebra", "Read", {"file_path": "kb/port.md"}, False, 1),
        ("session-zebra", "Bash", {"command": "sed -n 1,40p ./kb/port.md"}, False, 1),
        ("session-zebra", "Bash", {"command": "sidecar show 'project//port'"}, False, 1),
        ("session-zebra", "Bash", {"command": "cat web/kb/port.md; sidecar show project//portal"}, False, 0),
        ("session-zebra", "Read", {"file_path": "kb/port.md"}, True, 0),
        ("another", "Read", {"file_path": "kb/port.md"}, False, 0),
    ],
)
def test_history_shows_a_lead_opened_by_its_own_session_afterwards(
    core, home, session, tool, arguments, was_earlier, opened
):
    lead(core)
    session_that_calls(home, session, tool, arguments, then_goes_on=was_earlier)
    core.call("history/sync", paths=[str(home.root / "logs")])
    core.days_passed = 40
    core.call("context/receipts")
    assert table(core)["project//port"].get("Opened", 0) == opened


def test_a_sync_in_the_background_marks_an_opened_lead_before_its_receipt_goes(core, home):
    (home.root / "logs").mkdir()
    core.call("history/sync", paths=[str(home.root / "logs")])
    lead(core)
    session_that_calls(home, "session-zebra", "Read", {"file_path": str(home.cwd / "kb/port.md")})
    upkeep._sync(core.service.config, core.service.state, upkeep.NOBODY, wait=0)
    core.days_passed = 40
    core.call("context/receipts")
    assert table(core)["project//port"]["Opened"] == 1


def test_a_lead_into_history_counts_only_in_its_own_workspace(core, home):
    transcript(home, "past", DECISION)
    core.call("history/sync", paths=[str(home.root / "logs")])
    given = core.call("context/inject", prompt=ABOUT_THE_PAST, limit=0, leads=3, sessionId="now")["leads"]
    [past] = [found["ref"] for found in given if "//" not in found["ref"]]
    core.call("history/show", id=past)
    assert without_tokens(table(core)["All weeks"]) == {"Leads": len(given), "Opened": 1}
    assert past not in counts_file(core).read_text()
    home.cwd = home.root / "elsewhere"
    home.cwd.mkdir()
    with Core(home) as elsewhere:
        assert table(elsewhere) == {}


def test_a_file_of_counts_holds_nothing_private(core, home):
    home.write("diary.md", "# My ulcer\n\nThe heron clinic opens at dawn.")
    write(home.cwd / ".gitignore", "mine/\n")
    write(home.cwd / "mine/salary.md", "The ibis payroll closes on Fridays.")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n[bundles.secretive]\npath = "mine"\n')
    with trusting(home) as core:
        lead(core)
        for prompt in (PROMPT, "when does the heron clinic open", "when does the ibis payroll close"):
            deliver(core, prompt=prompt)
        for ref in ("project//port", "main//diary"):
            core.call("feedback/record", ref=ref, signal="negative", reason="Walrus")
            core.call("feedback/record", ref=ref, signal="irrelevant")
        assert {"main//diary", "secretive//salary"} <= table(core).keys()
        written = home.run("report", "--counts", "counts.json")
        assert "2 personal bundles" in written.stderr
        file = home.cwd / "counts.json"
        [bundle] = json.loads(file.read_text())["bundles"]
        assert (bundle["name"], bundle["notes"]["port"]["delivered"]) == ("project", 1)
        private = ["aardvark", "zebra", "walrus", "diary", "ulcer", "salary", "secretive", home.root.name.lower()]
        for shared in (file, page(core, file)):
            assert [word for word in private if word in shared.read_text("utf-8").lower()] == []


def test_any_number_of_files_add_up_and_nothing_counts_twice(core, mate):
    deliver(mate, 2)
    mate.call("feedback/record", ref="project//port", signal="negative", reason="It moved")
    older = counts_file(mate, "older.json")
    mate.days_passed = 1
    deliver(mate, 3)
    newer = counts_file(mate, "newer.json")
    deliver(core)
    own = counts_file(core)
    deliver(core)
    copy = shutil.copy(newer, newer.with_name("copy.json"))
    for files in ([newer], [newer, newer, copy], [newer, older], [older, newer], [own, newer]):
        assert without_tokens(table(core, *files)["project//port"]) == {"Delivered": 7, "Disputes": 1}
    assert "2 machines" in page(core, own, newer, older).read_text("utf-8")


def test_two_clones_on_one_machine_both_count(core, home):
    deliver(core)
    first = counts_file(core)
    home.cwd = home.root / "second"
    home.cwd.mkdir()
    with clone(home) as second:
        deliver(second, 2)
        assert table(second, first)["project//port"]["Delivered"] == 3


def test_a_dispute_that_two_machines_know_through_the_teams_queue_counts_once(home, teammate, cluster):
    url = cluster.new_database()
    home.write("port.md", NOTE)
    teammate.write("port.md", NOTE)
    with Core(home.join(url)) as core, Core(teammate.join(url)) as mate:
        core.call("feedback/record", ref="port", signal="negative", reason="It moved")
        mate.service.state.sync()
        assert table(mate)["main//port"] == table(core, counts_file(mate))["main//port"] == {"Disputes": 1}


def test_counts_of_notes_that_are_not_here_are_added_with_a_warning(core, mate, home):
    deliver(mate)
    arguments = {"out": "../report.html", "countFiles": [str(counts_file(mate))]}
    assert "another project" not in str(core.call("report/write", **arguments))
    (home.cwd / "kb/port.md").unlink()
    assert table(core, counts_file(mate))["project//port"]["Delivered"] == 1
    assert "No note that counts.json counts is here" in str(core.call("report/write", **arguments)["warnings"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-30], "is damaged"),
        (lambda good: "", "is damaged"),
        (lambda good: "[" * 100_000, "is damaged"),
        (lambda good: '{"name": "a package", "version": "1.0.0"}', "is not a file of counts"),
        (lambda good: good.replace('"version": 1', '"version": 2, "more": 1'), "has version 2"),
        (lambda good: good.replace('"delivered": 1', '"delivered": -1'), "is damaged"),
        (lambda good: good.replace('"delivered"', '"delivred"'), "is damaged"),
    ],
)
def test_a_bad_file_of_counts_is_refused_by_name_and_no_page_is_written(core, home, spoil, message):
    deliver(core)
    bad = write(home.root / "bad.json", spoil(counts_file(core).read_text()))
    with pytest.raises(Refusal, match=f"bad.json.* {message}"):
        page(core, bad)
    assert not (home.root / "report.html").exists()


def test_a_file_of_counts_may_have_been_saved_by_windows(core, mate, home):
    deliver(mate)
    saved = write(home.root / "saved.json", counts_file(mate).read_text().replace("\n", "\r\n").encode("utf-16"))
    assert table(core, saved)["project//port"]["Delivered"] == 1


def test_the_page_and_the_counts_replace_only_their_own_earlier_selves(core, mate, home):
    own = {"out": page(core), "counts": counts_file(core)}
    deliver(core)
    deliver(mate)
    counts_file(core)
    others = [counts_file(mate), home.cwd / "kb/port.md", home.cwd / "sidecar.toml", *own.values()]
    for option, own_file in own.items():
        core.call("report/write", **{option: str(own_file)})
        for file in set(others) - {own_file}:
            before = file.read_bytes()
            with pytest.raises(Refusal, match=file.name):
                core.call("report/write", **{option: str(file)})
            assert file.read_bytes() == before
        with pytest.raises(InvalidParams, match="to a file"):
            core.call("report/write", **{option: "-"})


def test_the_page_says_what_waits_to_be_shared_and_a_settled_dispute_is_not_nothing(core):
    core.call("feedback/record", ref="project//port", signal="negative", reason="It moved")
    assert "sidecar share" in commands(page(core))
    core.call("feedback/settle", ref="project//port")
    assert "sidecar share" not in commands(page(core))
    assert "No note has been delivered yet." in page(core).read_text("utf-8")


@pytest.mark.parametrize("given", [{"out": "a", "counts": "b"}, {"counts": "a", "countFiles": ["b"]}])
def test_a_call_writes_either_the_page_or_the_counts(core, given):
    with pytest.raises(InvalidParams, match="either"):
        core.call("report/write", **given)


def test_a_note_that_keeps_being_marked_not_relevant_gets_a_command_that_works(core, home):
    write(home.cwd / "kb/it's $(odd) one.md", "The heron relay restarts at dawn.")
    ref = "project//it's $(odd) one"
    core.call("feedback/record", ref=ref, signal="irrelevant", prompt="paint the heron shed")
    assert [command for command in commands(page(core)) if "odd" in command] == []
    core.call("feedback/record", ref=ref, signal="irrelevant", prompt="relay race results")
    [command] = [command for command in commands(page(core)) if "odd" in command]
    home.run(*shlex.split(command)[1:], "--content", "Mended.")
    assert (home.cwd / "kb/it's $(odd) one.md").read_text().startswith("Mended.")
    core.days_passed = 40
    assert command not in commands(page(core))


def test_a_disputed_note_can_be_settled_and_a_read_only_one_is_not_offered_for_editing(home):
    write(home.root / "docs/port.md", NOTE)
    home.configure(f"[bundles.docs]\npath = {json.dumps(str(home.root / 'docs'))}\nwritable = false")
    with Core(home) as core:
        core.call("feedback/record", ref="docs//port", signal="negative", reason="It moved")
        assert commands(page(core))[:2] == ["sidecar show docs//port", "sidecar settle docs//port"]
        core.call("feedback/settle", ref="docs//port")
        assert "docs//port" not in " ".join(commands(page(core)))


def test_with_no_data_the_command_says_so_and_stores_nothing(home):
    home.configure("[receipts]\nenabled = false")
    done = home.run("report", "--out", "new/report.html")
    assert "Nothing has been counted yet." in done.stdout
    assert "Receipts are off" in done.stderr
    assert "sidecar doctor" in commands(home.cwd / "new/report.html")
    assert not (home.root / "data/sidecar/state.db").exists()


def test_in_chromium_the_page_loads_nothing_keeps_titles_text_and_works_by_keyboard_in_the_dark_and_narrow(core, home):
    if not shutil.which("chromium"):
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("needs chromium")
    from tests.browser import chromium

    empty = page(core).rename(home.root / "empty.html")
    write(home.cwd / "kb/port.md", f"---\ntitle: {json.dumps(HOSTILE)}\n---\nThe pelican gateway listens on port 7411.")
    core.service.library.refresh()
    deliver(core)
    core.call("feedback/record", ref="project//port", signal="negative", reason="It moved")
    full = page(core)
    overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    with chromium() as browser:
        tab = browser.new_page(viewport={"width": 360, "height": 640}, offline=True)
        requests, complaints = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(empty.as_uri())
        assert (tab.inner_text(".summary"), tab.evaluate(overflow)) == ("Nothing has been counted yet.", 0)

        tab.goto(full.as_uri())
        assert tab.locator("main bdi").all_inner_texts() == [HOSTILE, HOSTILE]
        assert tab.locator("img, script").count() == 0
        reached = []
        for _ in range(7):
            tab.keyboard.press("Tab")
            reached.append(tab.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText"))
            if tab.evaluate("document.activeElement.localName") == "summary":
                tab.keyboard.press("Enter")
        assert reached[2:] == [
            "What to do next",
            "The weeks as a table",
            "Weeks",
            "The busiest notes",
            "What the columns count",
        ]
        assert (tab.locator("details:not([open])").count(), tab.evaluate(overflow)) == (0, 0)

        def redness():
            return int(re.findall(r"\d+", tab.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

        assert redness() > 200
        tab.emulate_media(color_scheme="dark")
        assert redness() < 50
        assert (requests, complaints) == ([empty.as_uri(), full.as_uri()], [])
        tab.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
        assert tab.evaluate("typeof ran") == "undefined"
