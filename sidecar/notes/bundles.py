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
from sidecar.notes.scan import Admission, Scan, scan, scan_file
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
    """The workspace's common cue file, for a read-only bundle in a trusted workspace. It need not exist."""
    upstream: str | None = None
    """For a bundle from git, its key. It takes proposals, which are exported and not accepted."""
    only_file: str | None = None
    """For a bundle that is a single file, that file's name. Nothing else in `root` belongs to it."""

    @property
    def location(self) -> Path:
        """The folder or the single file that its settings name."""
        return self.root / self.only_file if self.only_file else self.root

    @property
    def form(self) -> str:
        """The word for what is at its location."""
        return "file" if self.only_file else "folder"

    def exists(self) -> bool:
        return os.path.isfile(self.location) if self.only_file else os.path.isdir(self.root)

    @cached_property
    def key(self) -> str:
        """The key under which the bundle's state is stored. Its name will not do: many are called `project`."""
        return self.upstream or git.identity(self.location)

    @cached_property
    def pins_by_default(self) -> bool:
        """Whether this is a folder or file of rules that always apply unless they say otherwise."""
        return self.location.as_posix().endswith(tuple(f"/{folder}" for folder in scopes.ALWAYS_BY_DEFAULT))

    def ref(self, path: str) -> str:
        return f"{self.name}//{refs.name_of(path)}"

    def scan(self) -> Scan:
        return scan_file(self.location) if self.only_file else scan(self.root, self.exclude)

    def admits(self, path: str) -> bool:
        """Whether a regular file at `path` is, or would be, a note of this bundle."""
        if self.only_file:
            return path == self.only_file and self.is_direct(path)
        return Admission(self.root, self.exclude).admits(path) and self.is_direct(path)

    def is_direct(self, path: str) -> bool:
        """Whether no symlink lies on the way to `path`."""
        parts = path.split("/")
        return not any(os.path.islink(os.path.join(self.root, *parts[:depth])) for depth in range(1, len(parts) + 1))

    def find(self, name: str) -> str | None:
        """Return the path of the note with this name. Letter case and Unicode form matter only to break a tie."""
        for path in self.matches(refs.spellings(name)):
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(self.root):
                raise Refusal("invalid_ref", f"{self.name}//{name} is a link that leads out of its bundle.")
            real_path = real.relative_to(self.root).as_posix()
            if self.admits(real_path):
                return real_path
        return None

    def is_occupied(self, path: str) -> bool:
        """Whether a path is taken, even in another letter case, since a clone's disk may ignore case."""
        return os.path.lexists(f"{self.root}/{path}") or any(self.matches(refs.spellings(refs.name_of(path))))

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if no regular file is there. Nothing is read through a symlink."""
        return read_file(f"{self.root}/{path}") if self._may_hold(path) and self.is_direct(path) else None

    def matches(self, spellings: list[str]) -> Iterator[str]:
        """Yield the files that have these paths: exactly at first, and then ignoring letter case and Unicode form."""
        yield from filter(self._is_file, spellings)
        for spelling in spellings:
            yield from filter(self._is_file, self._paths_like(spelling))

    def _paths_like(self, spelling: str) -> list[str]:
        """Return the existing paths that differ from this one at most in letter case and Unicode form."""
        prefixes = [""]
        for part in map(fold, spelling.split("/")):
            prefixes = [
                f"{prefix}{name}/" for prefix in prefixes for name in _names(f"{self.root}/{prefix}").get(part, ())
            ]
        return [prefix.removesuffix("/") for prefix in sorted(prefixes)]

    def _is_file(self, path: str) -> bool:
        return self._may_hold(path) and os.path.isfile(f"{self.root}/{path}")

    def _may_hold(self, path: str) -> bool:
        return self.only_file in (None, path)


def is_single_file(location: Path) -> bool:
    """Whether a bundle's `path` names one Markdown file, which may be missing for now, rather than a folder."""
    return refs.is_markdown(location.name) and not os.path.isdir(location)


