"""What only a team's queue can do. The tests of proposals, bulk decisions and feedback run on it too."""

import json
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from sidecar.state.team_queue import TeamQueue
from tests.core import Core
from tests.home import eventually, refs, snapshot, write
from tests.postgres import PASSWORD, sql
from tests.test_docs import ROOT
from tests.test_durability import in_child
from tests.test_learn import RULE, TASK, claude
from tests.test_secrets import TOKEN

OLD, NEW = "The pelican gateway listens on port 7001.\n", "The pelican gateway listens on port 7002.\n"
PROMPT = "which port does the pelican gateway listen on"
TABLES = ("blobs", "proposals", "events", "feedback")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def url(cluster, home, teammate):
    url = cluster.new_database()
    for each, name in ((home, "first"), (teammate, "second")):
        each.join(url).write("gateway.md", OLD)
        each.configure(f'[queue]\nauthor = "{name}"\n[bundles.own]\npath = "~/own"\nid = "own"')
    return url


@contextmanager
def outage(cluster):
    cluster.stop()
    try:
        yield
    finally:
        cluster.start()


def propose(server, ref="gateway", content=NEW):
    kind = "update" if ref == "gateway" else "create"
    return server.call("proposal/create", kind=kind, ref=ref, content=content)["id"]


def listed(home, *flags):
    return home.json("proposal", "list", *flags)["proposals"]


def everything(url):
    return repr([sql(url, f"SELECT * FROM sidecar_{table}") for table in TABLES])


def test_one_proposes_and_another_hears_of_it_and_accepts_into_their_own_checkout(home, teammate, url):
    reviewer = teammate.serve()
    id = propose(home.serve())
    assert reviewer.notification("proposal/didChange") == {"pending": 1}
    assert reviewer.call("proposal/accept", id=id)["author"] == "first"
    assert [(each.bundle / "gateway.md").read_text() for each in (home, teammate)] == [OLD, NEW]
    assert [each["author"] for each in home.json("log")["events"]] == ["first", "second"]
    assert "another checkout" in home.run("proposal", "accept", id, status=1).stderr


def test_a_complaint_reaches_a_teammate_s_running_server(home, teammate, url):
    server = teammate.serve()
    assert "Disputed" not in server.call("context/inject", prompt=PROMPT)["text"]
    home.run("feedback", "gateway", "negative", "--reason", "It moved.")
    eventually(lambda: "Disputed" in server.call("context/inject", prompt=PROMPT)["text"])


def test_no_other_bundle_nor_receipt_nor_prompt_leaves_the_machine(home, url):
    server = home.serve()
    server.call("knowledge/remember", text="The numbat eats termites.", bundle="own")
    assert server.call("context/inject", prompt=f"{PROMPT} in zanzibar", sessionId="s")["delivered"]
    server.call("feedback/record", ref="gateway", signal="irrelevant")
    propose(server)
    assert "7002" in everything(url)
    assert not re.search(f"numbat|zanzibar|{home.root.name}", everything(url))


def test_an_id_joins_the_queue_only_once_it_is_trusted(home, url):
    home.join(url, "shop")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    home.run("trust", "--yes")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\nid = "shop"\n')
    assert "author" not in home.json("proposal", "create", "create", "project//a", "--content", "One.")
    home.run("trust", "--yes")
    home.run("proposal", "create", "create", "project//b", "--content", "Two.")
    assert sql(url, "SELECT bundle, path FROM sidecar_proposals") == [("shop", "b.md")]


def test_two_people_cannot_both_decide(home, teammate, url):
    servers = [home.serve(), teammate.serve()]
    for number in range(15):
        id = propose(servers[0], f"n{number}")
        requests = [each.request("proposal/accept", id=id) for each in servers]
        won = ["result" in each.reply(request) for each, request in zip(servers, requests, strict=True)]
        assert sorted(won) == [False, True]
        assert [(each.bundle / f"n{number}.md").exists() for each in (home, teammate)] == won


@pytest.mark.parametrize(("rival", "status", "content"), [(False, "accepted", NEW), (True, "rejected", OLD)])
def test_a_crash_between_the_file_and_the_database_is_settled(home, teammate, url, rival, status, content):
    id = home.json("proposal", "create", "update", "gateway", "--content", NEW)["id"]

    def crash():
        TeamQueue.commit = lambda *_: os._exit(9)
        Core(home).call("proposal/accept", id=id)

    assert (in_child(crash), (home.bundle / "gateway.md").read_text()) == (9, NEW)
    if rival:
        teammate.run("proposal", "reject", id, "--reason", "No.")
    assert [each["status"] for each in listed(home, "--status", "all")] == [status]
    assert (home.bundle / "gateway.md").read_text() == content


