"""The servers of this gptme process, one a workspace."""

import atexit
import os
import shlex
import threading
from pathlib import Path

from sidecar_client import Client

_MOST = 4  # gptme-server visits any number of workspaces, and each server holds an index in memory

_lock = threading.Lock()
_clients: dict[Path, Client] = {}


def client_for(workspace: Path) -> Client:
    with _lock:
        client = _clients.pop(workspace, None)
        if client is None:
            client = Client(workspace, command=shlex.split(os.environ.get("GPTME_SIDECAR_COMMAND", "")))
        _clients[workspace] = client
        stalest = _clients.pop(next(iter(_clients))) if len(_clients) > _MOST else None
    if stalest:
        stalest.close()
    return client


@atexit.register
def _close_all() -> None:
    """A healthy server would follow its parent unasked, but one that hangs has to be killed."""
    while _clients:
        _clients.popitem()[1].close()
