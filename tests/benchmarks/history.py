"""Time history with 1 GB of transcripts and 100,000 commits: python -m tests.benchmarks.history [--scale 0.1]

It exits with status 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import time
from itertools import accumulate

import wordfreq

from sidecar import clock
from tests.benchmarks.machine import cpu_seconds, resident_mb, scratch_home

TRANSCRIPT_BYTES = 1e9
COMMITS = 100_000
TARGETS = {
    "first sync, s": 180,
    "peak memory, MB": 300,
    "sync with nothing new, s": 1,
    "warm search, ms": 20,
    "added to a prompt, ms": 5,
}


class Writer:
    """Makes up prose with the word frequencies of English, and with names from code."""

    def __init__(self):
        self.random = random.Random(1)
        english = wordfreq.top_n_list("en", 20_000)
        names = ["_".join(self.random.sample(english[500:], 2)) for _ in range(20_000)]
        self._words = english + names
        self._chances = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self.files = [f"src/{self.random.choice(english[500:560])}/{name}.py" for name in names[:3_000]]
        self._outputs = [self.prose(100, 1_200) for _ in range(200)]

    def prose(self, least, most):
        words = self.random.choices(self._words, cum_weights=self._chances, k=self.random.randint(least, most))
        return " ".join(" ".join(words[start : start + 14]) + "." for start in range(0, len(words), 14))

    def exchange(self):
        """Yield each message's role and block. As in a real transcript, most of the bytes are the tools' output."""
        yield "user", {"type": "text", "text": self.prose(5, 70)}
        for number in range(self.random.randint(1, 10)):
            file = self.random.choice(self.files)
            tool, arguments = ("Bash", {"command": f"pytest {file}"}) if number % 2 else ("Read", {"file_path": file})
            result = {"content": self.random.choice(self._outputs), "is_error": self.random.random() < 0.1}
            yield "assistant", {"type": "tool_use", "id": f"call{number}", "name": tool, "input": arguments}
            yield "user", {"type": "tool_result", "tool_use_id": f"call{number}", **result}
        yield "assistant", {"type": "text", "text": self.prose(30, 300)}


def write_transcripts(writer, folder, cwd, size):
    folder.mkdir()
    written = 0
    sessions = 0
    while written < size:
        sessions += 1
        at = time.time() - writer.random.uniform(1, 300) * clock.DAY
        with open(folder / f"{sessions}.jsonl", "w") as stream:
            for _ in range(writer.random.randint(2, 40)):
                for role, block in writer.exchange():
                    at += 5
                    entry = {"type": role, "sessionId": str(sessions), "cwd": str(cwd)}
                    entry |= {"timestamp": clock.timestamp(at), "message": {"role": role, "content": [block]}}
                    written += stream.write(json.dumps(entry) + "\n")


def write_commits(writer, home, count):
    def data(words):
        return f"data {len(words.encode())}\n{words}\n"

    stream = []
    start = int(time.time()) - 600 * count
    for number in range(count):
        body = f"\n\n{writer.prose(10, 80)}" if number % 3 == 0 else ""
        stream.append(f"commit refs/heads/main\ncommitter test <test@example.com> {start + 600 * number} +0000\n")
        stream.append(data(writer.prose(2, 10) + body))
        stream += [f"M 644 inline {file}\n{data(str(number))}" for file in writer.random.sample(writer.files, 2)]
    home.git("init", "-b", "main")
    home.git("fast-import", "--quiet", input="".join(stream).encode())


def seconds(server, method, **params):
    started = time.perf_counter()
    server.call(method, wait=1_800, **params)
    return time.perf_counter() - started


def prompt_ms(server, prompts):
    return 1_000 * statistics.median(seconds(server, "context/inject", prompt=prompt, leads=3) for prompt in prompts)


def measure(scale):
    writer = Writer()
    with scratch_home(semantic=False) as home:
        paths = [str(home.root / "logs")]
        write_transcripts(writer, home.root / "logs", home.cwd, scale * TRANSCRIPT_BYTES)
        write_commits(writer, home, round(scale * COMMITS))
        home.write("vpn.md", "# VPN\n\nStaging deploys need the VPN.")
        prompts = [writer.prose(5, 70) for _ in range(200)]
        queries = [writer.prose(2, 12) for _ in range(200)]

        server = home.serve()
        pid = server.process.pid
        without_history = prompt_ms(server, prompts)
        cpu_before = cpu_seconds(pid)
        figures = {"first sync, s": seconds(server, "history/sync", paths=paths)}
        figures["first sync's CPU, without git and tantivy, s"] = cpu_seconds(pid) - cpu_before
        figures["peak memory, MB"] = resident_mb(pid, "VmHWM")
        figures["sync with nothing new, s"] = seconds(server, "history/sync", paths=paths)
        searches = [seconds(server, "history/search", query=query) for query in queries]
        figures["warm search, ms"] = 1_000 * statistics.median(searches)
        figures["added to a prompt, ms"] = prompt_ms(server, prompts) - without_history
        kept = (home.root / "data/sidecar/history").rglob("*")
        figures["on disk, MB"] = sum(path.stat().st_size for path in kept) / 1e6
        held = server.call("history/sync", paths=paths)
        return figures | {"sessions": held["sessions"], "commits": held["commits"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size to run at")
    figures = measure(parser.parse_args().scale)
    for name, figure in figures.items():
        target = f"  (target: under {TARGETS[name]})" if name in TARGETS else ""
        print(f"{name}: {figure:,.2f}{target}")
    raise SystemExit(any(figures[name] >= target for name, target in TARGETS.items()))


if __name__ == "__main__":
    main()
