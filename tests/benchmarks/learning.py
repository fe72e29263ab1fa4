"""Time `sidecar learn` on a gigabyte of transcripts, and ten back-tests on 1,000 prompts."""

import argparse
import json
import os
import random
import subprocess
import time
from pathlib import Path

from tests.benchmarks import corpus
from tests.benchmarks.machine import cpu_seconds, scratch_home
from tests.home import write
from tests.wire import SIDECAR


def line(kind, content):
    return json.dumps({"type": kind, "message": {"role": kind, "content": content}, "cwd": "/srv/app"}) + "\n"


def session(rng, prompts):
    """Each prompt has a reply, and three calls with 2 KB of output each."""
    call = line("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "git diff --stat"}}])
    result = line("user", [{"type": "tool_result", "content": corpus.sentences(rng, 350)}])
    return "".join(line("user", each) + (call + result) * 3 + line("assistant", "That is done.") for each in prompts)


def learning():
    rng = random.Random(1)
    with scratch_home(semantic=False) as home:
        size = 0
        while size < 1 << 30:
            prompts = [*(corpus.sentences(rng, 20) for _ in range(199)), f"Never {corpus.sentences(rng, 6)}"]
            size += write(home.root / f"logs/{size}.jsonl", session(rng, prompts)).stat().st_size
        started = time.perf_counter()
        command = [*SIDECAR, "learn", home.root / "logs"]
        process = subprocess.Popen(command, env=home.env, cwd=home.cwd, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(f"Learning from 1 GB: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB at most")


def back_tests(prompts, semantic):
    """Ten proposals against 200 notes: eight new notes, an update and a retirement."""
    rng = random.Random(2)
    with scratch_home(semantic=semantic) as home:
        texts = corpus.write_notes(home.bundle, 200)
        prompts = rng.choices(prompts, k=1_000) if prompts else [corpus.sentences(rng, 20) for _ in range(1_000)]
        for start in range(0, 1_000, 20):
            write(home.root / f"logs/{start}.jsonl", session(rng, prompts[start : start + 20]))
        home.json("index")
        server = home.serve()
        changes = [
            {
                "kind": "create",
                "ref": f"n{number}",
                "content": f"{prompts[number][:200]} {corpus.sentences(rng, 30)}",
            }
            for number in range(8)
        ]
        changes.append({"kind": "update", "ref": "0/note-0", "content": f"{texts[0]} {corpus.sentences(rng, 15)}"})
        changes.append({"kind": "retire", "ref": "0/note-1", "reason": "Out of date."})
        ids = [server.call("proposal/create", **change)["id"] for change in changes]
        started = time.perf_counter()
        spent = [cpu_seconds(server.process.pid)]
        for id in ids:
            result = server.call("proposal/impact", id=id, paths=[str(home.root / "logs")], wait=600)
            spent.append(cpu_seconds(server.process.pid))
        print(
            f"Ten back-tests on {result['prompts']} prompts and {result['actions']} calls, "
            f"{'with the model' if semantic else 'by words'}: {spent[-1] - spent[0]:.1f} s of CPU, "
            f"of which the first took {spent[1] - spent[0]:.1f} s, and {time.perf_counter() - started:.1f} s in all"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", type=Path, help="JSON lines with `text`, in place of seeded prompts")
    rows = [json.loads(each) for file in parser.parse_args().queries for each in file.read_text().splitlines()]
    for semantic in (False, True):
        back_tests([row["text"] for row in rows], semantic)
    if not rows:
        learning()
