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
from sidecar.recall.library import Library

TRIGGERS = ["[", "/"]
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


class _Offer(NamedTuple):
    label: str
    inserted: str
    detail: str


def complete(editor: Editor, params: types.CompletionParams) -> types.CompletionList | None:
    buffer, library = editor.buffers.at(params.text_document.uri), editor.host.service.library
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
    elif (ref := _ref_being_typed(library, line[-400:], bool(keys) and keys[-1] in frontmatter.REF_KEYS)) is not None:
        typed, kind, offers = ref, types.CompletionItemKind.Reference, _refs(library, buffer.note, ref)
    else:
        return None
    span = buffer.positions.range(offset - len(typed), offset)
    items = [
        types.CompletionItem(label, kind=kind, detail=text.visible(detail), text_edit=types.TextEdit(span, inserted))
        for label, inserted, detail in islice(offers, _MOST_ITEMS)
    ]
    return types.CompletionList(len(items) == _MOST_ITEMS, items)


def _keys(typed: str, present: list[str]) -> Iterator[_Offer]:
    for key, meaning in _KEYS.items():
        if text.fold(typed) in key and frontmatter.canonical(key) not in present:
            yield _Offer(key, f"{key}: ", meaning)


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
                yield _Offer(name, name, title)
