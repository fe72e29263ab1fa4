"""Completion of refs and frontmatter keys."""

import re
from itertools import islice
from typing import TYPE_CHECKING

from lsprotocol import types

from sidecar import text
from sidecar.notes import frontmatter, links, refs

if TYPE_CHECKING:
    from sidecar.lsp.editor import Editor

TRIGGERS = ["[", "/"]
_MOST_ITEMS = 200
_KEYS = {
    "title": "The note's title",
    "description": "What it says, in a sentence",
    "tags": "More words that find it",
    "aliases": "Other names for it",
    "keywords": "Phrases in a prompt that deliver it",
    "paths": "Globs over the files that it concerns",
    "sources": "Files whose change makes it possibly out of date",
    "pinned": "true delivers it at the start of each session",
    "expires": "A date after which it is not delivered",
    "status": "superseded or historical ends its delivery",
    "supersedes": "Notes that it replaces",
    "superseded_by": "The note that replaces it",
    "xrefs": "Related notes",
    "when_to_use": "For a lesson: the situation that calls for it",
}


def complete(editor: "Editor", params: types.CompletionParams) -> types.CompletionList | None:
    buffer = editor.buffers.at(params.text_document.uri)
    if not buffer.note:
        return None
    offset = buffer.positions.offset(params.position)
    above, _, line = buffer.text[:offset].rpartition("\n")
    # A header that is being typed may be neither closed nor valid, so it is not parsed.
    in_header = re.match(r"[\s\ufeff]*---", above) and len(re.findall(r"(?m)^\ufeff?---", above)) == 1
    keys = (
        [frontmatter.canonical(key) for key in re.findall(r"(?m)^([\w-]+):", f"{above}\n{line}")] if in_header else []
    )
    if in_header and re.fullmatch(r"\w*", line):
        typed, kind = line, types.CompletionItemKind.Property
        offers = iter(
            [(key, f"{key}: ", what) for key, what in _KEYS.items() if frontmatter.canonical(key) not in keys]
        )
    else:
        wants_ref = keys and keys[-1] in links.REF_KEYS
        match = re.search(r"\[\[([^\[\]|#]*)$", line[-400:]) or re.search(r"([\w./-]*)$", line[-400:])
        assert match
        typed, kind, library = match[1], types.CompletionItemKind.Reference, editor.host.service.library
        if not (
            wants_ref or match[0].startswith("[[") or ("//" in typed and typed.partition("//")[0] in library.indexes)
        ):
            return None
        offers = (
            (name, name, snapshot.title(path))
            for snapshot in library.snapshots()
            for path in snapshot.paths
            if (snapshot.bundle, path) != (buffer.note.bundle, buffer.note.path)
            for name in [
                refs.name_of(path)
                if snapshot.bundle is buffer.note.bundle and "//" not in typed
                else snapshot.bundle.ref(path)
            ]
        )
    span = buffer.positions.range(offset - len(typed), offset)
    fitting = (
        offer for offer in offers if text.fold(typed) in text.fold(f"{offer[0]} {offer[2] * (offer[0] == offer[1])}")
    )
    items = [
        types.CompletionItem(label, kind=kind, detail=text.visible(detail), text_edit=types.TextEdit(span, inserted))
        for label, inserted, detail in islice(fitting, _MOST_ITEMS)
    ]
    return types.CompletionList(len(items) == _MOST_ITEMS, items)
