"""Completion of refs and frontmatter keys."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from lsprotocol import types

from sidecar import text
from sidecar.lsp.editor import Editor
from sidecar.notes import frontmatter, refs
from sidecar.notes.bundles import Located
from sidecar.notes.markdown import Link, Markdown
from sidecar.notes.note import GENRES, GUARDS
from sidecar.recall import links
from sidecar.recall.library import Library

TRIGGERS = ["[", "/", "#"]
_MOST_ITEMS = 200
_KEYS = {
    "title": "The note's title",
    "description": "What it says, in a sentence",
    "tags": "More words that find it",
    "aliases": "Other names for it",
    "keywords": "Phrases in a prompt that deliver it",
    "cues": "Things that someone would type when it is needed",
    "genre": "rule, reference, spec, record or index",
    "paths": "Globs over the files that it concerns",
    "commands": "Shell commands at which it is delivered",
    "guard": "deny or ask stops a matching call",
    "sources": "Files whose change makes it possibly out of date",
    "pinned": "true delivers it at the start of each session",
    "expires": "A date after which it is not delivered",
    "status": "superseded or historical ends its delivery",
    "supersedes": "Notes that it replaces",
    "superseded_by": "The note that replaces it",
    "xrefs": "Related notes",
    "when_to_use": "For a lesson: the situation that calls for it",
}
_VALUES = {
    "genre": GENRES,
    "guard": GUARDS,
    "pinned": ("true", "false"),
    "status": ("superseded", "historical"),
}


class _Offer(NamedTuple):
    label: str
    inserted: str
    detail: str
    found_by: str | None = None
    """The words that a client matches with what is typed, if more than the label."""


def complete(editor: Editor, params: types.CompletionParams) -> types.CompletionList | None:
    library = (buffer := editor.buffers.at(params.text_document.uri)).service.library
    if not buffer.note:
        return None
    offset = buffer.positions.offset(params.position)
    above, _, line = buffer.text[:offset].rpartition("\n")
    # A header that is being typed may be neither closed nor valid, so it is not parsed.
    in_header = re.match(r"[\s\ufeff]*---", above) and len(re.findall(r"(?m)^\ufeff?---", above)) == 1
    written = re.findall(r"(?m)^([\w-]+):", f"{above}\n{line}") if in_header else []
    keys = [frontmatter.canonical(key) for key in written]
    if in_header and re.fullmatch(r"\w*", line):
        typed, kind, offers = line, types.CompletionItemKind.Property, _keys(line, keys)
    elif in_header and (value := re.fullmatch(rf"({'|'.join(_VALUES)}): +(\w*)", line)):
        typed, kind = value[2], types.CompletionItemKind.EnumMember
        offers = (_Offer(each, each, _KEYS[value[1]]) for each in _VALUES[value[1]] if each.startswith(value[2]))
    elif link := re.search(r"\[\[([^\[\]|#]*)#([^\[\]|#]*)$", line[-400:]):
        typed, kind, offers = link[2], types.CompletionItemKind.Reference, _headings(library, buffer.note, link[1])
    elif (ref := _ref_being_typed(library, line[-400:], bool(keys) and keys[-1] in frontmatter.REF_KEYS)) is not None:
        typed, kind, offers = ref, types.CompletionItemKind.Reference, _refs(library, buffer.note, ref)
    else:
        return None
    span = buffer.positions.range(offset - len(typed), offset)
    items = [
        types.CompletionItem(
            label, kind=kind, detail=text.visible(detail), filter_text=words, text_edit=types.TextEdit(span, inserted)
        )
        for label, inserted, detail, words in islice(offers, _MOST_ITEMS)
    ]
    return types.CompletionList(len(items) == _MOST_ITEMS, items)


def _keys(typed: str, present: list[str]) -> Iterator[_Offer]:
    for key, meaning in _KEYS.items():
        if text.fold(typed) in key and frontmatter.canonical(key) not in present:
            yield _Offer(key, f"{key}: ", meaning)


def _headings(library: Library, own: Located, name: str) -> Iterator[_Offer]:
    if found := links.target(library, own, Link("wiki", name, 0, 0)):
        content = text.decode(found.bundle.read(found.path) or b"")
        for heading in Markdown.of_note(content).headings:
            yield _Offer(heading.text, heading.text, found.ref)


def _ref_being_typed(library: Library, line: str, is_under_ref_key: bool) -> str | None:
    if wiki_link := re.search(r"\[\[([^\[\]|#]*)$", line):
        return wiki_link[1]
    word: str = re.split(r"[^\w./-]", line)[-1]
    bundle, slashes, _ = word.partition("//")
    return word if is_under_ref_key or (slashes and bundle in library.indexes) else None


def _refs(library: Library, own: Located, typed: str) -> Iterator[_Offer]:
    """Other notes whose ref or title holds what was typed."""
    wanted = text.fold(typed)
    for snapshot in library.snapshots():
        is_neighbour = snapshot.bundle is own.bundle
        for path in snapshot.paths:
            name = refs.name_of(path) if is_neighbour and "//" not in typed else snapshot.bundle.ref(path)
            title = snapshot.title(path)
            if not (is_neighbour and path == own.path) and wanted in text.fold(f"{name} {title}"):
                # Some clients match only the start.
                is_by_name = wanted and text.fold(name).startswith(wanted)
                yield _Offer(name, name, title, f"{name} {title}" if is_by_name else f"{title} {name}")
