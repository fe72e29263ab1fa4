"""The answer of a back-test, and where it is kept. It holds counts and the numbers of turns, and no prompt's text."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from sidecar import files
from sidecar.config.load import Config
from sidecar.record import Record
from sidecar.state.queue import StoredProposal

Verdict = Literal["fine", "too broad", "would never have arrived", "would be missed", "too few prompts to tell"]

_FEWEST_PROMPTS = 10
_BROAD_SHARE = 0.1
"""A note that fits more than this share of the prompts, or of the calls, is too broad. It is a choice, not a fit."""
_FEWEST_BROAD_FITS = 5
_SECONDS_KEPT = 30 * 86_400


class Place(Record):
    """Where a prompt or a tool call stands in a transcript."""

    source: str
    turn: int
    call: int
    """Among the calls after that prompt, from 1. It is 0 for the prompt itself."""


class Change(Record):
    """The notes that one side of a proposal delivers at a place, and the other does not."""

    place: Place
    refs: list[str]
    guard: str | None


class BackTest(Record):
    """What a proposal would have changed in past sessions."""

    ref: str
    is_retirement: bool
    prompts: int
    actions: int
    gains: list[Change]
    losses: list[Change]
    fitting_prompts: int
    """How many prompts the proposed note fits well enough for a lead or more, even where its session has had it."""
    fitting_actions: int
    leads: int
    """How many sessions get a lead to the proposed note."""
    arrives: bool
    """Whether the proposed note is ever delivered or led to."""

    @property
    def verdict(self) -> Verdict:
        if self._is_broad_at_prompts or self._is_broad_at_calls:
            return "too broad"
        if self.prompts < _FEWEST_PROMPTS:
            return "too few prompts to tell"
        if any(self.ref in loss.refs for loss in self.losses):
            return "would be missed"
        return "fine" if self.arrives or self.is_retirement else "would never have arrived"

    @property
    def summary(self) -> str:
        """The counts, as the rest of a sentence that begins with "it"."""
        own = [gain for gain in self.gains if self.ref in gain.refs]
        stopped = sum(bool(gain.guard) for gain in own)
        extent = f"{self.prompts:,} prompts and {self.actions:,} calls"
        parts = [f"would have been delivered {len(own) - stopped} more time(s) in {extent}"]
        if self.leads:
            parts.append(f"arrived as a lead in {self.leads} session(s)")
        if stopped:
            parts.append(f"stopped {stopped} call(s)")
        if self._is_broad_at_prompts:
            parts.append(f"fitted {self.fitting_prompts:,} of the prompts")
        if self._is_broad_at_calls:
            parts.append(f"fitted {self.fitting_actions:,} of the calls")
        if len(self.gains) > len(own):
            parts.append(f"let another note through {len(self.gains) - len(own)} time(s)")
        if self.losses:
            parts.append(f"cost {len(self.losses)} deliveries")
        return ", and ".join(parts)

    @property
    def _is_broad_at_prompts(self) -> bool:
        return _is_broad(self.fitting_prompts, self.prompts)

    @property
    def _is_broad_at_calls(self) -> bool:
        return _is_broad(self.fitting_actions, self.actions)


def _is_broad(fitting: int, total: int) -> bool:
    return total >= _FEWEST_PROMPTS and fitting >= _FEWEST_BROAD_FITS and fitting > _BROAD_SHARE * total


class Kept(Record):
    key: str
    """A digest of the sessions and the settings that it was made with."""
    back_test: BackTest


class Shelf:
    """The last back-test of each proposal, in the cache. A file that cannot be read or written only costs time."""

    def __init__(self, config: Config) -> None:
        self._top = config.places.cache / "back-tests-1"
        self._folder = self._top / files.folder_name(str(config.root))

    def get(self, proposal: StoredProposal) -> Kept | None:
        try:
            return msgspec.json.decode(self._file(proposal).read_bytes(), type=Kept)
        except (OSError, msgspec.DecodeError):
            return None

    def verdict(self, proposal: StoredProposal) -> Verdict | None:
        """Return the last verdict on a proposal, even if sessions have been added since."""
        kept = self.get(proposal)
        return kept.back_test.verdict if kept else None

    def put(self, proposal: StoredProposal, kept: Kept) -> None:
        """Keep a back-test, and delete those that have grown old."""
        with suppress(OSError):
            files.replace(self._file(proposal), msgspec.json.encode(kept), mode=0o600)
            for file in self._top.glob("*/*.json"):
                if file.stat().st_mtime < time.time() - _SECONDS_KEPT:
                    file.unlink()

    def clear(self) -> None:
        """Delete every back-test, since any worktree may have made one from the same sessions."""
        import shutil

        shutil.rmtree(self._top, ignore_errors=True)

    def _file(self, proposal: StoredProposal) -> Path:
        identity = (proposal.id, proposal.path, proposal.base_hash, proposal.content_hash)
        return self._folder / f"{files.folder_name(repr(identity))}.json"
