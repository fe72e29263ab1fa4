"""Which files of a bundle are notes: one walk over it, by `.gitignore`, `exclude` and what is never indexed.

The walk is most of a one-shot command's time, so a plain file's path through it is kept short.
"""

import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import text
from sidecar.config import git
from sidecar.files import Stamp, stamp_of
from sidecar.notes import refs
from sidecar.record import Record

MAX_DEPTH = 64
_is_ordinary = re.compile(r"(?!MEMORY\.md)\w[\w .-]*\.md[cx]?").fullmatch
"""A name that needs no further check."""


_CREDENTIAL_FOLDERS = ("env", "secrets")  # at the root of an akm bundle
_MEMORY_INDEX = "MEMORY.md"  # the table of contents of gptme's and Claude Code's memory


class Scan(Record):
    """What one walk over a bundle found."""

    stamps: dict[str, Stamp]
    """The stamp of every note, by its path."""
    problems: dict[str, str]
    """What could not be looked at, with the cause."""


class Patterns:
    """One list of gitignore patterns. A path in the bundle is matched as `prefix + path[skip:]`."""

    def __init__(self, lines: Iterable[str], prefix: str = "", skip: int = 0) -> None:
        from pathspec import GitIgnoreSpec

        valid = []
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed pattern too
                valid += [(line, pattern) for pattern in GitIgnoreSpec.from_lines([line]).patterns]
        self._for_folders = GitIgnoreSpec([pattern for _, pattern in valid])
        # Most patterns cannot match a Markdown file, and trying them on each one would be most of a scan.
        endings = ("*", "?", "]", "md", "down", "mdc", "mdx")
        self._for_files = GitIgnoreSpec([pattern for line, pattern in valid if line.rstrip().lower().endswith(endings)])
        self._prefix = prefix
        self._skip = skip
        self.may_match_notes = bool(self._for_files)

    def verdict(self, path: str) -> bool | None:
        """Return True if a path is ignored, False if a `!` pattern brings it back, and None if none matches it."""
        spec = self._for_folders if path.endswith("/") or not path else self._for_files
        return spec.check_file(self._prefix + path[self._skip :]).include if spec else None


class FolderRules:
    """The rules in force in one folder of a bundle."""

    def __init__(self, root: Path, exclude: Patterns | None, ignores: tuple[Patterns, ...]) -> None:
        self._root = root
        self._exclude = exclude
        self._ignores = ignores

    @classmethod
    def above(cls, root: Path, exclude: tuple[str, ...]) -> "FolderRules":
        """Return the rules that reach the bundle from its settings and from the repository around it."""
        # Naming an ignored folder as a bundle overrules the patterns that ignore it.
        inherited = tuple(patterns for patterns in _patterns_above(root) if not _ignores_whole_bundle(patterns))
        return cls(root, Patterns(exclude) if exclude else None, inherited)

    @property
    def has_file_patterns(self) -> bool:
        """Whether any pattern here could match a note's file, so that each file must be checked."""
        return any(patterns and patterns.may_match_notes for patterns in (self._exclude, *self._ignores))

    def within(self, folder: str) -> "FolderRules":
        """Return these rules with those of `folder` added. Its path is empty or ends in a slash."""
        lines = _lines(self._root / folder / ".gitignore")
        if not lines:
            return self
        return FolderRules(self._root, self._exclude, (*self._ignores, Patterns(lines, skip=len(folder))))

    def skips(self, folder: str, name: str, is_folder: bool) -> bool:
        """Whether a scan passes over the entry `name` of `folder`."""
        if name.startswith(".") or name in ("node_modules", _MEMORY_INDEX):
            return True
        if is_folder and not folder and name.lower() in _CREDENTIAL_FOLDERS:
            return True
        path = f"{folder}{name}/" if is_folder else folder + name
        if self._exclude and self._exclude.verdict(path):
            return True
        for patterns in reversed(self._ignores):
            verdict = patterns.verdict(path)
            if verdict is not None:
                return verdict
        return False


