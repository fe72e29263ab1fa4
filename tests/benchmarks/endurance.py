"""Send one server a long mix of requests, and show its memory and open files along the way."""

import argparse
import random

from tests.benchmarks import corpus
from tests.benchmarks.machine import open_files, resident_mb, scratch_home


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    args = parser.parse_args()
    rng = random.Random(0)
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
                pid = server.process.pid
                print(f"{number:9,} requests  {resident_mb(pid):6.1f} MB  {open_files(pid)} open files", flush=True)


if __name__ == "__main__":
    main()
