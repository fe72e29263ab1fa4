"""Score search and injection over the wire, on any sets in the BEIR layout. docs/figures.md defines the figures."""

import argparse
import json
import math
import random
from pathlib import Path
from statistics import fmean

from tests.benchmarks.machine import scratch_home

MOST_QUERIES = 400
LONG_PROMPTS = 100


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def markdown(row):
    return (f"# {row['title']}\n\n" if row.get("title") else "") + row["text"] + "\n"


def load(folder):
    """Notes by neutral names, which give nothing away, and queries with the grades of their relevant notes."""
    corpus = rows(folder / "corpus.jsonl")
    names = {row["_id"]: f"n{number}" for number, row in enumerate(corpus)}
    qrels = folder / "qrels.tsv" if (folder / "qrels.tsv").exists() else folder / "qrels/test.tsv"
    grades = {}
    for line in qrels.read_text("utf-8").splitlines()[1:]:
        query, note, grade = line.split("\t")
        if int(grade) > 0 and note in names:
            grades.setdefault(query, {})[names[note]] = int(grade)
    queries = [(row["text"], grades[row["_id"]]) for row in rows(folder / "queries.jsonl") if row["_id"] in grades]
    random.Random(0).shuffle(queries)
    return {names[row["_id"]]: markdown(row) for row in corpus}, queries[:MOST_QUERIES]


def bury(query, unrelated, rng):
    """At least 50 words of unrelated requests, with the query among them if there is one."""
    parts = []
    while sum(len(part.split()) for part in parts) < 50:
        parts.append(" ".join(rng.choice(unrelated).split()[:40]))
    if query is not None:
        parts.insert(rng.randrange(len(parts) + 1), query)
    sentences = [part if part.endswith((".", "?", "!")) else part + "." for part in parts]
    return rng.choice([" ", "\n", "\n\n"]).join(sentences)


def ndcg(ranked, grades):
    def gain(values):
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(name, 0) for name in ranked]) / gain(sorted(grades.values(), reverse=True))


def score(server, queries, prompts):
    def names(items):
        return [item["ref"].rpartition("/")[2] for item in items]

    def inject(prompt):
        return names(server.call("context/inject", prompt=prompt)["delivered"])

    def hits(cases):
        return fmean(any(name in grades for name in inject(prompt)) for prompt, grades in cases)

    searches = [(names(server.call("knowledge/search", query=query)["hits"]), grades) for query, grades in queries]
    figures = {"ndcg10": fmean(ndcg(*each) for each in searches), "hit": hits(queries)}
    if prompts:
        unrelated, generic = (
            [row["text"] for row in rows(prompts / f"{name}.jsonl")] for name in ("unrelated", "generic")
        )
        rng = random.Random(1)
        figures |= {
            "buried": hits([(bury(query, unrelated, rng), grades) for query, grades in queries[:LONG_PROMPTS]]),
            "false": fmean(bool(inject(prompt)) for prompt in unrelated),
            "falselong": fmean(bool(inject(bury(None, unrelated, rng))) for _ in range(LONG_PROMPTS)),
            "junk": fmean(any(name.startswith("junk") for name in inject(prompt)) for prompt in generic),
        }
    return figures


def measure(folder, prompts, semantic):
    notes, queries = load(folder)
    if prompts:
        notes |= {f"junk{number}": markdown(row) for number, row in enumerate(rows(prompts / "junk-notes.jsonl"))}
    with scratch_home(semantic) as home:
        for name, text in notes.items():
            home.write(f"knowledge/{name}.md", text)
        server = home.spawn()
        server.initialize()
        server.call("index/sync", wait=3_600)
        return score(server, queries, prompts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument(
        "--prompts", type=Path, help="a folder with unrelated.jsonl, generic.jsonl and junk-notes.jsonl"
    )
    parser.add_argument("--lexical", action="store_true", help="score without the embedding model")
    args = parser.parse_args()
    results = {folder.name: measure(folder, args.prompts, not args.lexical) for folder in args.sets}
    results["mean"] = {key: fmean(row[key] for row in results.values()) for key in results[args.sets[0].name]}
    for name, row in results.items():
        print(f"{name:14}", "  ".join(f"{key} {100 * value:5.1f}" for key, value in row.items()))


if __name__ == "__main__":
    main()
