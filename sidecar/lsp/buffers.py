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
from sidecar.config.workspace import CUE_FILE_NAME, CUE_FOLDER_NAME
from sidecar.errors import Refusal
from sidecar.lsp.folders import Folders, real_path
from sidecar.notes import refs, sources
from sidecar.notes.bundles import Located, read_file
from sidecar.record import Record
from sidecar.review import kinds

DRAFT_SCHEME = "sidecar-draft:"
"""Such a document has a proposal's id after its `?`, and is checked as the note that it would become."""
_PROPOSAL_ID = re.compile(r"(?:\?|%3F)([0-9a-f-]{36})")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    """Converts between offsets in a text and LSP positions, which count in the client's encoding."""

    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._unit_bytes = _UNITS[encoding]
        self._line_starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text))]

    def position(self, offset: int) -> types.Position:
        line = bisect.bisect(self._line_starts, offset) - 1
        before = self._text[self._line_starts[line] : offset]
        return types.Position(line, len(before.encode(self._codec)) // self._unit_bytes)

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        """Return the offset of a position. One past the end of its line means that end."""
        starts = self._line_starts
        if position.line >= len(starts):
            return len(self._text)
        start = starts[position.line]
        end = starts[position.line + 1] if position.line + 1 < len(starts) else len(self._text)
        line = self._text[start:end].rstrip("\r\n")
        before = line.encode(self._codec)[: position.character * self._unit_bytes]
        return start + len(before.decode(self._codec, "ignore"))


class Buffer(Record):
    """A document as the editor has it, or as it is on disk if it is not open."""

    uri: str
    text: str
    positions: Positions
    note: Located | None
    source: str | None
    """Its path in the workspace, if it is no Markdown. About Markdown outside its bundles the server is silent."""
    service: Service
    """The service of its workspace folder."""

    @property
    def is_draft(self) -> bool:
        return self.uri.startswith(DRAFT_SCHEME)

    @property
    def is_cue_file(self) -> bool:
        file = Path(real_path(self.uri))
        root = Path(os.path.realpath(self.service.config.root))
        return file == root / CUE_FILE_NAME or file.parent == root / CUE_FOLDER_NAME


class Buffers:
    """Gives features the text of a file as the editor has it, and tells the writer of unsaved edits."""

    def __init__(self, server: LanguageServer, folders: Folders) -> None:
        self._server = server
        self._folders = folders
        self._edited: dict[str, str] = {}
        self._uris: dict[str, str] = {}

    def at(self, uri: str) -> Buffer:
        """Return the document at a URI, with the note or the source file that it is."""
        path = real_path(uri)
        service = self._folders.holding(path).service
        note = service.bundles.holding(path) if path else None
        drafted = _PROPOSAL_ID.search(uri) if uri.startswith(DRAFT_SCHEME) else None
        if drafted:
            with suppress(Refusal):
                service = self.service_with(drafted[1])
                note = _note_proposed(service, drafted[1])
        source = None
        if path and not refs.is_markdown(path):
            source = sources.within(service.config.root, path)
        content = self._open_text(uri)
        if content is None:
            content = _on_disk(path) if note or source else ""
        return Buffer(
            uri=uri, text=content, positions=self.positions(content), note=note, source=source, service=service
        )

    def service_with(self, proposal_id: str) -> Service:
        """Return the service of the folder that has a proposal, or else that of the first folder."""
        for host in self._folders:
            service = host.service
            if service.queue.find(service.bundles, id_prefix=proposal_id, limit=1):
                return service
        return self._folders.first.service

    def open_uris(self) -> list[str]:
        return [document.uri for document in list(self._server.workspace.text_documents.values())]

    def version(self, uri: str) -> int | None:
        return self._server.workspace.get_text_document(uri).version

    def positions(self, content: str) -> Positions:
        encoding = types.PositionEncodingKind(self._server.workspace.position_encoding or "utf-16")
        return Positions(content, encoding.value)

    def uri(self, note: Located) -> str:
        """Return a note's URI. An open note keeps the editor's spelling, which may go through a symbolic link."""
        file = note.bundle.root / note.path
        return self._uris.get(str(file)) or file.as_uri()

    def touched(self, uri: str) -> None:
        """Take note that a document was opened, changed or closed.

        It counts as edited only if it now differs from its file. One that later lags behind its file, as after an
        accept, has no edits to lose.
        """
        path = real_path(uri)
        if not refs.is_markdown(path):
            return
        self._edited[path] = uri
        if self._open_text(uri) is None:
            self._uris.pop(path, None)
        else:
            self._uris[path] = uri
        self.has_unsaved_edits(Path(path))

    def has_unsaved_edits(self, file: Path) -> bool:
        """Whether the editor holds edits to a file. If it does not, the file stops counting as edited."""
        uri = self._edited.get(str(file))
        content = self._open_text(uri) if uri else None
        if content is None or _comparable(content) == _comparable(_on_disk(str(file))):
            self._edited.pop(str(file), None)
            return False
        return True

    def _open_text(self, uri: str) -> str | None:
        workspace = self._server.workspace
        document = workspace.get_text_document(uri)
        return None if document.version is None else document.source


def _note_proposed(service: Service, proposal_id: str) -> Located | None:
    """Return the note that a proposal would write, or None for one that only changes the cue file."""
    proposal = service.queue.pick(proposal_id)
    return kinds.of(service.queue, proposal).edited_note()


def _on_disk(path: str) -> str:
    return text.decode(read_file(path) or b"")


def _comparable(content: str) -> str:
    """Return a text without what editors change by themselves: a BOM, line ends and a final newline."""
    return content.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")
