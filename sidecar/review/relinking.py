"""The edits that keep links leading to notes that move. Each link keeps the style that it was written in."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import frontmatter, refs
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.markdown import Link
from sidecar.recall import links
from sidecar.recall.library import Library
from sidecar.record import Record


class Edit(Record):
    start: int
    end: int
    text: str


class Relinker:
    """For notes of one bundle that go from one path to another. Use it before they move, while links still resolve."""

    def __init__(self, library: Library, bundle: Bundle, paths: Mapping[str, str]) -> None:
        self._library, self.bundle, self.paths = library, bundle, paths
        self.warnings: list[str] = []

    def moved(self, note: Located) -> Located:
        return Located(note.bundle, self.paths.get(note.path, note.path)) if note.bundle is self.bundle else note

    def affected(self) -> list[Located]:
        """The notes that move, and those that may link to them."""
        own = [Located(self.bundle, path) for path in self.paths]
        return [*dict.fromkeys([*own, *links.notes_naming(self._library, self.paths)])]

    def rewritten(self, origin: Located, data: bytes) -> bytes:
        content = text.decode(data)
        for edit in reversed(edits := self.edits(origin, content)):
            content = content[: edit.start] + edit.text + content[edit.end :]
        return text.encode_like(data, content) if edits else data

    def edits(self, origin: Located, content: str) -> list[Edit]:
        """In order."""
        try:
            return sorted(set(self._edits(origin, content)), key=lambda edit: edit.start)
        except Refusal as refusal:
            self.warnings.append(f"The links in {origin.ref} cannot be read: {refusal.message}.")
            return []

    def _edits(self, origin: Located, content: str) -> Iterator[Edit]:
        for link in links.links_in(content, frontmatter.parse(content), any_file=True):
            if link.is_label or not (name := link.target.partition("#")[0]):
                continue
            new = self._path(origin, name) if link.kind == "file" else self._name(origin, link, name)
            if new in (None, name):
                continue
            start = content.find(name, link.start, link.end)
            if new and start >= 0 and (link.kind != "ref" or re.fullmatch(r"[\w./-]+", new)):
                yield Edit(start, start + len(name), new)
            else:
                self.warnings.append(f"The link to {name} in {origin.ref} could not be rewritten.")

    def _path(self, origin: Located, written: str) -> str | None:
        """For a link by path, to any file."""
        root, is_rooted = origin.bundle.root, written.startswith("/")
        start, new_start = (root if is_rooted else (root / e.path).parent for e in (origin, self.moved(origin)))
        new = old = Path(os.path.normpath(start / unquote(written).lstrip("/")))
        if old.is_relative_to(self.bundle.root):
            path = old.relative_to(self.bundle.root).as_posix()
            new = self.bundle.root / self.paths.get(path, path)
        relative = Path(os.path.relpath(new, new_start)).as_posix()
        if not os.path.exists(old) or relative == Path(os.path.relpath(old, start)).as_posix():
            return None
        lead = "/" if is_rooted else "./" if written.startswith("./") and not relative.startswith("../") else ""
        return (
            lead + re.sub(r"[\s()<>%?:]", lambda found: quote(found[0]), relative) + ("/" if written[-1] == "/" else "")
        )

    def _name(self, origin: Located, link: Link, written: str) -> str | None:
        """For a link by name, which may have meant a neighbour. One by title or alias stays as it is."""
        if not (old := links.target(self._library, origin, link)):
            return None
        bundle, slashes, name = written.rpartition("//")
        new, here = self.moved(old), self.moved(origin)
        if new.path == old.path:
            still = links.target(self._library, here, link)
            if still and (still.bundle, still.path) == (old.bundle, old.path):
                return None
        elif links.tail(name) != links.tail(old.path):
            return None
        full = new.path if refs.is_markdown(name) else refs.name_of(new.path)
        short = posixpath.basename(full)
        rival = links.target(self._library, here, Link("wiki", short, 0, 0))
        is_clear = not rival or ((rival.bundle, rival.path) == (old.bundle, old.path) and new.path != old.path)
        return short if link.kind == "wiki" and "/" not in written and is_clear else bundle + slashes + full
