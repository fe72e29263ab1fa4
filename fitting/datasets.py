"""Labelled prompts, read from folders in the layout that docs/fitting.md describes."""

import json
import random
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from sidecar.notes import frontmatter

NEEDED = 2
HARMLESS = 1
MOST_QUESTIONS = 400
LONG_PROMPTS = 100
WRITTEN = Path(__file__).with_name("data")

Source = Literal["sessions", "rules", "questions", "written"]
Kind = Literal["prompt", "hit", "buried", "false", "falselong", "junk"]
"""A prompt of a session, or else the figure of a question-and-answer set that the prompt counts towards."""


@dataclass(frozen=True)
class Turn:
    """One prompt, with the grades of the notes that bear on it."""

    text: str
    grades: dict[str, int] = field(default_factory=dict)
    """`NEEDED` or `HARMLESS`, by the note's name. Any other note is noise."""
    kind: Kind = "prompt"
    session: str | None = None
    reply: str = ""


@dataclass(frozen=True)
class Dataset:
    """Some notes, and labelled prompts to them."""

    name: str
    source: Source
    notes: dict[str, str]
    """Each note's text by its name."""
    turns: list[Turn]
    cued_notes: dict[str, str] = field(default_factory=dict)
    """The same notes with their cues and genre, if the folder has those."""


def load(folder: Path, prompts: Path | None) -> Dataset:
    """Return the dataset in a folder: sessions if its queries have a `session`, or else questions and answers."""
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
    """Return the objects of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def _sessions(folder: Path, queries: list[dict[str, Any]]) -> Dataset:
    corpus = rows(folder / "corpus.jsonl")
    names = {row["_id"]: _note_name(row["_id"]) for row in corpus}
    notes = {names[row["_id"]]: row["text"] for row in corpus}
    grades = _grades(folder, names)
    turns = [
        Turn(text=row["text"], grades=grades.get(row["_id"], {}), session=row["session"], reply=row["reply"])
        for row in queries
    ]
    source: Source = "written" if folder.resolve().is_relative_to(WRITTEN.resolve()) else "sessions"
    cued_notes = _with_cues(folder / "cues.jsonl", notes, names)
    return Dataset(name=folder.name, source=source, notes=notes, turns=turns, cued_notes=cued_notes)


def _note_name(path: str) -> str:
    """Return a path without its ending or the dots of hidden folders.

    Every file is then indexed, and only the choice among them is scored.
    """
    without_ending = re.sub(r"\.\w+$", "", path)
    return re.sub(r"(^|/)\.", r"\1", without_ending)


def _with_cues(cue_file: Path, notes: dict[str, str], names: dict[str, str]) -> dict[str, str]:
    """Return all the notes with the cues and genres in a file, or none if there are no cues."""
    if not cue_file.exists():
        return {}
    cued = {}
    for row in rows(cue_file):
        name = names[row["_id"]]
        with_genre = frontmatter.with_key(notes[name], "genre", row["genre"])
        cued[name] = frontmatter.with_key(with_genre, "cues", row["cues"])
    return notes | cued if cued else {}


def _questions(folder: Path, queries: list[dict[str, Any]], prompts: Path | None) -> Dataset:
    """Return a question-and-answer set. Its notes get neutral names, which give nothing away."""
    corpus = rows(folder / "corpus.jsonl")
    names = {row["_id"]: f"knowledge/n{number}" for number, row in enumerate(corpus)}
    notes = {names[row["_id"]]: _markdown(row) for row in corpus}
    grades = _grades(folder, names)
    turns = [Turn(text=row["text"], grades=grades[row["_id"]], kind="hit") for row in queries if row["_id"] in grades]
    random.Random(0).shuffle(turns)
    del turns[MOST_QUESTIONS:]
    if prompts:
        junk = rows(prompts / "junk-notes.jsonl")
        notes |= {f"knowledge/junk{number}": _markdown(row) for number, row in enumerate(junk)}
        turns += _harder_turns(turns, prompts)
    return Dataset(name=folder.name, source="questions", notes=notes, turns=turns)


def _harder_turns(questions: list[Turn], prompts: Path) -> list[Turn]:
    """Return some of the questions buried in long prompts, and prompts that no note answers."""
    unrelated = [row["text"] for row in rows(prompts / "unrelated.jsonl")]
    rng = random.Random(1)
    turns = [
        Turn(text=_bury(question.text, unrelated, rng), grades=question.grades, kind="buried")
        for question in questions[:LONG_PROMPTS]
    ]
    turns += [Turn(text=_bury(None, unrelated, rng), kind="falselong") for _ in range(LONG_PROMPTS)]
    turns += [Turn(text=text, kind="false") for text in unrelated]
    turns += [Turn(text=row["text"], kind="junk") for row in rows(prompts / "generic.jsonl")]
    return turns


def _grades(folder: Path, names: dict[str, str]) -> dict[str, dict[str, int]]:
    """Return the grades of notes by their names, for each query's id."""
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
    """Return at least 50 words of unrelated requests, with the query among them if there is one."""
    parts: list[str] = []
    while sum(len(part.split()) for part in parts) < 50:
        parts.append(" ".join(rng.choice(unrelated).split()[:40]))
    if query is not None:
        parts.insert(rng.randrange(len(parts) + 1), query)
    sentences = [part if part.endswith((".", "?", "!")) else part + "." for part in parts]
    return rng.choice([" ", "\n", "\n\n"]).join(sentences)
