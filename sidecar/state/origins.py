"""The format of a stored proposal's `origin`. No other module reads or writes its prefixes.

The column names the input that a proposal was made from. It also marks three kinds of proposal that the `kind` column
has no value for. Earlier versions read the same rows, so the format must not change.
"""

from contextlib import suppress

import msgspec

from sidecar.record import Record

_CUE_ENTRY_PREFIX = "cue-file:"
_MOVE_PREFIX = "moved-from:"
_ADOPTED_PREFIX = "adopted:"


class NoteOrigin(Record):
    """The origin of a proposal that creates, updates or retires a note."""

    input: str | None
    """Names what a generator made it from. A proposal that a person wrote has none."""


class CueEntryOrigin(Record):
    """The origin of a proposal that changes a note's entry in the cue file, and not the note."""

    input: str


class MoveOrigin(Record):
    """The origin of the proposal that records a move."""

    old_path: str


class AdoptedOrigin(Record):
    """The origin of a guard from an instruction file: what it was proposed for, whatever a reviewer made of it."""

    commands: tuple[str, ...]
    paths: tuple[str, ...]


Origin = NoteOrigin | CueEntryOrigin | MoveOrigin | AdoptedOrigin


def parse(stored: str | None) -> Origin:
    """Return what a stored `origin` stands for."""
    if stored is None:
        return NoteOrigin(None)
    if stored.startswith(_CUE_ENTRY_PREFIX):
        return CueEntryOrigin(stored.removeprefix(_CUE_ENTRY_PREFIX))
    if stored.startswith(_MOVE_PREFIX) and stored != _MOVE_PREFIX:
        return MoveOrigin(stored.removeprefix(_MOVE_PREFIX))
    if stored.startswith(_ADOPTED_PREFIX):
        with suppress(msgspec.DecodeError):  # in a team's queue, any machine may have written it
            return msgspec.json.decode(stored.removeprefix(_ADOPTED_PREFIX), type=AdoptedOrigin)
    return NoteOrigin(stored)


def to_stored(origin: Origin) -> str | None:
    """Return the text that the `origin` column holds for an origin."""
    match origin:
        case NoteOrigin():
            return origin.input
        case CueEntryOrigin():
            return _CUE_ENTRY_PREFIX + origin.input
        case MoveOrigin():
            return _MOVE_PREFIX + origin.old_path
        case AdoptedOrigin():
            return _ADOPTED_PREFIX + msgspec.json.encode(origin).decode()


class CuesInput(Record):
    """The input of a proposal of generated cues: the note's body that they were written for, and the cues."""

    body_key: str
    cues_key: str

    def __str__(self) -> str:
        return f"{self.body_key}:{self.cues_key}"


def cues_input(stored: str | None) -> CuesInput | None:
    """Return the input that the stored `origin` of a proposal of generated cues names, if it names one."""
    match (stored or "").split(":"):
        case [_, body_key, cues_key]:
            return CuesInput(body_key=body_key, cues_key=cues_key)
        case _:
            return None
