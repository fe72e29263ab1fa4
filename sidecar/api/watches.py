"""What a server watches on its client's behalf. Each `poll` gives a notification, or None if there is no news."""

from pathlib import Path
from typing import Annotated, Literal

from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.background import stamps
from sidecar.notes import sources
from sidecar.record import Record
from sidecar.state.queue import EventFilter, Unreachable

_MOST_CHECKED = 1_000
WorkspaceFolder = Annotated[str | None, doc("Its URI, for any folder but the first.")]
Subject = Literal["settings", "notes", "sources", "feedback", "deliveries"]


class QueueChanged(Record):
    """The queue has changed, in this process or another, or a pending proposal has become stale or fresh."""

    pending: int
    workspace_folder: WorkspaceFolder = None


class StateChanged(Record):
    """Something that a view may show has changed. Sent if the client has `experimental.sidecarViews`."""

    changed: Annotated[list[Subject], doc("`sources` are the files that notes describe. `settings` include trust.")]
    workspace_folder: WorkspaceFolder = None


class QueueWatch:
    """Watches for changes to the queue, whichever process made them."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._since = service.timestamp()
        self._seen: int | None = None

    def poll(self) -> QueueChanged | None:
        state = self._service.state
        keys = self._service.bundles.by_key
        try:
            if not state.queue.exists():
                return None
            newest = state.queue.newest_event()
        except Unreachable:  # the listener wakes this when the database is back
            return None
        if newest == self._seen:
            return None
        state.sync()
        unseen = EventFilter(after=self._seen) if self._seen else EventFilter(after=0, since=self._since)
        news = state.queue.events(keys, unseen)
        was_restored = newest < (self._seen or 0)
        self._seen = newest
        has_changed = was_restored or any(event.type.startswith(("proposal_", "bundle_")) for event in news)
        return QueueChanged(state.queue.count_pending(keys)) if has_changed else None


class StalenessWatch:
    """Watches for a change to the notes that makes one of the oldest pending proposals stale, or fresh again."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._versions: object = None
        self._stale: set[str] | None = None

    def poll(self) -> QueueChanged | None:
        service = self._service
        versions = self._service.library.versions()
        if versions == self._versions or None in versions:
            return None
        stale_before = self._stale
        self._stale = set()
        self._versions = versions
        count = service.state.queue.count_pending(service.bundles.by_key)
        if not count:
            return None
        from sidecar.review.decisions import staleness

        pending = service.queue.find(service.bundles, statuses=["pending"], limit=_MOST_CHECKED)
        self._stale = {proposal.id for proposal in pending if staleness(service.queue, proposal)}
        if stale_before is None:  # the first poll has nothing to compare with
            return None
        was_stale = stale_before & {proposal.id for proposal in pending}
        return QueueChanged(count) if self._stale != was_stale else None


class StateWatch:
    """Watches the notes, their sources, feedback and deliveries, for a client that shows them.

    New settings get a new watch, whose first poll says that everything has changed.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen: dict[Subject, object] = {}
        self._sources: list[Path] = []

    def signal(self) -> object:
        """Return something that changes whenever a poll may have news."""
        return self._service.library.versions(), self._service.state.signal(), stamps(self._sources)

    def poll(self) -> StateChanged | None:
        service = self._service
        versions = service.library.versions()
        if versions != self._seen.get("notes") and None not in versions:
            self._sources = self._named_sources()
        latest: dict[Subject, object] = {
            "settings": service.config,
            "notes": versions,
            "sources": stamps(self._sources),
            "feedback": [service.state.queue.feedback_version(key) for key in service.bundles.by_key],
            "deliveries": service.state.deliveries.newest_receipt(),
        }
        changed = [subject for subject, value in latest.items() if value != self._seen.get(subject)]
        self._seen = latest
        return StateChanged(changed=changed) if changed else None

    def _named_sources(self) -> list[Path]:
        """Return the files of the workspace that any note names as a source."""
        root = self._service.config.root
        named = {
            source
            for snapshot in self._service.library.snapshots()
            for facts in snapshot.facts.values()
            for source, _ in facts.sources
        }
        inside = [sources.within(root, source) for source in sorted(named)]
        return [root / path for path in inside if path]
