"""Code lenses and code actions: pending proposals on a note, and notes about a source file."""

from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability

from sidecar import files, text
from sidecar.background import BackgroundJob, stamps
from sidecar.errors import Refusal
from sidecar.health.lint import Fix
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.editor import Editor
from sidecar.lsp.features import diagnostics
from sidecar.lsp.features.navigation import TOP
from sidecar.lsp.folders import real_path
from sidecar.notes import note, sources
from sidecar.notes.bundles import Located
from sidecar.recall import triggers
from sidecar.review.queue import short

_MOST_NOTES = 10


def lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens]:
    """Return the lenses at the top of a note or a source file."""
    buffer = editor.buffers.at(params.text_document.uri)
    return [types.CodeLens(TOP, command) for command in _on_proposals(buffer) + _on_source(editor, buffer)]


def actions(editor: Editor, params: types.CodeActionParams) -> list[types.CodeAction] | list[types.Command]:
    """Return the quick fixes and commands for a range. A client without code action literals gets plain commands."""
    buffer = editor.buffers.at(params.text_document.uri)
    wanted_kinds = params.context.only
    quick_fix = types.CodeActionKind.QuickFix
    fixes = []
    questions = []
    if not wanted_kinds or quick_fix in wanted_kinds:
        fixes = list(diagnostics.quick_fixes(editor, buffer, params.range))
        questions = _on_gone_sources(buffer, params.range)
    commands = []
    if not wanted_kinds:
        commands = _on_proposals(buffer) + _on_selection(buffer, params.range)
    if not get_capability(editor.client_capabilities, "text_document.code_action.code_action_literal_support"):
        return [_as_command(buffer, fix) for fix, _ in fixes] + questions + commands
    fix_actions = [
        types.CodeAction(fix.title, quick_fix, [diagnostic], edit=diagnostics.edit_for(buffer, fix.span, fix.text))
        for fix, diagnostic in fixes
    ]
    fix_actions += [types.CodeAction(command.title, quick_fix, command=command) for command in questions]
    return fix_actions + [types.CodeAction(command.title, command=command) for command in commands]


def _as_command(buffer: Buffer, fix: Fix) -> types.Command:
    start, end = fix.span
    digest = files.digest(buffer.text.encode())
    return types.Command(fix.title, "sidecar.applyFix", arguments=[buffer.uri, digest, str(start), str(end), fix.text])


def _on_gone_sources(buffer: Buffer, wanted: types.Range) -> list[types.Command]:
    """Return "Still true" as a command, in the frontmatter of a note where it has to ask about a source."""
    if not buffer.note or buffer.is_draft:
        return []
    with suppress(Refusal):  # past a limit
        parsed = note.parse(buffer.note.path, buffer.text.encode())
        is_in_frontmatter = buffer.positions.offset(wanted.start) < parsed.header.end
        if is_in_frontmatter and sources.gone(buffer.service.config.root, parsed.facts):
            return [
                types.Command("Still true: say what became of the source", "sidecar.stillTrue", arguments=[buffer.uri])
            ]
    return []


def _on_selection(buffer: Buffer, selection: types.Range) -> list[types.Command]:
    selected = buffer.text[buffer.positions.offset(selection.start) : buffer.positions.offset(selection.end)]
    if not (buffer.source and selected.strip() and buffer.service.library.indexes):
        return []
    title = "Remember the selection as a note about this file"
    return [types.Command(title, "sidecar.rememberSelection", arguments=[buffer.uri, selected])]


class LensWatch:
    """Has the client ask for lenses again when an open source file is saved, or the notes change."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._seen: dict[str, object] = {}
        self._job: BackgroundJob | None = None

    def asked(self, uri: str) -> None:
        """Start to watch a document whose lenses the client has asked for."""
        editor = self._editor
        if get_capability(editor.client_capabilities, "workspace.code_lens.refresh_support") and real_path(uri):
            self._seen[uri] = self._state(uri)
            self._job = self._job or editor.add_job("lens watch", self._refresh, self._outdated)

    def closed(self, uri: str) -> None:
        self._seen.pop(uri, None)

    def _state(self, uri: str) -> object:
        """Return something that changes whenever the document's lenses may."""
        notes = [(id(service), service.library.versions()) for service in self._editor.services]
        return stamps([Path(real_path(uri))]), notes

    def _outdated(self) -> list[str]:
        return [uri for uri, seen in list(self._seen.items()) if seen != self._state(uri)]

    def _refresh(self) -> None:
        if outdated := self._outdated():
            self._seen |= {uri: self._state(uri) for uri in outdated}
            self._editor.workspace_code_lens_refresh(None)


def _on_proposals(buffer: Buffer) -> list[types.Command]:
    if not buffer.note or buffer.is_draft:
        return []
    queue = buffer.service.queue
    bundle = buffer.note.bundle
    queue.catch_up([bundle])
    commands = []
    for proposal in queue.find([bundle], statuses=["pending"], paths=[buffer.note.path], limit=_MOST_NOTES):
        short_id = short(proposal)
        titles = {
            "sidecar.showDiff": f"Show diff of proposal {short_id} ({proposal.kind}, from {proposal.generator})",
            "sidecar.accept": f"Accept {short_id}",
            "sidecar.reject": f"Reject {short_id}",
        }
        for command, title in titles.items():
            commands.append(types.Command(text.visible(title), command, arguments=[proposal.id]))
    return commands


def _on_source(editor: Editor, buffer: Buffer) -> list[types.Command]:
    """Return a command that opens each note about this source file."""
    source = buffer.source
    if not source:
        return []
    commands = []
    library = buffer.service.library
    root = library.config.root
    for snapshot in library.snapshots():
        by_glob = triggers.of(snapshot).globs_over("", [source], root)
        for path, facts in snapshot.facts.items():
            recorded = {written for written, _ in facts.sources if _as_posix(written) == source}
            if (recorded or path in by_glob) and not library.eligibility.note_reason(snapshot, path):
                caution = " (possibly out of date)" if recorded & set(sources.changed(root, facts)) else ""
                title = f"Note: {snapshot.title(path)}{caution}"
                uri = editor.buffers.uri(Located(snapshot.bundle, path))
                commands.append(types.Command(text.visible(title), "sidecar.openNote", arguments=[uri]))
    return commands[:_MOST_NOTES]


def _as_posix(written_path: str) -> str:
    return written_path.replace("\\", "/").removeprefix("./")
