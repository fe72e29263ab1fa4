"""A repository's files as they are today, and what git remembers of those that have gone."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from sidecar import text
from sidecar.config.repository import Repository
from sidecar.errors import Refusal
from sidecar.notes.bundles import read_file
from sidecar.notes.sources import within

_INSTALLED = (".git", "node_modules", ".venv", "venv", "site-packages")
_PLAIN_LOG = ("log", "-z", "--format=", "--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-color")
_MOST_COMMITS = 5_000


class Tree:
    """The files under a root. Every path is from that root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._repository = Repository(self.root, os.environ)
        self._ignore_rules: dict[str, GitIgnoreSpec] = {}

    @cached_property
    def files(self) -> list[str]:
        """The files that are not ignored, in order."""
        listed = set(self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        present = listed or set(self._walk())
        return sorted(path.rstrip("/") for path in present if self.has(path))

    def has(self, path: str) -> bool:
        """Whether a file or folder is on the disk."""
        return os.path.lexists(f"{self.root}/{path}")

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(f"{self.root}/{path}")

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if there is no such file or it is a link that leads out of the root."""
        real = within(self.root, path)
        data = read_file(self.root / real) if real and os.path.isfile(self.root / real) else None
        return None if data is None else text.decode(data)

    def named(self, name: str) -> list[str]:
        """Return the files and folders whose last part is `name`."""
        return self._by_name.get(name, [])

    def holds_files(self, folder: str) -> bool:
        """Whether a folder has files that are not ignored."""
        return folder in self.named(posixpath.basename(folder)) and self.is_folder(folder)

    def is_other_repository(self, folder: str) -> bool:
        """Whether a folder is a submodule or a clone, whose files may not have been fetched."""
        return self.is_folder(folder) and folder in self.files

    @cached_property
    def suffixes(self) -> set[str]:
        """The suffixes of the files, such as `.py`."""
        return {posixpath.splitext(path)[1] for path in self.files} - {""}

    def is_ignored(self, path: str) -> bool:
        """Whether a .gitignore covers a path, which need not exist."""
        for folder in folders_above(path):
            inside = path.removeprefix(folder).lstrip("/")
            if self._ignored_in(folder).match_file(inside):
                return True
        return False

    @cached_property
    def removed(self) -> dict[str, str]:
        """The last commit that removed each path, for the files that recent commits have removed or renamed.

        A removal that is only staged has the empty string for its commit.
        """
        commits: dict[str, str] = {}
        commit = ""
        options = ("--format=/%H", "--name-only", "--no-renames", "--diff-filter=D", "--relative")
        for field in self._git(*_PLAIN_LOG, *options, f"--max-count={_MOST_COMMITS}"):
            if field.startswith("/"):
                commit = field[1:]
            else:
                commits.setdefault(field.removeprefix("\n"), commit)
        for path in self._git("diff-index", "-z", "--cached", "--name-only", "--relative", "--diff-filter=D", "HEAD"):
            commits[path] = ""
        return commits

    def once_had(self, path: str) -> bool:
        """Whether git shows that a file or folder was here."""
        return bool(self._removed_under(path))

    def once_held(self, words: str, *names: str) -> bool:
        """Whether git shows that a file of one of these names, in any folder, has held these words."""
        globs = [f":(glob)**/{name}" for name in names]
        return bool(self._git(*_PLAIN_LOG, "--format=%H", "-1", f"-S{words}", "--", *globs))

    def new_name(self, path: str) -> str | None:
        """Return where git shows that a file or folder is today, after any number of renames."""
        seen = set()
        while path not in seen:
            seen.add(path)
            path = self._next_name(path) or path
            if self.has(path):
                return path
        return None

    def _next_name(self, path: str) -> str | None:
        """Return a path's name after the commit that removed it. A folder has one if its files moved together."""
        removed = self._removed_under(path)
        if not removed:
            return None
        names = set()
        for old, new in self._renames(self.removed[removed[0]]):
            if old == path:
                return new
            inside = old.removeprefix(path)
            if old.startswith(f"{path}/") and new.endswith(inside):
                names.add(new.removesuffix(inside))
        return names.pop() if len(names) == 1 else None

    def _removed_under(self, path: str) -> list[str]:
        return [old for old in self.removed if old == path or old.startswith(f"{path}/")]

    def _renames(self, commit: str) -> Iterator[tuple[str, str]]:
        """Yield the old and new path of each rename in a commit, or for no commit of each that is staged."""
        options = ("--name-status", "--find-renames", "--diff-filter=R", "--relative")
        if commit:
            fields = self._git(*_PLAIN_LOG, *options, "-1", commit, "--")
        else:
            fields = self._git("diff-index", "-z", "--cached", *options, "HEAD")
        yield from zip(fields[1::3], fields[2::3], strict=True)

    def _git(self, *arguments: str) -> list[str]:
        """Return the fields that git prints, or none where there is no git, no repository or no commit."""
        with suppress(Refusal):
            return [os.fsdecode(field) for field in self._repository.fields(*arguments) if field]
        return []

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = {*self.files, *(folder for path in self.files for folder in folders_above(path) if folder)}
        by_name = defaultdict(list)
        for path in sorted(paths):
            by_name[posixpath.basename(path)].append(path)
        return by_name

    def _ignored_in(self, folder: str) -> GitIgnoreSpec:
        if folder not in self._ignore_rules:
            rules = GitIgnoreSpec.from_lines([])
            for line in (self.read(posixpath.join(folder, ".gitignore")) or "").splitlines():
                with suppress(ValueError):  # git passes over a malformed pattern too
                    rules += GitIgnoreSpec.from_lines([line])
            self._ignore_rules[folder] = rules
        return self._ignore_rules[folder]

    def _walk(self) -> Iterator[str]:
        for folder, subfolders, names in os.walk(self.root):
            place = Path(folder).relative_to(self.root)
            subfolders[:] = [
                name
                for name in subfolders
                if name not in _INSTALLED and not self.is_ignored(f"{(place / name).as_posix()}/")
            ]
            paths = ((place / name).as_posix() for name in names)
            yield from (path for path in paths if not self.is_ignored(path))


def folders_above(path: str) -> list[str]:
    """Return the folders that hold a path, from the nearest up to the root, which is the empty string."""
    parts = path.rstrip("/").split("/")
    return ["/".join(parts[:count]) for count in reversed(range(len(parts)))]
