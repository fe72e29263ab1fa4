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
    """Yield each place where a note names another: under a frontmatter key that holds refs, or in its body."""
    yield from _links_in_header(text, header)
    for link in Markdown(text, header.end, any_file=any_file).links:
        if not _is_attachment(link):
            yield link


def _links_in_header(text: str, header: Header) -> Iterator[Link]:
    for field in header.entries:
        if field.key not in frontmatter.REF_KEYS:
            continue
        for written in header.texts(field.key):
            for item in written.split(","):
                name = item.strip(" []").partition("|")[0]
                start = text.find(name, field.start + field.source.index(":"), field.end)
                if name.lower() not in frontmatter.NO_REF and start >= 0:
                    yield Link(kind="key", target=name, start=start, end=start + len(name))


def target(library: Library, origin: Located, link: Link) -> Located | None:
    """Return the note that a link in the note `origin` leads to, if there is one."""
    written = unquote(link.target) if link.kind == "file" else link.target
    name, _, heading = written.partition("#")
    if not name:
        return Located(origin.bundle, origin.path, heading)
    if link.kind == "file":
        found = _note_at_path(library, origin, name)
    else:
        found = _note_by_name(library, origin, name, is_wiki_link=link.kind == "wiki")
    return Located(found.bundle, found.path, heading) if found else None


def _note_at_path(library: Library, origin: Located, path: str) -> Located | None:
    """Return the note at a path that starts beside `origin` or, with a leading slash, at its bundle's root."""
    folder = "" if path.startswith("/") else posixpath.dirname(origin.path)
    found = library.bundles.holding(os.path.normpath(origin.bundle.root / folder / path.lstrip("/")))
    return found if found and found.path in library.snapshot(found.bundle).notes else None


def _note_by_name(library: Library, origin: Located, name: str, is_wiki_link: bool) -> Located | None:
    """Return the note of that name, looking first in the bundle of `origin` unless the name has a bundle.

    A neighbour comes first, and then a note from the root. As in Obsidian, a wiki link also finds a note with that
    name or title in any folder.
    """
    bundle, _, rest = name.rpartition("//")
    if bundle in library.indexes:
        snapshots = library.snapshots(bundle)
        name = rest
    else:
        snapshots = sorted(library.snapshots(), key=lambda snapshot: snapshot.bundle is not origin.bundle)
    for snapshot in snapshots:
        path = snapshot.resolve(name, "" if bundle else origin.path)
        if not path and is_wiki_link:
            path = snapshot.by_short_name.get(text.fold(name).removesuffix(".md"))
        if path:
            return Located(snapshot.bundle, path)
    return None


class LinkChecker:
    """A check for links that lead nowhere. It lists a bundle's other files only once, so make one for each run."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._file_names: dict[Path, set[str]] = {}
        self._parsed = lru_cache(maxsize=64)(Markdown.of_note)

    def is_broken(self, origin: Located, link: Link) -> bool:
        """Whether a link leads nowhere.

        A link to a file that is no note is not broken. Nor is a frontmatter key that names a note since retired.
        """
        library = self._library
        name = unquote(link.target.partition("#")[0])
        root = origin.bundle.root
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
        """Return the note that a link leads to, if that lacks the heading which the link names.

        `content` is the text of `origin`, which may not be saved yet.
        """
        if link.is_label or "#" not in link.target:
            return None
        found = target(self._library, origin, link)
        if not found:
            return None
        linked = self._parsed(content if _is_same_note(found, origin) else _saved_text(found))
        is_title = anchor(found.heading) == anchor(frontmatter.parse(linked.text).text("title"))
        return linked if linked.place_of(found.heading) is None and not is_title else None

    def _names_in(self, folder: Path) -> set[str]:
        """Return the folded names of the files under a folder, at any depth."""
        if folder not in self._file_names:
            names: set[str] = set()
            for _, folders, files in os.walk(folder):
                folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
                names.update(map(text.fold, files))
            self._file_names[folder] = names
        return self._file_names[folder]


def backlinks(library: Library, to: Located, read: Callable[[Located], str]) -> Iterator[tuple[Located, str, Link]]:
    """Yield each link to a note, after the note that holds it and that note's text.

    Only notes that name it are parsed.
    """
    names = [to.path]
    if entry := library.snapshot(to.bundle).notes.get(to.path):
        names += [entry.title, *entry.aliases]
    for origin in notes_naming(library, names):
        content = read(origin)
        for link in links_in(content, frontmatter.parse(content)):
            found = target(library, origin, link)
            if found and _is_same_note(found, to):
                yield origin, content, link


def notes_naming(library: Library, names: Iterable[str]) -> Iterator[Located]:
    """Yield the notes whose saved text may link to a note by one of these paths or titles."""
    tails = set(filter(None, map(tail, names)))
    for snapshot in library.snapshots():
        linking = [Located(snapshot.bundle, path) for path, entry in snapshot.notes.items() if entry.may_link]
        for note in linking:
            saved = text.fold(unquote(_saved_text(note)))
            if any(name in saved for name in tails):
                yield note


def linking_refs(library: Library, to: Located) -> list[str]:
    """Return the refs of the other notes whose saved text links to this one."""
    found = backlinks(library, to, _saved_text)
    return sorted({origin.ref for origin, _, _ in found} - {to.ref})


def _saved_text(note: Located) -> str:
    return text.decode(note.bundle.read(note.path) or b"")


def _is_same_note(first: Located, second: Located) -> bool:
    return first.bundle == second.bundle and first.path == second.path


def _is_attachment(link: Link) -> bool:
    """Whether a link names a picture or the like. A vault that is shared without its pictures is still sound."""
    return link.kind != "file" and bool(_ATTACHMENT.search(link.target))


def tail(target: str) -> str:
    """Return the last part of a name, which all ways of linking to one note share."""
    name = unquote(target.partition("#")[0])
    return text.fold((refs.name_of(name) if refs.is_markdown(name) else name).rpartition("/")[2])
