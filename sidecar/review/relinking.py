"""The edits that keep links leading to notes that move. Each link keeps the style that it was written in."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import disputes, frontmatter, refs
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.markdown import Link
from sidecar.recall import links
from sidecar.recall.library import Library
from sidecar.record import Record


class LinkEdit(Record):
    """A link's new target, which replaces the characters from `start` to `end`."""

    start: int
    end: int
    text: str


class Relinker:
    """Works out how links must change when notes of one bundle move. `paths` maps their old paths to the new ones.

    `folders` does the same for folders that move whole, with their pictures and the notes proposed for them.
    Use it before the notes move, while their links still resolve. What it cannot rewrite, it says in `warnings`.
    """

    def __init__(
        self, library: Library, bundle: Bundle, paths: Mapping[str, str], folders: Mapping[str, str] | None = None
    ) -> None:
        self._library = library
        self.bundle = bundle
        self.paths = paths
        self._new_paths = {**(folders or {}), **paths}
        self.warnings: list[str] = []

    def moved(self, note: Located) -> Located:
        """Return where a note will be after the move, even one that is only proposed."""
        if note.bundle is not self.bundle:
            return note
        return Located(note.bundle, self._moved_path(note.path))

    def _moved_path(self, path: str) -> str:
        """Return the path that a file or a folder of the bundle will have."""
        old = path
        while old:
            if old in self._new_paths:
                return self._new_paths[old] + path.removeprefix(old)
            old = posixpath.dirname(old)
        return path

    def affected(self) -> list[Located]:
        """Return the notes that move, and then those that may link to what moves."""
        moving = [Located(self.bundle, path) for path in self.paths]
        linking = links.notes_naming(self._library, self._new_paths)
        return list(dict.fromkeys([*moving, *linking]))

    def rewritten(self, note: Located, data: bytes) -> bytes:
        """Return a note's bytes with its links rewritten."""
        before = text.decode(data)
        after = self.rewritten_text(note, before)
        return data if after == before else text.encode_like(data, after)

    def rewritten_text(self, note: Located, content: str) -> str:
        """Return a note's text with its links rewritten."""
        return _edited(content, self.edits(note, content))

    def edits(self, note: Located, content: str) -> list[LinkEdit]:
        """Return the edits that a note's content needs, from first to last."""
        try:
            edits = sorted(set(self._edits(note, content)), key=lambda edit: edit.start)
            if not edits:
                return []
            if renewal := disputes.renewal(content, _edited(content, edits)):
                start, fingerprint = renewal
                edits.append(LinkEdit(start=start, end=start + len(fingerprint), text=fingerprint))
            return sorted(edits, key=lambda edit: edit.start)
        except Refusal as refusal:
            self.warnings.append(f"The links in {note.ref} cannot be read: {refusal.message}.")
            return []

    def _edits(self, note: Located, content: str) -> Iterator[LinkEdit]:
        for link in links.links_in(content, frontmatter.parse(content), any_file=True):
            written = link.target.partition("#")[0]
            if link.is_label or not written:
                continue
            new = self._new_path(note, written) if link.kind == "file" else self._new_name(note, link, written)
            if new is None or new == written:
                continue
            start = content.find(written, link.start, link.end)
            fits_link = link.kind != "ref" or re.fullmatch(r"[\w./-]+", new)
            if new and start >= 0 and fits_link:
                yield LinkEdit(start=start, end=start + len(written), text=new)
            else:
                self.warnings.append(f"The link to {written} in {note.ref} could not be rewritten.")

    def _new_path(self, note: Located, written: str) -> str | None:
        """Return what a link by path, to any file, must say after the move, or None if it can stay."""
        root = note.bundle.root
        if written.startswith("/"):
            old_folder = root
            new_folder = root
        else:
            old_folder = (root / note.path).parent
            new_folder = (root / self.moved(note).path).parent
        old_target = Path(os.path.normpath(old_folder / unquote(written).lstrip("/")))
        old_relative = Path(os.path.relpath(old_target, old_folder)).as_posix()
        new_relative = Path(os.path.relpath(self._moved_file(old_target), new_folder)).as_posix()
        if not os.path.exists(old_target) or new_relative == old_relative:
            return None
        return _in_style_of(written, new_relative)

    def _moved_file(self, file: Path) -> Path:
        """Return where any file will be after the move."""
        if not file.is_relative_to(self.bundle.root):
            return file
        path = file.relative_to(self.bundle.root).as_posix()
        return self.bundle.root / self._moved_path(path)

    def _new_name(self, note: Located, link: Link, written: str) -> str | None:
        """Return what a link by name must say after the move, or None if it can stay.

        A short name may have meant a neighbour, so it can break when only the linking note moves. A link by title or
        alias always stays.
        """
        old_target = links.target(self._library, note, link)
        if not old_target:
            return None
        bundle_name, slashes, name = written.rpartition("//")
        new_target = self.moved(old_target)
        moved_note = self.moved(note)
        target_moves = new_target.path != old_target.path
        if target_moves:
            can_stay = links.tail(name) != links.tail(old_target.path)  # it names a title or an alias
        else:
            can_stay = _is_same_note(links.target(self._library, moved_note, link), old_target)
        if can_stay:
            return None
        full_name = new_target.path if refs.is_markdown(name) else refs.name_of(new_target.path)
        short_name = posixpath.basename(full_name)
        namesake = links.target(self._library, moved_note, Link("wiki", short_name, 0, 0))
        short_name_is_free = not namesake or (target_moves and _is_same_note(namesake, old_target))
        was_short = link.kind == "wiki" and "/" not in written
        if was_short and short_name_is_free:
            return short_name
        return bundle_name + slashes + full_name


def _edited(content: str, edits: list[LinkEdit]) -> str:
    for edit in reversed(edits):
        content = content[: edit.start] + edit.text + content[edit.end :]
    return content


def _in_style_of(written: str, path: str) -> str:
    """Return a path as a link's target that begins and ends as the written one does."""
    target = re.sub(r"[\s()<>%?:]", lambda unsafe: quote(unsafe[0]), path)
    if written.startswith("/"):
        target = "/" + target
    elif written.startswith("./") and not path.startswith("../"):
        target = "./" + target
    if written.endswith("/"):
        target += "/"
    return target


def _is_same_note(found: Located | None, note: Located) -> bool:
    """Whether both are in the same file, whatever their headings."""
    return found is not None and found.bundle == note.bundle and found.path == note.path
