"""Links between notes: where they stand, which note each leads to, and which lead to a note."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from sidecar import text
from sidecar.notes import frontmatter, refs
from sidecar.notes.bundles import Located
from sidecar.notes.frontmatter import Header
from sidecar.notes.markdown import Link, Markdown, anchor
from sidecar.recall.library import Library

_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|canvas|base|mp[34]|excalidraw)\b", re.IGNORECASE)


def links_in(text: str, header: Header, *, any_file: bool = False) -> Iterator[Link]:
    """Each place where a note names another: under a frontmatter key that holds refs, or in its body."""
    for entry in header.entries:
        if entry.key in frontmatter.REF_KEYS:
            for item in (each for written in header.texts(entry.key) for each in written.split(",")):
                target = item.strip(" []").partition("|")[0]
                start = text.find(target, entry.start + entry.source.index(":"), entry.end)
                if target.lower() not in frontmatter.NO_REF and start >= 0:
                    yield Link("key", target, start, start + len(target))
    yield from (link for link in Markdown(text, header.end, any_file=any_file).links if not _is_attachment(link))


def target(library: Library, origin: Located, link: Link) -> Located | None:
    """A neighbour first, then a note from the root, then one with that name or title anywhere, as in Obsidian."""
    name, _, heading = (unquote(link.target) if link.kind == "file" else link.target).partition("#")
    if not name:
        return Located(origin.bundle, origin.path, heading)
    if link.kind == "file":
        base = origin.bundle.root / ("" if name.startswith("/") else posixpath.dirname(origin.path))
        found = library.bundles.holding(os.path.normpath(base / name.lstrip("/")))
        is_there = found and found.path in library.snapshot(found.bundle).notes
        return Located(found.bundle, found.path, heading) if found and is_there else None
    bundle, _, rest = name.rpartition("//")
    if bundle in library.indexes:
        snapshots, name = library.snapshots(bundle), rest
    else:
        snapshots = sorted(library.snapshots(), key=lambda each: each.bundle is not origin.bundle)
    for snapshot in snapshots:
        path = snapshot.resolve(name, "" if bundle else origin.path)
        if path := path or (
            snapshot.by_short_name.get(text.fold(name).removesuffix(".md")) if link.kind == "wiki" else None
        ):
            return Located(snapshot.bundle, path, heading)
    return None


class LinkChecker:
    """Tells the links that lead nowhere. It lists a bundle's other files at most once, so make one for each run."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._file_names: dict[Path, set[str]] = {}
        self._parsed = lru_cache(maxsize=64)(Markdown.of_note)

    def is_broken(self, origin: Located, link: Link) -> bool:
        """A link to a file that is no note, or a record of a note that has since been retired, is not broken."""
        library, name, root = self._library, unquote(link.target.partition("#")[0]), origin.bundle.root
        if link.is_label or target(library, origin, link):
            return False
        if link.kind == "ref":
            return name.partition("//")[0] in library.indexes
        if link.kind == "file":
            base = library.config.root if name.startswith("/") else (root / origin.path).parent
            return not os.path.exists(f"{base}/{name}")
        if link.kind == "wiki":
            return text.fold(posixpath.basename(name)) not in self._names_in(root)
        return f"{tail(name)}.md" not in self._names_in(root / ".archive")

    def lacking_heading(self, origin: Located, content: str, link: Link) -> Markdown | None:
        """The note that a link leads to, if that lacks the heading which the link names. `content` is the origin's."""
        if link.is_label or "#" not in link.target or not (found := target(self._library, origin, link)):
            return None
        is_own = (found.bundle, found.path) == (origin.bundle, origin.path)
        there = self._parsed(content if is_own else text.decode(found.bundle.read(found.path) or b""))
        is_title = anchor(found.heading) == anchor(frontmatter.parse(there.text).text("title"))
        return there if there.place_of(found.heading) is None and not is_title else None

    def _names_in(self, folder: Path) -> set[str]:
        if folder not in self._file_names:
            names = self._file_names[folder] = set()
            for _, folders, files in os.walk(folder):
                folders[:] = [each for each in folders if not each.startswith(".") and each != "node_modules"]
                names.update(map(text.fold, files))
        return self._file_names[folder]


def backlinks(library: Library, to: Located, read: Callable[[Located], str]) -> Iterator[tuple[Located, str, Link]]:
    """Each link to a note, with the note that holds it and that note's text. Only notes that name it are parsed."""
    entry = library.snapshot(to.bundle).notes.get(to.path)
    for origin in notes_naming(library, [to.path, *([entry.title, *entry.aliases] if entry else ())]):
        for link in links_in(content := read(origin), frontmatter.parse(content)):
            found = target(library, origin, link)
            if found and (found.bundle, found.path) == (to.bundle, to.path):
                yield origin, content, link


def notes_naming(library: Library, names: Iterable[str]) -> Iterator[Located]:
    """Those whose saved text may link to a note by one of these paths or titles."""
    tails = set(filter(None, map(tail, names)))
    for snapshot in library.snapshots():
        for path in [path for path, each in snapshot.notes.items() if each.may_link]:
            saved = text.fold(unquote(text.decode(snapshot.bundle.read(path) or b"")))
            if any(each in saved for each in tails):
                yield Located(snapshot.bundle, path)


def linking_refs(library: Library, to: Located) -> list[str]:
    """Of the other notes whose saved text links to this one."""
    found = backlinks(library, to, lambda each: text.decode(each.bundle.read(each.path) or b""))
    return sorted({origin.ref for origin, _, _ in found} - {to.ref})


def _is_attachment(link: Link) -> bool:
    """A vault that is shared without its pictures is still sound."""
    return link.kind != "file" and bool(_ATTACHMENT.search(link.target))


def tail(target: str) -> str:
    """The last part of a name, which all ways of linking to one note share."""
    name = unquote(target.partition("#")[0])
    return text.fold((refs.name_of(name) if refs.is_markdown(name) else name).rpartition("/")[2])
