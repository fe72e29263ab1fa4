"""The check that new cues pass, whoever wrote them, and how they go into a note's frontmatter."""

from collections.abc import Collection, Sequence

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import frontmatter, secrets
from sidecar.notes.note import GENRES, MOST_CUES, Genre
from sidecar.record import Record

LONGEST_CUE = 200
"""The most characters in a cue. A cue stands for one request, and anything longer is a summary."""


class Cues(Record):
    """The cues and the genre of one note, which say when it is needed."""

    cues: tuple[str, ...]
    genre: Genre | None


def checked(written: Sequence[str], genre: str | None, allowed_secrets: Collection[str]) -> Cues:
    """Return the cues, each on one line and without repeats. Refuse anything else that is amiss, and name it."""
    distinct: dict[str, str] = {}
    for number, written_cue in enumerate(written, 1):
        cue = " ".join(written_cue.split())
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
    return Cues(cues=tuple(distinct.values()), genre=known_genre(genre))


def known_genre(written: str | None) -> Genre | None:
    """Return the genre with this name, or None if no name is given. An unknown name is refused."""
    name = (written or "").strip().lower()
    if not name:
        return None
    for genre in GENRES:
        if genre == name:
            return genre
    raise Refusal("refused", f"The genre {secrets.redact(name)[:40]!r} is not one of: {', '.join(GENRES)}.")


def added(content: str, written: Sequence[str], genre: str | None, allowed_secrets: Collection[str]) -> str:
    """Return `content` with this genre, and with these cues beside any that it has. All other characters stay."""
    own = frontmatter.parse(content).texts("cues") if written else []
    new = checked([*written, *own], genre, allowed_secrets)
    if new.genre:
        content = frontmatter.with_key(content, "genre", new.genre)
    if new.cues:
        content = frontmatter.with_key(content, "cues", [*new.cues])
    return content