def test_in_an_outage_new_things_wait_and_decisions_are_refused(home, teammate, url, cluster):
    shared = home.json("proposal", "create", "update", "gateway", "--content", NEW)["id"]
    with outage(cluster):
        waiting = home.json("proposal", "create", "create", "new", "--content", "Text.")
        assert "wait on this machine" in " ".join(waiting["warnings"])
        home.run("feedback", "gateway", "negative", "--reason", "It moved.")
        assert "Disputed" in home.run("inject", PROMPT).stdout
        for id in (shared, waiting["id"]):
            assert "cannot be reached" in home.run("proposal", "accept", id, status=1).stderr
        assert snapshot(home.bundle) == {"gateway.md": OLD.encode()}
    with ThreadPoolExecutor(4) as pool:
        assert [len(each) for each in pool.map(listed, [home] * 4)] == [2] * 4
    assert [each["id"] for each in listed(teammate)] == [shared, waiting["id"]]
    assert [len(sql(url, f"SELECT 1 FROM sidecar_{table}")) for table in TABLES[1:]] == [2, 3, 1]


def test_a_server_hears_again_after_the_database_restarts(home, teammate, url, cluster):
    reviewer = teammate.serve()
    with outage(cluster):
        pass
    propose(home.serve())
    assert reviewer.notification("proposal/didChange") == {"pending": 1}


def test_a_prompt_and_a_tool_call_never_connect(home):
    home.write("gateway.md", f"---\ncommands: [pelican up]\n---\n{OLD}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        home.join(f"postgresql://127.0.0.1:{listener.getsockname()[1]}/queue")
        with Core(home) as core:
            assert refs(core.call("context/inject", prompt=PROMPT, sessionId="a")["delivered"]) == ["main//gateway"]
            tool = {"name": "shell", "command": "pelican up"}
            assert core.call("hook/run", event="tool.pre", tool=tool, sessionId="b")["delivered"]
            core.call("hook/run", event="session.start", sessionId="c")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("path", ["../escape.md", "/tmp/escape.md", "run.sh", "a\\..\\b.md"])
def test_a_row_with_a_bad_path_is_named_and_left_out(home, teammate, url, path):
    server = home.serve()
    bad, good = propose(server, "bad"), propose(server, "good")
    change = "jsonb_set(data::jsonb, '{path}', to_jsonb(%s::text))"
    sql(url, f"UPDATE sidecar_proposals SET data = {change} WHERE id = %s", path, bad)
    page = teammate.json("proposal", "list", "--limit", "1")
    assert [each["id"] for each in page["proposals"]] == [good]
    assert "sidecar_proposals 1" in page["warnings"][0]
    teammate.run("proposal", "accept", bad, status=1)


def test_content_that_another_machine_let_through_is_checked_here(home, teammate, url):
    content = f"Use {TOKEN}\n"
    refusal = home.run("proposal", "create", "create", "a", "--content", content, status=1).stderr
    home.run("secret", "allow", re.search(r"\b[0-9a-f]{12}\b", refusal)[0])
    id = home.json("proposal", "create", "create", "a", "--content", content)["id"]
    assert teammate.serve().refusal("proposal/accept", id=id).data["kind"] == "secret"


def test_a_learned_proposal_stays_local_until_it_is_sent(home, teammate, url):
    transcript = write(home.root / "private/s.jsonl", claude(TASK, RULE))
    [id] = home.json("learn", transcript)["proposals"]
    assert (listed(teammate), "yarn" in everything(url)) == ([], False)
    home.run("proposal", "send", id)
    assert [each["source"] for each in listed(teammate)[0]["evidence"]] == ["s.jsonl"]
    assert [each["id"] for each in listed(home)] == [id]


def test_accepting_a_learned_proposal_shares_it_without_its_quotes(home, teammate, url):
    [id] = home.json("learn", write(home.root / "s.jsonl", claude(TASK, RULE)))["proposals"]
    home.run("proposal", "accept", id)
    [shared] = listed(teammate, "--status", "accepted")
    assert (shared["id"], shared.get("evidence")) == (id, None)


def test_a_queue_moves_in_and_out_whole(home, teammate, url):
    def history(machine):
        found = listed(machine, "--status", "all", "--detail") + machine.json("log")["events"]
        return [(e["ref"], e.get("id"), e.get("type"), e.get("content"), e.get("review")) for e in found]

    alone = home.serve({"queue": {"ids": []}})
    accepted = alone.call("proposal/accept", id=propose(alone))["id"]
    alone.call("proposal/reject", id=propose(alone, "no"), reason="No.")
    propose(alone, "maybe")
    alone.call("feedback/record", ref="gateway", signal="negative", reason="Wrong.")
    alone.close()
    before = history(home)
    assert home.json("queue", "move", "in") == {"proposals": 3, "feedback": 1, "events": 6, "warnings": []}
    assert home.json("queue", "move", "in")["proposals"] == 0
    assert history(home) == history(teammate) == before
    home.run("queue", "move", "out")
    del home.env["SIDECAR_QUEUE_IDS"]
    assert history(home) == before
    assert "Disputed" in home.run("inject", PROMPT).stdout
    home.run("proposal", "revert", accepted)
    assert (home.bundle / "gateway.md").read_text() == OLD


def test_clients_that_race_to_migrate_all_get_in(home, url):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: home.json("proposal", "list"), range(6))) == [{"proposals": []}] * 6
    assert sql(url, "SELECT * FROM sidecar_schema") == [(1, 1)]


