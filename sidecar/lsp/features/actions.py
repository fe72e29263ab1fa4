"""Code lenses and code actions: pending proposals on a note, and notes about a source file."""

from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability

from sidecar import files, text
from sidecar.background import BackgroundJob, stamps
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.editor import Editor
from sidecar.lsp.features import diagnostics
from sidecar.lsp.features.navigation import TOP
from sidecar.lsp.folders import real_path
from sidecar.notes import sources
from sidecar.notes.bundles import Located
from sidecar.recall import triggers
from sidecar.review.queue import short

_MOST_NOTES = 10


def lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens]:
    buffer = editor.buffers.at(params.text_document.uri)
    return [types.CodeLens(TOP, command) for command in _on_proposals(buffer) + _on_source(editor, buffer)]


def actions(editor: Editor, params: types.CodeActionParams) -> list[types.CodeAction] | list[types.Command]:
    """Plain commands, for a client that does not know code action literals."""
    buffer = editor.buffers.at(params.text_document.uri)
    commands = _on_proposals(buffer)
    selected = buffer.text[buffer.positions.offset(params.range.start) : buffer.positions.offset(params.range.end)]
    if buffer.source and selected.strip() and buffer.service.library.indexes:
        title = "Remember the selection as a note about this file"
        commands.append(types.Command(title, "sidecar.rememberSelection", arguments=[buffer.uri, selected]))
    only, kind = params.context.only, types.CodeActionKind.QuickFix
    fixes = list(diagnostics.quick_fixes(buffer, params.range)) if not only or kind in only else []
    commands = [] if only else commands
    if not get_capability(editor.client_capabilities, "text_document.code_action.code_action_literal_support"):
        of_text = [buffer.uri, files.digest(buffer.text.encode())]
        return [
            types.Command(fix.title, "sidecar.applyFix", arguments=[*of_text, *map(str, fix.span), fix.text])
            for fix, _ in fixes
        ] + commands
    return [
        types.CodeAction(fix.title, kind, [diagnostic], edit=diagnostics.edit_for(buffer, fix.span, fix.text))
        for fix, diagnostic in fixes
    ] + [types.CodeAction(each.title, command=each) for each in commands]


class LensWatch:
    """Has the client ask for lenses again when an open source file is saved, or the notes change."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._seen: dict[str, object] = {}
        self._job: BackgroundJob | None = None

    def asked(self, uri: str) -> None:
        editor = self._editor
        if get_capability(editor.client_capabilities, "workspace.code_lens.refresh_support") and real_path(uri):
            self._seen[uri] = self._state(uri)
            self._job = self._job or editor.add_job("lens watch", self._refresh, self._outdated)

    def closed(self, uri: str) -> None:
        self._seen.pop(uri, None)

    def _state(self, uri: str) -> object:
        return stamps([Path(real_path(uri))]), [(id(each), each.library.versions()) for each in self._editor.services]

    def _outdated(self) -> list[str]:
        return [uri for uri, seen in list(self._seen.items()) if seen != self._state(uri)]

    def _refresh(self) -> None:
        if outdated := self._outdated():
            self._seen |= {uri: self._state(uri) for uri in outdated}
            self._editor.workspace_code_lens_refresh(None)


def _on_proposals(buffer: Buffer) -> list[types.Command]:
    if not buffer.note or buffer.is_draft:
        return []
    queue, bundle = buffer.service.queue, buffer.note.bundle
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
    library, commands = buffer.service.library, []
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
