"""What a server watches on its client's behalf. Each `poll` gives a notification, or None if there is no news."""

from typing import Annotated

from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.record import Record
from sidecar.state.queue import EventFilter, Unreachable

_MOST_CHECKED = 1_000
WorkspaceFolder = Annotated[str | None, doc("Its URI, for any folder but the first.")]


class QueueChanged(Record):
    """The queue has changed, in this process or another, or a pending proposal has become stale or fresh."""

    pending: int
    workspace_folder: WorkspaceFolder = None


class StateChanged(Record):
    """Settings, notes, deliveries or feedback have changed. Sent if the client has `experimental.sidecarViews`."""

    workspace_folder: WorkspaceFolder = None


class QueueWatch:
    """Notices when the queue changes, whichever process changed it."""

    def __init__(self, service: Service) -> None:
        self._service, self._since = service, service.timestamp()
        self._seen: int | None = None

    def poll(self) -> QueueChanged | None:
        state, keys = self._service.state, self._service.bundles.by_key
        try:
            if not state.queue.exists() or (newest := state.queue.newest_event()) == self._seen:
                return None
        except Unreachable:  # the listener wakes this when the database is back
            return None
        state.sync()
        news = state.queue.events(keys, EventFilter(after=self._seen or 0, since=None if self._seen else self._since))
        self._seen = newest
        has_changed = any(event.type.startswith(("proposal_", "bundle_")) for event in news)
        return QueueChanged(state.queue.count_pending(keys)) if has_changed else None


class StalenessWatch:
    """Notices when a change to the notes makes one of the oldest pending proposals stale, or fresh again."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._versions: object = None
        self._stale: set[str] | None = None

    def poll(self) -> QueueChanged | None:
        service, versions = self._service, self._service.library.versions()
        if versions == self._versions or None in versions:
            return None
        before, self._stale, self._versions = self._stale, set(), versions
        if not (count := service.state.queue.count_pending(service.bundles.by_key)):
            return None
        from sidecar.review.decisions import staleness

        pending = service.queue.find(service.bundles, statuses=["pending"], limit=_MOST_CHECKED)
        self._stale = {each.id for each in pending if staleness(service.queue, each)}
        was_stale = self._stale if before is None else before & {each.id for each in pending}
        return QueueChanged(count) if self._stale != was_stale else None


class StateWatch:
    """For a client that shows the status, deliveries or doubts. Its first poll always has news."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen: object = None

    def poll(self) -> StateChanged | None:
        service, state = self._service, self._service.state
        feedback = [state.queue.feedback_version(key) for key in service.bundles.by_key]
        seen, self._seen = self._seen, (service.library.versions(), feedback, state.deliveries.newest_receipt())
        return None if seen == self._seen else StateChanged()
