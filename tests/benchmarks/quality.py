"""Score search and injection over the wire, on labelled folders. docs/figures.md defines the figures."""

import argparse
import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from fitting import datasets
from fitting.model import count_outcome, mean_of, percentages
from tests.benchmarks.machine import scratch_home


def ndcg(ranked, grades):
    def gain(values):
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(name, 0) for name in ranked]) / gain(sorted(grades.values(), reverse=True))


def names(items):
    return [item["ref"].partition("//")[2] for item in items]


def score(server, turns):
    outcomes, sessions, gains = defaultdict(list), defaultdict(set), []
    for turn in turns:
        session = {"sessionId": turn.session, "reply": turn.reply} if turn.session else {}
        delivered = names(server.call("context/inject", prompt=turn.text, **session)["delivered"])
        sessions[turn.session].update(delivered)
        count_outcome(outcomes, turn, delivered, sessions[turn.session])
        if turn.kind == "hit":
            gains.append(ndcg(names(server.call("knowledge/search", query=turn.text)["hits"]), turn.grades))
    return percentages(outcomes) | ({"ndcg10": 100 * fmean(gains)} if gains else {})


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
    results = {each.name: measure(each, not args.lexical, args.cues) for each in loaded}
    for name, row in (results | {"mean": mean_of(results.values())}).items():
        print(f"{name:14}", "  ".join(f"{key} {value:5.1f}" for key, value in sorted(row.items())))


if __name__ == "__main__":
    main()
