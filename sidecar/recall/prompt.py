"""A prompt as the gate tries it: whole, and then a sentence at a time, so that a buried question is found."""

import re

_MOST_CHARS = 24_000
_MOST_SENTENCES = 150
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")


def trimmed(prompt: str) -> str:
    """The middle goes, since people put their question before or after what they paste."""
    half = _MOST_CHARS // 2
    return (prompt if len(prompt) <= _MOST_CHARS else f"{prompt[:half]}\n{prompt[-half:]}").strip()


def tries(prompt: str) -> list[str]:
    sentences = list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(prompt)))))
    half = _MOST_SENTENCES // 2
    return list(dict.fromkeys([prompt, *sentences[:half], *sentences[-half:]]))
