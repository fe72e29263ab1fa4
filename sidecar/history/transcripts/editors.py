"""Where VS Code, and the editors that are built on it, keep what they know of a workspace."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sidecar.history.transcripts import streams
from sidecar.history.transcripts.parser import Workspace


def user_folders(workspace: Workspace, editor: str) -> list[Path]:
    """Return an editor's `User` folders that exist, of those that it has on Linux, macOS and Windows."""
    parents = (
        workspace.folder("XDG_CONFIG_HOME", workspace.home / ".config"),
        workspace.home / "Library/Application Support",
        workspace.folder("APPDATA", workspace.home / "AppData/Roaming"),
    )
    return [parent / editor / "User" for parent in parents if (parent / editor / "User").is_dir()]


def storages(workspace: Workspace, user_folder: Path) -> Iterator[Path]:
    """Yield the editor's folder for each window that was opened on the workspace."""
    for manifest in user_folder.glob("workspaceStorage/*/workspace.json"):
        if workspace.holds(opened_in(manifest.parent)):
            yield manifest.parent


def opened_in(storage: Path) -> str:
    """Return the folder that a window was opened on, or the one that holds its workspace file, or an empty string."""
    with suppress(OSError, ValueError):
        match streams.document_of(storage / "workspace.json"):
            case {"folder": str(uri)}:
                return path_of(uri)
            case {"workspace": str(uri)} if path_of(uri):
                return str(Path(path_of(uri)).parent)
    return ""


def path_of(uri: object) -> str:
    """Return the path in a file's URI, which is a string or an object. It is empty for anything but a local file."""
    match uri:
        case str() if uri.startswith("file:"):
            return unquote(urlsplit(uri).path)
        case {"scheme": scheme} if scheme != "file":
            return ""
        case {"fsPath": str(path)} | {"path": str(path)}:
            return path
    return ""
