"""Renaming a note from a link, and following the editor when it renames a file or a folder.

The editor changes the files, so its own undo applies. The notes' feedback and proposals follow
once the files are seen to have moved.
"""

import os
import posixpath
import time
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability

from sidecar.api.service import Service
from sidecar.background import BackgroundJob
from sidecar.errors import Refusal
from sidecar.lsp.editor import Editor
from sidecar.lsp.features.navigation import under_cursor
from sidecar.lsp.folders import real_path
from sidecar.notes import refs
from sidecar.notes.bundles import Bundle, Located, writable
from sidecar.review import moves
from sidecar.review.relinking import Relinker

_LONGEST_WAIT = 600
"""Seconds for which an editor may show a rename before it applies it."""

Edits = dict[str, list[types.TextEdit]]


@dataclass
class _Offered:
    """A move that the editor has been given the edits for."""

    service: Service
    plan: moves.Plan
    old: Path
    new: Path
    """Where one of the files or folders that move is, and where it will be."""
    texts: dict[str, str]
    """The text of each edited document before the edits, by its URI."""
    at: float

    @property
    def has_happened(self) -> bool:
        return os.path.exists(self.new) and not os.path.exists(self.old)


class Renames:
    """Gives the editor the edits for a rename, and waits to see whether it applies them."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._offered: dict[tuple[Path, Path], _Offered] = {}
        self._job: BackgroundJob | None = None

    def prepare(self, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
        buffer, link, target = under_cursor(self._editor, params.text_document.uri, params.position)
        if not (link and target):
            return None
        writable(target.bundle, is_chosen=False)
        return types.PrepareRenamePlaceholder(buffer.positions.range(link.start, link.end), refs.name_of(target.path))

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit | None:
        """Return the edits that rename the note under the cursor, or else this note, and mend the links to it."""
        buffer, _, target = under_cursor(self._editor, params.text_document.uri, params.position)
        if not (buffer.note and target):
            return None
        operations = get_capability(self._editor.client_capabilities, "workspace.workspace_edit.resource_operations")
        if types.ResourceOperationKind.Rename not in (operations or ()):
            raise Refusal("refused", f"This editor cannot rename a file. Run: sidecar move {target.ref} NEW_REF")
        path = _path_for(buffer.note, target, params.new_name.strip())
        if path == target.path:
            return types.WorkspaceEdit({})  # given no answer, an editor tries its own rename
        moves.check(target.bundle, target.path, path)
        buffer.service.library.refresh()
        edits = self._offer(buffer.service, target.bundle, {target.path: path}, folders={})
        buffers = self._editor.buffers
        changes = [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, buffers.version(uri)), text_edits)
            for uri, text_edits in edits.items()
        ]
        renaming = types.RenameFile(buffers.uri(target), buffers.uri(Located(target.bundle, path)))
        return types.WorkspaceEdit(document_changes=[*changes, renaming])

    def will_rename(self, params: types.RenameFilesParams) -> types.WorkspaceEdit | None:
        """Return the edits that mend the links to notes whose files or folders the editor is about to rename."""
        moved_paths: dict[tuple[Service, Bundle], dict[str, str]] = {}
        moved_folders: dict[tuple[Service, Bundle], dict[str, str]] = {}
        for renamed in params.files:
            old = Path(real_path(renamed.old_uri))
            new = Path(real_path(renamed.new_uri))
            if self._is_applied(old, new):
                continue
            service = self._editor.folders.holding(str(old)).service
            for note, to in _notes_moved(service, old, new):
                if to and to.bundle is note.bundle:
                    moved_paths.setdefault((service, note.bundle), {})[note.path] = to.path
                else:
                    self._warn(f"{note.ref} leaves its bundle, so its links and history do not follow.")
            for bundle in _bundles_keeping_folder(service, old, new):
                folders = moved_folders.setdefault((service, bundle), {})
                folders[old.relative_to(bundle.root).as_posix()] = new.relative_to(bundle.root).as_posix()
        edits: Edits = {}
        for service, bundle in dict.fromkeys([*moved_paths, *moved_folders]):
            paths = moved_paths.get((service, bundle), {})
            folders = moved_folders.get((service, bundle), {})
            for uri, found in self._offer(service, bundle, paths, folders).items():
                edits.setdefault(uri, []).extend(found)
        return types.WorkspaceEdit(edits) if edits else None

    def follow(self) -> None:
        """Carry feedback and proposals along with each move that has happened. Not every editor says when that is."""
        for key, offered in list(self._offered.items()):
            has_happened = offered.has_happened
            if has_happened:
                moves.carry(offered.service.queue, offered.plan)
            if has_happened or offered.at < time.monotonic() - _LONGEST_WAIT:
                self._offered.pop(key, None)

    def _is_applied(self, old: Path, new: Path) -> bool:
        """Whether the editor has made our edits for this rename. It then asks about the file once more."""
        offered = self._offered.get((old, new))
        if not offered or not offered.texts:
            return False
        return all(self._editor.buffers.at(uri).text != text for uri, text in offered.texts.items())

    def _offer(self, service: Service, bundle: Bundle, paths: dict[str, str], folders: dict[str, str]) -> Edits:
        """Return the edits for a move, and watch for it to happen. The caller has just refreshed the library."""
        buffers = self._editor.buffers
        relinker = Relinker(service.library, bundle, paths, folders)
        plan = moves.plan(service.library, service.queue, relinker)
        old, new = next(iter((folders or paths).items()))
        offered = _Offered(
            service=service, plan=plan, old=bundle.root / old, new=bundle.root / new, texts={}, at=time.monotonic()
        )
        # An unsaved buffer may hold a link that its file does not.
        opened = [service.bundles.holding(path) for path in map(real_path, buffers.open_uris()) if path]
        edits: Edits = {}
        for note in dict.fromkeys([*(rewrite.old for rewrite in plan.rewrites), *filter(None, opened)]):
            buffer = buffers.at(buffers.uri(note))
            found = relinker.edits(note, buffer.text) if note.bundle.writable else []
            if found:
                edits[buffer.uri] = [
                    types.TextEdit(buffer.positions.range(edit.start, edit.end), edit.text) for edit in found
                ]
                offered.texts[buffer.uri] = buffer.text
        self._offered[offered.old, offered.new] = offered
        self._job = self._job or self._editor.add_job("renames", self.follow, self._happened)
        for warning in offered.plan.warnings:
            self._warn(warning)
        return edits

    def _happened(self) -> list[bool]:
        return [offered.has_happened for offered in list(self._offered.values())]

    def _warn(self, message: str) -> None:
        self._editor.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))


def _path_for(origin: Located, target: Located, name: str) -> str:
    """Return the path that a new name means.

    A bare name stays in the note's folder. A path starts at the bundle's root, or with a dot at the link's note.
    """
    name = name.removeprefix(f"{target.bundle.name}//")
    if "/" not in name:
        name = posixpath.join(posixpath.dirname(refs.name_of(target.path)), name)
    elif name.startswith("."):
        name = posixpath.normpath(posixpath.join(posixpath.dirname(origin.path), name))
    parsed = refs.parse(name.removeprefix("/"))
    if parsed.bundle:
        raise Refusal("wrong_bundle", f"{target.ref} can move only within its bundle.")
    return moves.path_for(target.path, parsed.name)


def _bundles_keeping_folder(service: Service, old: Path, new: Path) -> list[Bundle]:
    """Return the writable bundles that hold a folder both before and after its rename. A file gives none."""
    if not old.is_dir():
        return []
    holding_old = [bundle for bundle in service.bundles if bundle.writable and bundle.root in old.parents]
    return [bundle for bundle in holding_old if bundle.root in new.parents]


def _notes_moved(service: Service, old: Path, new: Path) -> list[tuple[Located, Located | None]]:
    """Return each note at or under `old`, with the note that it becomes, if any."""
    found = []
    for bundle in service.bundles:
        if old.is_relative_to(bundle.root) and bundle.writable:
            service.library.refresh()
            inside = old.relative_to(bundle.root).as_posix()
            for path in service.library.snapshot(bundle).paths:
                if path == inside or path.startswith(f"{inside}/"):
                    to = service.bundles.holding(str(new) + path[len(inside) :])
                    found.append((Located(bundle, path), to))
    return found