def read_file(path: Path | str) -> bytes | None:
    """Return a regular file's bytes, or None if there is none.

    A file that is over a note's size limit when opened is read to one byte past it, which is enough to refuse it.
    """
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, os.O_RDONLY | flags)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return None
        is_too_large = status.st_size > note.MAX_BYTES
        with open(descriptor, "rb", closefd=False) as stream:
            # Asking for the limit every time would allocate that much for each small note.
            return stream.read(note.MAX_BYTES + 1 if is_too_large else -1)
    finally:
        os.close(descriptor)


def _names(folder: str) -> dict[str, list[str]]:
    """Return a folder's entries by their folded names."""
    try:
        return _names_at(folder, stamp_of(os.stat(folder)))
    except OSError:
        return {}


@lru_cache(maxsize=16)
def _names_at(folder: str, stamp: Stamp) -> dict[str, list[str]]:
    """List a folder for `_names`. `stamp` is only there to renew the cache when the folder changes."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(fold(name), []).append(name)
    return names


class Located(Record):
    """Where a note is: its bundle, its file, and the heading that its ref named, if any."""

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
        self.cue_file = config.root / CUE_FILE_NAME if config.trusted else None
        trusted_roots = [
            Path(bundle.path) for name, bundle in settings.bundles.items() if name not in config.untrusted_bundles
        ]
        self._by_name: dict[str, Bundle] = {}
        for name, declared in settings.bundles.items():
            location = Path(declared.path)
            is_file = is_single_file(location)
            is_writable = declared.writable and not is_file
            is_trusted = name not in config.untrusted_bundles
            self._by_name[name] = Bundle(
                name=name,
                root=location.parent if is_file else location,
                writable=is_writable and is_trusted,
                explicit=declared.delivery == "explicit",
                trusted=is_trusted,
                exclude=(*declared.exclude, *_nested_patterns(location, trusted_roots)),
                cue_file=None if is_writable else self.cue_file,
                upstream=declared.upstream,
                only_file=location.name if is_file else None,
            )
        self._unclear_file = config.workspace.file if config.workspace and config.write_target_is_unclear else None
        self._is_file_broken = config.is_workspace_broken
        trusted_first = sorted(self, key=lambda bundle: not bundle.trusted)
        self.default_name = settings.default_bundle or next((bundle.name for bundle in trusted_first), None)
        self.write_target_name = settings.default_write_target or self.default_name

    def __iter__(self) -> Iterator[Bundle]:
        return iter(self._by_name.values())

    @cached_property
    def by_key(self) -> dict[str, Bundle]:
        """The bundles by key. Of several with one key, as in two worktrees, the write target or the first counts."""
        by_rank = sorted(self, key=lambda bundle: bundle.name != self.write_target_name)
        return {bundle.key: bundle for bundle in reversed(by_rank)}

    def named(self, name: str) -> Bundle:
        if bundle := self._by_name.get(name):
            return bundle
        known = f"The bundles are: {', '.join(self._by_name)}." if self._by_name else "Run: sidecar init"
        raise Refusal("not_found", f"There is no bundle `{name}`.{suggestion(name, self._by_name)}", known)

    def selected(self, name: str | None) -> list[Bundle]:
        """Return the bundle with this name, or all of them if there is no name."""
        return list(self) if name is None else [self.named(name)]

    def in_ref(self, ref: refs.Ref | None, name: str | None) -> list[Bundle]:
        """Return the bundles that a ref and a call's `bundle` both allow."""
        if ref and ref.bundle and name not in (None, ref.bundle):
            raise Refusal("wrong_bundle", f"{ref.bundle}//{ref.name} is not in the bundle {name}.")
        return self.selected(ref.bundle if ref and ref.bundle else name)

    def write_target(self, name: str | None, *targets: refs.Ref) -> Bundle:
        """Return the bundle that a write goes to. A bad choice is an error, never a step to the next choice."""
        mentioned = {name, *(ref.bundle for ref in targets)}
        chosen = sorted(choice for choice in mentioned if choice is not None)
        if len(chosen) > 1:
            raise Refusal(
                "wrong_bundle",
                f"The call names the bundles {' and '.join(chosen)}, and can write to only one.",
                "Make the bundle and the refs agree.",
            )
        if not chosen and self._unclear_file:
            fault = "it cannot be read" if self._is_file_broken else "that is not trusted"
            remedy = "Mend what `sidecar doctor` names in it" if self._is_file_broken else "Run `sidecar trust`"
            message = f"{self._unclear_file} would choose where this goes, but {fault}."
            raise Refusal("read_only", message, f"{remedy}, or name a bundle with --bundle.")
        name = chosen[0] if chosen else self.write_target_name
        if name is None:
            raise Refusal("not_found", "No bundle is set up.", "Run `sidecar init`, or pass --bundle FOLDER.")
        bundle = self.named(name)
        if bundle.upstream:  # it is read-only, but takes proposals
            return bundle
        return writable(bundle)

    def locate(self, ref: str, bundle: str | None = None) -> Located:
        """Return the note that a ref means to a reader: in the default bundle, or else in just one of the others."""
        parsed = refs.parse(ref)
        if parsed.bundle or bundle:
            return self.locate_in(self.in_ref(parsed, bundle)[0], parsed)
        default = self._by_name.get(self.default_name or "")
        found = _find(default, parsed.name) if default else None
        if found:
            return found
        others = self._holders(parsed.name, besides=default)
        if len(others) > 1:
            choices = ", ".join(other.ref for other in others)
            raise Refusal("ambiguous", f"{ref} is in several bundles.", f"Name one of: {choices}")
        if not others:
            raise Refusal("not_found", f"There is no note {ref}.", "Look for it with: sidecar search")
        return others[0]

    def holding(self, file: str) -> Located | None:
        """Return the note that a real path is, or would be once it is saved."""
        for bundle in self:
            if not Path(file).is_relative_to(bundle.root):
                continue
            path = Path(file).relative_to(bundle.root).as_posix()
            if bundle.admits(path):
                return Located(bundle, path)
        return None

    def locate_in(self, bundle: Bundle, ref: refs.Ref) -> Located:
        """Return the note that a ref means in one bundle. The refusal names any other bundle that has it."""
        if found := _find(bundle, ref.name):
            return found
        elsewhere = " or ".join(other.ref for other in self._holders(ref.name, besides=bundle))
        hint = f"Did you mean {elsewhere}?" if elsewhere else "Look for it with: sidecar search"
        raise Refusal("not_found", f"There is no note {ref.name} in the bundle {bundle.name}.", hint)

    def _holders(self, name: str, besides: Bundle | None) -> list[Located]:
        """Return the notes with this name in all bundles but one."""
        found = (_find(bundle, name) for bundle in self if bundle is not besides)
        return [located for located in found if located]


