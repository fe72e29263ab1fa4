"""One walk over a bundle. It is most of a one-shot command's time, so a plain file's path through it is kept short."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidecar.files import Stamp, stamp_of
from sidecar.notes import refs
from sidecar.notes.ignore import Rules
from sidecar.record import Record

MAX_DEPTH = 64


class Scan(Record):
    stamps: dict[str, Stamp]
    """Of every note, by its path."""
    problems: dict[str, str]
    """What could not be looked at, with the cause."""


def scan(root: Path, exclude: tuple[str, ...] = ()) -> Scan:
    found, pending = Scan({}, {}), [("", Rules.above(root, exclude))]
    while pending:
        folder, rules = pending.pop()
        rules = rules.within(folder)
        try:
            pending += [(each, rules) for each in _take(root, folder, rules, found)]
        except (FileNotFoundError, NotADirectoryError):
            continue  # it went while we looked
        except OSError as error:
            found.problems[folder] = f"it cannot be read: {error.strerror}"
    return found


def _take(root: Path, folder: str, rules: Rules, found: Scan) -> Iterator[str]:
    """Add one folder's notes to `found`, and give its subfolders."""
    with _listing(root / folder) as entries:
        for entry in entries:
            name, is_file = entry.name, entry.is_file(follow_symlinks=False)
            path, is_folder = folder + name, not is_file and os.path.isdir(root / folder / name)
            if not (is_folder or refs.is_markdown(name)) or rules.skips(folder, name, is_folder):
                continue
            is_plain = is_file and name.isprintable() and "\\" not in name
            if not is_plain and (problem := _objection(root, entry, path)):
                found.problems[path.encode(errors="replace").decode()] = problem
            elif is_file:
                try:
                    found.stamps[path] = stamp_of(entry.stat())
                except FileNotFoundError:
                    continue
            elif not entry.is_symlink():  # a link's target is in the bundle under its own name
                yield path + "/"


def _objection(root: Path, entry: os.DirEntry[str], path: str) -> str | None:
    if entry.is_symlink():
        inside = Path(os.path.realpath(root / path)).is_relative_to(root)
        return None if inside else "it is a link that leads out of the bundle"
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
