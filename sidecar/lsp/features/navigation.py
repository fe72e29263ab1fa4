"""Definition, references, hover and workspace symbols."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from lsprotocol import types

from sidecar import text
from sidecar.errors import Refusal
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.editor import Editor
from sidecar.notes import frontmatter
from sidecar.notes.bundles import Located
from sidecar.notes.markdown import Link, Markdown
from sidecar.recall import links
from sidecar.recall.usage import summary

TOP = types.Range(types.Position(0, 0), types.Position(0, 0))
_MOST_SYMBOLS = 200


def definition(editor: Editor, params: types.DefinitionParams) -> types.Location | None:
    """Return the place that the link under the cursor points to."""
    _, link, target = under_cursor(editor, params.text_document.uri, params.position)
    if not (link and target):
        return None
    uri = editor.buffers.uri(target)
    there = editor.buffers.at(uri)
    place = Markdown.of_note(there.text).place_of(target.heading) or 0
    return types.Location(uri, there.positions.range(place, place))


def references(editor: Editor, params: types.ReferenceParams) -> list[types.Location] | None:
    """Return the links to the note under the cursor, or else those to this note."""
    buffer, _, target = under_cursor(editor, params.text_document.uri, params.position)
    if not target:
        return None

    def text_of(note: Located) -> str:
        return editor.buffers.at(editor.buffers.uri(note)).text

    found = links.backlinks(buffer.service.library, target, text_of)
    return [
        types.Location(editor.buffers.uri(origin), editor.buffers.positions(content).range(link.start, link.end))
        for origin, content, link in found
    ]


def hover(editor: Editor, params: types.HoverParams) -> types.Hover | None:
    """Return a summary of a link's target or, on a note's frontmatter or first line, of that note."""
    buffer, link, target = under_cursor(editor, params.text_document.uri, params.position)
    with suppress(Refusal):  # not saved yet, or past a limit
        body = buffer.text[frontmatter.parse(buffer.text).end :].lstrip()
        first_line = buffer.positions.position(len(buffer.text) - len(body)).line
        if target and (link or params.position.line <= first_line):
            about = summary(buffer.service.library, buffer.service.state, target)
            contents = types.MarkupContent(types.MarkupKind.PlainText, text.visible(about))
            return types.Hover(contents, buffer.positions.range(link.start, link.end) if link else None)
    return None


def symbols(editor: Editor, params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    """Return the notes whose title or ref holds every word of the query."""
    return list(islice(_symbols_with(editor, text.fold(params.query).split()), _MOST_SYMBOLS))


def _symbols_with(editor: Editor, words: list[str]) -> Iterator[types.SymbolInformation]:
    # Two workspace folders may have one bundle, which is listed once.
    snapshots = {
        snapshot.bundle.root: snapshot for service in editor.services for snapshot in service.library.snapshots()
    }
    for snapshot in snapshots.values():
        for path in snapshot.paths:
            title = snapshot.title(path)
            ref = snapshot.bundle.ref(path)
            if all(word in text.fold(f"{title} {ref}") for word in words):
                location = types.Location(editor.buffers.uri(Located(snapshot.bundle, path)), TOP)
                yield types.SymbolInformation(location, text.visible(title), types.SymbolKind.File, container_name=ref)


def under_cursor(editor: Editor, uri: str, position: types.Position) -> tuple[Buffer, Link | None, Located | None]:
    """Return the buffer, the link at a position and its target. Where there is no link, the buffer's own note."""
    buffer = editor.buffers.at(uri)
    if buffer.note:
        offset = buffer.positions.offset(position)
        with suppress(Refusal):
            for link in links.links_in(buffer.text, frontmatter.parse(buffer.text)):
                reach = 2 if link.kind == "wiki" else 0  # its brackets
                if link.start - reach <= offset <= link.end + reach:
                    return buffer, link, links.target(buffer.service.library, buffer.note, link)
    return buffer, None, buffer.note
