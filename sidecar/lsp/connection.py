"""One client's connection: the LSP lifecycle, and where each message goes."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import UNSET

from sidecar.agents.socket import AnswerCommand, AnsweringHost
from sidecar.api.host import Host
from sidecar.api.table import Method
from sidecar.config.settings import Settings
from sidecar.errors import Refusal
from sidecar.lifetime import Lifetime
from sidecar.lsp.calls import Calls, ClientListener
from sidecar.lsp.folders import Folders
from sidecar.lsp.handshake import ClientFolder, Handshake
from sidecar.lsp.messages import (
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    NOT_INITIALIZED,
    PARSE_ERROR,
    Envelope,
    RpcError,
    decode_params,
    normalized,
    open_envelope,
    plain_params,
    skim_id,
)
from sidecar.lsp.outgoing import Outgoing
from sidecar.lsp.transport import MAX_FRAME, LostFraming, Oversized, read_frames
from sidecar.record import Record

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from sidecar.lsp.editor import Editor

logger = logging.getLogger(__name__)

_FOR_EDITORS = re.compile(r"(textDocument|notebookDocument|workspace|window|\w+Hierarchy)/|\w+/resolve$")
_SKIM_TIMEOUT = 1.0  # seconds to wait for an oversized message's id before refusing it without one


class _Cancellation(Record):
    id: int | str


class _FolderChanges(Record):
    added: tuple[ClientFolder, ...] = ()
    removed: tuple[ClientFolder, ...] = ()


class _FoldersChanged(Record):
    event: _FolderChanges


class Connection:
    """Routes a client's messages: our methods to worker threads, and an editor's to pygls on the event loop."""

    # From `initialize` on:
    _handshake: Handshake
    _folders: Folders

    def __init__(
        self,
        methods: Mapping[str, Method],
        features: Callable[[Editor], None] | None,
        answer_command: AnswerCommand | None,
        outgoing: Outgoing,
        lifetime: Lifetime,
    ) -> None:
        self._methods = methods
        self._features = features
        self._answer_command = answer_command
        self._outgoing = outgoing
        self._lifetime = lifetime
        self._kept_until_exit = ExitStack()
        self._calls: Calls | None = None
        self._editor: Editor | None = None
        self._shut_down = False

    def listen(self, stream: BufferedReader) -> None:
        """Take messages, in order, until there are no more. This blocks, so give it a thread."""
        status = 1
        try:
            status = self._read(stream)
        except LostFraming as error:
            logger.error("Lost framing: %s", error)
            self._outgoing.reject(None, RpcError(PARSE_ERROR, f"Lost framing: {error}. The server is exiting."))
        finally:
            self._lifetime.end(status, awaits_replies=True)

    def cancel_calls(self) -> None:
        if self._calls:
            self._calls.cancel_all()

    def close_host(self) -> None:
        if self._calls:
            for host in self._folders:
                host.close()

    def _read(self, stream: BufferedReader) -> int:
        """Take each message in turn, and return the status with which the process should exit."""
        for body in read_frames(stream):
            self._outgoing.wait_for_reader()
            if isinstance(body, Oversized):
                self._refuse(body)
            elif message := self._open(body):
                if message.method == "exit" and message.id is UNSET:
                    return 0 if self._shut_down else 1
                self._take(message)
        return 0

    def _refuse(self, frame: Oversized) -> None:
        refusal = Refusal("too_large", f"The message has {frame.length} bytes, and the limit is {MAX_FRAME}.")
        stalled = threading.Timer(_SKIM_TIMEOUT, self._outgoing.reject, (None, refusal))
        stalled.start()
        try:
            request_id = skim_id(frame.chunks)
        finally:
            stalled.cancel()
        self._outgoing.reject(request_id, refusal)

    def _open(self, body: bytes) -> Envelope | None:
        """Return the request or notification in `body`. A response or a faulty message is dealt with here."""
        message = None
        try:
            message = open_envelope(body)
            if self._outgoing.questions.settle(message):
                return None
            message.check_call()
        except Refusal as refusal:
            self._outgoing.reject(skim_id([body]), refusal)
        except RpcError as error:
            self._outgoing.reject(message.reply_id if message else None, error)
        else:
            return message
        return None

    def _take(self, message: Envelope) -> None:
        try:
            if message.id is UNSET:
                self._take_notification(message)
            else:
                self._take_request(message)
        except Exception as error:
            if message.id is UNSET:
                logger.warning("Dropped a %s notification: %r", message.method, error)
            else:
                self._outgoing.reject(message.id, error)

    def _take_request(self, request: Envelope) -> None:
        name = request.method
        if self._calls is None:
            if name != "initialize":
                raise RpcError(NOT_INITIALIZED, "Send initialize first.")
            self._initialize(request)
        elif self._shut_down:
            raise RpcError(INVALID_REQUEST, "The server has shut down. Only exit may follow.")
        elif method := self._methods.get(name):
            self._calls.submit(method, request)
        elif name == "initialize":
            raise RpcError(INVALID_REQUEST, "The server is already initialized.")
        elif name == "shutdown":
            self._shut_down = True
            self._outgoing.send({"id": request.id, "result": None})
        elif editor := self._editor_for(name):
            params = editor.protocol.structure_params(name, plain_params(request.params))
            self._outgoing.expect_reply(request.id, len(request.params))
            self._portal.call(editor.protocol.run_request, request.id, name, params)
        else:
            raise RpcError(METHOD_NOT_FOUND, f"There is no method {name[:200]}.")

    def _take_notification(self, notification: Envelope) -> None:
        name = notification.method
        if self._calls is None:
            return
        if name == "$/cancelRequest":
            request_id = decode_params(notification.params, _Cancellation).id
            self._calls.cancel(request_id)
            if self._editor:
                self._portal.call(self._editor.protocol.cancel, request_id)
        elif self._shut_down:
            return
        elif name == "workspace/didChangeWorkspaceFolders":
            event = decode_params(notification.params, _FoldersChanged).event
            added = [folder.uri for folder in event.added]
            removed = [folder.uri for folder in event.removed]
            self._folders.change(added, removed)
        elif editor := self._editor_for(name):
            params = editor.protocol.structure_params(name, plain_params(notification.params))
            self._portal.call(editor.protocol.run_notification, name, params)

    def _initialize(self, request: Envelope) -> None:
        handshake = decode_params(request.params, Handshake)
        self._handshake = handshake
        self._folders = Folders(handshake.root, self._open_host)
        self._calls = Calls(self._folders, self._outgoing)
        self._lifetime.watch(handshake.process_id or 0)
        self._outgoing.send({"id": request.id, "result": handshake.answer()})
        self._outgoing.flush(0.1)  # background work would compete with the reply for the interpreter
        try:
            self._folders.first.start()
            self._folders.change(folder.uri for folder in handshake.workspace_folders)
            if handshake.shows_progress:
                self._calls.show_slow_ones()
        except Exception:  # the request has had its reply
            logger.exception("Background work did not start")

    def _open_host(self, root: Path, uri: str | None) -> Host:
        options = normalized(self._handshake.initialization_options, Settings)
        host = AnsweringHost(root, options, ClientListener(self._outgoing, self._handshake, uri))
        host.has_unsaved_edits = lambda file: bool(self._editor and self._editor.buffers.has_unsaved_edits(file))
        host.answer_command = self._answer_command
        return host

    @cached_property
    def _portal(self) -> BlockingPortal:
        """The way to the event loop. Only pygls needs the loop, so it starts with an editor's first message."""
        from anyio.from_thread import start_blocking_portal

        # The loop gets its own thread, so that no handler can keep the main one from a signal.
        return self._kept_until_exit.enter_context(start_blocking_portal())

    def _editor_for(self, method: str) -> Editor | None:
        """Return the pygls server if it handles `method`. It is loaded at the first message that only editors send."""
        if not _FOR_EDITORS.match(method):
            return None
        if self._editor is None:
            from sidecar.lsp.editor import Editor
            from sidecar.lsp.features.registration import register_features

            editor = Editor(self._folders, self._outgoing)
            register = self._features or register_features
            register(editor)
            self._portal.call(editor.catch_up, self._handshake)
            self._editor = editor
        return self._editor if self._editor.protocol.handles(method) else None
