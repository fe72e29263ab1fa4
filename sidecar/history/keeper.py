"""Every change to an archive: keeping, dropping, forgetting and expiring."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sidecar import files, locks
from sidecar.caller import Caller
from sidecar.history import index
from sidecar.history.archive import Archive, Listing, load, mark_of, save, shard_of, stamps_in
from sidecar.history.records import Commit, Exchange, Failure, Session
from sidecar.notes.secrets import redact

_EXPORTERS = ("specstory",)


class Keeper:
    """Changes an archive and its catalog together. `keeping` makes one.

    Files are written before the catalog, so what a killed process wrote is taken up by the next.
    """

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.catalog = archive.catalog()
        self._saved = msgspec.msgpack.encode(self.catalog)
        self._forgotten = archive.forgotten()
        self.damaged: list[Path] = []
        """The files that settling found missing or damaged."""

    def settle(self) -> None:
        """Make the catalog agree with the files, and remove what is damaged, forgotten or expired."""
        archive = self.archive
        for folder in (archive.folder, archive.sessions_folder, archive.commits_folder, archive.index_folder):
            for unfinished in folder.glob(".sidecar-*"):
                unfinished.unlink()
        self._list_sessions()
        self._list_shards()
        self._purge()
        visits = self.catalog.visits
        keeps_for_longer = archive.keep_days > self.catalog.keep_days
        for name, visit in list(visits.items()):
            has_lost_its_session = visit.session and visit.session not in self.catalog.sessions
            if has_lost_its_session or (keeps_for_longer and not visit.session):
                del visits[name]
        self.catalog = replace(self.catalog, keep_days=archive.keep_days)

    def save(self) -> None:
        """Save the catalog, if it has changed."""
        encoded = msgspec.msgpack.encode(self.catalog)
        if encoded != self._saved:
            save(self.archive.catalog_file, self.catalog)
            self._saved = encoded

    def update_index(self, caller: Caller) -> None:
        self.save()
        index.update(self.archive, self.catalog, caller)

    def keep_session(self, session: Session) -> bool:
        """Keep a session without its credentials and forgotten exchanges, and return whether any of it was left."""
        exchanges = self._remembered(session)
        if not exchanges:
            return False
        clean = replace(session, exchanges=tuple(map(_exchange_without_credentials, exchanges)))
        earlier = self.archive.session(session.id)
        merged = _merged(earlier, clean) if earlier else clean
        if merged != earlier:
            self._write_session(merged)
        return True

    def change_commits(self, added: Iterable[Commit] = (), gone: Collection[str] = ()) -> None:
        """Keep commits without their credentials, unless they were forgotten, and drop those with the hashes `gone`."""
        new: defaultdict[str, list[Commit]] = defaultdict(list)
        for commit in map(_commit_without_credentials, added):
            if not self._forgotten or self._forgotten.isdisjoint(_marks_of_commit(commit)):
                new[shard_of(commit.hash)].append(commit)
        dropped = set(gone)
        for name in {*new, *map(shard_of, dropped)}:
            commits = {commit.hash: commit for commit in chain(self.archive.shard(name), new[name])}
            kept = [commit for commit in commits.values() if commit.hash not in dropped]
            save(self.archive.commits_folder / name, kept)
            self.catalog.shards[name] = (files.stamp_of((self.archive.commits_folder / name).stat()), len(kept))

    def forget(self, records: Collection[Session | Commit]) -> None:
        """Remove sessions and commits for good. The index is gone until it is updated."""
        commits = [record for record in records if isinstance(record, Commit)]
        sessions = [record for record in records if isinstance(record, Session)]
        marks = {mark for commit in commits for mark in _marks_of_commit(commit)}
        for session in sessions:
            marks.update(self._marks_to_forget(session, also_going={other.id for other in sessions}))
        index.discard(self.archive)
        self.archive.mark_forgotten(marks)
        self._forgotten |= marks
        self.change_commits(gone=[commit.hash for commit in commits])
        self._purge()

    def _marks_to_forget(self, session: Session, also_going: Collection[str]) -> set[str]:
        """Return the marks of a session, its exports and its exchanges.

        A fork's copied exchanges are spared only if they plainly belong to a session that ended before it went on.
        """
        counted = self.catalog.counted_exchanges()
        own = counted.get(session.id, ())
        went_on_at = min((turn.at for turn in session.exchanges if mark_of(turn.id) in own), default=0)
        parents = [id for id in counted if id not in also_going and self.catalog.sessions[id].at <= went_on_at]
        spared = {mark for id in parents for mark in counted[id]}
        exchanges = {mark_of(exchange.id) for exchange in session.exchanges} - spared
        inherited_names = {name for id in parents for name in self.catalog.sessions[id].own_ids}
        exports = {_mark_of_export(name) for name in session.own_ids if name not in inherited_names}
        return {mark_of(session.id), *exchanges, *exports}

    def _remembered(self, session: Session) -> tuple[Exchange, ...]:
        """Return the exchanges of a session that have not been forgotten."""
        if self._is_forgotten(session.id, session.own_ids, is_export=session.agent in _EXPORTERS):
            return ()
        return tuple(exchange for exchange in session.exchanges if mark_of(exchange.id) not in self._forgotten)

    def _is_forgotten(self, id: str, own_ids: Iterable[str], *, is_export: bool) -> bool:
        exports_a_forgotten_one = is_export and not self._forgotten.isdisjoint(map(_mark_of_export, own_ids))
        return exports_a_forgotten_one or mark_of(id) in self._forgotten

    def _purge(self) -> None:
        """Remove the sessions that have expired and all that was forgotten, from the index first."""
        for id, listing in list(self.catalog.sessions.items()):
            is_forgotten = self._is_forgotten(id, listing.own_ids, is_export=listing.is_export)
            is_whole = self._forgotten.isdisjoint(listing.exchanges)
            if is_whole and not is_forgotten and not self.archive.has_expired(listing.at):
                continue
            index.discard(self.archive)
            session = self.archive.session(id)
            exchanges = self._remembered(session) if session else ()
            if session and exchanges:
                self._write_session(replace(session, exchanges=exchanges))
            else:
                files.remove(self.archive.sessions_folder / id)
                del self.catalog.sessions[id]

    def _write_session(self, session: Session) -> None:
        save(self.archive.sessions_folder / session.id, session)
        self._list(session)

    def _list(self, session: Session) -> None:
        earlier = self.catalog.sessions.get(session.id)
        self.catalog.sessions[session.id] = Listing(
            stamp=files.stamp_of((self.archive.sessions_folder / session.id).stat()),
            at=session.at,
            own_ids=session.own_ids,
            exchanges=tuple(mark_of(exchange.id) for exchange in session.exchanges),
            first_at=earlier.first_at if earlier else session.at,
            is_export=session.agent in _EXPORTERS,
        )

    def _list_sessions(self) -> None:
        listings = self.catalog.sessions
        stamps = stamps_in(self.archive.sessions_folder)
        for id in stamps.keys() | listings.keys():
            if id in listings and listings[id].stamp == stamps.get(id):
                continue
            file = self.archive.sessions_folder / id
            session = load(file, Session)
            if session and session.id == id:
                self._list(session)
            else:
                index.discard(self.archive)
                file.unlink(missing_ok=True)
                self.damaged.append(file)
                listings.pop(id, None)

    def _list_shards(self) -> None:
        shards = self.catalog.shards
        stamps = stamps_in(self.archive.commits_folder)
        for name in stamps.keys() | shards.keys():
            if name in shards and shards[name][0] == stamps.get(name):
                continue
            self.catalog.branches.clear()  # so that git is asked for what is missing
            commits = load(self.archive.commits_folder / name, list[Commit])
            if commits is None:
                index.discard(self.archive)
                (self.archive.commits_folder / name).unlink(missing_ok=True)
                self.damaged.append(self.archive.commits_folder / name)
                shards.pop(name, None)
            else:
                shards[name] = (stamps[name], len(commits))


@contextmanager
def keeping(archive: Archive, timeout: float = locks.LONGEST_WAIT) -> Iterator[Keeper]:
    """Lock an archive and settle it. Its catalog is saved at the end, however the work ends."""
    with archive.locked(timeout):
        keeper = Keeper(archive)
        keeper.settle()
        try:
            yield keeper
        finally:
            if archive.exists():
                keeper.save()


def _merged(earlier: Session, later: Session) -> Session:
    """Return a session as read again, with the exchanges that its transcript has lost since."""
    ids = {exchange.id for exchange in later.exchanges}
    lost = [exchange for exchange in earlier.exchanges if exchange.id not in ids]
    if not lost:
        return later
    in_order = sorted([*lost, *later.exchanges], key=lambda exchange: (exchange.at, exchange.number))
    numbered = (replace(exchange, number=number) for number, exchange in enumerate(in_order, in_order[0].number))
    return replace(later, at=max(earlier.at, later.at), exchanges=tuple(numbered))


def _mark_of_export(own_id: str) -> str:
    return mark_of(f"export {own_id}")


def _marks_of_commit(commit: Commit) -> tuple[str, str]:
    """Return a mark for a commit's hash, and one for what stays the same when it is rebased."""
    return mark_of(commit.hash), mark_of(f"{commit.at} {commit.message} {commit.files}")


def _commit_without_credentials(commit: Commit) -> Commit:
    return replace(commit, message=redact(commit.message), files=_names_without_credentials(commit.files))


def _exchange_without_credentials(exchange: Exchange) -> Exchange:
    failures = (Failure(command=redact(failed.command), output=redact(failed.output)) for failed in exchange.failures)
    return replace(
        exchange,
        typed=redact(exchange.typed),
        said=redact(exchange.said),
        commands=tuple(map(redact, exchange.commands)),
        files=_names_without_credentials(exchange.files),
        failures=tuple(failures),
    )


def _names_without_credentials(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of files without credentials. One look at them all nearly always shows that there is none."""
    listing = "\n".join(names)
    return names if redact(listing) == listing else tuple(map(redact, names))
