"""Chooses the past sessions and commits to lead to: at a prompt, at a session's start, and after a failed command."""

import os
import re
from contextlib import suppress
from functools import cached_property

from sidecar.history import strangers
from sidecar.history.archive import Archive
from sidecar.history.records import Commit, Exchange, Session
from sidecar.history.search import Hit, search
from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.recall.prompt import is_small_talk
from sidecar.text import UNSEEN

_MOST_AT_A_PROMPT = 2
_MOST_TRIED = 20
"""Each match is read before it is passed over, and a stranger's branch may have thousands."""
_LEAST_WEIGHT = 4.0
"""As much as the rarest word weighs where a person wrote it. docs/figures.md says how this bar was chosen."""
_ENOUGH_SCORE = 0.5
"""A short prompt cannot reach that weight, so a match of this share of it will also do."""
_MOST_PROMPT_CHARS = 2_000
_TRANSCRIPT_OPENING_BYTES = 16_384

_MOST_OUTPUT_CHARS = 2_000
_FAILURES_COMPARED = 3
_SAME_ERROR_SHARE = 0.8
_LEAST_ERROR_WEIGHT = 3.0
"""Lighter words, such as "exit code 1" or "2 failed", are those of any failure."""
_EVERYDAY_WEIGHT = 1.0
_STATES_AN_ERROR = re.compile(
    r"(?i)err(?:or|no|!)|exception|fatal|panic|fail|denied|refused|cannot|can't|could not|unable|not found|no such"
)
_VARIES = re.compile(r"\S*[/\\]|\b(?:0x)?[0-9a-f]*\d[0-9a-f]{5,}\b|(?<![A-Za-z\d])\d[\d.:]*[a-z]{0,2}\b")
"""What differs between two meetings with one error: folders, addresses, line numbers, counts and times."""


class Leads:
    """What one running session may be led to. Its methods raise `Damaged` while the index is missing or broken."""

    def __init__(self, archive: Archive, *, session_id: str | None, transcript: str | None, is_trusted: bool) -> None:
        self._archive = archive
        self._session_id = session_id or ""
        self._transcript = transcript
        self._is_trusted = is_trusted

    def last_session(self) -> Session | None:
        """Return the session that was last active before this one."""
        return next(filter(self._may_lead_to, self._archive.latest_sessions()), None)

    def for_prompt(self, prompt: str, weights: Weights, limit: int) -> list[Hit]:
        """Return the best matches that clear the bar, oldest first, since a later one may amend an earlier one."""
        if len(prompt) > _MOST_PROMPT_CHARS:  # people put their question before or after what they paste
            half = _MOST_PROMPT_CHARS // 2
            prompt = f"{prompt[:half]}\n{prompt[-half:]}"
        if is_small_talk(prompt, weights.of(terms(prompt))):
            return []
        hits = search(
            self._archive,
            prompt,
            kind="session" if self._strangers is None else None,
            limit=min(limit, _MOST_AT_A_PROMPT),
            most_tried=_MOST_TRIED,
            weights=weights,
            least_weight=_LEAST_WEIGHT,
            enough_score=_ENOUGH_SCORE,
            accepts=self._may_lead_to,
        )
        return sorted(hits, key=lambda hit: hit.at)

    def for_failure(self, output: str, weights: Weights) -> tuple[Session, Exchange] | None:
        """Return the latest of the best-matching sessions that met the error in `output`, and where it did."""
        error = _error_in(output, weights)
        if sum(error.values()) < _LEAST_ERROR_WEIGHT:
            return None
        hits = search(
            self._archive,
            _error_lines(output),
            limit=_FAILURES_COMPARED,
            most_tried=_MOST_TRIED,
            weights=weights,
            within="failed",
            accepts=self._may_lead_to,
        )
        for hit in sorted(hits, key=lambda hit: -hit.at):
            session = hit.record
            assert isinstance(session, Session)  # a commit has no failures
            exchange = next((exchange for exchange in session.exchanges if exchange.number == hit.turn), None)
            if exchange and any(_is_same(error, _error_in(met.output, weights)) for met in exchange.failures):
                return session, exchange
        return None

    def _may_lead_to(self, record: Session | Commit) -> bool:
        """Whether it is not the running session, and holds no words that a stranger may have put there."""
        if isinstance(record, Commit):
            return self._strangers is not None and record.hash not in self._strangers.commits
        if self._is_running(record):
            return False
        if record.is_committed:
            return self._strangers is not None and record.source not in self._strangers.files
        return True

    @cached_property
    def _strangers(self) -> strangers.Strangers | None:
        """What strangers wrote, or None if all that came with the repository must count as theirs."""
        return strangers.of(self._archive) if self._is_trusted else None

    def _is_running(self, session: Session) -> bool:
        """Whether it is the running session, the one that started this subagent, or the one that was resumed."""
        parent_id, _, _ = self._session_id.partition("/")
        if {self._session_id, parent_id} & {session.id, *session.own_ids}:
            return True
        if self._session_id.startswith(f"gptme:{os.path.dirname(session.source)}:"):
            return True
        if not self._transcript:
            return False
        is_resumed = any(f'"{own_id}"'.encode() in self._transcript_opening for own_id in session.own_ids)
        return is_resumed or os.path.realpath(self._transcript) == os.path.realpath(session.source)

    @cached_property
    def _transcript_opening(self) -> bytes:
        """The start of the running transcript, where a resumed or forked session names the one it came from."""
        if self._transcript and os.path.isfile(self._transcript):
            with suppress(OSError), open(self._transcript, "rb") as stream:
                return stream.read(_TRANSCRIPT_OPENING_BYTES)
        return b""


def _error_lines(output: str) -> str:
    """Return the lines near the end of a command's output that state an error, or else all of them."""
    lines = UNSEEN.sub("", output[-_MOST_OUTPUT_CHARS:]).splitlines()
    stating = [line for line in lines if _STATES_AN_ERROR.search(line)]
    return _VARIES.sub(" ", "\n".join(stating or lines))


def _error_in(output: str, weights: Weights) -> dict[str, float]:
    """Return the weights of the terms that tell the error in `output` from others."""
    weighed = {term: vocabulary.weight_in_prompts(term, weights) for term in terms(_error_lines(output))}
    return {term: weight for term, weight in weighed.items() if weight > _EVERYDAY_WEIGHT}


def _is_same(error: dict[str, float], other: dict[str, float]) -> bool:
    """Whether one error holds nearly all of the other. Either may have been printed among more."""
    shared = sum(weight for term, weight in error.items() if term in other)
    lighter = min(sum(error.values()), sum(other.values()))
    return shared >= max(_LEAST_ERROR_WEIGHT, _SAME_ERROR_SHARE * lighter)
