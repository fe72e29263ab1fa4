"""Many machines on one queue, through kills and a crash, a freeze and a restore of PostgreSQL. Fails at any loss."""

import argparse
import random
import statistics
import threading
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from sidecar import clock, files
from sidecar.state.outbox import QueueRows
from sidecar.state.postgres_queue import PostgresQueue
from sidecar.state.queue import StoredEvent, StoredProposal
from tests.benchmarks import corpus
from tests.benchmarks.machine import scratch_home
from tests.home import eventually
from tests.postgres import Cluster, dump, restore, sql
from tests.wire import RpcError

_DEAD = (EOFError, OSError, ValueError)
"""What a call to a killed server raises."""


def seed(url, count):
    queue, now, rng = PostgresQueue(url, {"main": "main"}, "seed"), clock.timestamp(time.time()), random.Random(0)
    for start in range(0, count, 1_000):
        rows = QueueRows("main", [], [], [], [])
        for number in range(start, start + 1_000):
            id, path, content = str(uuid.uuid4()), f"seed/{number}.md", corpus.sentences(rng, 60).encode()
            hash = files.digest(content)
            rows.proposals.append(StoredProposal(id, "main", path, "create", "pending", "seed", now, now, None, hash))
            rows.events.append(StoredEvent("proposal_created", now, "main", path, {"proposalId": id}))
            rows.contents.append(content)
        queue.add(rows)
    sql(url, "VACUUM ANALYZE")


class Machine:
    """One user's server, with all that it has acknowledged."""

    def __init__(self, home):
        self.home, self.created, self.decided, self.complaints = home, [], {}, []
        home.write("rated.md", "The pelican gateway listens on port 7001.\n")
        self.restart()

    def restart(self):
        self.server = self.home.spawn()
        self.server.initialize()

    def work(self, until):
        while not until.is_set():
            try:
                with suppress(RpcError):
                    self._step()
                self.server.notifications.clear()
            except _DEAD:
                with suppress(*_DEAD):
                    self.restart()

    def _step(self):
        """All machines go for the oldest few proposals, so most decisions are races."""
        call, name = self.server.call, uuid.uuid4().hex
        self.created.append(call("proposal/create", kind="create", ref=name, content=f"Note {name}.")["id"])
        call("feedback/record", ref="rated", signal="negative", reason=name)
        self.complaints.append(name)
        if page := call("proposal/list", limit=10)["proposals"]:
            decided = call(
                random.choice(["proposal/accept", "proposal/reject"]), id=random.choice(page)["id"], reason="No."
            )
            self.decided[decided["id"]] = decided["status"]


def page_ms(server):
    times, cursor = [], None
    for _ in range(200):
        started = time.perf_counter()
        page = server.call("proposal/list", limit=100, cursor=cursor)
        times.append(1_000 * (time.perf_counter() - started))
        cursor = page.get("cursor")
    return f"median {statistics.median(times):.1f} ms, 95th percentile {sorted(times)[189]:.1f} ms"


@contextmanager
def working(machines):
    until = threading.Event()
    with ThreadPoolExecutor(len(machines)) as pool:
        running = [pool.submit(machine.work, until) for machine in machines]
        try:
            yield
        finally:
            until.set()
        for work in running:
            work.result()