def test_an_older_client_goes_on_until_the_schema_locks_it_out(home, url):
    server = home.serve()
    sql(url, "UPDATE sidecar_schema SET version = 99; ALTER TABLE sidecar_proposals ADD later text")
    id = home.json("proposal", "create", "update", "gateway", "--content", NEW)["id"]
    sql(url, "UPDATE sidecar_schema SET minimum_reader = 99")
    assert "Upgrade" in server.refusal("proposal/accept", id=id).message
    assert "Upgrade" in home.run("proposal", "accept", id, status=1).stderr
    assert (home.bundle / "gateway.md").read_text() == OLD


@pytest.mark.parametrize("wrong", ["-wrong", "%zz", " space"])
def test_no_password_is_shown_or_logged(home, url, wrong):
    home.join(url.replace(PASSWORD, PASSWORD + wrong))
    said = json.dumps(home.serve().call("sidecar/status")) + home.run("doctor").stdout
    assert "cannot be reached" in said
    assert "quokka" not in said + repr(snapshot(home.root / "state"))


def test_the_manual_s_roles_let_an_agent_propose_and_not_decide(home, teammate, url):
    listed(home)
    sql(url, re.search(r"```sql\n(.*?)```", (ROOT / "docs/team-queue.md").read_text(), re.DOTALL)[1])
    for machine, role in ((home, "proposer"), (teammate, "reviewer")):
        sql(url, f"CREATE USER a_{role} PASSWORD '{PASSWORD}' IN ROLE sidecar_{role}")
        machine.join(url.replace("owner", f"a_{role}"))
    agent = home.serve()
    id = propose(agent)
    assert "warnings" not in agent.call("feedback/record", ref="gateway", signal="positive")
    assert agent.refusal("proposal/accept", id=id).data["kind"] == "read_only"
    assert agent.refusal("proposal/reject", id=id, reason="No.").data["kind"] == "read_only"
    assert "may not" in agent.call("knowledge/remember", text="The numbat eats termites.")["warnings"][0]
    assert (home.bundle / "gateway.md").read_text() == OLD
    teammate.run("proposal", "accept", id)
    assert sql(url, "SELECT role, status FROM sidecar_proposals") == [("a_proposer", "accepted")]


def test_an_outage_is_reported_with_its_cause_and_nothing_from_the_pool(home, url, cluster):
    usual = home.run("proposal", "list").stderr.splitlines()
    assert usual == ["No proposal matches."]
    with outage(cluster):
        lines = [line for line in home.run("proposal", "list").stderr.splitlines() if line not in usual]
    assert len(lines) == 1
    assert "cannot be reached" in lines[0]
    assert "Connection refused" in lines[0]


def test_a_server_replaces_the_connections_that_died_with_the_database(home, url, cluster):
    server = home.serve()
    propose(server)
    with outage(cluster):
        assert "Connection refused" in " ".join(server.call("proposal/list")["warnings"])
    assert len(server.call("proposal/list")["proposals"]) == 1
    with outage(cluster):
        pass
    assert len(server.call("proposal/list")["proposals"]) == 1
