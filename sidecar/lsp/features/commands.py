"""What the lenses and actions run. A client with a better way to show something may handle a command itself."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsprotocol import types

from sidecar import files
from sidecar.api.table import call_by_name
from sidecar.errors import InvalidParams, Refusal
from sidecar.lsp.editor import Editor
from sidecar.lsp.features.diagnostics import edit_for
from sidecar.lsp.features.vouching import still_true


def show_diff(editor: Editor, id: str) -> Any:
    """Write a proposal's diff to a file in the cache, and have the editor show it."""
    diff = _on_proposal(editor, "proposal/diff", id)
    file = editor.services[0].config.places.cache / "diffs" / f"{diff['id'][:8]}.diff"
    files.replace(file, diff["text"].encode(), mode=0o600)
    _show(editor, file.as_uri(), otherwise=diff["text"])
    return diff


def accept(editor: Editor, id: str) -> Any:
    return _on_proposal(editor, "proposal/accept", id)


def reject(editor: Editor, id: str, reason: str = "Rejected in the editor.") -> Any:
    return _on_proposal(editor, "proposal/reject", id, reason=reason)


def open_note(editor: Editor, uri: str) -> None:
    _show(editor, uri, otherwise=f"The note is {uri}")


def remember_selection(editor: Editor, uri: str, selected: str) -> Any:
    """Remember some code as a note about its file, and show the note."""
    buffer = editor.buffers.at(uri)
    source = buffer.source
    if not source:
        raise Refusal("refused", f"{uri} is not a source file in the workspace.")
    longest_run = max(map(len, re.findall("`+", selected)), default=0)
    fence = "`" * max(3, longest_run + 1)
    content = f"# From {source}\n\n{fence}{Path(source).suffix[1:]}\n{selected.rstrip()}\n{fence}\n"
    written = call_by_name(buffer.service, "knowledge/remember", {"text": content, "sources": [source]})
    _show(editor, Path(written["path"]).as_uri(), otherwise=f"Remembered as {written['ref']}")
    return written


def apply_fix(editor: Editor, uri: str, digest: str, start: str, end: str, new: str) -> None:
    """Apply a quick fix, for a client whose actions can only be commands. `digest` is of the text it was made for."""
    if not (start.isdecimal() and end.isdecimal()):
        raise InvalidParams("A fix's start and end are numbers.")
    buffer = editor.buffers.at(uri)
    if files.digest(buffer.text.encode()) != digest:
        raise Refusal("target_changed", "The text has changed since this fix was offered.")
    editor.workspace_apply_edit(types.ApplyWorkspaceEditParams(edit_for(buffer, (int(start), int(end)), new)))


COMMANDS: dict[str, Callable[..., Any]] = {
    "sidecar.showDiff": show_diff,
    "sidecar.accept": accept,
    "sidecar.reject": reject,
    "sidecar.openNote": open_note,
    "sidecar.rememberSelection": remember_selection,
    "sidecar.stillTrue": still_true,
    "sidecar.applyFix": apply_fix,
}


def _on_proposal(editor: Editor, name: str, id: str, **params: object) -> Any:
    return call_by_name(editor.buffers.service_with(id), name, {"id": id, **params})


def _show(editor: Editor, uri: str, otherwise: str) -> None:
    """Have the editor open a document, or show the message `otherwise` if it cannot."""
    window = editor.client_capabilities.window
    if window and window.show_document and window.show_document.support:
        editor.window_show_document(types.ShowDocumentParams(uri, take_focus=True))
    else:
        editor.window_show_message(types.ShowMessageParams(types.MessageType.Info, otherwise))
