"""Labelled prompts, read from folders in the layout that docs/fitting.md describes."""

import json
import random
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from sidecar.notes import frontmatter

NEEDED, HARMLESS = 2, 1
MOST_QUESTIONS = 400
LONG_PROMPTS = 100
WRITTEN = Path(__file__).with_name("data")

Source = Literal["sessions", "rules", "questions", "written"]
Kind = Literal["prompt", "hit", "buried", "false", "falselong", "junk"]
"""A prompt of a session, or else the figure of a question-and-answer set that the prompt counts towards."""


@dataclass(frozen=True)
class Turn:
    text: str
    grades: dict[str, int] = field(default_factory=dict)
    """By the note's name. Any other note is noise."""
    kind: Kind = "prompt"
    session: str | None = None
    reply: str = ""


@dataclass(frozen=True)
class Dataset:
    name: str
    source: Source
    notes: dict[str, str]
    """Each note's text by its name."""
    turns: list[Turn]
    cued_notes: dict[str, str] = field(default_factory=dict)
    """The same notes with their cues and genre, if the folder has those."""


def load(folder: Path, prompts: Path | None) -> Dataset:
    """A folder whose queries have a `session` holds sessions. Any other is a question-and-answer set."""
    queries = rows(folder / "queries.jsonl")
    if "session" in queries[0]:
        return _sessions(folder, queries)
    return _questions(folder, queries, prompts)


def load_rules(folder: Path) -> Dataset | None:
    """Return a project's sessions with the short rules in its `rules` folder as their notes, if it has that folder."""
    if not (folder / "rules").is_dir():
        return None
    dataset = _sessions(folder / "rules", rows(folder / "queries.jsonl"))
    return replace(dataset, name=folder.name, source="rules", notes={}, cued_notes=dataset.cued_notes or dataset.notes)


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def _sessions(folder: Path, queries: list[dict[str, Any]]) -> Dataset:
    corpus = rows(folder / "corpus.jsonl")
    # Without its ending and its hidden folders, every file is indexed, and only the choice among them is scored.
    names = {row["_id"]: re.sub(r"(^|/)\.", r"\1", re.sub(r"\.\w+$", "", row["_id"])) for row in corpus}
    notes, grades = {names[row["_id"]]: row["text"] for row in corpus}, _grades(folder, names)
    cued = {}
    for row in rows(folder / "cues.jsonl") if (folder / "cues.jsonl").exists() else ():
        with_genre = frontmatter.with_key(notes[names[row["_id"]]], "genre", row["genre"])
        cued[names[row["_id"]]] = frontmatter.with_key(with_genre, "cues", row["cues"])
    turns = [Turn(row["text"], grades.get(row["_id"], {}), "prompt", row["session"], row["reply"]) for row in queries]
    source: Source = "written" if folder.resolve().is_relative_to(WRITTEN.resolve()) else "sessions"
    return Dataset(folder.name, source, notes, turns, cued and notes | cued)


def _questions(folder: Path, queries: list[dict[str, Any]], prompts: Path | None) -> Dataset:
    """Notes get neutral names, which give nothing away."""
    corpus = rows(folder / "corpus.jsonl")
    names = {row["_id"]: f"knowledge/n{number}" for number, row in enumerate(corpus)}
    notes, grades = {names[row["_id"]]: _markdown(row) for row in corpus}, _grades(folder, names)
    turns = [Turn(row["text"], grades[row["_id"]], "hit") for row in queries if row["_id"] in grades]
    random.Random(0).shuffle(turns)
    del turns[MOST_QUESTIONS:]
    if prompts:
        junk = rows(prompts / "junk-notes.jsonl")
        notes |= {f"knowledge/junk{number}": _markdown(row) for number, row in enumerate(junk)}
        unrelated, rng = [row["text"] for row in rows(prompts / "unrelated.jsonl")], random.Random(1)
        turns += [Turn(_bury(each.text, unrelated, rng), each.grades, "buried") for each in turns[:LONG_PROMPTS]]
        turns += [Turn(_bury(None, unrelated, rng), kind="falselong") for _ in range(LONG_PROMPTS)]
        turns += [Turn(each, kind="false") for each in unrelated]
        turns += [Turn(row["text"], kind="junk") for row in rows(prompts / "generic.jsonl")]
    return Dataset(folder.name, "questions", notes, turns)


def _grades(folder: Path, names: dict[str, str]) -> dict[str, dict[str, int]]:
    qrels = folder / "qrels.tsv" if (folder / "qrels.tsv").exists() else folder / "qrels/test.tsv"
    grades: dict[str, dict[str, int]] = {}
    for line in qrels.read_text("utf-8").splitlines()[1:]:
        query, note, grade = line.split("\t")
        if int(grade) > 0 and note in names:
            grades.setdefault(query, {})[names[note]] = int(grade)
    return grades


def _markdown(row: dict[str, Any]) -> str:
    return (f"# {row['title']}\n\n" if row.get("title") else "") + f"{row['text']}\n"


def _bury(query: str | None, unrelated: list[str], rng: random.Random) -> str:
    """At least 50 words of unrelated requests, with the query among them if there is one."""
    parts: list[str] = []
    while sum(len(part.split()) for part in parts) < 50:
        parts.append(" ".join(rng.choice(unrelated).split()[:40]))
    if query is not None:
        parts.insert(rng.randrange(len(parts) + 1), query)
    sentences = [part if part.endswith((".", "?", "!")) else part + "." for part in parts]
    return rng.choice([" ", "\n", "\n\n"]).join(sentences)
