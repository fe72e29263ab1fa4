"""Bundles: folders of notes that are read in place, and which of them a ref or a call means."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from sidecar.config import git
from sidecar.config.load import Config, suggestion
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import Refusal
from sidecar.files import Stamp, stamp_of
from sidecar.notes import note, refs, scopes
from sidecar.notes.scan import Admission, Scan, scan
from sidecar.record import Record
from sidecar.text import fold


@dataclass(frozen=True)
class Bundle:
    """One folder of notes with its rights. It finds and reads files, follows no symlink, and never writes."""

    name: str
    root: Path
    writable: bool = True
    explicit: bool = False
    trusted: bool = True
    exclude: tuple[str, ...] = ()
    cue_file: Path | None = None
    """Where the cues of its notes are kept, for a read-only bundle in a trusted workspace. It may not exist yet."""
    upstream: str | None = None
    """For a bundle from git, its key. It takes proposals, which are exported and not accepted."""

    @cached_property
    def key(self) -> str:
        """What the bundle's history is filed under. Its name will not do: every repository has a `project`."""
        return self.upstream or git.identity(self.root)

    @cached_property
    def pins_by_default(self) -> bool:
        return self.root.as_posix().endswith(tuple(f"/{folder}" for folder in scopes.ALWAYS_BY_DEFAULT))

    def ref(self, path: str) -> str:
        return f"{self.name}//{refs.name_of(path)}"

    def scan(self) -> Scan:
        return scan(self.root, self.exclude)

    def admits(self, path: str) -> bool:
        """Whether a regular file at `path` is, or would be, a note of this bundle."""
        return Admission(self.root, self.exclude).admits(path) and self.is_direct(path)

    def is_direct(self, path: str) -> bool:
        """Whether no symlink lies on the way to `path`."""
        parts = path.split("/")
        return not any(os.path.islink(os.path.join(self.root, *parts[:depth])) for depth in range(1, len(parts) + 1))

    def find(self, name: str) -> str | None:
        """The path of the note with this name. Letter case and Unicode form matter only to break a tie."""
        for path in self.matches(refs.spellings(name)):
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(self.root):
                raise Refusal("invalid_ref", f"{self.name}//{name} is a link that leads out of its bundle.")
            if self.admits(path := real.relative_to(self.root).as_posix()):
                return path
        return None

    def is_occupied(self, path: str) -> bool:
        """A name that differs only by case is taken too, since the bundle may be cloned to a disk that ignores it."""
        return os.path.lexists(f"{self.root}/{path}") or any(self.matches(refs.spellings(refs.name_of(path))))

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if no regular file is there. Nothing is read through a symlink."""
        return read_file(f"{self.root}/{path}") if self.is_direct(path) else None

    def matches(self, spellings: list[str]) -> Iterator[str]:
        """The files that have these paths: exactly, and then but for letter case and Unicode form."""
        yield from (path for path in spellings if os.path.isfile(f"{self.root}/{path}"))
        for spelling in spellings:
            found = [""]
            for part in map(fold, spelling.split("/")):
                found = [f"{at}{each}/" for at in found for each in _names(f"{self.root}/{at}").get(part, ())]
            yield from (path[:-1] for path in sorted(found) if os.path.isfile(f"{self.root}/{path[:-1]}"))


def read_file(path: Path | str) -> bytes | None:
    """At most one byte past the size limit, so that a huge file is refused without being loaded."""
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, os.O_RDONLY | flags)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(descriptor, "rb", closefd=False) as stream:
            return stream.read(note.MAX_BYTES + 1 if status.st_size > note.MAX_BYTES else -1)
    finally:
        os.close(descriptor)


def _names(folder: str) -> dict[str, list[str]]:
    try:
        return _names_at(folder, stamp_of(os.stat(folder)))
    except OSError:
        return {}


@lru_cache(maxsize=16)
def _names_at(folder: str, stamp: Stamp) -> dict[str, list[str]]:
    """A folder's entries by their folded names."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(fold(name), []).append(name)
    return names


class Located(Record):
    """A note's file."""

    bundle: Bundle
    path: str
    heading: str = ""

    @property
    def ref(self) -> str:
        return self.bundle.ref(self.path)

    def read(self) -> bytes:
        data = self.bundle.read(self.path)
        if data is None:
            raise Refusal("not_found", f"{self.ref} is gone.")
        note.check_size(len(data), self.ref)
        return data


