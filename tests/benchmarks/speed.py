"""Time the whole product, and whichever of qmd and gptme are on PATH. Memory and CPU are read from Linux's /proc."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from sidecar.state.queue import Transition
from tests.benchmarks import corpus, peers
from tests.benchmarks.machine import cpu_seconds, resident_mb, scratch_home
from tests.core import Core

PROMPTED = 150  # prompts match one of the first so many notes


def timed(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return 1000 * (time.perf_counter() - started)


def process(home, command, input=b""):
    return subprocess.run(command, input=input, env=home.env, cwd=home.cwd, capture_output=True, check=True).stdout


def excerpts(texts, words, count):
    """Runs of words from the notes, so that every program has something to find."""
    rng = random.Random(1)
    chosen = [
        (text.replace(".", "").lower().split(), rng.randrange(60 - words)) for text in rng.choices(texts, k=count)
    ]
    return [" ".join(text[start : start + words]) for text, start in chosen]


def compared(home, program, texts):
    queries, figures = excerpts(texts, 3, 320), {}
    if program.index:
        figures["First index, whole process (ms)"] = timed(process, home, program.first_index)
        figures["Index with nothing changed (ms)"] = median(timed(process, home, program.index) for _ in range(5))
    assert process(home, program.search(queries[0])).strip(), f"{program.name} found nothing"

    def one_search():
        return median(timed(process, home, program.search(query)) for query in queries[:7])

    figures["One search, whole process (ms)"] = one_search()
    if program.started:
        starts = []
        for _ in range(5):
            began = time.perf_counter()
            with program.started():
                starts.append(1000 * (time.perf_counter() - began))
        figures["Start to initialize reply (ms)"] = median(starts)
        with program.started() as search:
            assert any(search(each) for each in queries[:20]), f"{program.name} found nothing"
            time.sleep(2)
            figures["Warm search over stdio (ms)"] = median(timed(search, each) for each in queries[20:])
            figures["One search with a server running (ms)"] = one_search()
    return figures


def hook(home, prompts):
    events = [
        {"session_id": str(random.random()), "hook_event_name": "UserPromptSubmit", "prompt": each} for each in prompts
    ]
    command = [peers.SCRIPTS / "sidecar-hook", "claude"]
    assert process(home, command, json.dumps(events[0]).encode()), "the hook delivered nothing"
    return median(timed(process, home, command, json.dumps(event).encode()) for event in events[1:])


def tool_calls(home):
    """With no server, fifty notes that name commands and paths, and a guard."""
    import resource  # which Windows lacks

    for number in range(50):
        home.write(
            f"rule-{number}.md", f"---\ncommands: [tool{number} run]\npaths: [p{number}/**]\n---\nRule {number}."
        )
    home.write("guard.md", "---\ncommands: [forbidden run]\nguard: deny\n---\nNot here.")
    process(home, [peers.SCRIPTS / "sidecar", "index"])

    def call(line):
        event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}}
        return process(home, [peers.SCRIPTS / "sidecar-hook", "claude"], json.dumps(event).encode())

    assert call("tool7 run"), "the hook delivered nothing"
    assert b'"deny"' in call("forbidden run"), "the hook denied nothing"

    def cpu_ms(work, *arguments):
        """The time of the hook's own process, without that of the detached one which writes the receipt."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        work(*arguments)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    guarded = median(cpu_ms(call, "cd web && forbidden run") for _ in range(15))
    bare = median(cpu_ms(process, home, [sys.executable, "-c", "pass"]) for _ in range(15))
    with ThreadPoolExecutor(40) as pool:
        started = time.perf_counter()
        answers = list(pool.map(call, ["forbidden run"] * 40))
        all_at_once = 1000 * (time.perf_counter() - started)
    while len(home.json("receipts", "--limit", "100")["receipts"]) < 57 and time.perf_counter() < started + 60:
        time.sleep(1)  # or writing them would slow what is timed next
    return {
        "A guarded call (ms of CPU)": guarded,
        "A guarded call, over python -c pass (CPU)": guarded / bare,
        "Of 40 guarded calls at once, those denied": sum(b'"deny"' in answer for answer in answers),
        "40 guarded calls at once (ms)": all_at_once,
        "A tool call that matches nothing (ms)": median(timed(call, "cd web && git status | tail") for _ in range(30)),
        "A tool call that matches (ms)": median(timed(call, "cd web && tool7 run") for _ in range(7)),
    }


