"""The stores of one user, which is all that the rest of the program sees of `state`."""

from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.clock import Clock
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.problems import Problem
from sidecar.state.counts import Counts
from sidecar.state.database import Database
from sidecar.state.deliveries import Deliveries
from sidecar.state.drafts import Drafts
from sidecar.state.exports import Exports
from sidecar.state.journal import Journal
from sidecar.state.ledger import Ledger
from sidecar.state.lessons import LessonStore
from sidecar.state.queue import QueueStore
from sidecar.state.sqlite_queue import SqliteQueue
from sidecar.state.tasks import TaskStore
from sidecar.state.writes import Writes

if TYPE_CHECKING:
    from sidecar.state.team_queue import TeamQueue


class State:
    """All the stores of one user. Each `Service` makes one.

    It opens nothing until it is used, and reading creates no file. Each store opens its own transactions, so no
    caller holds a connection.
    """

    def __init__(self, config: Config, now: Clock) -> None:
        database = Database(config.places.data / "state.db")
        self._database = database
        self._team = _team_queue(config, database, now)
        self.queue: QueueStore = self._team or SqliteQueue(database)
        self.deliveries = Deliveries(database, config.settings.receipts, now)
        self.counts = Counts(database, now)
        self.journal = Journal(database)
        self.writes = Writes(database)
        self.ledger = Ledger(database)
        self.tasks = TaskStore(database)
        self.lessons = LessonStore(database)
        self.drafts = Drafts(database)
        self.exports = Exports(database)

    @property
    def has_team(self) -> bool:
        """Whether any bundle here uses a team's queue."""
        return self._team is not None

    def exists(self) -> bool:
        """Whether anything has ever been stored."""
        return self._database.exists()

    def signal(self) -> object:
        """Return a value that changes when any process stores something."""
        return self._database.signal(), self.queue.count_notifications()

    def sync(self) -> list[Problem]:
        """Catch up with what other machines have stored, and return the queue's problems."""
        self.queue.sync()
        return self.problems()

    def problems(self) -> list[Problem]:
        """Return what is amiss with the team's queue."""
        return self.queue.problems()

    def require_team(self) -> "TeamQueue":
        """Return the team's queue, for the methods that mean nothing without one. Refuse if there is none."""
        if self._team is None:
            hint = "Set `queue.url`, and list its `id` in `queue.ids`."
            raise Refusal("refused", "No bundle here uses a team's queue.", hint)
        return self._team

    def prune(self) -> None:
        """Delete the bytes that no proposal of any status refers to, nor any unfinished write."""
        with self._database.write(durable=False, timeout=0) as db:
            db.execute(
                """DELETE FROM blobs WHERE hash NOT IN (
                       SELECT base_hash FROM proposals WHERE base_hash NOT NULL
                       UNION SELECT content_hash FROM proposals WHERE content_hash NOT NULL
                       UNION SELECT atom FROM journal, json_tree(intent) WHERE atom NOT NULL)"""
            )

    def lock_file(self, name: str) -> Path:
        """Return the file to lock for work that one process at a time may do, and that outlasts a transaction."""
        return self._database.path.parent / "locks" / name

    def close(self) -> None:
        self._database.close()

    def bundle_keys(self) -> list[str]:
        """Return the key of every bundle for which something is stored here."""
        selects = " UNION ".join(f"SELECT DISTINCT bundle FROM {table}" for table in self._tables())
        return [key for (key,) in self._database.rows(f"{selects} ORDER BY 1") if key]

    def rekey_bundle(self, old: str, new: str, root: str) -> None:
        """Move all that is stored under one key to another. Unfinished writes are then settled against `root`."""
        tables = self._tables()
        with self._database.write() as db:
            changed = "json_set(intent, '$.root', ?, '$.proposal.bundle', ?, '$.event.bundle', ?)"
            db.execute(f"UPDATE journal SET intent = {changed} WHERE bundle = ?", (root, new, new, old))
            rekeyed = """replace(item, '"bundle":' || json_quote(?1), '"bundle":' || json_quote(?2))"""
            for table in ("outbox", "team_sent"):
                db.execute(f"UPDATE {table} SET item = {rekeyed} WHERE bundle = ?1", (old, new))
            for table in tables:
                db.execute(f"UPDATE OR REPLACE {table} SET bundle = ? WHERE bundle = ?", (new, old))

    def _tables(self) -> list[str]:
        """Return the tables with a `bundle` column. The database is asked, so that a later version's count too."""
        query = """SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
                   WHERE t.type = 'table' AND c.name = 'bundle'"""
        return [f'"{name}"' for (name,) in self._database.rows(query)]


def _team_queue(config: Config, database: Database, now: Clock) -> "TeamQueue | None":
    """Return the team's queue, or None if no bundle here is shared."""
    settings = config.settings.queue
    shared = [bundle for bundle in config.settings.bundles.values() if bundle.id in settings.ids]
    if not (settings.url and shared):
        return None
    from sidecar.state.team_queue import TeamQueue

    shared_ids = {bundle.upstream or git.identity(Path(bundle.path)): str(bundle.id) for bundle in shared}
    return TeamQueue(database, settings, shared_ids, now)