def storm(machines, cluster, seconds):
    """Gives the number of kills."""
    kills = range(seconds // 2)
    with working(machines):
        for kill in kills:
            time.sleep(2)
            random.choice(machines).server.process.kill()
            if kill == len(kills) // 2:
                cluster.stop()
                time.sleep(3)
                cluster.start()
    return len(kills)


def seconds_for(server, method, **params):
    started = time.perf_counter()
    with suppress(RpcError):
        server.call(method, **params)
    return time.perf_counter() - started


def freeze(machines, cluster):
    """Stops the database in the middle of the others' work, and times what one machine sees."""
    watcher, *others = machines
    server = watcher.server
    server.call("index/sync")
    id = server.call("proposal/list", limit=1)["proposals"][0]["id"]
    with working(others):
        time.sleep(2)
        with cluster.frozen():
            started = time.perf_counter()
            accept = server.request("proposal/accept", id=id)
            prompts = [seconds_for(server, "context/inject", prompt="pelican gateway port") for _ in range(20)]
            assert "cannot be reached" in server.reply(accept)["error"]["message"]
            refused = time.perf_counter() - started
            later = seconds_for(server, "proposal/accept", id=id)
            time.sleep(5)
        thawed = time.perf_counter()
        eventually(lambda: server.call("proposal/list", limit=1)["proposals"], wait=120)
        back = time.perf_counter() - thawed
    return (
        f"an accept was refused after {refused:.1f} s and the next after {1_000 * later:.0f} ms, "
        f"the slowest of 20 prompts took {1_000 * max(prompts):.0f} ms, and it was back {back:.1f} s after the thaw"
    )


def restore_older(machines, url, dumped):
    """Puts a dump back under the running servers, and has each machine run one command."""
    count = "SELECT count(*) FROM sidecar_events"
    [(before,)] = sql(url, count)
    restore(url, dumped)
    told = ["restore" in " ".join(machine.home.json("status")["warnings"]) for machine in machines]
    [(after,)] = sql(url, count)
    return f"{sum(told)} of {len(machines)} machines told of it, and {after} of {before} events are there"


def check(machines, url):
    counts = [sum(len(getattr(each, kind)) for each in machines) for kind in ("created", "complaints", "decided")]
    print("Acknowledged: {} proposals, {} ratings and {} decisions".format(*counts))
    if found := list(faults(machines, url)):
        raise SystemExit("\n".join(found))
    print("Nothing was lost, doubled or decided twice.")


def faults(machines, url):
    for machine in machines:
        machine.home.run("proposal", "list", "--limit", "1")  # sends what waits, and settles cut-off writes
    rows = {id: rest for id, *rest in sql(url, "SELECT id, status, path FROM sidecar_proposals")}
    logged = "SELECT data::json #>> '{details,proposalId}' FROM sidecar_events WHERE type = ANY(%s)"
    made = Counter(id for (id,) in sql(url, logged, ["proposal_created"]))
    decisions = Counter(id for (id,) in sql(url, logged, ["proposal_accepted", "proposal_rejected"]))
    complaints = Counter(each for (each,) in sql(url, "SELECT data::json ->> 'reason' FROM sidecar_feedback"))
    winners = Counter(id for machine in machines for id in machine.decided)
    holders = defaultdict(int)
    for machine in machines:
        yield from (f"proposal {id} is lost or doubled" for id in machine.created if id not in rows or made[id] != 1)
        yield from (f"feedback {each} is lost or doubled" for each in machine.complaints if complaints[each] != 1)
        yield from (f"{id} is not {status}" for id, status in machine.decided.items() if rows[id][0] != status)
        for file in machine.home.bundle.rglob("*.md"):
            holders[file.relative_to(machine.home.bundle).as_posix()] += 1
    yield from (f"{id} was decided twice" for id, count in (decisions | winners).items() if count > 1)
    yield from (f"{path} is {status}" for status, path in rows.values() if holders[path] != (status == "accepted"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--proposals", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(is_durable=True)))
        seed(url := cluster.new_database(), args.proposals)
        print(f"{sql(url, 'SELECT pg_database_size(current_database())')[0][0] / 1e6:.0f} MB on disk")
        machines = [Machine(stack.enter_context(scratch_home(False)).join(url)) for _ in range(args.clients)]
        for machine in machines:
            machine.server.call("index/sync")
        time.sleep(5)
        print(f"A page of 100, with the others connected: {page_ms(machines[0].server)}")
        print(f"{sql(url, 'SELECT count(*) FROM pg_stat_activity WHERE datname NOTNULL')[0][0]} connections")
        print(f"{storm(machines, cluster, args.seconds)} kills and one crash")
        check(machines, url)
        dumped = dump(url)
        print(f"Frozen: {freeze(machines, cluster)}")
        check(machines, url)
        print(f"Restored: {restore_older(machines, url, dumped)}")
        check(machines, url)


if __name__ == "__main__":
    main()
