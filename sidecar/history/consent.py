"""What a person allows for one repository's past sessions: reading them, keeping them, and sending them somewhere."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sidecar import files, locks, text
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.notes.bundles import Bundles
from sidecar.record import Record
from sidecar.state.stores import State

if TYPE_CHECKING:
    from sidecar.history.transcripts.sources import Source


class Scope(Record):
    """The transcripts that a grant covers."""

    workspace: bool = False
    """Whether it covers all that agents write for this repository, later ones too."""
    paths: tuple[str, ...] = ()
    """The files and folders that the person named, as absolute paths."""

    @property
    def is_empty(self) -> bool:
        return not (self.workspace or self.paths)


class SendingNotice(Record):
    """What a person is told before their words first go to a destination."""

    destination: str
    text: str


class _Grants(Record):
    """What is stored for one repository."""

    repository: str = ""
    """Its key, for a person who opens the file."""
    reading: Scope | None = None
    """None until reading is allowed or withdrawn. Until then, the bookmarks of release 0.2.0 decide."""
    keeping: Scope = Scope()
    destinations: tuple[str, ...] = ()


class Consent:
    """One user's consent for a repository and its worktrees.

    It is a small file that only the user can read. Each question reads it afresh, so that a withdrawal holds at once in
    every running server, and no question creates a file. A file that cannot be read allows nothing.
    """

    def __init__(self, config: Config, state: State) -> None:
        self._config = config
        self._state = state
        self._key = repository_key(config)
        self.file = config.places.data / "consent" / f"{files.folder_name(self._key)}.json"

    @property
    def reading(self) -> Scope:
        """The transcripts that may be read when a call names none."""
        stored = self._stored().reading
        return self._carried_over() if stored is None else stored

    @property
    def keeping(self) -> Scope:
        """The transcripts whose words may be kept."""
        return self._stored().keeping

    @property
    def destinations(self) -> tuple[str, ...]:
        """The places to which prompts, or instruction files where it says so, may be sent with no further question."""
        return self._stored().destinations

    @property
    def may_read(self) -> bool:
        return not self.reading.is_empty

    @property
    def may_keep(self) -> bool:
        return not self.keeping.is_empty

    def may_send(self, destination: str) -> bool:
        return destination in self.destinations

    def readable_sources(self) -> list["Source"]:
        """Return the sources that may be read when a call names none."""
        from sidecar.history.transcripts import sources

        scope = self.reading
        own = sources.of_workspace(self._config) if scope.workspace else []
        named = sources.named(self._config, filter(os.path.exists, scope.paths))
        return list({source.name: source for source in [*own, *named]}.values())

    def allow_reading(self, paths: Iterable[str] = ()) -> None:
        """Allow these files and folders to be read, or with none, the repository's own transcripts."""
        with self._locked():
            self._store(replace(self._stored(), reading=self._widened(self.reading, list(paths))))

    def allow_keeping(self, paths: Iterable[str] = ()) -> None:
        """Allow these files and folders to be read and kept, or with none, the repository's own transcripts."""
        named = list(paths)
        with self._locked():
            reading = self._widened(self.reading, named)
            keeping = self._widened(self.keeping, named)
            self._store(replace(self._stored(), reading=reading, keeping=keeping))

    def allow_sending(self, destination: str) -> None:
        with self._locked():
            destinations = tuple(dict.fromkeys([*self.destinations, destination]))
            self._store(replace(self._stored(), destinations=destinations))

    def withdraw_reading(self) -> None:
        """Withdraw the consent to read and to send. What is kept has a consent of its own."""
        with self._locked():
            self._store(replace(self._stored(), reading=Scope(), destinations=()))

    def withdraw_keeping(self) -> None:
        if not self.may_keep:
            return
        with self._locked():
            self._store(replace(self._stored(), keeping=Scope()))

    def _widened(self, scope: Scope, paths: list[str]) -> Scope:
        if not paths:
            return replace(scope, workspace=True)
        absolute = [text.whole(str(self._config.path(path))) for path in paths]
        return replace(scope, paths=tuple(dict.fromkeys([*scope.paths, *absolute])))

    def _carried_over(self) -> Scope:
        """Return what `sidecar learn` of release 0.2.0 was asked to read here, as its bookmarks show."""
        bundles = Bundles(self._config)
        bookmarks = {bundle: self._state.lessons.bookmarks(bundle.key, "rules") for bundle in bundles}
        bookmarked = {source for of_bundle in bookmarks.values() for source in of_bundle}
        if not bookmarked:
            return Scope()
        from sidecar.history.transcripts import reading, sources

        # A personal bundle is every workspace's, so its bookmarks may all be another repository's.
        candidates = [source for source in sources.of_workspace(self._config) if source.name in bookmarked]
        has_read_here = any(any(reading.TranscriptReader().read(source)) for source in candidates)
        checkout = git.checkout_of(self._config.root) or self._config.root
        has_own_bookmarks = any(bookmarks[bundle] for bundle in bundles if bundle.root.is_relative_to(checkout))
        of_target = bookmarks[bundles.named(bundles.write_target_name)] if bundles.write_target_name else {}
        named = of_target.keys() - {source.name for source in candidates}
        return Scope(workspace=has_read_here or has_own_bookmarks, paths=tuple(sorted(filter(os.path.exists, named))))

    def _stored(self) -> _Grants:
        try:
            data = files.read_if_present(self.file)
            return _Grants() if data is None else msgspec.json.decode(data, type=_Grants)
        except (OSError, ValueError):
            return _Grants(reading=Scope())

    def _store(self, grants: _Grants) -> None:
        encoded = msgspec.json.encode(replace(grants, repository=text.whole(self._key)))
        files.replace(self.file, encoded, mode=0o600)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the file against other processes, so that no grant or withdrawal is lost."""
        if not files.can_write(self.file.parent):
            raise Refusal("read_only", f"Consent cannot be recorded, since {self.file} cannot be written here.")
        self._config.places.data.mkdir(0o700, parents=True, exist_ok=True)
        self.file.parent.mkdir(0o700, exist_ok=True)
        with locks.lock(self.file.with_suffix(".lock"), locks.LONGEST_WAIT):
            yield


def of(config: Config, state: State) -> Consent:
    """Return the consent for the repository that `config` belongs to."""
    return Consent(config, state)


def repository_key(config: Config) -> str:
    """Return a name that is the same in every worktree of a repository. Outside git, `git init` would not change it."""
    root = Path(os.path.realpath(config.root))
    checkout = git.checkout_of(root)
    return str(git.common_directory(checkout) if checkout else root / ".git")
