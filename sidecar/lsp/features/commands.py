"""What the lenses and actions run. A client with a better way to show something may handle a command itself."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsprotocol import types

from sidecar import files
from sidecar.api.table import call_by_name
from sidecar.errors import Refusal
from sidecar.lsp.editor import Editor


def show_diff(editor: Editor, id: str) -> Any:
    diff = _call(editor, "proposal/diff", id=id)
    file = editor.host.service.config.places.cache / "diffs" / f"{diff['id'][:8]}.diff"
    files.replace(file, diff["text"].encode(), mode=0o600)
    _show(editor, file.as_uri(), otherwise=diff["text"])
    return diff


def accept(editor: Editor, id: str) -> Any:
    return _call(editor, "proposal/accept", id=id)


def reject(editor: Editor, id: str, reason: str = "Rejected in the editor.") -> Any:
    return _call(editor, "proposal/reject", id=id, reason=reason)


def open_note(editor: Editor, uri: str) -> None:
    _show(editor, uri, otherwise=f"The note is {uri}")


def remember_selection(editor: Editor, uri: str, selected: str) -> Any:
    if not (source := editor.buffers.at(uri).source):
        raise Refusal("refused", f"{uri} is not a source file in the workspace.")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", selected)), default=0))
    content = f"# From {source}\n\n{fence}{Path(source).suffix[1:]}\n{selected.rstrip()}\n{fence}\n"
    written = _call(editor, "knowledge/remember", text=content, sources=[source])
    _show(editor, Path(written["path"]).as_uri(), otherwise=f"Remembered as {written['ref']}")
    return written


COMMANDS: dict[str, Callable[..., Any]] = {
    "sidecar.showDiff": show_diff,
    "sidecar.accept": accept,
    "sidecar.reject": reject,
    "sidecar.openNote": open_note,
    "sidecar.rememberSelection": remember_selection,
}


def _call(editor: Editor, name: str, **params: object) -> Any:
    return call_by_name(editor.host.service, name, params)


def _show(editor: Editor, uri: str, otherwise: str) -> None:
    window = editor.client_capabilities.window
    if window and window.show_document and window.show_document.support:
        editor.window_show_document(types.ShowDocumentParams(uri, take_focus=True))
    else:
        editor.window_show_message(types.ShowMessageParams(types.MessageType.Info, otherwise))