class Bundles:
    """The bundles of one configuration. Methods ask it which bundle or note a name means, and it refuses to guess."""

    def __init__(self, config: Config) -> None:
        settings = config.settings
        roots = [Path(each.path) for name, each in settings.bundles.items() if name not in config.untrusted_bundles]
        self.cue_file = config.root / CUE_FILE_NAME if config.trusted else None
        self._by_name = {
            name: Bundle(
                name,
                Path(each.path),
                writable=each.writable and name not in config.untrusted_bundles,
                explicit=each.delivery == "explicit",
                trusted=name not in config.untrusted_bundles,
                exclude=(*each.exclude, *_nested(Path(each.path), roots)),
                cue_file=None if each.writable else self.cue_file,
                upstream=each.upstream,
            )
            for name, each in settings.bundles.items()
        }
        self._unclear_file = config.workspace.file if config.workspace and config.write_target_is_unclear else None
        by_trust = sorted(self, key=lambda bundle: not bundle.trusted)
        self.default_name = settings.default_bundle or next((bundle.name for bundle in by_trust), None)
        self.write_target_name = settings.default_write_target or self.default_name

    def __iter__(self) -> Iterator[Bundle]:
        return iter(self._by_name.values())

    @cached_property
    def by_key(self) -> dict[str, Bundle]:
        """Where two names share a history, as two worktrees do, the default or else the first one stands for it."""
        by_rank = sorted(self, key=lambda bundle: bundle.name != self.write_target_name)
        return {bundle.key: bundle for bundle in reversed(by_rank)}

    def named(self, name: str) -> Bundle:
        if bundle := self._by_name.get(name):
            return bundle
        known = f"The bundles are: {', '.join(self._by_name)}." if self._by_name else "Run: sidecar init"
        raise Refusal("not_found", f"There is no bundle `{name}`.{suggestion(name, self._by_name)}", known)

    def selected(self, name: str | None) -> list[Bundle]:
        return list(self) if name is None else [self.named(name)]

    def in_ref(self, ref: refs.Ref | None, name: str | None) -> list[Bundle]:
        """The bundles that a ref and a call's `bundle` both allow."""
        if ref and ref.bundle and name not in (None, ref.bundle):
            raise Refusal("wrong_bundle", f"{ref.bundle}//{ref.name} is not in the bundle {name}.")
        return self.selected(ref.bundle if ref and ref.bundle else name)

    def write_target(self, name: str | None, *targets: refs.Ref) -> Bundle:
        """The bundle that a write goes to. A bad choice is an error, never a step to the next choice."""
        chosen = sorted({each for each in (name, *(ref.bundle for ref in targets)) if each is not None})
        if len(chosen) > 1:
            raise Refusal(
                "wrong_bundle",
                f"The call names the bundles {' and '.join(chosen)}, and can write to only one.",
                "Make the bundle and the refs agree.",
            )
        if not chosen and self._unclear_file:
            message = f"{self._unclear_file} would choose where this goes, but that is not trusted or cannot be read."
            raise Refusal("read_only", message, "Run `sidecar trust`, or name a bundle with --bundle.")
        name = chosen[0] if chosen else self.write_target_name
        if name is None:
            raise Refusal("not_found", "No bundle is set up.", "Run `sidecar init`, or pass --bundle FOLDER.")
        return bundle if (bundle := self.named(name)).upstream else writable(bundle)

    def locate(self, ref: str, bundle: str | None = None) -> Located:
        """The note that a ref means to a reader: in the default bundle, or else in just one of the others."""
        parsed = refs.parse(ref)
        if parsed.bundle or bundle:
            return self.locate_in(self.in_ref(parsed, bundle)[0], parsed)
        default = self._by_name.get(self.default_name or "")
        if default and (found := _find(default, parsed.name)):
            return found
        others = self._holders(parsed.name, besides=default)
        if len(others) > 1:
            choices = ", ".join(each.ref for each in others)
            raise Refusal("ambiguous", f"{ref} is in several bundles.", f"Name one of: {choices}")
        if not others:
            raise Refusal("not_found", f"There is no note {ref}.", "Look for it with: sidecar search")
        return others[0]

    def holding(self, file: str) -> Located | None:
        """The note that a real path is, or would be once it is saved."""
        for bundle in self:
            if Path(file).is_relative_to(bundle.root) and bundle.admits(
                path := Path(file).relative_to(bundle.root).as_posix()
            ):
                return Located(bundle, path)
        return None

    def locate_in(self, bundle: Bundle, ref: refs.Ref) -> Located:
        if found := _find(bundle, ref.name):
            return found
        elsewhere = " or ".join(each.ref for each in self._holders(ref.name, besides=bundle))
        hint = f"Did you mean {elsewhere}?" if elsewhere else "Look for it with: sidecar search"
        raise Refusal("not_found", f"There is no note {ref.name} in the bundle {bundle.name}.", hint)

    def _holders(self, name: str, besides: Bundle | None) -> list[Located]:
        return [found for bundle in self if bundle is not besides and (found := _find(bundle, name))]


def paths_for(ref: refs.Ref | None, bundles: Iterable[Bundle]) -> set[str]:
    """Where the note is, was or will be in any of these bundles. No ref gives none."""
    if ref is None:
        return set()
    return {*refs.spellings(ref.name), *filter(None, (bundle.find(ref.name) for bundle in bundles))}


def writable(bundle: Bundle) -> Bundle:
    if bundle.writable:
        return bundle
    hint = "Choose another with --bundle." if bundle.trusted else "Trust its workspace with: sidecar trust"
    hint = "Propose the change, and then run: sidecar proposal export" if bundle.upstream else hint
    raise Refusal("read_only", f"The bundle {bundle.name} is read-only.", hint)


def _find(bundle: Bundle, name: str) -> Located | None:
    for stem, heading in refs.readings(name):
        if path := bundle.find(stem):
            return Located(bundle, path, heading)
    return None


def _nested(root: Path, roots: list[Path]) -> list[str]:
    """Patterns for the bundles inside this one: a note has one ref, and its nearest bundle's rights."""
    inner = [each.relative_to(root).as_posix() for each in roots if each != root and each.is_relative_to(root)]
    return ["/" + re.sub(r"[*?\[\]\\]", r"\\\g<0>", path) + "/" for path in sorted(inner)]
