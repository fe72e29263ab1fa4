"""The editor's open documents, as notes or as source files, and positions in them."""

import bisect
import os
import re
from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from sidecar import text
from sidecar.api.service import Service
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import Refusal
from sidecar.lsp.folders import Folders, real_path
from sidecar.notes import refs, sources
from sidecar.notes.bundles import Located, read_file
from sidecar.record import Record

DRAFT_SCHEME = "sidecar-draft:"
"""Such a document has a proposal's id after its `?`, and is checked as the note that it would become."""
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._width = _UNITS[encoding]
        self._starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]

    def position(self, offset: int) -> types.Position:
        line = bisect.bisect(self._starts, offset) - 1
        return types.Position(line, len(self._text[self._starts[line] : offset].encode(self._codec)) // self._width)

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        start, end = [*self._starts[position.line : position.line + 2], len(self._text)][:2]
        units = self._text[start:end].rstrip("\r\n").encode(self._codec)[: position.character * self._width]
        return start + len(units.decode(self._codec, "ignore"))


class Buffer(Record):
    uri: str
    text: str
    positions: Positions
    note: Located | None
    source: str | None
    """Its path in the workspace, if it is no Markdown. About Markdown outside its bundles the server is silent."""
    service: Service
    """That of its workspace folder."""

    @property
    def is_draft(self) -> bool:
        return self.uri.startswith(DRAFT_SCHEME)

    @property
    def is_cue_file(self) -> bool:
        return real_path(self.uri) == os.path.realpath(self.service.config.root / CUE_FILE_NAME)


class Buffers:
    """Gives features the text of a file as the editor has it, and tells the writer of unsaved edits."""

    def __init__(self, server: LanguageServer, folders: Folders) -> None:
        self._server, self._folders = server, folders
        self._edited: dict[str, str] = {}
        self._uris: dict[str, str] = {}

    def at(self, uri: str) -> Buffer:
        service = self._folders.holding(path := real_path(uri)).service
        note = service.bundles.holding(path) if path else None
        if uri.startswith(DRAFT_SCHEME) and (id := re.search(r"(?:\?|%3F)([0-9a-f-]{36})", uri)):
            with suppress(Refusal):
                proposal = (service := self.service_with(id[1])).queue.pick(id[1])
                note = None if proposal.is_cue_entry else Located(service.queue.bundle_of(proposal), proposal.path)
        source = sources.within(service.config.root, path) if path and not refs.is_markdown(path) else None
        if (content := self._open(uri)) is None:
            content = _on_disk(path) if note or source else ""
        return Buffer(uri, content, self.positions(content), note, source, service)

    def service_with(self, proposal: str) -> Service:
        """That of the folder which has a proposal, or else the first."""
        services = [host.service for host in self._folders]
        return next((e for e in services if e.queue.find(e.bundles, id_prefix=proposal, limit=1)), services[0])

    def open_uris(self) -> list[str]:
        return [document.uri for document in list(self._server.workspace.text_documents.values())]

    def version(self, uri: str) -> int | None:
        return self._server.workspace.get_text_document(uri).version

    def positions(self, content: str) -> Positions:
        return Positions(
            content, types.PositionEncodingKind(self._server.workspace.position_encoding or "utf-16").value
        )

    def uri(self, note: Located) -> str:
        """As the editor spells it, if the note is open: it may have come there through a link."""
        file = note.bundle.root / note.path
        return self._uris.get(str(file)) or file.as_uri()

    def touched(self, uri: str) -> None:
        """A buffer that merely lags behind its file, as after an accept, has no edits to lose."""
        if refs.is_markdown(path := real_path(uri)):
            self._edited[path] = self._uris[path] = uri
            if self._open(uri) is None:
                del self._uris[path]
            self.has_unsaved_edits(Path(path))

    def has_unsaved_edits(self, file: Path) -> bool:
        content = self._open(uri) if (uri := self._edited.get(str(file))) else None
        if content is None or _comparable(content) == _comparable(_on_disk(str(file))):
            self._edited.pop(str(file), None)
            return False
        return True

    def _open(self, uri: str) -> str | None:
        workspace = self._server.workspace
        document = workspace.get_text_document(uri)
        return None if document.version is None else document.source


def _on_disk(path: str) -> str:
    return text.decode(read_file(path) or b"")


def _comparable(content: str) -> str:
    """Editors drop a BOM, and some add a final newline."""
    return content.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")
