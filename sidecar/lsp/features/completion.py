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
_LONGEST_LINK = 400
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


class _Choice(NamedTuple):
    """One thing that may be inserted."""

    label: str
    inserted: str
    detail: str
    found_by: str | None = None
    """The words that a client matches with what is typed, if more than the label."""


class _Completion(NamedTuple):
    """What is being typed, and the choices that may replace it."""

    typed: str
    kind: types.CompletionItemKind
    choices: Iterator[_Choice]


def complete(editor: Editor, params: types.CompletionParams) -> types.CompletionList | None:
    """Return the frontmatter keys, values, refs or headings that fit at the cursor."""
    buffer = editor.buffers.at(params.text_document.uri)
    if not buffer.note:
        return None
    offset = buffer.positions.offset(params.position)
    completion = _completion_after(buffer.text[:offset], buffer.service.library, buffer.note)
    if not completion:
        return None
    span = buffer.positions.range(offset - len(completion.typed), offset)
    items = [
        types.CompletionItem(
            label=choice.label,
            kind=completion.kind,
            detail=text.visible(choice.detail),
            filter_text=choice.found_by,
            text_edit=types.TextEdit(span, choice.inserted),
        )
        for choice in islice(completion.choices, _MOST_ITEMS)
    ]
    return types.CompletionList(is_incomplete=len(items) == _MOST_ITEMS, items=items)


def _completion_after(before_cursor: str, library: Library, note: Located) -> _Completion | None:
    above, _, line = before_cursor.rpartition("\n")
    keys = []
    if _is_open_frontmatter(above):
        keys = [frontmatter.canonical(key) for key in re.findall(r"(?m)^([\w-]+):", before_cursor)]
        if re.fullmatch(r"\w*", line):
            return _Completion(line, types.CompletionItemKind.Property, _keys(line, keys))
        if setting := re.fullmatch(rf"({'|'.join(_VALUES)}): +(\w*)", line):
            key, typed = setting.groups()
            return _Completion(typed, types.CompletionItemKind.EnumMember, _values(key, typed))
    line_end = line[-_LONGEST_LINK:]
    if link := re.search(r"\[\[([^\[\]|#]*)#([^\[\]|#]*)$", line_end):
        name, typed = link.groups()
        return _Completion(typed, types.CompletionItemKind.Reference, _headings(library, note, name))
    is_under_ref_key = bool(keys) and keys[-1] in frontmatter.REF_KEYS
    ref = _ref_being_typed(library, line_end, is_under_ref_key)
    if ref is None:
        return None
    return _Completion(ref, types.CompletionItemKind.Reference, _refs(library, note, ref))


def _is_open_frontmatter(lines_above: str) -> bool:
    """Whether these lines begin frontmatter and do not end it. It may be half typed, so it is not parsed."""
    fences = re.findall(r"(?m)^\ufeff?---", lines_above)
    return len(fences) == 1 and bool(re.match(r"[\s\ufeff]*---", lines_above))


def _values(key: str, typed: str) -> Iterator[_Choice]:
    for value in _VALUES[key]:
        if value.startswith(typed):
            yield _Choice(value, value, _KEYS[key])


def _keys(typed: str, present: list[str]) -> Iterator[_Choice]:
    for key, meaning in _KEYS.items():
        if text.fold(typed) in key and frontmatter.canonical(key) not in present:
            yield _Choice(key, f"{key}: ", meaning)


def _headings(library: Library, own: Located, name: str) -> Iterator[_Choice]:
    if found := links.target(library, own, Link("wiki", name, 0, 0)):
        content = text.decode(found.bundle.read(found.path) or b"")
        for heading in Markdown.of_note(content).headings:
            yield _Choice(heading.text, heading.text, found.ref)


def _ref_being_typed(library: Library, line: str, is_under_ref_key: bool) -> str | None:
    if wiki_link := re.search(r"\[\[([^\[\]|#]*)$", line):
        return wiki_link[1]
    word: str = re.split(r"[^\w./-]", line)[-1]
    bundle, slashes, _ = word.partition("//")
    return word if is_under_ref_key or (slashes and bundle in library.indexes) else None


def _refs(library: Library, own: Located, typed: str) -> Iterator[_Choice]:
    """Yield the other notes whose ref or title holds what was typed."""
    wanted = text.fold(typed)
    for snapshot in library.snapshots():
        is_neighbour = snapshot.bundle is own.bundle
        for path in snapshot.paths:
            name = refs.name_of(path) if is_neighbour and "//" not in typed else snapshot.bundle.ref(path)
            title = snapshot.title(path)
            is_own = is_neighbour and path == own.path
            if not is_own and wanted in text.fold(f"{name} {title}"):
                # Some clients match only the start.
                is_by_name = wanted and text.fold(name).startswith(wanted)
                yield _Choice(name, name, title, f"{name} {title}" if is_by_name else f"{title} {name}")
