"""Checks open notes and instruction files as they are typed, and again when a file that they rest on changes."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from sidecar import text
from sidecar.background import BackgroundJob, stamps
from sidecar.errors import Refusal
from sidecar.health.lint import Fault, Fix, fixes_for, lint, lint_cue_file
from sidecar.instructions.findings import Finding
from sidecar.lsp.buffers import DRAFT_SCHEME, Buffer
from sidecar.lsp.editor import Editor
from sidecar.notes import filed_cues, frontmatter, note, refs

_log = logging.getLogger(__name__)


@dataclass
class _Watched:
    """What is known of a buffer since it was opened."""

    sources: tuple[Path, ...] = ()
    inputs: object = None
    published: types.PublishDiagnosticsParams | None = None


class Diagnostics:
    """Publishes the faults of open notes. One thread does it, so that an older result never overtakes a newer."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._open: dict[str, _Watched] = {}
        self._shown: set[str] = set()
        self._job: BackgroundJob | None = None

    def touched(self, uri: str, is_open: bool = True) -> None:
        """Lint a document again, now that it has been opened, changed or closed."""
        if refs.is_markdown(uri) or uri.startswith(DRAFT_SCHEME) or filed_cues.is_cue_file(uri):
            if is_open:
                self._open.setdefault(uri, _Watched())
            else:
                self._open.pop(uri, None)
            self._job = self._job or self._editor.add_job("diagnostics", self._publish_all, self._signal)
            self._job.wake()

    def _signal(self) -> object:
        """Return something that changes whenever a note does, or a file that an open document rests on."""
        named = [file for watched in list(self._open.values()) for file in watched.sources]
        notes = [(service, service.library.versions()) for service in self._editor.services]
        return notes, stamps(named), self._editor.surveys.signal()

    def _publish_all(self) -> None:
        for uri in self._shown.union(list(self._open)):
            try:
                self._publish(uri)
            except Exception:
                _log.exception("%s could not be linted", uri)

    def _publish(self, uri: str) -> None:
        publish = self._editor.text_document_publish_diagnostics
        watched = self._open.get(uri)
        version = self._editor.buffers.version(uri)
        buffer = self._editor.buffers.at(uri) if watched else None
        survey = self._editor.surveys.covering(buffer) if buffer else None
        if not (watched and buffer and (buffer.note or buffer.is_cue_file or survey)):
            if uri in self._shown:
                self._shown.remove(uri)
                publish(types.PublishDiagnosticsParams(uri, []))
            if watched:
                watched.inputs = None
                watched.published = None
            return
        service = buffer.service
        with suppress(Refusal):
            named = note.sources(frontmatter.parse(buffer.text))
            watched.sources = tuple(service.config.root / source for source, _ in named)
        inputs = (version, buffer.text, service.library.snapshots(), stamps(watched.sources), survey)
        if inputs == watched.inputs:
            return
        watched.inputs = inputs  # before linting: a change meanwhile is not missed, and a note that fails is let be
        faults = []
        if buffer.note:
            faults = lint(service.library, buffer.note, buffer.text)
        elif buffer.is_cue_file:
            faults = lint_cue_file(service.library, buffer.text)
        found = [_diagnostic(buffer, fault) for fault in faults]
        if survey:
            found += [_finding_diagnostic(buffer, finding) for finding in survey.findings(buffer)]
        params = types.PublishDiagnosticsParams(uri, found, version)
        if params != watched.published:
            watched.published = params
            self._shown.add(uri)
            publish(params)


def quick_fixes(editor: Editor, buffer: Buffer, wanted: types.Range) -> Iterator[tuple[Fix, types.Diagnostic]]:
    """Yield each fix for what is wrong on the wanted lines, with the diagnostic that it mends."""
    if survey := editor.surveys.covering(buffer):
        for finding in survey.findings(buffer):
            diagnostic = _finding_diagnostic(buffer, finding)
            if finding.replacement and _shares_a_line(diagnostic.range, wanted):
                title = f"Change to {text.visible(finding.replacement)}"
                yield Fix(title=title, span=(finding.start, finding.end), text=finding.replacement), diagnostic
    if not buffer.note:
        return
    library = buffer.service.library
    for fault in lint(library, buffer.note, buffer.text):
        diagnostic = _diagnostic(buffer, fault)
        if _shares_a_line(diagnostic.range, wanted):
            for fix in fixes_for(library, buffer.note, fault):
                yield fix, diagnostic


def edit_for(buffer: Buffer, span: tuple[int, int], new: str) -> types.WorkspaceEdit:
    """Return the edit that replaces a span of a buffer with new text."""
    return types.WorkspaceEdit({buffer.uri: [types.TextEdit(buffer.positions.range(*span), new)]})


def _shares_a_line(first: types.Range, second: types.Range) -> bool:
    return first.start.line <= second.end.line and second.start.line <= first.end.line


def _finding_diagnostic(buffer: Buffer, finding: Finding) -> types.Diagnostic:
    return types.Diagnostic(
        range=buffer.positions.range(finding.start, finding.end),
        message=finding.text,
        severity=types.DiagnosticSeverity.Warning,
        code=finding.code,
        source="sidecar",
    )


def _diagnostic(buffer: Buffer, fault: Fault) -> types.Diagnostic:
    severity = types.DiagnosticSeverity[fault.severity.capitalize()]
    return types.Diagnostic(buffer.positions.range(*fault.span), fault.message, severity, fault.code, source="sidecar")
