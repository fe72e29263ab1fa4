"""Why a note was, or was not, good enough for a prompt."""

from typing import Literal

from sidecar.record import Record

Rule = Literal["words", "meaning", "runner_up", "identifier", "title", "trigger", "path"]


class Evidence(Record):
    rule: Rule
    """What the verdict rests on."""
    score: float
    threshold: float
    matched: tuple[str, ...]
    """The prompt's terms that the note holds, or else the identifier, phrase or file that it matched."""
    sentence: str | None = None
    """The part of the prompt that fitted best, if that was not the whole."""
    cosine: float | None = None

    @property
    def passes(self) -> bool:
        return self.score >= self.threshold
