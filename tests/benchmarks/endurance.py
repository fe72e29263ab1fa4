"""Send one server a long mix of requests, and fail if its memory or its open files grow."""

import argparse
import random

from tests.benchmarks import corpus
from tests.benchmarks.machine import open_files, resident_mb, scratch_home

_MOST_MB = 120
_MOST_GROWTH = 1.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    args = parser.parse_args()
    rng, readings = random.Random(0), []
    with scratch_home(semantic=False) as home:
        texts, server = corpus.write_notes(home.bundle, 1_000), home.serve()
        for number in range(1, args.requests + 1):
            session = f"s{number // 20}"
            method, params = rng.choice(
                [
                    ("knowledge/search", {"query": corpus.sentences(rng, 3)}),
                    ("knowledge/show", {"ref": f"0/note-{rng.randrange(1_001)}"}),
                    ("context/inject", {"prompt": rng.choice(texts)[:80], "sessionId": session}),
                    (
                        "hook/run",
                        {"event": "tool.post", "sessionId": session, "observation": {"nodes": [{"ref": number}]}},
                    ),
                    ("proposal/list", {"limit": 5}),
                ]
            )
            if number % 500 == 0:
                method, params = "knowledge/remember", {"text": corpus.sentences(rng, 30)}
            server.reply(server.request(method, **params))
            server.notifications.clear()
            if number % (args.requests // 5) == 0:
                readings.append((resident_mb(server.process.pid), open_files(server.process.pid)))
                print("{:9,} requests  {:6.1f} MB  {} open files".format(number, *readings[-1]), flush=True)
        peak = resident_mb(server.process.pid, "VmHWM")
    print(f"At most {peak:.1f} MB")
    memory, files = zip(*readings[1:], strict=True)  # the first fifth fills the caches
    if peak > _MOST_MB or memory[-1] > memory[0] * _MOST_GROWTH or files[-1] > files[0] * _MOST_GROWTH:
        raise SystemExit("The server grew.")


if __name__ == "__main__":
    main()
