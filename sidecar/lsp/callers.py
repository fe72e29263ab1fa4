"""How the core reaches an LSP client: during a request, and from background work."""

import threading
import uuid
from concurrent.futures import CancelledError, Future
from typing import Any

from sidecar.api.host import Listener
from sidecar.caller import Caller
from sidecar.errors import Cancelled
from sidecar.lsp.outgoing import Outgoing
from sidecar.lsp.progress import ProgressBar
from sidecar.lsp.questions import Declined
from sidecar.record import Record

_WARNING = 2  # a MessageType
_ACTIONS = [{"title": "Allow"}, {"title": "Deny"}]


class RequestCaller(Caller):
    def __init__(self, outgoing: Outgoing, progress_token: int | str | None) -> None:
        self._outgoing = outgoing
        self._cancelled = False
        self._question: Future[Any] | None = None
        self._bar = None
        if progress_token is not None:
            self._bar = ProgressBar(outgoing, progress_token, granted=True)

    def progress(self, title: str, done: int, total: int) -> None:
        # A token serves once, so the bar stays open for the request's next piece of work.
        if self._bar:
            self._bar.step(title, done, total)

    def checkpoint(self) -> None:
        if self._cancelled:
            raise Cancelled

    def confirm(self, question: str, timeout: float) -> bool | None:
        params = {"type": _WARNING, "message": question, "actions": _ACTIONS}
        asked = self._question = self._outgoing.questions.ask("window/showMessageRequest", params)
        try:
            match asked.result(0 if self._cancelled else timeout):
                case {"title": "Allow" | "Deny" as choice}:
                    return bool(choice == "Allow")
        except (TimeoutError, CancelledError, Declined):
            asked.cancel()
        return None

    def cancel(self) -> None:
        self._cancelled = True
        if self._question:
            self._question.cancel()

    def finish(self) -> None:
        if self._bar:
            self._bar.end()


class ClientListener(Listener):
    def __init__(self, outgoing: Outgoing, *, shows_progress: bool, refreshes_lenses: bool) -> None:
        self._refreshes_lenses = refreshes_lenses
        self._outgoing = outgoing
        self._shows_progress = shows_progress
        self._bars: dict[str, ProgressBar] = {}
        self._lock = threading.Lock()

    def progress(self, title: str, done: int, total: int) -> None:
        if not self._shows_progress:
            return
        with self._lock:
            if done < total:
                if title not in self._bars:
                    self._bars[title] = self._create_bar()
                self._bars[title].step(title, done, total)
            elif bar := self._bars.pop(title, None):
                bar.end()

    def notify(self, method: str, params: Record) -> None:
        self._outgoing.notify(method, params)
        if self._refreshes_lenses and method == "proposal/didChange":
            self._outgoing.questions.ask("workspace/codeLens/refresh", None)

    def warn(self, message: str) -> None:
        self._outgoing.notify("window/showMessage", {"type": _WARNING, "message": message})

    def _create_bar(self) -> ProgressBar:
        token = str(uuid.uuid4())
        bar = ProgressBar(self._outgoing, token, granted=False)

        def on_answer(answer: Future[Any]) -> None:
            if not answer.cancelled() and not answer.exception():
                bar.grant()

        creation = self._outgoing.questions.ask("window/workDoneProgress/create", {"token": token})
        creation.add_done_callback(on_answer)
        return bar
