"""The client's workspace folders. Each is served by a host of its own, with its own settings, trust and bundles."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pygls.uris import to_fs_path

from sidecar.api.host import Host
from sidecar.errors import Refusal


class Folders:
    """The host of each workspace folder. Only the connection's own thread changes them."""

    def __init__(self, root: Path, open_host: Callable[[Path, str | None], Host]) -> None:
        """`open_host` takes a folder, and its URI unless it is the first."""
        self._open_host = open_host
        self._hosts = {real_path(root.as_uri()): open_host(root, None)}

    def __iter__(self) -> Iterator[Host]:
        return iter(list(self._hosts.values()))

    @property
    def first(self) -> Host:
        return next(iter(self._hosts.values()))

    def named(self, uri: str | None) -> Host:
        """Return the host of the folder at a URI. A call that names no folder gets the first."""
        if uri is None:
            return self.first
        if host := self._hosts.get(real_path(uri)):
            return host
        raise Refusal("not_found", f"{uri} is not one of the workspace folders.")

    def holding(self, path: str) -> Host:
        """Return the host whose bundle holds a file, or else that of the nearest folder around it, or the first."""
        hosts = self._hosts
        if len(hosts) == 1:
            return self.first
        around = sorted((folder for folder in hosts if Path(path).is_relative_to(folder)), key=len, reverse=True)
        ranked = [*(hosts[folder] for folder in around), *hosts.values()]
        return next((host for host in ranked if host.service.bundles.holding(path)), ranked[0])

    def change(self, added: Iterable[str], removed: Iterable[str] = ()) -> None:
        """Add and remove folders. The last one always stays, and one that is not on this disk is not served."""
        hosts = dict(self._hosts)  # readers on other threads keep the old one
        for uri in added:
            folder = real_path(uri)
            if folder and folder not in hosts:
                hosts[folder] = self._open_host(Path(folder), uri)
                hosts[folder].start()
        gone = []
        for folder in map(real_path, removed):
            if folder in hosts and len(hosts) > 1:
                gone.append(hosts.pop(folder))
        self._hosts = hosts
        for host in gone:
            host.close()


def real_path(uri: str) -> str:
    """Return the real path of a `file:` URI, or an empty string for any other."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return os.path.realpath(path) if path and "\0" not in path else ""
