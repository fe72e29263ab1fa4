"""Notices when the queue changes, whichever process changed it."""

from sidecar.api.proposals import QueueChanged
from sidecar.api.service import Service
from sidecar.state import events, proposals


class QueueWatch:
    def __init__(self, service: Service) -> None:
        self._service, self._since = service, service.timestamp()
        self._seen: int | None = None

    def poll(self) -> QueueChanged | None:
        database, keys = self._service.database, self._service.bundles.by_key
        if not database.exists():
            return None
        with database.read() as db:
            if (newest := events.newest(db)) == self._seen:
                return None
            news = events.find(db, keys, after=self._seen or 0, since=None if self._seen else self._since)
            self._seen = newest
            if any(event.type.startswith(("proposal_", "bundle_")) for event in news):
                return QueueChanged(proposals.count_pending(db, keys))
        return None
