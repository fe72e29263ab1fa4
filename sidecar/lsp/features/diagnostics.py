"""Lints open notes as they are typed, and again when another note or a source changes."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lsprotocol import types

from sidecar.chores import Chore, stamps
from sidecar.health.lint import Fault, lint
from sidecar.lsp.features.buffers import Buffer
from sidecar.notes import frontmatter, note, refs, sources

if TYPE_CHECKING:
    from sidecar.lsp.editor import Editor

_log = logging.getLogger(__name__)


class Diagnostics:
    """One thread publishes, so that an older result can never overtake a newer."""

    def __init__(self, editor: "Editor") -> None:
        self._editor = editor
        self._open: set[str] = set()
        self._linted: dict[str, tuple[object, tuple[tuple[str, str], ...]]] = {}
        self._chore: Chore | None = None

    def touched(self, uri: str, is_open: bool = True) -> None:
        if refs.is_markdown(uri):
            self._open.add(uri) if is_open else self._open.discard(uri)
            self._chore = self._chore or self._editor.host.chore("diagnostics", self._publish_all, self._signs)
            self._chore.wake()

    def _signs(self) -> object:
        service = self._editor.host.service
        named = [source for _, recorded in list(self._linted.values()) for source, _ in recorded]
        return service, service.library.versions(), stamps(service.config.root / each for each in named)

    def _publish_all(self) -> None:
        for uri in self._open | self._linted.keys():
            try:
                self._publish(uri)
            except Exception:
                _log.exception("%s could not be linted", uri)

    def _publish(self, uri: str) -> None:
        service, publish = self._editor.host.service, self._editor.text_document_publish_diagnostics
        version = self._editor.workspace.get_text_document(uri).version
        buffer = self._editor.buffers.at(uri) if uri in self._open else None
        if not (buffer and buffer.note):
            if self._linted.pop(uri, None):
                publish(types.PublishDiagnosticsParams(uri, []))
            return
        last, recorded = self._linted.get(uri, (None, ()))
        inputs = (version, buffer.text, service.library.snapshots(), sources.changed(service.config.root, recorded))
        if inputs != last:
            self._linted[uri] = inputs, recorded  # first, so that a note that fails is not tried again and again
            faults = lint(service.library, buffer.note, buffer.text)
            publish(types.PublishDiagnosticsParams(uri, [_diagnostic(buffer, each) for each in faults], version))
            recorded = (
                note.sources(frontmatter.parse(buffer.text)) if all(f.code != "unreadable" for f in faults) else ()
            )
            self._linted[uri] = (*inputs[:3], sources.changed(service.config.root, recorded)), recorded


def quick_fixes(editor: "Editor", buffer: Buffer, wanted: types.Range) -> Iterator[types.CodeAction]:
    for fault in lint(editor.host.service.library, buffer.note, buffer.text) if buffer.note else ():
        diagnostic = _diagnostic(buffer, fault)
        if diagnostic.range.start.line <= wanted.end.line and wanted.start.line <= diagnostic.range.end.line:
            for fix in fault.fixes:
                edit = types.WorkspaceEdit({buffer.uri: [types.TextEdit(buffer.positions.range(*fix.span), fix.text)]})
                yield types.CodeAction(fix.title, types.CodeActionKind.QuickFix, [diagnostic], edit=edit)


def _diagnostic(buffer: Buffer, fault: Fault) -> types.Diagnostic:
    severity = types.DiagnosticSeverity[fault.severity.capitalize()]
    return types.Diagnostic(buffer.positions.range(*fault.span), fault.message, severity, fault.code, source="sidecar")
