"""A short text that tells whether a note is still much the same, without keeping the note.

It is a MinHash with one permutation. The note's words and pairs of words are hashed into bins, and each bin gives one
character, from its lowest hash. The share of bins on which two fingerprints agree estimates the share of words and
pairs that the two texts have in common. Fingerprints are committed to repositories, so the method must never change.
"""

import re
from itertools import pairwise

from sidecar import files, text
from sidecar.notes.note import Note

_BINS = 64
_ALPHABET = "0123456789abcdefghijklmnopqrstuv"
_EMPTY = "-"
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # Chinese and Japanese put no spaces between words
_LEAST_SHARED = 0.4
"""Between what a light edit keeps and what a rewrite on the same subject does. docs/cues.md has the figures."""


def of(note: Note) -> str:
    words = re.findall(_WORD, text.fold(note.body or note.prose))
    bins = [_EMPTY] * _BINS
    for hash in sorted(map(files.short_digest, {*words, *map(" ".join, pairwise(words))}), reverse=True):
        bins[hash % _BINS] = _ALPHABET[hash // _BINS % len(_ALPHABET)]
    return "".join(bins)


def is_valid(fingerprint: str) -> bool:
    return len(fingerprint) == _BINS and set(fingerprint) <= {*_ALPHABET, _EMPTY}


def still_fits(fingerprint: str, note: Note) -> bool:
    """Whether `note` is much the same as the one that the fingerprint was taken of."""
    agreements = [old == new for old, new in zip(fingerprint, of(note), strict=True) if not old == new == _EMPTY]
    return sum(agreements) >= _LEAST_SHARED * len(agreements)
