"""Which files of a bundle are notes: one walk over it, by `.gitignore`, `exclude` and what is never indexed.

The walk is most of a one-shot command's time, so a plain file's path through it is kept short.
"""

import os
import re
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
    stamps: dict[str, Stamp]
    """Of every note, by its path."""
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
        self._for_files = GitIgnoreSpec([each for line, each in valid if line.rstrip().lower().endswith(endings)])
        self._prefix, self._skip, self.may_match_notes = prefix, skip, bool(self._for_files)

    def verdict(self, path: str) -> bool | None:
        """True for ignored, False for brought back by a `!` pattern, and None for not mentioned."""
        spec = self._for_folders if path.endswith("/") or not path else self._for_files
        return spec.check_file(self._prefix + path[self._skip :]).include if spec else None


class Rules:
    """The rules in force in one folder of a bundle."""

    def __init__(self, root: Path, exclude: Patterns | None, ignores: tuple[Patterns, ...]) -> None:
        self._root, self._exclude, self._ignores = root, exclude, ignores

    @classmethod
    def above(cls, root: Path, exclude: tuple[str, ...]) -> "Rules":
        """The rules that reach the bundle from its settings and from the repository around it."""
        inherited: list[Patterns] = []
        if checkout := git.checkout_of(root):
            sources = [(git.common_directory(checkout) / "info/exclude", checkout)]
            sources += [(each / ".gitignore", each) for each in root.parents[::-1] if each.is_relative_to(checkout)]
            for file, folder in sources:
                if lines := _lines(file):
                    inherited.append(Patterns(lines, "".join(f"{part}/" for part in root.relative_to(folder).parts)))
        # Naming an ignored folder as a bundle overrules the patterns that ignore it.
        kept = tuple(each for each in inherited if not (each.verdict("") or each.verdict("\0/")))
        return cls(root, Patterns(exclude) if exclude else None, kept)

    @property
    def has_file_patterns(self) -> bool:
        return any(each and each.may_match_notes for each in (self._exclude, *self._ignores))

    def within(self, folder: str) -> "Rules":
        """These rules and those of `folder`, which is empty or ends in a slash."""
        lines = _lines(self._root / folder / ".gitignore")
        return Rules(self._root, self._exclude, (*self._ignores, Patterns(lines, skip=len(folder)))) if lines else self

    def skips(self, folder: str, name: str, is_folder: bool) -> bool:
        if name.startswith(".") or name in ("node_modules", _MEMORY_INDEX):
            return True
        if is_folder and not folder and name.lower() in _CREDENTIAL_FOLDERS:
            return True
        path = f"{folder}{name}/" if is_folder else folder + name
        if self._exclude and self._exclude.verdict(path):
            return True
        for patterns in reversed(self._ignores):
            if (verdict := patterns.verdict(path)) is not None:
                return verdict
        return False


class Admission:
    """Tells by its path alone whether a scan would take a file. It reads each `.gitignore` once, so use it briefly."""

    def __init__(self, root: Path, exclude: tuple[str, ...]) -> None:
        self._root, self._exclude = root, exclude
        self._by_folder: dict[str, Rules | None] = {}

    def admits(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if not refs.is_markdown(name) or refs.CONTROL.search(path) or path.count("/") >= MAX_DEPTH:
            return False
        rules = self._rules(folder)
        return rules is not None and not rules.skips(path.removesuffix(name), name, is_folder=False)

    def admits_folder(self, folder: str) -> bool:
        return folder.count("/") < MAX_DEPTH and self._rules(folder) is not None

    def _rules(self, folder: str) -> Rules | None:
        """None for a folder that is skipped."""
        if folder not in self._by_folder:
            parent, _, name = folder.rpartition("/")
            if not folder:
                self._by_folder[folder] = Rules.above(self._root, self._exclude).within("")
            elif (rules := self._rules(parent)) and not rules.skips(folder.removesuffix(name), name, is_folder=True):
                self._by_folder[folder] = rules.within(f"{folder}/")
        return self._by_folder.setdefault(folder, None)


def checksum_of(stamps: dict[str, Stamp]) -> int:
    """The same in every process, whatever the order."""
    return sum(map(hash, zip(map(zlib.crc32, map(str.encode, stamps)), stamps.values(), strict=True))) % 2**63


def scan(root: Path, exclude: tuple[str, ...] = ()) -> Scan:
    found, pending = Scan({}, {}), [("", Rules.above(root, exclude))]
    while pending:
        folder, rules = pending.pop()
        rules = rules.within(folder)
        try:
            pending += [(each, rules) for each in _scan_folder(root, exclude, folder, rules, found)]
        except (FileNotFoundError, NotADirectoryError):
            continue  # it went while we looked
        except OSError as error:
            found.problems[folder] = f"it cannot be read: {error.strerror}"
    return found


def _scan_folder(root: Path, exclude: tuple[str, ...], folder: str, rules: Rules, found: Scan) -> Iterator[str]:
    """Add one folder's notes to `found`, and give its subfolders."""
    stamps, has_patterns = found.stamps, rules.has_file_patterns
    with _listing(root / folder) as entries:
        for entry in entries:
            name, is_file = entry.name, entry.is_file(follow_symlinks=False)
            if is_file and not has_patterns and _is_ordinary(name):
                try:
                    status = entry.stat()
                except FileNotFoundError:
                    continue
                stamps[folder + name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                continue
            path, is_folder = folder + name, not is_file and os.path.isdir(root / folder / name)
            if not (is_folder or refs.is_markdown(name)) or rules.skips(folder, name, is_folder):
                continue
            is_plain = is_file and name.isprintable() and "\\" not in name
            if not is_plain and (problem := _problem_with(root, exclude, entry, path)):
                found.problems[path.encode(errors="replace").decode()] = problem
            elif is_file:
                try:
                    found.stamps[path] = stamp_of(entry.stat())
                except FileNotFoundError:
                    continue
            elif not entry.is_symlink():  # a link's target is in the bundle under its own name
                yield path + "/"


def _problem_with(root: Path, exclude: tuple[str, ...], entry: os.DirEntry[str], path: str) -> str | None:
    if entry.is_symlink():
        if not (real := Path(os.path.realpath(root / path))).is_relative_to(root):
            return "it is a link that leads out of the bundle"
        admission, target = Admission(root, exclude), real.relative_to(root).as_posix()
        is_read = target == "." or (admission.admits_folder(target) if real.is_dir() else admission.admits(target))
        return None if is_read else f"it is a link to {target}, which is not read. Add that folder as a bundle"
    if refs.CONTROL.search(path) or "\\" in path:
        return "its name cannot be written as a ref"
    if entry.is_dir():
        return f"it is nested more than {MAX_DEPTH} folders deep" if path.count("/") + 1 >= MAX_DEPTH else None
    return None if entry.is_file() else "it is not a regular file"


@contextmanager
def _listing(folder: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where the system allows, so that each `stat` looks up one name and not a whole path."""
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
    try:
        content = text.decode(file.read_bytes()) if os.path.isfile(file) else ""
    except OSError:
        return []
    return [line for line in content.splitlines() if line.strip() and not line.startswith("#")]
