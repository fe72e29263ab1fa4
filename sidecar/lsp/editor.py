"""The pygls server: open documents and editor features. Only a client that uses them pays to import it."""

import threading
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from sidecar import __version__
from sidecar.api.service import Service
from sidecar.background import BackgroundJob, BackgroundJobs
from sidecar.errors import InvalidParams
from sidecar.lsp.buffers import Buffers
from sidecar.lsp.folders import Folders
from sidecar.lsp.handshake import NAME, Handshake
from sidecar.lsp.instructions import Surveys
from sidecar.lsp.outgoing import Outgoing
from sidecar.lsp.protocol import SidecarProtocol


class Editor(LanguageServer):
    """The pygls server of one connection. Each feature takes it, for the open documents and the folders."""

    protocol: SidecarProtocol

    def __init__(self, folders: Folders, outgoing: Outgoing) -> None:
        super().__init__(NAME, __version__, protocol_cls=SidecarProtocol)
        self.folders = folders
        self.protocol.outgoing = outgoing
        self.buffers = Buffers(self, folders)
        self.surveys = Surveys()
        self._jobs = BackgroundJobs()

    @property
    def services(self) -> list[Service]:
        return [host.service for host in self.folders]

    def add_job(self, name: str, work: Callable[[], None], signal: Callable[[], object]) -> BackgroundJob:
        """Start a job that runs `work` whenever `signal` changes, for as long as the process lives."""
        return self._jobs.add(name, work, signal, threading.Event())

    def catch_up(self, handshake: Handshake) -> None:
        """Take pygls through the handshake that has already been answered. Call it on the event loop."""
        capabilities = self._readable(handshake.capabilities)
        capabilities.setdefault("general", {})["positionEncodings"] = [handshake.position_encoding]
        params = types.InitializeParams(
            capabilities=self.protocol.structure(capabilities, types.ClientCapabilities),
            root_uri=handshake.root.as_uri(),
            workspace_folders=[
                types.WorkspaceFolder(folder.uri, folder.name) for folder in handshake.workspace_folders
            ],
        )
        self.protocol.run_notification(types.INITIALIZE, params)
        self.protocol.run_notification(types.INITIALIZED, types.InitializedParams())

    def _readable(self, capabilities: object) -> dict[str, Any]:
        """Return the capabilities that lsprotocol can read, so that one from a newer editor costs only itself."""
        if not isinstance(capabilities, dict):
            return {}
        readable = {}
        for group, members in capabilities.items():
            if isinstance(members, dict):
                readable[group] = {
                    key: value for key, value in members.items() if self._can_read({group: {key: value}})
                }
        return readable

    def _can_read(self, capabilities: object) -> bool:
        try:
            self.protocol.structure(capabilities, types.ClientCapabilities)
        except InvalidParams:
            return False
        return True
