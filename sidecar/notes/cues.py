"""The check that new cues pass, whoever wrote them, and how they go into a note's frontmatter."""

from collections.abc import Collection, Sequence

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import frontmatter, secrets
from sidecar.notes.note import GENRES, MOST_CUES, Genre
from sidecar.record import Record

LONGEST_CUE = 200
"""In characters. A cue stands for one request, and anything longer is a summary."""


class Cues(Record):
    """What says when one note is needed."""

    cues: tuple[str, ...]
    genre: Genre | None


def checked(written: Sequence[str], genre: str | None, allowed_secrets: Collection[str]) -> Cues:
    """Each cue on one line, and a repeat counted once. Refuses anything else that is amiss, and names it."""
    distinct: dict[str, str] = {}
    for number, cue in enumerate((" ".join(each.split()) for each in written), 1):
        if len(cue) > LONGEST_CUE:
            raise Refusal("too_large", f"Cue {number} has {len(cue):,} characters, and the most is {LONGEST_CUE}.")
        secrets.refuse_any(cue, allowed_secrets, f"Cue {number}")
        if not any(map(str.isalnum, cue)) or cue == "null":  # which frontmatter reads as no value
            raise Refusal("refused", f"Cue {number} has no words.")
        if text.UNSEEN.search(cue):
            raise Refusal("refused", f"Cue {number} holds a control or invisible character.")
        distinct.setdefault(text.fold(cue), cue)
    if len(distinct) > MOST_CUES:
        raise Refusal("too_large", f"There are {len(distinct)} cues, and the most for a note is {MOST_CUES}.")
    return Cues(tuple(distinct.values()), known_genre(genre))


def known_genre(written: str | None) -> Genre | None:
    """None where none is given. An unknown one is refused."""
    name = (written or "").strip().lower()
    genre = next((each for each in GENRES if each == name), None)
    if name and not genre:
        raise Refusal("refused", f"The genre {secrets.redact(name)[:40]!r} is not one of: {', '.join(GENRES)}.")
    return genre


def added(content: str, written: Sequence[str], genre: str | None, allowed_secrets: Collection[str]) -> str:
    """`content` with this genre, and with these cues beside any that it has. All other characters stay."""
    own = frontmatter.parse(content).texts("cues") if written else []
    new = checked([*written, *own], genre, allowed_secrets)
    if new.genre:
        content = frontmatter.with_key(content, "genre", new.genre)
    if new.cues:
        content = frontmatter.with_key(content, "cues", [*new.cues])
    return content
