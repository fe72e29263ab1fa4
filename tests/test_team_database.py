"""A team's queue in a database that freezes, is restored, or is set up in an unusual way."""

import os
import socket
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
from msgspec.structs import replace

from sidecar.errors import Refusal
from sidecar.lsp.calls import QUICK_THREADS
from sidecar.state import postgres, postgres_address, postgres_schema
from sidecar.state.postgres_queue import PostgresQueue
from sidecar.state.queue import PastReview, Review, StoredProposal
from tests.core import Core
from tests.home import eventually, refs, snapshot
from tests.postgres import PASSWORD, dump, restore, sql

OLD, NEW = "The pelican gateway listens on port 7001.\n", "The pelican gateway listens on port 7002.\n"
PROMPT = "which port does the pelican gateway listen on"

needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")


@pytest.fixture
def url(cluster, home, teammate):
    url = cluster.new_database()
    for machine in (home, teammate):
        machine.join(url).write("gateway.md", OLD)
    return url


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the deadlines of this process."""
    monkeypatch.setattr(postgres, "_LONGEST_SILENCE", 2)
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")


def call(machine, method, /, **params):
    """As one command would."""
    with Core(machine) as core:
        return core.call(method, **params)


def propose(machine, ref):
    return call(machine, "proposal/create", kind="create", ref=ref, content=f"All about {ref}.")["id"]


def statuses(machine):
    return {found["ref"][6:]: found["status"] for found in call(machine, "proposal/list", status="all")["proposals"]}


def warnings(machine):
    return " ".join(call(machine, "proposal/list").get("warnings", ()))


def diagnoses(machine):
    return " ".join(line for line in machine.run("doctor").stdout.splitlines() if "queue" in line or "database" in line)


def logged(url):
    return [type for (type,) in sql(url, "SELECT type FROM sidecar_events ORDER BY seq")]


@contextmanager
def outside(machine):
    ids = machine.env.pop("SIDECAR_QUEUE_IDS")
    yield
    machine.env["SIDECAR_QUEUE_IDS"] = ids


@needs_signals
def test_a_frozen_database_is_an_outage_that_holds_up_no_prompt(home, url, cluster):
    home.write("guard.md", "---\ncommands: [pelican up]\nguard: deny\n---\nAsk first.\n")
    server = home.serve()
    id = server.call("proposal/create", kind="update", ref="gateway", content=NEW)["id"]
    before = snapshot(home.bundle)
    with cluster.frozen():
        accept = server.request("proposal/accept", id=id)
        listings = [server.request("proposal/list") for _ in range(2 * QUICK_THREADS)]
        assert "main//gateway" in refs(server.call("context/inject", prompt=PROMPT)["delivered"])
        tool = {"name": "shell", "command": "pelican up"}
        assert refs(server.call("hook/run", event="tool.pre", tool=tool)["delivered"]) == ["main//guard"]
        assert "cannot be reached" in server.reply(accept)["error"]["message"]
        assert all("cannot be reached" in server.reply(listing)["result"]["warnings"][0] for listing in listings)
        assert snapshot(home.bundle) == before
        assert "wait on this machine" in server.call("knowledge/remember", text="Numbats eat termites.")["warnings"][-1]
    eventually(lambda: "warnings" not in server.call("proposal/list"))
    server.call("proposal/accept", id=id)
    assert logged(url) == ["proposal_created", "proposal_accepted", "proposal_accepted"]


def test_a_prompt_is_answered_while_every_other_thread_waits_for_the_database(home):
    home.write("gateway.md", OLD)
    home.serve().close()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        home.join(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/queue?connect_timeout=600")
        server = home.spawn()
        server.initialize()
        for _ in range(2 * QUICK_THREADS):
            server.request("proposal/list")
        eventually(lambda: server.call("context/inject", prompt=PROMPT)["delivered"])
        server.process.terminate()
        server.process.wait(20)


@needs_signals
@pytest.mark.parametrize(("step", "status"), [("_add_events", "pending"), ("COMMIT", "accepted")])
def test_an_accept_that_is_never_answered_ends_wholly_done_or_wholly_undone(
    home, url, cluster, impatient, monkeypatch, step, status
):
    id = call(home, "proposal/create", kind="update", ref="gateway", content=NEW)["id"]
    add_events = PostgresQueue._add_events
    with ExitStack() as freeze, monkeypatch.context() as patch:

        def freezing(*arguments):
            if step == "COMMIT":
                add_events(*arguments)
            freeze.enter_context(cluster.frozen())
            if step != "COMMIT":
                add_events(*arguments)

        patch.setattr(PostgresQueue, "_add_events", freezing)
        with pytest.raises(Refusal, match="gave no answer") as refusal:
            call(home, "proposal/accept", id=id)
    assert ("may have" in refusal.value.message) == (step == "COMMIT")
    assert statuses(home) == {"gateway": status}
    assert (home.bundle / "gateway.md").read_text() == (NEW if status == "accepted" else OLD)
    assert logged(url).count("proposal_accepted") == (status == "accepted")


def connections_to(silent):
    """Return how many connections have reached a socket that answers none."""
    silent.setblocking(False)
    count = 0
    with suppress(BlockingIOError):
        while True:
            silent.accept()[0].close()
            count += 1
    return count


@pytest.mark.parametrize(("command", "attempts"), [([], 1), (["proposal", "list"], 1), (["inject", PROMPT], 0)])
def test_a_command_waits_for_a_silent_database_at_most_once_and_says_so(home, command, attempts):
    home.write("gateway.md", OLD)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        home.join(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/queue?connect_timeout=2")
        warned = home.run(*command).stderr
        assert connections_to(silent) == attempts
    assert warned.count("cannot be reached") == attempts


def test_a_writer_that_keeps_its_turn_is_an_outage_and_loses_nothing(home, url, monkeypatch):
    statuses(home)
    monkeypatch.setattr(postgres, "_LONGEST_WAIT_FOR_TURN", 1)
    with psycopg.connect(url) as other:
        other.execute("SELECT pg_advisory_xact_lock(%s)", [postgres._LOCK])
        made = call(home, "proposal/create", kind="create", ref="a", content="One.")
    assert "another writer" in made["warnings"][0]
    assert (statuses(home), logged(url)) == ({"a": "pending"}, ["proposal_created"])


def test_what_was_decided_outside_the_queue_stays_decided(home, teammate, url):
    ids = {ref: propose(home, ref) for ref in ("yes", "no", "again", "untouched", "both")}
    call(home, "proposal/reject", id=ids["again"], reason="No.")
    call(home, "queue/move", direction="out")
    with outside(home):
        call(home, "proposal/accept", id=ids["yes"])
        call(home, "proposal/reject", id=ids["no"], reason="No.")
        call(home, "proposal/reopen", ids=[ids["again"]])
        call(home, "proposal/reject", id=ids["both"], reason="No.")
    for ref in ("untouched", "both"):
        call(teammate, "proposal/accept", id=ids[ref])
    call(home, "queue/move", direction="out")  # a second time undoes nothing either
    [warning] = call(home, "queue/move", direction="in")["warnings"]
    assert f"{ids['both'][:8]} for both.md was rejected on this machine" in warning
    expected = {"yes": "accepted", "no": "rejected", "again": "pending", "untouched": "accepted", "both": "accepted"}
    assert statuses(home) == statuses(teammate) == expected
    assert logged(url).count("proposal_rejected") == 2
    call(home, "proposal/revert", id=ids["yes"])
    assert not (home.bundle / "yes.md").exists()


def test_while_a_bundle_is_listed_a_copied_proposal_is_decided_in_the_team_s_queue(home, teammate, url):
    id = propose(home, "a")
    call(home, "queue/move", direction="out")
    call(home, "proposal/reject", id=id, reason="No.")
    assert statuses(teammate) == {"a": "rejected"}
    assert call(home, "queue/move", direction="in")["warnings"] == []
    assert statuses(home) == {"a": "rejected"}


def after(*outcomes):
    """A proposal with these decisions, each but the last of which was reopened."""
    *past, status = outcomes
    proposal = StoredProposal("id", "b", "a.md", "create", status, "manual", "", "", None, "hash")
    review = None if status == "pending" else Review(status, "", "2" if status == "reverted" else "1")
    return replace(proposal, review=review, review_history=tuple(PastReview(old, "", "1", "1") for old in past))


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        (["accepted"], ["pending"]),
        (["accepted"], ["expired"]),
        (["reverted"], ["accepted"]),
        (["rejected", "pending"], ["rejected"]),
        (["rejected", "accepted"], ["rejected", "pending"]),
        (["accepted", "pending"], ["accepted"]),
    ],
)
def test_a_later_copy_of_a_proposal_replaces_an_earlier_and_never_the_reverse(later, earlier):
    assert after(*later).carries_on_from(after(*earlier))
    assert not after(*earlier).carries_on_from(after(*later))


@pytest.mark.parametrize("ours", [["rejected"], ["rejected", "pending"], ["expired"], ["pending"]])
def test_no_copy_undoes_an_accept_that_it_never_saw(ours):
    assert not after(*ours).carries_on_from(after("accepted"))


@pytest.mark.parametrize("first", ["author", "reviewer"])
def test_what_a_restored_dump_lacks_is_sent_again_once(home, teammate, url, first):
    old = propose(home, "old")
    dumped = dump(url)
    new = propose(home, "new")
    propose(home, "open")
    call(home, "feedback/record", ref="gateway", signal="negative", reason="It moved.")
    call(teammate, "proposal/reject", id=old, reason="No.")
    call(teammate, "proposal/accept", id=new)
    before = sorted(logged(url))
    restore(url, dumped)
    for machine in (home, teammate) if first == "author" else (teammate, home):
        assert "restore from a backup" in warnings(machine)
    assert statuses(home) == statuses(teammate) == {"old": "rejected", "new": "accepted", "open": "pending"}
    assert sorted(logged(url)) == before
    assert [doubt["complaints"] for doubt in call(teammate, "knowledge/doubts")["notes"]] == [["It moved."]]


def test_a_machine_that_sent_nothing_is_told_of_a_restore_and_doctor_remembers(home, teammate, url):
    statuses(home)
    dumped = dump(url)
    propose(teammate, "a")
    assert "restore" not in diagnoses(home)
    restore(url, dumped)
    assert "restore from a backup" in warnings(home)
    assert "restore from a backup" in diagnoses(home)
    with Core(home) as core:
        core.days_passed = 1
        assert "warnings" not in core.call("proposal/list")


def test_a_running_server_notices_a_restore_though_it_wrote_first(home, url):
    with Core(home) as core:
        old = core.call("proposal/create", kind="create", ref="old", content="Old.")["id"]
        dumped = dump(url)
        core.call("proposal/create", kind="create", ref="new", content="New.")
        restore(url, dumped)
        core.call("proposal/reject", id=old, reason="No.")
        assert refs(core.call("proposal/list")["proposals"]) == ["main//new"]


def test_a_running_server_makes_no_tables_in_the_way_of_a_restore(home, url):
    with Core(home) as core:
        core.call("proposal/create", kind="create", ref="a", content="One.")
        sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        assert "tables are gone" in core.call("proposal/list")["warnings"][0]
        assert sql(url, "SELECT to_regclass('sidecar_schema')") == [(None,)]
    assert (statuses(home), logged(url)) == ({"a": "pending"}, ["proposal_created"])


def test_no_answer_is_cut_short_by_an_outage_in_silence(home, url):
    home.git("init", cwd=home.bundle)
    home.git("add", ".", cwd=home.bundle)
    home.git("commit", "-m", "Start", cwd=home.bundle)
    home.env |= {f"GIT_{who}_{what}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    propose(home, "shared")
    home.join(url.replace(PASSWORD, "wrong"))
    local = propose(home, "local")
    with pytest.raises(Refusal, match="cannot be reached"):
        call(home, "proposal/export")
    assert "cannot be reached" in call(home, "proposal/show", id=local)["warnings"][-1]
    assert "cannot be reached" in call(home, "improve/run", plan=True)["warnings"][-1]
    assert "cannot be reached" in home.run("proposal", "export", local).stderr
    home.join(url)
    assert len(call(home, "proposal/export", branch="all")["exported"]) == 2


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_any_text_survives_a_database_of_any_encoding(home, teammate, cluster, encoding):
    url = cluster.new_database(encoding)
    call(home.join(url), "proposal/create", kind="create", ref="café", content="東京 🦩", reason="→ 東京")
    [found] = call(teammate.join(url), "proposal/list", detail=True)["proposals"]
    assert (found["ref"], found["content"].strip(), found["reason"]) == ("main//café", "東京 🦩", "→ 東京")
    assert "warnings" not in call(teammate, "proposal/reject", id=found["id"], reason="いいえ")


def test_a_name_that_the_encoding_lacks_is_refused_by_the_encoding_s_name(home, cluster):
    home.join(cluster.new_database("LATIN1"))
    with pytest.raises(Refusal, match="LATIN1"):
        propose(home, "東京")
    assert "encoding is LATIN1" in diagnoses(home)


def as_role(url, name, *grants):
    """The URL of a new role with a schema of its own name."""
    role = f"{name}_{url.rpartition('/')[2]}"
    sql(url, f"CREATE USER {role} PASSWORD '{PASSWORD}'; CREATE SCHEMA AUTHORIZATION {role}")
    for grant in grants:
        sql(url, f"GRANT {grant} TO {role}")
    return url.replace("owner", role)


def schemas_with_a_queue(url):
    found = sql(url, "SELECT schemaname FROM pg_tables WHERE tablename = 'sidecar_schema' ORDER BY 1")
    return [schema.partition("_")[0] for (schema,) in found]


@pytest.mark.parametrize(("grants", "schema"), [(["CREATE ON SCHEMA public"], "public"), ([], "ann")])
def test_roles_with_schemas_of_their_own_share_one_queue(home, teammate, url, grants, schema):
    propose(home.join(as_role(url, "ann", *grants)), "a")
    assert statuses(teammate.join(as_role(url, "bob", "pg_read_all_data"))) == {"a": "pending"}
    assert schemas_with_a_queue(url) == [schema]
    assert f"in the schema {schema}" in diagnoses(teammate)


def test_a_role_that_may_not_use_the_queue_s_schema_is_told_and_gets_no_queue_of_its_own(home, teammate, url):
    propose(home.join(as_role(url, "ann")), "a")
    assert "cannot be used: it is in the schema ann_" in warnings(teammate.join(as_role(url, "bob")))
    assert schemas_with_a_queue(url) == ["ann"]


def test_queues_that_an_earlier_release_split_still_open_and_are_named(home, url):
    ann, bob = as_role(url, "ann"), as_role(url, "bob")
    for role in (ann, bob):
        sql(role, "CREATE TABLE sidecar_schema AS SELECT 1 AS version, 1 AS minimum_reader")
        sql(role, postgres_schema.MIGRATIONS[0])
    propose(home.join(bob), "b")
    assert sql(bob, "SELECT path FROM sidecar_proposals") == [("b.md",)]
    assert "teammates may be using another, in ann_" in warnings(home)


@pytest.mark.parametrize(
    ("scheme", "query", "schema"),
    [
        ("postgresql", "?schema=public", "public"),
        ("postgres", "?pgbouncer=true&connection_limit=1&sslmode=disable", "public"),
        ("postgresql+psycopg", "", "public"),
        ("jdbc:postgresql", "?currentSchema=notes", "notes"),
        ("postgresql+asyncpg", "?schema=Our%20%25s%22notes", 'Our %s"notes'),
        ("postgresql", "?options=-csearch_path%3Dchosen,public", "chosen"),
    ],
)
def test_a_url_that_was_written_for_another_tool_works(home, url, scheme, query, schema):
    sql(url, "CREATE SCHEMA chosen")
    propose(home.join(url.replace("postgresql", scheme) + query), "a")
    assert (statuses(home), warnings(home)) == ({"a": "pending"}, "")
    assert schemas_with_a_queue(url) == [schema]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("postgresql:", "mysql:", "must begin with postgresql://"),
        ("/queue", "/?colour=red&dbname=queue", "the parameter `colour`"),
        ("/queue", "/?connect_timeout=soon&dbname=queue", "no number of seconds"),
        (
            "owner",
            "nobody_special",
            "cannot be used: the role nobody_special may not CREATE its tables in the schema public",
        ),
    ],
)
def test_a_set_up_that_cannot_work_is_told_by_its_cause(home, url, old, new, cause):
    sql(url, f"DROP ROLE IF EXISTS nobody_special; CREATE USER nobody_special PASSWORD '{PASSWORD}'")
    assert cause in warnings(home.join(url.replace(old, new)))


@pytest.mark.parametrize(
    ("query", "variable", "seconds"), [("", "20", 20), ("?connect_timeout=7", "20", 7), ("", "0", 3)]
)
def test_connecting_takes_as_long_as_the_user_allows_but_never_for_ever(monkeypatch, query, variable, seconds):
    monkeypatch.setenv("PGCONNECT_TIMEOUT", variable)
    assert postgres_address.parse(f"postgresql:///notes{query}").options["connect_timeout"] == seconds