class Admission:
    """Tells by its path alone whether a scan would take a file. It reads each `.gitignore` once, so use it briefly."""

    def __init__(self, root: Path, exclude: tuple[str, ...]) -> None:
        self._root = root
        self._exclude = exclude
        self._by_folder: dict[str, FolderRules | None] = {}

    def admits(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if not refs.is_markdown(name) or refs.CONTROL.search(path) or path.count("/") >= MAX_DEPTH:
            return False
        rules = self._rules(folder)
        return rules is not None and not rules.skips(path.removesuffix(name), name, is_folder=False)

    def admits_folder(self, folder: str) -> bool:
        return folder.count("/") < MAX_DEPTH and self._rules(folder) is not None

    def _rules(self, folder: str) -> FolderRules | None:
        """Return the rules in force in a folder, or None if it is skipped."""
        if folder not in self._by_folder:
            self._by_folder[folder] = self._read_rules(folder)
        return self._by_folder[folder]

    def _read_rules(self, folder: str) -> FolderRules | None:
        if not folder:
            return FolderRules.above(self._root, self._exclude).within("")
        parent, _, name = folder.rpartition("/")
        rules = self._rules(parent)
        if rules is None or rules.skips(folder.removesuffix(name), name, is_folder=True):
            return None
        return rules.within(f"{folder}/")


def checksum_of(stamps: dict[str, Stamp]) -> int:
    """Return a checksum of paths and their stamps that is the same in every process, whatever their order."""
    path_checksums = map(zlib.crc32, map(str.encode, stamps))  # `hash` of a string differs between processes
    return sum(map(hash, zip(path_checksums, stamps.values(), strict=True))) % 2**63


def scan(root: Path, exclude: tuple[str, ...] = ()) -> Scan:
    """Walk a bundle, and return its notes and what could not be read."""
    found = Scan(stamps={}, problems={})
    pending = [("", FolderRules.above(root, exclude))]
    while pending:
        folder, inherited = pending.pop()
        rules = inherited.within(folder)
        try:
            subfolders = _scan_folder(root, exclude, folder, rules, found)
        except (FileNotFoundError, NotADirectoryError):
            continue  # it went while we looked
        except OSError as error:
            found.problems[folder] = f"it cannot be read: {error.strerror}"
        else:
            pending += [(subfolder, rules) for subfolder in subfolders]
    return found


def scan_file(file: Path) -> Scan:
    """Return the scan of a bundle that is a single file. Naming the file overrules any pattern that ignores it."""
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return Scan(stamps={}, problems={})
    except OSError as error:
        return Scan(stamps={}, problems={file.name: f"it cannot be read: {error.strerror}"})
    if not stat.S_ISREG(status.st_mode):
        return Scan(stamps={}, problems={file.name: "it is not a regular file"})
    return Scan(stamps={file.name: stamp_of(status)}, problems={})


def _scan_folder(root: Path, exclude: tuple[str, ...], folder: str, rules: FolderRules, found: Scan) -> list[str]:
    """Add one folder's notes to `found`, and return its subfolders."""
    stamps = found.stamps
    has_patterns = rules.has_file_patterns
    subfolders = []
    with _listing(root / folder) as entries:
        for entry in entries:
            name = entry.name
            is_file = entry.is_file(follow_symlinks=False)
            if is_file and not has_patterns and _is_ordinary(name):
                try:
                    status = entry.stat()
                except FileNotFoundError:
                    continue
                stamps[folder + name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                continue
            path = folder + name
            is_folder = not is_file and os.path.isdir(root / path)
            if not (is_folder or refs.is_markdown(name)) or rules.skips(folder, name, is_folder):
                continue
            is_plain = is_file and name.isprintable() and "\\" not in name
            problem = None if is_plain else _problem_with(root, exclude, entry, path)
            if problem:
                found.problems[path.encode(errors="replace").decode()] = problem
            elif is_file:
                try:
                    stamps[path] = stamp_of(entry.stat())
                except FileNotFoundError:
                    continue
            elif not entry.is_symlink():  # a link's target is in the bundle under its own name
                subfolders.append(path + "/")
    return subfolders


def _problem_with(root: Path, exclude: tuple[str, ...], entry: os.DirEntry[str], path: str) -> str | None:
    """Return why an unusual entry cannot be read, or None if nothing is wrong with it."""
    if entry.is_symlink():
        return _problem_with_link(root, exclude, path)
    if refs.CONTROL.search(path) or "\\" in path:
        return "its name cannot be written as a ref"
    if entry.is_dir():
        return f"it is nested more than {MAX_DEPTH} folders deep" if path.count("/") + 1 >= MAX_DEPTH else None
    return None if entry.is_file() else "it is not a regular file"


def _problem_with_link(root: Path, exclude: tuple[str, ...], path: str) -> str | None:
    """Return why a link's target is not read, or None if the scan reaches it under its own name."""
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        return "it is a link that leads out of the bundle"
    if real == root:
        return None
    target = real.relative_to(root).as_posix()
    admission = Admission(root, exclude)
    is_read = admission.admits_folder(target) if real.is_dir() else admission.admits(target)
    return None if is_read else f"it is a link to {target}, which is not read. Add that folder as a bundle"


def _patterns_above(root: Path) -> Iterator[Patterns]:
    """Yield the ignore patterns of the repository around a bundle, outermost first."""
    checkout = git.checkout_of(root)
    if not checkout:
        return
    parents = [parent for parent in reversed(root.parents) if parent.is_relative_to(checkout)]
    ignore_files = [(git.common_directory(checkout) / "info/exclude", checkout)]
    ignore_files += [(parent / ".gitignore", parent) for parent in parents]
    for file, folder in ignore_files:
        if lines := _lines(file):
            way_to_bundle = "".join(f"{part}/" for part in root.relative_to(folder).parts)
            yield Patterns(lines, prefix=way_to_bundle)


def _ignores_whole_bundle(patterns: Patterns) -> bool:
    """Whether patterns ignore the bundle's folder, or everything in it. Only a wildcard matches the name NUL."""
    return bool(patterns.verdict("") or patterns.verdict("\0/"))


@contextmanager
def _listing(folder: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """List a folder, through a descriptor where the system allows, so that each `stat` looks up only one name."""
    if os.scandir not in os.supports_fd:
        with os.scandir(folder) as entries:
            yield entries
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            yield entries
    finally:
        os.close(descriptor)


def _lines(file: Path) -> list[str]:
    """Return the patterns in an ignore file, or none if it cannot be read."""
    try:
        content = text.decode(file.read_bytes()) if os.path.isfile(file) else ""
    except OSError:
        return []
    return [line for line in content.splitlines() if line.strip() and not line.startswith("#")]
