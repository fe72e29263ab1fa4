"""Labelled prompts as the gate sees them: the product's own retrieval and features, run on each bundle."""

import dataclasses
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from fitting.datasets import NEEDED, Dataset, Turn
from sidecar.caller import NOBODY
from sidecar.config import load
from sidecar.index.catalog import in_memory
from sidecar.notes import note
from sidecar.notes.bundles import Bundle
from sidecar.recall.features import Features, describe
from sidecar.recall.library import Library
from sidecar.recall.prompt import Prompt
from sidecar.recall.retrieval import Retrieval
from sidecar.state.stores import State

Numbers = NDArray[np.float64]

_SAMPLES = 40
_SAMPLE_SIZES = (1, 1, 2, 3, 5, 8, 15)


@dataclass(frozen=True, eq=False)
class Examples:
    """The candidates for some prompts, one to a row."""

    dataset: Dataset
    variant: str
    """`plain`, `cues`, or `sample` for small bundles drawn from the notes."""
    turns: list[Turn]
    turn: list[int]
    """Each row's place in `turns`."""
    names: list[str]
    sections: list[int]
    features: Numbers

    @cached_property
    def grades(self) -> NDArray[np.int_]:
        """The answer to a question is needed, whatever number its set gives it."""
        grades = np.array([self.turns[at].grades.get(name, 0) for at, name in zip(self.turn, self.names, strict=True)])
        return np.where(grades > 0, NEEDED, 0) if self.dataset.source == "questions" else grades


def open_library(scratch: Path, with_model: bool) -> Library:
    """One with no bundles, which finds the model where the user has it and keeps its caches in `scratch`."""
    hub = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
    environ = {"HOME": str(scratch), "HF_HOME": str(hub)} | {k: v for k, v in os.environ.items() if k.startswith("HF_")}
    config = load.load(scratch, environ, {"semantic": {"enabled": with_model}})
    library = Library(config, State(config, time.time), time.time)
    if embeddings := library.semantic.embeddings():
        embeddings.model.embed = cache(embeddings.model.embed)  # prompts recur
    elif with_model:
        raise SystemExit(library.semantic.fault or "The embedding model is missing. Run: sidecar model pull")
    return library


def examples_of(library: Library, dataset: Dataset) -> Iterator[Examples]:
    """The whole bundle, and small samples of it: a gate that had met only large bundles would misjudge a small one."""
    rng = random.Random(0)
    for variant, notes in (("plain", dataset.notes), ("cues", dataset.cued_notes)):
        if notes:
            yield _described(library, dataset, variant, [(notes, dataset.turns)])
            samples = [_sample(notes, dataset.turns, rng) for _ in range(_SAMPLES)]
            yield _described(library, dataset, "sample", samples)


def _sample(notes: dict[str, str], turns: list[Turn], rng: random.Random) -> tuple[dict[str, str], list[Turn]]:
    """A few notes, with a few prompts that they bear on and a dozen others."""
    names = rng.sample(sorted(notes), min(rng.choice(_SAMPLE_SIZES), len(notes)))
    fitting = [turn for turn in turns if not turn.grades.keys().isdisjoint(names)]
    chosen = rng.sample(fitting, min(3, len(fitting))) + rng.sample(turns, min(12, len(turns)))
    return {name: notes[name] for name in names}, chosen


def _described(
    library: Library, dataset: Dataset, variant: str, bundles: list[tuple[dict[str, str], list[Turn]]]
) -> Examples:
    turns: list[Turn] = []
    places, names, sections, rows = [], [], [], []
    embeddings = library.semantic.embeddings()
    for notes, prompts in bundles:
        parsed = [note.parse(f"{name}.md", text.encode()) for name, text in notes.items()]
        snapshot = dataclasses.replace(in_memory(Bundle("fit", Path("fit")), parsed), embeddable=True)
        if embeddings:
            embeddings.embed_missing(snapshot, NOBODY)
        for turn in prompts:
            retrieval = Retrieval(library, snapshot, Prompt(library, turn.text, turn.reply))
            if embeddings and not retrieval.meaning:
                continue  # in a script that the model cannot read, so it is for the lexical fit
            for each in describe(retrieval):
                if not (each.is_generic or library.eligibility.delivery_reason(snapshot, each.section.path)):
                    places.append(len(turns))
                    names.append(each.section.path.removesuffix(".md"))
                    sections.append(each.section.number)
                    rows.append(astuple(each.features))
            turns.append(turn)
    features = np.array(rows, float).reshape(-1, len(Features.__struct_fields__))
    return Examples(dataset, variant, turns, places, names, sections, features)
