"""Labelled prompts as the gate sees them: the product's own retrieval and features, run on each bundle."""

import dataclasses
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from fitting.datasets import NEEDED, Dataset, Turn
from sidecar.caller import NOBODY
from sidecar.config import load
from sidecar.index.catalog import Snapshot, in_memory
from sidecar.notes import note
from sidecar.notes.bundles import Bundle
from sidecar.recall.features import Description, Features, describe
from sidecar.recall.library import Library
from sidecar.recall.prompt import Prompt
from sidecar.recall.retrieval import Retrieval
from sidecar.state.stores import State

Numbers = NDArray[np.float64]
Variant = Literal["plain", "cues", "sample"]
"""The notes as they are, the notes with their cues, or small bundles drawn from either."""

_SAMPLES = 20
_SAMPLE_SIZES = (1, 1, 2, 3, 5, 8, 15)


@dataclass(frozen=True)
class Row:
    """One note that came near one prompt."""

    turn: int
    """The prompt's place among the turns."""
    name: str
    section: int
    is_cue: bool
    """Whether the prompt is one of the note's cues."""
    is_passing_mention: bool
    bundle_size: int
    features: Features


@dataclass(frozen=True, eq=False)
class Examples:
    """The candidates for some prompts of one dataset."""

    dataset: Dataset
    variant: Variant
    turns: list[Turn]
    rows: list[Row]

    @cached_property
    def features(self) -> Numbers:
        """A line for each row, and a column for each feature."""
        values = np.array([astuple(row.features) for row in self.rows], float)
        return values.reshape(-1, len(Features.__struct_fields__))

    @cached_property
    def grades(self) -> NDArray[np.int_]:
        """Each row's grade. The answer to a question is needed, whatever number its set gives it."""
        grades = np.array([self.turns[row.turn].grades.get(row.name, 0) for row in self.rows], int)
        return np.where(grades > 0, NEEDED, 0) if self.dataset.source == "questions" else grades

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        """Whether each row's grade is known. A question's set names its answer, and says nothing of like notes."""
        is_question = np.array([self.turns[row.turn].kind in ("hit", "buried") for row in self.rows], bool)
        return np.asarray((self.grades > 0) | ~is_question)


def open_library(scratch: Path, with_model: bool) -> Library:
    """Return a library with no bundles, which finds the model where the user has it and caches in `scratch`."""
    hub = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
    hub_variables = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    environ = {"HOME": str(scratch), "HF_HOME": str(hub)} | hub_variables
    config = load.load(scratch, environ, {"semantic": {"enabled": with_model}})
    library = Library(config, State(config, time.time), time.time)
    embeddings = library.semantic.embeddings()
    if embeddings:
        embeddings.model.embed = cache(embeddings.model.embed)  # prompts recur
    elif with_model:
        raise SystemExit(library.semantic.fault or "The embedding model is missing. Run: sidecar model pull")
    return library


def examples_of(library: Library, dataset: Dataset) -> Iterator[Examples]:
    """Yield the examples of the whole bundle and of small samples, so that a bundle of few notes is judged well too."""
    rng = random.Random(0)
    variants: dict[Variant, dict[str, str]] = {"plain": dataset.notes, "cues": dataset.cued_notes}
    for variant, notes in variants.items():
        if notes:
            yield _described(library, dataset, variant, [(notes, dataset.turns)])
            samples = [_sample(notes, dataset.turns, rng) for _ in range(_SAMPLES)]
            yield _described(library, dataset, "sample", samples)


def _sample(notes: dict[str, str], turns: list[Turn], rng: random.Random) -> tuple[dict[str, str], list[Turn]]:
    """Return a few notes, with a few prompts that they bear on and a dozen others."""
    names = rng.sample(sorted(notes), min(rng.choice(_SAMPLE_SIZES), len(notes)))
    fitting = [turn for turn in turns if not turn.grades.keys().isdisjoint(names)]
    chosen = rng.sample(fitting, min(3, len(fitting))) + rng.sample(turns, min(12, len(turns)))
    return {name: notes[name] for name in names}, chosen


def _described(
    library: Library, dataset: Dataset, variant: Variant, bundles: list[tuple[dict[str, str], list[Turn]]]
) -> Examples:
    turns: list[Turn] = []
    rows: list[Row] = []
    for notes, prompts in bundles:
        snapshot = _indexed(library, notes)
        for turn in prompts:
            retrieval = Retrieval(library, snapshot, Prompt(library, turn.text, turn.reply))
            if library.semantic.embeddings() and not retrieval.meaning:
                continue  # in a language that the model cannot read, so it is for the lexical fit
            rows += [_row(len(turns), found) for found in describe(retrieval) if _is_deliverable(library, found)]
            turns.append(turn)
    return Examples(dataset=dataset, variant=variant, turns=turns, rows=rows)


def _indexed(library: Library, notes: dict[str, str]) -> Snapshot:
    parsed = [note.parse(f"{name}.md", text.encode()) for name, text in notes.items()]
    snapshot = dataclasses.replace(in_memory(Bundle("fit", Path("fit")), parsed), embeddable=True)
    embeddings = library.semantic.embeddings()
    if embeddings:
        embeddings.embed_missing(snapshot, NOBODY)
    return snapshot


def _is_deliverable(library: Library, description: Description) -> bool:
    reason = library.eligibility.section_reason(description.snapshot, description.section)
    return not reason and not description.is_generic


def _row(turn: int, description: Description) -> Row:
    return Row(
        turn=turn,
        name=description.section.path.removesuffix(".md"),
        section=description.section.number,
        is_cue=bool(description.match.retrieved.cue),
        is_passing_mention=description.is_passing_mention,
        bundle_size=len(description.snapshot.notes),
        features=description.features,
    )
