"""Finds a repository's instruction files, with the agents that load each and when."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from sidecar.errors import Refusal
from sidecar.instructions.loaders import LOADERS, MOST_IMPORT_HOPS, Loader
from sidecar.instructions.tree import Tree
from sidecar.notes import frontmatter, scopes
from sidecar.notes.sources import within
from sidecar.record import Record

_FROM_THE_ROOT = "Give the path from that folder, wherever you run the command."
_OF_OTHER_PROJECTS = {"node_modules", "site-packages", "vendor", "third_party", "fixtures", "__fixtures__", "testdata"}
_CODE_OR_IMPORT = re.compile(
    r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|(?<!\S)@(?P<path>[\w.~/-]{0,300}\w)",
)


class Load(Record):
    """One agent's loading of a file."""

    agent: str
    """The agent's title."""
    folder: str
    """The folder that the file gives instructions for, which is empty for the root."""
    always: bool
    """Whether it is loaded for any work in that folder, rather than for certain files or on request."""

    @property
    def at_start(self) -> bool:
        """Whether the agent loads the file at every start in the root."""
        return self.always and not self.folder


class InstructionFile(Record):
    """A file that agents load by themselves. One that is reached by several links has its real path."""

    path: str
    text: str
    loads: tuple[Load, ...] = ()

    @property
    def folder(self) -> str:
        """The folder that it gives instructions for, which is empty for the root."""
        return min((load.folder for load in self.loads), key=len, default=posixpath.dirname(self.path))


def find(root: Path, paths: Sequence[str] = ()) -> list[InstructionFile]:
    """Return the instruction files under a root, or only those that `paths` name or hold."""
    tree = Tree(root)
    return chosen(tree, in_tree(tree), paths)


def in_tree(tree: Tree) -> list[InstructionFile]:
    """Return every instruction file, the outermost first."""
    loads: dict[str, list[Load]] = {}
    for loader in LOADERS:
        for path, load in _loaded_by(tree, loader):
            loads.setdefault(path, []).append(load)
    files = [InstructionFile(path=path, text=tree.read(path) or "", loads=tuple(loads[path])) for path in loads]
    return sorted(files, key=lambda file: (file.folder, file.path.count("/"), file.path))


def chosen(tree: Tree, files: list[InstructionFile], paths: Sequence[str]) -> list[InstructionFile]:
    """Return the files that `paths` name or hold, or all without any. A named file need not be one that agents load."""
    if not paths:
        return files
    by_path: dict[str, InstructionFile] = {}
    for given in paths:
        path = within(tree.root, given)
        if path is None:
            raise Refusal("refused", f"{given} lies outside the workspace {tree.root}.", _FROM_THE_ROOT)
        held = [file for file in files if path in (".", file.path) or file.path.startswith(f"{path}/")]
        if not held and not tree.is_folder(path):
            written = tree.read(path)
            if written is None:
                raise Refusal("not_found", f"{given} is not a file or folder in {tree.root}.", _FROM_THE_ROOT)
            held = [InstructionFile(path=path, text=written)]
        by_path |= {file.path: file for file in held}
    return list(by_path.values())


def imports(written: str) -> list[re.Match[str]]:
    """Return each `@path` that stands outside code, with the path in the group `path`."""
    return [found for found in _CODE_OR_IMPORT.finditer(written) if found["path"]]


def _loaded_by(tree: Tree, loader: Loader) -> Iterator[tuple[str, Load]]:
    """Yield the real path of each file that an agent loads, by itself or through an import, once for each `Load`."""
    pending = deque((path, load, 0) for path, load in (*_named(tree, loader), *_rules(tree, loader)))
    seen = set()
    while pending:
        path, load, hops = pending.popleft()
        real_path = within(tree.root, path)
        written = tree.read(path)
        if not real_path or written is None or (real_path, load) in seen:
            continue
        seen.add((real_path, load))
        yield real_path, load
        if loader.follows_imports and hops < MOST_IMPORT_HOPS:
            for found in imports(written):
                imported = posixpath.join(posixpath.dirname(path), found["path"])
                pending.append((imported, load, hops + 1))


def _named(tree: Tree, loader: Loader) -> Iterator[tuple[str, Load]]:
    """Yield the files that an agent knows by name. One that git ignores counts in the root, or beside another."""
    folders = {folder for name in loader.names for folder in _folders_with(tree, name)}
    for folder in sorted({"", *folders}):
        if posixpath.basename(folder) in (".claude", ".github"):  # a file there is for the folder above
            continue
        for name in loader.names:
            path = posixpath.join(folder, name)
            if (tree.read(path) or "").strip():
                yield path, Load(agent=loader.title, folder=folder, always=True)
                if loader.takes_only_the_first:
                    break


def _rules(tree: Tree, loader: Loader) -> Iterator[tuple[str, Load]]:
    """Yield the files in an agent's folders of rules."""
    for name in loader.rule_folders:
        for folder in sorted({"", *_folders_with(tree, name)}):
            place = posixpath.join(folder, name)
            if within(tree.root, place) is None:
                continue
            for file in sorted((tree.root / place).rglob(f"*{loader.rule_suffix}")):
                path = file.relative_to(tree.root).as_posix()
                header = frontmatter.parse(tree.read(path) or "")
                is_limited = bool(scopes.paths(header)) or scopes.is_on_request(header)
                always = scopes.is_pinned(header) or (name in scopes.ALWAYS_BY_DEFAULT and not is_limited)
                yield path, Load(agent=loader.title, folder=folder, always=always)


def _folders_with(tree: Tree, name: str) -> list[str]:
    """Return the project's own folders that hold `name`, which may have several parts, as `.claude/rules` has."""
    paths = [path for path in tree.named(posixpath.basename(name)) if f"/{path}".endswith(f"/{name}")]
    folders = [path.removesuffix(name).rstrip("/") for path in paths]
    return [folder for folder in folders if _OF_OTHER_PROJECTS.isdisjoint(folder.split("/"))]
