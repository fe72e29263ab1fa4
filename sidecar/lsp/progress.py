"""One progress bar in the client."""

import threading

from sidecar.lsp.outgoing import Outgoing


class ProgressBar:
    """Sends one `begin`, a `report` for each new percentage and one `end`, once its token may be used."""

    def __init__(self, outgoing: Outgoing, token: int | str, *, granted: bool) -> None:
        self._outgoing = outgoing
        self._token = token
        self._granted = granted
        self._lock = threading.Lock()
        self._step: tuple[str, int, int] | None = None
        self._shown: tuple[str, int] | None = None
        self._ended = False

    def grant(self) -> None:
        """The client has agreed to the token. Catch up with what happened meanwhile."""
        with self._lock:
            self._granted = True
            self._show()
            if self._ended and self._shown:
                self._send(kind="end")

    def step(self, title: str, done: int, total: int) -> None:
        with self._lock:
            self._step = (title, done, total)
            if self._granted and not self._ended:
                self._show()

    def end(self) -> None:
        with self._lock:
            if self._shown and not self._ended:
                self._send(kind="end")
            self._ended = True

    def _show(self) -> None:
        if self._step is None:
            return
        title, done, total = self._step
        percentage = 100 * done // total if done < total else 100
        if self._shown is None:
            self._send(kind="begin", title=title, message=f"{done}/{total}", percentage=percentage)
        elif self._shown != (title, percentage):
            self._send(kind="report", message=f"{title}: {done}/{total}", percentage=percentage)
        self._shown = (title, percentage)

    def _send(self, **value: object) -> None:
        self._outgoing.notify("$/progress", {"token": self._token, "value": value})
