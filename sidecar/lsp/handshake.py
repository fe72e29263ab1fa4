"""`initialize`: what the server reads from it and what it answers.

The answer is written out here because importing the LSP types, from which pygls would derive it, takes
three times as long as all the rest of the start-up. A test holds it equal to what pygls derives.
"""

from pathlib import Path
from typing import Any

from pygls.uris import to_fs_path

from sidecar import __version__
from sidecar.record import Record

NAME = "knowledge-sidecar"

_COMMANDS = ("showDiff", "accept", "reject", "openNote", "rememberSelection", "stillTrue", "applyFix")
_ENCODINGS = ("utf-8", "utf-16", "utf-32")
_ANY_FILE = {"filters": [{"scheme": "file", "pattern": {"glob": "**"}}]}

CAPABILITIES = {
    "textDocumentSync": {"openClose": True, "change": 2, "save": False},
    "completionProvider": {"triggerCharacters": ["[", "/", "#"]},
    "hoverProvider": True,
    "definitionProvider": True,
    "referencesProvider": True,
    "renameProvider": {"prepareProvider": True},
    "workspaceSymbolProvider": {"resolveProvider": False},
    "codeActionProvider": True,
    "codeLensProvider": {"resolveProvider": False},
    "executeCommandProvider": {"commands": [f"sidecar.{name}" for name in _COMMANDS]},
    "workspace": {
        "workspaceFolders": {"supported": True, "changeNotifications": True},
        "fileOperations": {"willRename": _ANY_FILE, "didRename": _ANY_FILE},
    },
}


class ClientFolder(Record):
    uri: str
    name: str = ""


class Handshake(Record):
    """The params of `initialize` that the server uses."""

    process_id: int | None = None
    workspace_folders: tuple[ClientFolder, ...] = ()
    root_uri: str | None = None
    root_path: str | None = None
    capabilities: Any = None
    initialization_options: Any = None

    @property
    def root(self) -> Path:
        """The first workspace folder, or else the root that an older client names, or the working directory."""
        uris = [*(folder.uri for folder in self.workspace_folders), self.root_uri]
        paths = [*(to_fs_path(uri) for uri in uris if uri), self.root_path]
        return Path(next(filter(None, paths), ".")).absolute()

    @property
    def shows_progress(self) -> bool:
        match self.capabilities:
            case {"window": {"workDoneProgress": True}}:
                return True
        return False

    @property
    def refreshes_lenses(self) -> bool:
        match self.capabilities:
            case {"workspace": {"codeLens": {"refreshSupport": True}}}:
                return True
        return False

    @property
    def has_views(self) -> bool:
        """Whether the client shows the notes and proposals in views, which it wants to be told to refresh."""
        match self.capabilities:
            case {"experimental": {"sidecarViews": True}}:
                return True
        return False

    @property
    def position_encoding(self) -> str:
        match self.capabilities:
            case {"general": {"positionEncodings": list(offered)}}:
                return next((encoding for encoding in offered if encoding in _ENCODINGS), "utf-16")
        return "utf-16"

    def answer(self) -> dict[str, object]:
        """Return the result of `initialize`."""
        match self.capabilities:
            case {"textDocument": {"rename": {"prepareSupport": True}}}:
                offered = CAPABILITIES
            case _:
                offered = CAPABILITIES | {"renameProvider": True}
        return {
            "capabilities": {"positionEncoding": self.position_encoding, **offered},
            "serverInfo": {"name": NAME, "version": __version__},
        }