def paths_for(ref: refs.Ref | None, bundles: Iterable[Bundle]) -> set[str]:
    """Return the paths at which a note is, was or will be in any of these bundles. No ref gives none."""
    if ref is None:
        return set()
    return {*refs.spellings(ref.name), *filter(None, (bundle.find(ref.name) for bundle in bundles))}


def writable(bundle: Bundle, is_chosen: bool = True) -> Bundle:
    """Return the bundle, or refuse if it is read-only. `is_chosen` says that another bundle would do as well."""
    if bundle.writable:
        return bundle
    if bundle.upstream:
        hint = "Propose the change, and then run: sidecar proposal export"
    elif bundle.trusted and is_chosen:
        hint = "Choose another with --bundle."
    elif bundle.trusted:
        hint = "To change its notes here, set writable = true for it in the settings."
    else:
        hint = "Trust its workspace with: sidecar trust"
    raise Refusal("read_only", f"The bundle {bundle.name} is read-only.", hint)


def _find(bundle: Bundle, name: str) -> Located | None:
    for stem, heading in refs.readings(name):
        if path := bundle.find(stem):
            return Located(bundle, path, heading)
    return None


def _nested_patterns(root: Path, roots: list[Path]) -> list[str]:
    """Return patterns that exclude the bundles inside this one, so that a note belongs only to its nearest bundle."""
    inner = [other.relative_to(root).as_posix() for other in roots if other != root and other.is_relative_to(root)]
    return [exact_pattern(path) if refs.is_markdown(path) else f"{exact_pattern(path)}/" for path in sorted(inner)]


def exact_pattern(path: str) -> str:
    """Return the pattern for `exclude` that matches this path alone."""
    return "/" + re.sub(r"[*?\[\]\\]", r"\\\g<0>", path)
