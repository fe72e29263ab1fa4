"""Code lenses and code actions: pending proposals on a note, and notes about a source file."""

from lsprotocol import types

from sidecar import text
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.editor import Editor
from sidecar.lsp.features import diagnostics
from sidecar.lsp.features.navigation import TOP
from sidecar.notes import sources
from sidecar.notes.bundles import Located
from sidecar.recall import triggers
from sidecar.review.queue import short

_MOST_NOTES = 10


def lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens]:
    buffer = editor.buffers.at(params.text_document.uri)
    return [types.CodeLens(TOP, command) for command in _on_proposals(editor, buffer) + _on_source(editor, buffer)]


def actions(editor: Editor, params: types.CodeActionParams) -> list[types.CodeAction]:
    buffer = editor.buffers.at(params.text_document.uri)
    commands = _on_proposals(editor, buffer)
    selected = buffer.text[buffer.positions.offset(params.range.start) : buffer.positions.offset(params.range.end)]
    if buffer.source and selected.strip() and editor.host.service.library.indexes:
        title = "Remember the selection as a note about this file"
        commands.append(types.Command(title, "sidecar.rememberSelection", arguments=[buffer.uri, selected]))
    found = [
        *diagnostics.quick_fixes(editor, buffer, params.range),
        *(types.CodeAction(each.title, command=each) for each in commands),
    ]
    return [each for each in found if not params.context.only or each.kind in params.context.only]


def _on_proposals(editor: Editor, buffer: Buffer) -> list[types.Command]:
    if not buffer.note:
        return []
    queue, bundle = editor.host.service.queue, buffer.note.bundle
    queue.catch_up([bundle])
    return [
        types.Command(text.visible(title), f"sidecar.{command}", arguments=[each.id])
        for each in queue.find([bundle], statuses=["pending"], paths=[buffer.note.path], limit=_MOST_NOTES)
        for command, title in (
            ("showDiff", f"Show diff of proposal {short(each)} ({each.kind}, from {each.generator})"),
            ("accept", f"Accept {short(each)}"),
            ("reject", f"Reject {short(each)}"),
        )
    ]


def _on_source(editor: Editor, buffer: Buffer) -> list[types.Command]:
    if not (source := buffer.source):
        return []
    library, commands = editor.host.service.library, []
    root = library.config.root
    for snapshot in library.snapshots():
        by_glob = triggers.of(snapshot).globs_over("", [source], library.config.root)
        for path, facts in snapshot.facts.items():
            recorded = [each for each in facts.sources if each[0].replace("\\", "/").removeprefix("./") == source]
            if (recorded or path in by_glob) and not library.eligibility.note_reason(snapshot, path):
                caution = " (possibly out of date)" if sources.changed(root, recorded) else ""
                title = f"Note: {snapshot.title(path)}{caution}"
                uri = editor.buffers.uri(Located(snapshot.bundle, path))
                commands.append(types.Command(text.visible(title), "sidecar.openNote", arguments=[uri]))
    return commands[:_MOST_NOTES]
