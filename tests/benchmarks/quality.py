"""Score search and injection over the wire, on labelled folders. docs/figures.md defines the figures."""

import argparse
import math
from pathlib import Path

from fitting import datasets
from fitting.replay import LEADS, Tally, in_a_line, pooled
from tests.benchmarks.machine import scratch_home


def ndcg(ranked, grades):
    def gain(values):
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(name, 0) for name in ranked]) / gain(sorted(grades.values(), reverse=True))


def names(items):
    return [item["ref"].partition("//")[2] for item in items]


def score(server, turns):
    tally = Tally()
    for turn in turns:
        session = {"sessionId": turn.session, "reply": turn.reply, "leads": LEADS} if turn.session else {}
        result = server.call("context/inject", prompt=turn.text, **session)
        tally.add(turn, names(result["delivered"]), names(result.get("leads", [])))
        if turn.kind == "hit":
            hits = names(server.call("knowledge/search", query=turn.text)["hits"])
            tally.outcomes["ndcg10"].append(100 * ndcg(hits, turn.grades))
    return tally


def measure(dataset, semantic, with_cues):
    with scratch_home(semantic) as home:
        for name, text in ((with_cues and dataset.cued_notes) or dataset.notes).items():
            home.write(f"{name}.md", text)
        server = home.spawn()
        server.initialize()
        server.call("index/sync", wait=3_600)
        return score(server, dataset.turns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="all sessions, or all question-and-answer sets")
    parser.add_argument(
        "--prompts", type=Path, help="a folder with unrelated.jsonl, generic.jsonl and junk-notes.jsonl"
    )
    parser.add_argument("--lexical", action="store_true", help="score without the embedding model")
    parser.add_argument("--cues", action="store_true", help="give the notes their cues and genre")
    args = parser.parse_args()
    loaded = [datasets.load(folder, args.prompts) for folder in args.folders]
    tallies = {dataset.name: measure(dataset, not args.lexical, args.cues) for dataset in loaded}
    for name, tally in tallies.items():
        print(in_a_line(name, pooled([tally])))
    print(in_a_line("all", pooled(tallies.values())))


if __name__ == "__main__":
    main()
