"""Eight servers work on one bundle while files are edited from outside and servers are killed at random.

It is bounded, and seeded as far as threads allow. It exits 1 and says why if anything was lost.
"""

import argparse
import hashlib
import os
import random
import re
import shutil
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.benchmarks.machine import scratch_home
from tests.home import refs, snapshot, write
from tests.wire import RpcError

SERVERS = 8
SHARED = [f"shared/s{number}" for number in range(4)]
FAIR_REFUSALS = {"target_changed", "wrong_status", "duplicate", "conflict", "not_found"}


def sealed(token):
    """A note that shows whether it is whole."""
    body = f"The pelican gateway {token} listens in staging.\n" * 20
    return f"{body}sum {hashlib.sha256(body.encode()).hexdigest()[:16]}\n"


def body_of(data):
    return data.rpartition(b"---\n")[2]


def is_whole(data):
    token = re.search(rb"gateway (\w+) ", data)
    return bool(token) and data.endswith(sealed(token[1].decode()).encode())


class Soak:
    def __init__(self, home, seed):
        self.home, self.seed = home, seed
        self.servers = [None] * SERVERS
        self.finished = threading.Event()
        self.counts, self.faults = Counter(), []
        self.statuses = {}
        """By proposal: the statuses that it may have, given what was acknowledged and what was under way."""
        self.own = {}
        """By proposal, for notes that nothing else touches: the file and its content."""

    def run(self, seconds):
        for name in SHARED:
            self.home.write(f"{name}.md", sealed("first"))
        with ThreadPoolExecutor(SERVERS + 3) as pool:
            work = [pool.submit(self.work, number) for number in range(SERVERS)]
            work += [pool.submit(self.edit_outside), pool.submit(self.kill), pool.submit(self.disturb)]
            self.finished.wait(seconds)
            self.finished.set()
            for each in work:
                each.result()
        self.check()
        return self.faults

    def work(self, number):
        rng, mine = random.Random(f"{self.seed} {number}"), []
        while not self.finished.is_set():
            server = self.home.spawn()
            try:
                server.initialize()
                server.call("sidecar/status")
                self.servers[number] = server
                while not self.finished.is_set():
                    self.step(server, rng, mine)
            except (EOFError, BrokenPipeError):
                if server.process.wait() != -9:
                    self.faults.append(f"a server died by itself with status {server.process.returncode}")

    def step(self, server, rng, mine):
        verb = rng.choice(["remember", "propose", "propose", "accept", "accept", "revert", "inject", "improve"])
        token = f"t{rng.getrandbits(48):x}"
        try:
            if verb == "remember":
                id = server.call("knowledge/remember", text=sealed(token), name=token)["proposalId"]
                self.statuses[id], self.own[id] = {"accepted"}, (f"memories/{token}.md", sealed(token))
                mine.append(id)
            elif verb == "propose":
                kind, ref = rng.choice([("create", f"new/{token}"), ("update", rng.choice(SHARED))])
                id = server.call("proposal/create", kind=kind, ref=ref, content=sealed(token))["id"]
                self.statuses[id] = {"pending"}
                if kind == "create":
                    self.own[id] = f"{ref}.md", sealed(token)
                mine.append(id)
            elif verb == "inject":
                for warning in server.call("context/inject", prompt="pelican gateway staging", sessionId=token)[
                    "warnings"
                ]:
                    self.counts["injections with a warning"] += 1
                    if "locked" in warning or "holding" in warning:
                        self.faults.append(warning)
            elif verb == "improve":
                server.call("improve/run", skipIfLocked=True)
            elif mine:
                id, status = rng.choice(mine[-5:]), f"{verb}ed"
                self.statuses[id].add(status)
                server.call(f"proposal/{verb}", id=id)
                self.statuses[id] = {status}
            self.counts[verb] += 1
        except RpcError as error:
            self.counts["fair refusals"] += 1
            if error.data.get("kind") not in FAIR_REFUSALS:
                self.faults.append(f"{verb}: {error}")

    def edit_outside(self):
        rng = random.Random(self.seed)
        while not self.finished.wait(rng.uniform(0.05, 0.5)):
            name = rng.choice([*SHARED, *(f"outside/o{number}" for number in range(8))])
            draft = self.home.write(".editor-draft", sealed(rng.choice(["first", f"e{rng.getrandbits(48):x}"])))
            target = self.home.bundle / f"{name}.md"
            target.parent.mkdir(exist_ok=True)
            draft.replace(target)
            if name not in SHARED and rng.random() < 0.3:
                target.unlink()
            self.counts["outside edits"] += 1

    def kill(self):
        rng = random.Random(-self.seed)
        while not self.finished.wait(rng.uniform(0.5, 2)):
            if (server := rng.choice(self.servers)) and server.process.poll() is None:
                server.process.kill()
                self.counts["kills"] += 1

    def disturb(self):
        """Stop a server wherever it is, edit the settings, or delete the cache."""
        rng = random.Random(self.seed + 1)
        while not self.finished.wait(rng.uniform(1, 3)):
            fault = rng.choice(["stops", "changes of settings", "deletions of the cache"])
            if fault == "changes of settings":
                draft = write(self.home.root / "draft", self.home.settings.read_text() + "#\n")
                draft.replace(self.home.settings)
            elif fault == "deletions of the cache":
                for folder in self.home.root.glob("cache/sidecar/index-*/*/"):
                    shutil.rmtree(folder, ignore_errors=True)
            elif server := rng.choice(self.servers):
                server.process.send_signal(signal.SIGSTOP)
                self.finished.wait(0.5)
                server.process.send_signal(signal.SIGCONT)
            self.counts[fault] += 1

    def check(self):
        self.home.close()
        for server in filter(None, self.servers):
            with suppress(ProcessLookupError):
                os.kill(server.process.pid, 0)
                self.faults.append(f"the process {server.process.pid} is left")
        server = self.home.serve()
        stored = {
            each["id"]: each["status"] for each in server.call("proposal/list", status="all", limit=10**6)["proposals"]
        }
        files = snapshot(self.home.bundle)
        self.faults += [
            f"{id} is {stored.get(id)}, not {fair}" for id, fair in self.statuses.items() if stored.get(id) not in fair
        ]
        for id, (path, content) in self.own.items():
            if ((path in files and body_of(files[path])) or None) != (
                content.encode() if stored.get(id) == "accepted" else None
            ):
                self.faults.append(f"{path} does not agree with its proposal, which is {stored.get(id)}")
        self.faults += [
            f"{path} is torn or stray" for path, data in files.items() if not (path.endswith(".md") and is_whole(data))
        ]
        on_disk = {f"main//{path.removesuffix('.md')}": data for path, data in files.items()}
        hits = server.call("knowledge/search", query="pelican", limit=10**6)["hits"]
        listed = server.call("knowledge/list", limit=10**6)["notes"]
        for method, notes in (("search", hits), ("list", listed)):
            if sorted(refs(notes)) != sorted(on_disk):
                differing = sorted(on_disk.keys() ^ refs(notes))
                self.faults.append(f"{method} gives {len(notes)} notes and the disk has {len(on_disk)}: {differing}")
        self.faults += [
            f"{hit['ref']} is stale in the index"
            for hit in hits
            if hit["snippet"][:40].encode() not in on_disk.get(hit["ref"], b"")
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with scratch_home(semantic=False) as home:
        soak = Soak(home, args.seed)
        faults = soak.run(args.seconds)
    print(", ".join(f"{count:,} {what}" for what, count in soak.counts.most_common()))
    raise SystemExit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
