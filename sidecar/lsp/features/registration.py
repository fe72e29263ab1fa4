"""Connects each feature to the LSP messages that it serves."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec
from lsprotocol import types

from sidecar.errors import InvalidParams
from sidecar.lsp.editor import Editor
from sidecar.lsp.features import actions, completion, navigation
from sidecar.lsp.features.commands import COMMANDS
from sidecar.lsp.features.diagnostics import Diagnostics
from sidecar.lsp.features.rename import Renames

_ANY_FILE = types.FileOperationRegistrationOptions(
    [types.FileOperationFilter(types.FileOperationPattern("**"), "file")]
)
_REQUESTS: dict[str, tuple[Callable[..., Any], object]] = {
    types.TEXT_DOCUMENT_COMPLETION: (completion.complete, types.CompletionOptions(completion.TRIGGERS)),
    types.TEXT_DOCUMENT_DEFINITION: (navigation.definition, None),
    types.TEXT_DOCUMENT_REFERENCES: (navigation.references, None),
    types.TEXT_DOCUMENT_HOVER: (navigation.hover, None),
    types.WORKSPACE_SYMBOL: (navigation.symbols, None),
    types.TEXT_DOCUMENT_CODE_ACTION: (actions.actions, None),
}
"""Each runs on a worker thread. `handshake.CAPABILITIES` must announce them."""


def register_features(editor: Editor) -> None:
    """Give a new editor every feature and command."""
    diagnostics = Diagnostics(editor)
    lens_watch = actions.LensWatch(editor)
    renames = Renames(editor)

    def lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens]:
        lens_watch.asked(params.text_document.uri)
        return actions.lenses(editor, params)

    def follower(is_open: bool) -> Callable[[Any], None]:
        def follow(params: Any) -> None:
            editor.buffers.touched(params.text_document.uri)
            diagnostics.touched(params.text_document.uri, is_open)
            if not is_open:
                lens_watch.closed(params.text_document.uri)

        return follow

    def threaded(handler: Callable[..., Any]) -> Callable[..., Any]:
        """Return a new function that runs `handler` on a thread. pygls marks it, so editors cannot share one."""
        return editor.thread()(lambda *arguments: handler(editor, *arguments))

    for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
        editor.feature(method)(follower(is_open=method != types.TEXT_DOCUMENT_DID_CLOSE))
    with_state: dict[str, tuple[Callable[..., Any], object]] = {
        types.TEXT_DOCUMENT_CODE_LENS: (lenses, None),
        types.TEXT_DOCUMENT_PREPARE_RENAME: (lambda _, params: renames.prepare(params), None),
        types.TEXT_DOCUMENT_RENAME: (lambda _, params: renames.rename(params), None),
        types.WORKSPACE_WILL_RENAME_FILES: (lambda _, params: renames.will_rename(params), _ANY_FILE),
        types.WORKSPACE_DID_RENAME_FILES: (lambda *_: renames.follow(), _ANY_FILE),
    }
    for method, (handler, options) in (_REQUESTS | with_state).items():
        editor.feature(method, options)(threaded(handler))
    for name, command in COMMANDS.items():
        editor.command(name)(threaded(_with_text_arguments(command)))


def _with_text_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    """Return the command with a check that its arguments are strings, and as many as it takes."""

    def checked(editor: Editor, *arguments: object) -> Any:
        try:
            inspect.signature(command).bind(editor, *msgspec.convert(arguments, list[str]))
        except (TypeError, msgspec.ValidationError) as error:
            raise InvalidParams(f"The command's arguments do not fit: {error}") from None
        return command(editor, *arguments)

    return checked
