"""The servers of this gptme process, one a workspace."""

import atexit
import os
import shlex
import threading
from pathlib import Path

from sidecar_client import Client

_MOST_SERVERS = 4  # gptme-server visits any number of workspaces, and each server holds an index in memory

_lock = threading.Lock()
_clients: dict[Path, Client] = {}


def client_for(workspace: Path) -> Client:
    """Return the workspace's client. With too many servers, the one that was used longest ago is closed."""
    oldest = None
    with _lock:
        client = _clients.pop(workspace, None)
        if client is None:
            command = os.environ.get("GPTME_SIDECAR_COMMAND", "").replace(os.sep, "/")  # shlex drops backslashes
            client = Client(workspace, command=shlex.split(command))
        _clients[workspace] = client
        if len(_clients) > _MOST_SERVERS:
            oldest = _clients.pop(next(iter(_clients)))
    if oldest:
        oldest.close()
    return client


@atexit.register
def _close_all() -> None:
    """Stop every server. A healthy one ends with its parent anyway, but one that hangs has to be killed."""
    while _clients:
        _, client = _clients.popitem()
        client.close()
