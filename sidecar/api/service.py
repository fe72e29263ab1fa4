"""The core, assembled for one configuration. It never learns which door a call came through."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar import clock
from sidecar.caller import Caller
from sidecar.config.load import Config
from sidecar.errors import Cancelled, Refusal
from sidecar.notes import filed_cues
from sidecar.notes.bundles import Bundle
from sidecar.problems import Problem
from sidecar.recall.library import Library
from sidecar.state.stores import State

if TYPE_CHECKING:
    from sidecar.actions.action_list import ListedGuard
    from sidecar.actions.publishing import Draft
    from sidecar.hooks.pipeline import Pipeline
    from sidecar.index.catalog import Snapshot
    from sidecar.learn.past import PastReader
    from sidecar.review.queue import Queue

_MOST_CUE_PROBLEMS = 10


class Service:
    """The core for one configuration. Each door makes one, and passes it to the methods that it calls.

    The queue and the pipeline are made at first use, since a one-shot search needs neither.
    """

    def __init__(
        self,
        config: Config,
        now: clock.Clock = time.time,
        has_unsaved_edits: Callable[[Path], bool] = lambda file: False,
    ) -> None:
        self.config = config
        self.settings = config.settings
        self.now = now
        self.state = State(config, now)
        self.library = Library(config, self.state, now)
        self.bundles = self.library.bundles
        self._has_unsaved_edits = has_unsaved_edits
        self._making_lock = threading.Lock()  # or threads could each make their own queue or pipeline

    @property
    def queue(self) -> "Queue":
        with self._making_lock:
            return self._queue

    @property
    def pipeline(self) -> "Pipeline":
        with self._making_lock:
            return self._pipeline

    @property
    def past_reader(self) -> "PastReader":
        with self._making_lock:
            return self._past_reader

    @cached_property
    def _past_reader(self) -> "PastReader":
        from sidecar.learn.past import PastReader

        return PastReader()

    @cached_property
    def _queue(self) -> "Queue":
        from sidecar.review.queue import Queue
        from sidecar.review.writer import BundleWriter

        writer = BundleWriter(self.state, self._index_written, self._has_unsaved_edits)
        return Queue(self.config, self.bundles, self.state, writer, self.now)

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from sidecar.hooks.pipeline import Pipeline

        return Pipeline(self.config, self.library, self.state)

    def check_settings(self) -> None:
        """Refuse if the settings cannot be used."""
        if self.config.error:
            raise Refusal("refused", self.config.error, "Mend the settings and try again.")

    def write_marks(self) -> list[Path]:
        """Return the files that exist while one of the bundles may have an unfinished write."""
        return [self.state.journal.mark_of(key) for key in self.bundles.by_key]

    def settle_writes(self) -> None:
        """Finish or take back the writes that a crash cut off. It waits for no lock, and with none costs a stat."""
        for key, bundle in self.bundles.by_key.items():
            if os.path.exists(self.state.journal.mark_of(key)):
                with suppress(Refusal, OSError), self.queue.writer.locked(bundle, timeout=0):
                    pass  # locking settles them

    def prepare(self, caller: Caller) -> None:
        """Do at once what a server does in the background, for a process that will rank notes just once."""
        library = self.library
        with suppress(OSError, Refusal):  # the call itself will meet the fault and report it
            if library.semantic.has_model():  # much of the loading is native code, which runs beside the scan
                threading.Thread(target=library.semantic.embeddings, name="model", daemon=True).start()
            library.load_weights()
            library.refresh(caller)
            library.with_repair(lambda: library.semantic.embed(library.snapshots(), caller, only_few=True))

    def close(self) -> None:
        """Close the state and the indexes."""
        self.state.close()
        for index in self.library.indexes.values():
            index.close()

    def timestamp(self) -> str:
        """Return the present time as it is written on the wire."""
        return clock.timestamp(self.now())

    def problems(self) -> list[Problem]:
        """Return what is amiss with the settings and the cue file."""
        problems = list(self.config.problems)
        if self.settings.hooks.allowlist is not None:
            problems += self.pipeline.registry.problems
        cue_faults = filed_cues.load(self.bundles.cue_file).problems[:_MOST_CUE_PROBLEMS]
        return problems + [Problem("cue_file", message) for message in cue_faults]

    def _index_written(self, bundle: Bundle, paths: list[str]) -> None:
        with suppress(OSError, Refusal, Cancelled):  # the write stands, and the index catches up at its next scan
            self.library.indexes[bundle.name].update(paths)
            self.publish_actions()

    def publish_actions(self) -> None:
        """Write the list of commands and paths that notes name, which an agent's hook reads at each tool call."""
        from sidecar.actions import publishing

        publishing.publish(self.library, self._has_tool_plugin(), self._listed_guard)

    def draft_actions(self) -> "Draft | None":
        """Return that list as the notes' files give it, which needs no index."""
        from sidecar.actions import publishing

        return publishing.draft_from_files(self.library, self._has_tool_plugin(), self._listed_guard)

    def _has_tool_plugin(self) -> bool:
        has_allowlist = self.settings.hooks.allowlist is not None  # without one no plugin is on
        return has_allowlist and bool(self.pipeline.registry.plugins_for_event("tool.pre"))

    def _listed_guard(self, snapshot: "Snapshot", path: str) -> "ListedGuard | None":
        from sidecar.hooks.guards import listed_guard

        return listed_guard(self.pipeline, snapshot, path)
