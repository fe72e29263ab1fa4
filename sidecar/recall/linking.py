"""Which note a link leads to, and which links lead to a note."""

import os
import posixpath
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from sidecar import text
from sidecar.notes import frontmatter, links
from sidecar.notes.bundles import Located
from sidecar.notes.links import Link
from sidecar.recall.library import Library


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


def is_broken(library: Library, origin: Located, link: Link) -> bool:
    """A link to a file that is no note, or a record of a note that has since been retired, is not broken."""
    name, root = unquote(link.target.partition("#")[0]), origin.bundle.root
    if target(library, origin, link):
        return False
    if link.kind == "ref":
        return name.partition("//")[0] in library.indexes
    if link.kind == "file":
        base = library.config.root if name.startswith("/") else (root / origin.path).parent
        return not os.path.exists(f"{base}/{name}")
    archived = (links.tail(each.as_posix()) for each in root.glob(".archive/**/*.md"))
    return link.kind == "wiki" or links.tail(name) not in archived


def backlinks(library: Library, to: Located, read: Callable[[Located], str]) -> Iterator[tuple[Located, str, Link]]:
    """Each link to a note, with the note that holds it and that note's text."""
    entry = library.snapshot(to.bundle).notes.get(to.path)
    names = {links.tail(to.path), *([links.tail(entry.title), *map(links.tail, entry.aliases)] if entry else ())}
    for snapshot in library.snapshots():
        for path in [path for path, each in snapshot.notes.items() if not names.isdisjoint(each.links)]:
            content = read(origin := Located(snapshot.bundle, path))
            for link in links.links(content, frontmatter.parse(content)):
                found = target(library, origin, link)
                if found and (found.bundle, found.path) == (to.bundle, to.path):
                    yield origin, content, link
