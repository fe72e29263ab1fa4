"""Definition, references, hover and workspace symbols."""

from contextlib import suppress

from lsprotocol import types

from sidecar import text
from sidecar.errors import Refusal
from sidecar.health.usage import summary
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.editor import Editor
from sidecar.notes import frontmatter
from sidecar.notes.bundles import Located
from sidecar.notes.markdown import Link, Markdown
from sidecar.recall import links

TOP = types.Range(types.Position(0, 0), types.Position(0, 0))
_MOST_SYMBOLS = 200


def definition(editor: Editor, params: types.DefinitionParams) -> types.Location | None:
    _, link, target = under_cursor(editor, params.text_document.uri, params.position)
    if not (link and target):
        return None
    uri = editor.buffers.uri(target)
    there = editor.buffers.at(uri)
    place = Markdown.of_note(there.text).place_of(target.heading) or 0
    return types.Location(uri, there.positions.range(place, place))


def references(editor: Editor, params: types.ReferenceParams) -> list[types.Location] | None:
    """To the note under the cursor, or else to this one."""
    buffer, _, target = under_cursor(editor, params.text_document.uri, params.position)
    if not target:
        return None
    found = links.backlinks(
        buffer.service.library, target, lambda each: editor.buffers.at(editor.buffers.uri(each)).text
    )
    return [
        types.Location(editor.buffers.uri(origin), editor.buffers.positions(content).range(link.start, link.end))
        for origin, content, link in found
    ]


def hover(editor: Editor, params: types.HoverParams) -> types.Hover | None:
    """On a link, its target. On a note's frontmatter or first line, that note."""
    buffer, link, target = under_cursor(editor, params.text_document.uri, params.position)
    with suppress(Refusal):  # not saved yet, or past a limit
        body = buffer.positions.position(
            len(buffer.text) - len(buffer.text[frontmatter.parse(buffer.text).end :].lstrip())
        )
        if target and (link or params.position.line <= body.line):
            service = buffer.service
            plain = types.MarkupContent(
                types.MarkupKind.PlainText, text.visible(summary(service.library, service.state, target))
            )
            return types.Hover(plain, buffer.positions.range(link.start, link.end) if link else None)
    return None


def symbols(editor: Editor, params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    """Notes whose title or ref holds every word of the query."""
    words, found = text.fold(params.query).split(), []
    for snapshot in {s.bundle.root: s for each in editor.services for s in each.library.snapshots()}.values():
        for path in snapshot.paths:
            title, ref = snapshot.title(path), snapshot.bundle.ref(path)
            if all(word in text.fold(f"{title} {ref}") for word in words):
                location = types.Location(editor.buffers.uri(Located(snapshot.bundle, path)), TOP)
                found.append(
                    types.SymbolInformation(location, text.visible(title), types.SymbolKind.File, container_name=ref)
                )
                if len(found) == _MOST_SYMBOLS:
                    return found
    return found


def under_cursor(editor: Editor, uri: str, position: types.Position) -> tuple[Buffer, Link | None, Located | None]:
    """The link there with its target, or else no link and the buffer's own note."""
    buffer = editor.buffers.at(uri)
    if buffer.note:
        offset = buffer.positions.offset(position)
        with suppress(Refusal):
            for link in links.links_in(buffer.text, frontmatter.parse(buffer.text)):
                reach = 2 if link.kind == "wiki" else 0  # its brackets
                if link.start - reach <= offset <= link.end + reach:
                    return buffer, link, links.target(buffer.service.library, buffer.note, link)
    return buffer, None, buffer.note
