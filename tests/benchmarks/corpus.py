"""Seeded notes and prompts whose words are as common as they are in English."""

import itertools
import random

import wordfreq

WORDS = [word for word in wordfreq.top_n_list("en", 30_000) if word.isalpha()]
CUMULATIVE = list(itertools.accumulate(1 / rank for rank in range(3, len(WORDS) + 3)))


def sentences(rng, words):
    chosen = rng.choices(WORDS, cum_weights=CUMULATIVE, k=words)
    return " ".join(" ".join(chosen[at : at + 15]).capitalize() + "." for at in range(0, words, 15))


def write_notes(folder, count):
    """Notes of 60 words in folders of 1,000. Gives their texts."""
    rng, texts = random.Random(0), []
    for number in range(count):
        texts.append(sentences(rng, 60))
        path = folder / f"{number // 1_000}/note-{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {sentences(rng, 3)[:-1]}\n\n{texts[-1]}\n")
    return texts