def alone(home, texts):
    rng, matching = random.Random(2), excerpts(texts[:PROMPTED], 15, 150)
    prompts = [*matching, *(corpus.sentences(rng, 15) for _ in range(150))]
    figures = {"Hook with no server (ms)": hook(home, matching[:8])} | tool_calls(home)
    server = home.serve()

    def inject(prompts):
        return median(timed(server.call, "context/inject", prompt=each, leads=3) for each in prompts)

    inject(prompts[-20:])  # which have left the model's cache of recent texts by their next turn
    time.sleep(2)
    figures["Injection of 15 words, half of them matching (ms)"] = inject(prompts)
    figures["Injection of 300 words (ms)"] = inject([corpus.sentences(rng, 300) for _ in range(15)])
    figures["Resident memory (MB)"] = resident_mb(server.process.pid)
    figures["Hook with a server (ms)"] = hook(home, matching[:30])
    figures["python -c pass (ms)"] = median(timed(process, home, [sys.executable, "-c", "pass"]) for _ in range(30))
    before = cpu_seconds(server.process.pid)
    time.sleep(10)
    figures["Idle CPU (% of a core)"] = 10 * (cpu_seconds(server.process.pid) - before)
    figures["An outside edit shows (ms)"] = median(timed(see_edit, home, server, f"zebra{n}x") for n in range(5))
    figures["Improve with no engine, whole process (ms)"] = timed(process, home, [peers.SCRIPTS / "sidecar", "improve"])
    return figures


def see_edit(home, server, word):
    home.write("edited.md", word)
    while not any(word in hit["snippet"] for hit in server.call("knowledge/search", query=word)["hits"]):
        time.sleep(0.01)


def while_indexing(home):
    """From a cold cache, the slowest answer until the index is whole."""
    home.env["XDG_CACHE_HOME"] = str(home.root / "cold")
    server = home.spawn()
    server.initialize()
    time.sleep(2)  # a request waits for the first scan until then
    waits, is_done = [], False
    while not is_done:
        started = time.perf_counter()
        warnings = server.call("context/inject", prompt="what do the notes say about rivers")["warnings"]
        waits.append(1000 * (time.perf_counter() - started))
        is_done = not warnings
        time.sleep(0.05)
    return {"Slowest injection during a first index (ms)": max(waits)}


def listing(home):
    """With 10,000 proposals and a million events, put straight into the database."""
    from msgspec.structs import replace

    with Core(home) as core:
        queue = core.service.queue
        model = queue.pick(core.call("proposal/create", kind="create", ref="seed", content="Text.")["id"])
        event = queue.event("proposal_created", model)
        paths = [f"p{number}.md" for number in range(10_000)]
        for round in range(100):
            made = (replace(model, id=f"{number:036x}", path=path) for number, path in enumerate(paths))
            queue.store.commit(
                [Transition(each, "pending" if round else None, replace(event, path=each.path)) for each in made]
            )
    server = home.serve()
    calls = {
        "100 proposals": ("proposal/list", {"limit": 100}),
        "100 events": ("log/list", {"limit": 100, "cursor": "900000"}),
        "100 events since a time": ("log/list", {"limit": 100, "since": "1d"}),
        "one note's events": ("log/list", {"ref": "p77"}),
    }
    return {
        f"Listing {what} (ms)": median(timed(server.call, method, **params) for _ in range(9))
        for what, (method, params) in calls.items()
    }


