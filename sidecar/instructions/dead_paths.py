"""Finds the paths that an instruction file names and the repository lacks."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from msgspec.structs import replace

from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import Finding
from sidecar.instructions.mentions import Mention
from sidecar.instructions.tree import Tree, folders_above

_PATH = re.compile(r"(?P<path>[\w.][\w.@+%/-]{0,300})(?:#[\w%-]*|::?[\w:.()-]+)?")
_RUN_FILE = re.compile(
    r"(?m)(?:^|&&)[ \t]*+(?:\$ )?(?:(?:(?:uv|poetry) run |npx )?(?:python3?|node|bash|sh|tsx|pytest|source) |(?=\./))"
    r"(?P<path>[\w.][\w./-]*+)(?!\S)"
)
"""A file that a command runs. Its other arguments are as likely to be outputs or samples."""
_PLACEHOLDER = re.compile(
    r"(?:\b|_)(?:(?i:foo|bar|baz|xxx+|xyz|yyyy|path/to|your|my|some|name|filename|example(?!s))|N+|X)(?:\b|_)"
    r"|\b(?:[Mm]y|[Yy]our|Foo|Some|Xxx)[A-Z]|[a-z]Name\b|YYYY|\.\.\.|\b(?:test_)?(?:file|module|feature)\.\w+$"
)
_BUILT = re.compile(
    r"(?:^|/)(?:dist|build|out|target|coverage|node_modules|\.?venv|tmp|\.git|\.env[\w.]*)(?:/|$)|\.local\b"
)
"""Outputs and private files, which not every repository lists in a .gitignore."""


def dead_paths(tree: Tree, file: InstructionFile, mention: Mention) -> Iterator[Finding]:
    """Yield a finding for each path in a mention that is plainly one of this repository, and is not in it."""
    for named in _paths_in(tree, mention):
        written = unquote(named.text)
        places = _places(file, written)
        is_a_word = not re.search(r"[./]", written) and named.kind != "link"
        if is_a_word or not places or _is_somewhere(tree, named, places):
            continue
        if any(tree.is_ignored(place) or tree.is_ignored(f"{place}/") for place in places):
            continue
        former = next((place for place in places if tree.once_had(place)), None)
        if former:
            yield _gone(tree, named, former)
        elif _is_plainly_ours(tree, named, places):
            yield _finding(named, "is not in the repository.")


def _paths_in(tree: Tree, mention: Mention) -> Iterator[Mention]:
    """Yield the mention if all of it is a path, or else each file that its commands run and do not first make."""
    if whole := _PATH.fullmatch(mention.text):
        yield replace(mention, text=whole["path"])
    elif mention.kind in ("code", "shell") and not works_elsewhere(tree, mention.text):
        for found in _RUN_FILE.finditer(mention.text):
            is_made_here = found["path"].removeprefix("./") in _RUN_FILE.sub("", mention.text[: found.start()])
            if not is_made_here:
                yield replace(mention, text=found["path"], start=mention.start + found.start("path"))


def works_elsewhere(tree: Tree, script: str) -> bool:
    """Whether a script changes to a folder that the repository does not have."""
    folders = re.findall(r"\b(?:cd|pushd)[ \t]+([^\s;&]+)", script)
    return any(folder != ".." and not tree.named(posixpath.basename(folder.rstrip("/"))) for folder in folders)


def _places(file: InstructionFile, written: str) -> list[str]:
    """Return what a path means from the file's own folder and from each above it."""
    places = [posixpath.normpath(posixpath.join(folder, written)) for folder in folders_above(file.path)]
    return [place for place in places if not place.startswith(("..", "/"))]


def _is_somewhere(tree: Tree, named: Mention, places: list[str]) -> bool:
    """Whether a path is there from one of these folders, from a package's, or as a module without its suffix."""
    if any(tree.has(place) for place in places):
        return True
    ending = "/" + re.sub(r"^(?:\.\.?/)+", "", posixpath.normpath(named.text))
    is_exact = named.kind in ("link", "import")
    if not is_exact and any(f"/{path}".endswith(ending) for path in tree.named(posixpath.basename(ending))):
        return True
    stem_of_a_module = f"{ending}."
    return any(stem_of_a_module in f"/{path}" for path in tree.files)


def _is_plainly_ours(tree: Tree, named: Mention, places: list[str]) -> bool:
    """Whether a path that git knows nothing of can only be meant as one of this repository."""
    written = named.text.removeprefix("./")
    is_hidden = re.match(r"\.\w", written)  # such folders are often one person's, or a tool's in any project
    if named.is_example or is_hidden or _PLACEHOLDER.search(written) or _BUILT.search(written):
        return False
    if any(tree.is_other_repository(folder) for place in places for folder in folders_above(place)):
        return False
    suffix = posixpath.splitext(written)[1]
    has_a_files_suffix = suffix in tree.suffixes
    is_a_linked_page = named.kind in ("link", "import") and suffix == ".md"
    is_a_script_here = named.text.startswith("./") and suffix == ".sh"
    if is_a_linked_page or is_a_script_here:
        return True
    top, slash, inside = written.partition("/")
    starting_folders = [place.removesuffix(posixpath.normpath(written)) for place in places]
    starts_in_a_folder = any(tree.holds_files(folder + top) for folder in starting_folders)
    return bool(slash) and starts_in_a_folder and (has_a_files_suffix or inside.endswith("/"))


def _gone(tree: Tree, named: Mention, former: str) -> Finding:
    """Return the finding for a path that git remembers, with its new name written from the same folder."""
    new = tree.new_name(former)
    if not new:
        return _finding(named, "is no longer in the repository.")
    ending = posixpath.normpath(unquote(named.text))
    if ending.startswith(".."):
        replacement = posixpath.join(posixpath.dirname(ending), _relative(new, posixpath.dirname(former)))
        replacement = posixpath.normpath(replacement)
    else:
        replacement = _relative(new, former.removesuffix(ending))
    if named.text.startswith("./") and not replacement.startswith("../"):
        replacement = f"./{replacement}"
    if named.text.endswith("/"):
        replacement += "/"
    if named.kind == "link":
        replacement = quote(replacement)
    return _finding(named, f"is no longer in the repository. It was renamed to `{replacement}`.", replacement)


def _relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def _finding(named: Mention, fault: str, replacement: str | None = None) -> Finding:
    end = named.start + len(named.text)
    return Finding(
        code="dead-path", text=f"`{named.text}` {fault}", start=named.start, end=end, replacement=replacement
    )
