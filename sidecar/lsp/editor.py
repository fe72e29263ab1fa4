"""The pygls server: open documents and editor features. Only a client that uses them pays to import it."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec
from lsprotocol import types
from pygls.lsp.server import LanguageServer

from sidecar import __version__
from sidecar.api.host import Host
from sidecar.errors import InvalidParams
from sidecar.lsp.buffers import Buffers
from sidecar.lsp.features import actions, completion, navigation
from sidecar.lsp.features.commands import COMMANDS
from sidecar.lsp.features.diagnostics import Diagnostics
from sidecar.lsp.handshake import NAME, Handshake
from sidecar.lsp.outgoing import Outgoing
from sidecar.lsp.protocol import SidecarProtocol

_REQUESTS: dict[str, tuple[Callable[..., Any], object]] = {
    types.TEXT_DOCUMENT_COMPLETION: (completion.complete, types.CompletionOptions(completion.TRIGGERS)),
    types.TEXT_DOCUMENT_DEFINITION: (navigation.definition, None),
    types.TEXT_DOCUMENT_REFERENCES: (navigation.references, None),
    types.TEXT_DOCUMENT_HOVER: (navigation.hover, None),
    types.WORKSPACE_SYMBOL: (navigation.symbols, None),
    types.TEXT_DOCUMENT_CODE_LENS: (actions.lenses, None),
    types.TEXT_DOCUMENT_CODE_ACTION: (actions.actions, None),
}
"""Each runs on a worker thread. `handshake.CAPABILITIES` must announce them."""


class Editor(LanguageServer):
    protocol: SidecarProtocol

    def __init__(self, host: Host, outgoing: Outgoing) -> None:
        super().__init__(NAME, __version__, protocol_cls=SidecarProtocol)
        self.host = host
        self.protocol.outgoing = outgoing
        self.buffers = Buffers(self, host)
        self._diagnostics = Diagnostics(self)

    def offer_features(self) -> None:
        for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
            self.feature(method)(self._follower(is_open=method != types.TEXT_DOCUMENT_DID_CLOSE))
        for method, (handler, options) in _REQUESTS.items():
            self.feature(method, options)(self.thread()(self._bound(handler)))
        for name, command in COMMANDS.items():
            self.command(name)(self.thread()(self._bound(_with_text_arguments(command))))

    def catch_up(self, handshake: Handshake) -> None:
        """Take pygls through the handshake that has already been answered. Call it on the event loop."""
        capabilities = self._readable(handshake.capabilities)
        capabilities.setdefault("general", {})["positionEncodings"] = [handshake.position_encoding]
        params = types.InitializeParams(
            capabilities=self.protocol.structure(capabilities, types.ClientCapabilities),
            root_uri=handshake.root.as_uri(),
            workspace_folders=[types.WorkspaceFolder(each.uri, each.name) for each in handshake.workspace_folders],
        )
        self.protocol.run_notification(types.INITIALIZE, params)
        self.protocol.run_notification(types.INITIALIZED, types.InitializedParams())

    def _follower(self, is_open: bool) -> Callable[[Any], None]:
        def follow(params: Any) -> None:
            self.buffers.touched(params.text_document.uri)
            self._diagnostics.touched(params.text_document.uri, is_open)

        return follow

    def _bound(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        """pygls marks the functions that it is given, so each editor needs its own."""
        return lambda *arguments: handler(self, *arguments)

    def _readable(self, capabilities: object) -> dict[str, Any]:
        """A capability that lsprotocol cannot read, from an older or newer editor, costs only itself."""
        return {
            group: {key: value for key, value in members.items() if self._can_read({group: {key: value}})}
            for group, members in (capabilities.items() if isinstance(capabilities, dict) else ())
            if isinstance(members, dict)
        }

    def _can_read(self, capabilities: object) -> bool:
        try:
            self.protocol.structure(capabilities, types.ClientCapabilities)
        except InvalidParams:
            return False
        return True


def _with_text_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    def checked(editor: Editor, *arguments: object) -> Any:
        try:
            inspect.signature(command).bind(editor, *msgspec.convert(arguments, list[str]))
        except (TypeError, msgspec.ValidationError) as error:
            raise InvalidParams(f"The command's arguments do not fit: {error}") from None
        return command(editor, *arguments)

    return checked