def under_stress(home, texts):
    """Twenty hooks at once with no server, and then a bundle in which every note has globs and a broken link."""
    home.close()
    process(home, [peers.SCRIPTS / "sidecar", "index"])
    event = {"hook_event_name": "UserPromptSubmit", "prompt": excerpts(texts[:PROMPTED], 15, 1)[0]}
    command, events = [peers.SCRIPTS / "sidecar-hook", "claude"], [event | {"session_id": f"s{n}"} for n in range(20)]
    with ThreadPoolExecutor(len(events)) as pool:
        answers = list(pool.map(lambda each: process(home, command, json.dumps(each).encode()), events))
    figures = {"Of 20 hooks at once, those that deliver": sum(b"<note" in each for each in answers)}
    with scratch_home(semantic=False) as other:
        for number, text in enumerate(texts[:1_000]):
            globs = [f"packages/p{number}/{folder}/**/*.py" for folder in "abcde"]
            other.write(f"n{number}.md", f"---\npaths: {json.dumps(globs)}\n---\n{text} [[gone-{number}]]")
        call = other.serve().call
        figures["Lint of 1,000 broken links (ms)"] = timed(call, "knowledge/lint")
        prompt = "fix packages/p7/c/main.py"
        figures["Injection among 5,000 globs (ms)"] = median(
            timed(call, "context/inject", prompt=prompt) for _ in range(9)
        )
    return figures


def hooks_from_nothing(home):
    """With a cold cache and no server, how many hooks it takes until all is indexed."""
    home.close()
    home.env["XDG_CACHE_HOME"] = str(home.root / "colder")
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()
    command, times, said = [peers.SCRIPTS / "sidecar-hook", "claude"], [], b"being indexed"
    while b"being indexed" in said:
        started = time.perf_counter()
        said = process(home, command, event)
        times.append(1000 * (time.perf_counter() - started))
        assert b"not working" not in said and b"broken" not in said, said
    return {"Hooks until a cold index is whole": len(times), "The slowest of them (ms)": max(times)}


def fill_vectors(home):
    """Notes that no prompt is about get random vectors, which cost a request the same and spare a long wait."""
    import numpy as np

    from sidecar.index.embeddings import VectorCache

    with Core(home) as core:
        library = core.service.library
        embeddings = library.semantic.embeddings()
        snapshot = library.snapshots()[0]
        prompted = {snapshot.notes[f"0/note-{number}.md"].sections[0] for number in range(PROMPTED)}
        keys = [key for key in embeddings.table(snapshot).missing if key not in prompted]
        vectors = np.random.default_rng(0).normal(size=(len(keys), embeddings.model.dimensions))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        VectorCache(embeddings.folder).add(dict(zip(keys, vectors, strict=True)))
        library.semantic.embed(
            library.snapshots(),
        )
        prompts = [corpus.sentences(random.Random(number), 15) for number in range(30)]
        return {"The model alone, on 15 words (ms)": median(timed(embeddings.model.embed, each) for each in prompts)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--model", action="store_true", help="time the sidecar alone, with the embedding model")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with scratch_home(args.model) as home:
        texts = corpus.write_notes(home.bundle, args.notes)
        if args.model:
            results = {"sidecar": fill_vectors(home) | alone(home, texts) | under_stress(home, texts)}
        else:
            results = {program.name: compared(home, program(home), texts) for program in peers.installed()}
            results["sidecar"] |= alone(home, texts) | listing(home) | while_indexing(home)
            results["sidecar"] |= under_stress(home, texts) | hooks_from_nothing(home)
    print(f"{'':52}" + "".join(f"{name:>11}" for name in results) + f"{'over qmd':>11}" * ("qmd" in results))
    for figure, ours in results["sidecar"].items():
        cells = [f"{each[figure]:11,.2f}" if figure in each else " " * 11 for each in results.values()]
        theirs = results.get("qmd", {}).get(figure)
        print(f"{figure:52}{''.join(cells)}{f'{ours / theirs:11.2f}' if theirs else ''}".rstrip())
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
