"""One pass over a source: what happened in the workspace, with each prompt's number and the stable ids."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from sidecar import files, text
from sidecar.config import git
from sidecar.history.records import Failure
from sidecar.history.transcripts.items import ENGINE_MARK, Call, Folder, OwnId, Said, Typed, Unreadable
from sidecar.history.transcripts.parser import Parser, Source
from sidecar.record import Record


class Prompt(Record):
    """A prompt in its place in the session."""

    number: int
    id: str
    text: str
    at: float
    is_scripted: bool


class Conversation:
    """The events of a source, to be gone through once. Its attributes hold what has been met so far."""

    def __init__(self, source: Source, parser: Parser) -> None:
        self.source = source
        self.id = ""
        """The session's id, from its first prompt on."""
        self.own_ids: list[str] = []
        self.last_active = 0.0
        self.unreadable = 0
        self.is_engine_call = False
        self.is_scripted = False
        self._parser = parser
        self._modified = source.modified
        self._folder: Folder | None = None
        self._root = ""
        self._is_ours = True
        self._agent_has_spoken = False
        self._number = 0
        self._last_prompt: Typed | None = None
        self._repeats: Counter[str] = Counter()

    @property
    def lacks_prompts(self) -> bool:
        """Whether the agent answered prompts that were not found, as when its format has changed."""
        return self._agent_has_spoken and not self._number

    def __iter__(self) -> Iterator[Prompt | Said | Call | Failure]:
        for item in self._parser.parse(self.source):
            if isinstance(item, Folder):
                is_first = self._folder is None
                self._enter(item)
                if is_first and not self._is_ours:
                    return
            elif isinstance(item, OwnId | Unreadable):
                self._note(item)
            elif isinstance(item, Typed) and ENGINE_MARK in item.text:
                self.is_engine_call = True
                return
            else:
                event = self._event(item)
                if self._is_ours:
                    yield event

    def _note(self, item: OwnId | Unreadable) -> None:
        if isinstance(item, Unreadable):
            self.unreadable += 1
        elif text.whole(item.id) not in self.own_ids:
            self.own_ids.append(text.whole(item.id))

    def _event(self, item: Typed | Said | Call | Failure) -> Prompt | Said | Call | Failure:
        if isinstance(item, Failure):
            return item
        if isinstance(item, Call):
            return self._from_root(item)
        self.last_active = max(self.last_active, item.at or 0)
        if isinstance(item, Typed):
            return self._prompt(item)
        self._agent_has_spoken = True
        return item

    def _enter(self, folder: Folder) -> None:
        if folder == self._folder:
            return
        self._folder = folder
        path = Path(folder.path)
        holders = [str(root) for root in self.source.roots if path.is_relative_to(root)]
        self._root = max(holders, key=len, default=folder.path)  # a worktree may lie inside the main checkout
        within = self.source.within
        self._is_ours = not within or any(map(path.is_relative_to, within)) or self._was_a_worktree(folder)

    def _was_a_worktree(self, folder: Folder) -> bool:
        is_of_this_repository = git.plain_address(folder.remote) in self.source.remotes
        return is_of_this_repository and not os.path.exists(folder.path)

    def _from_root(self, call: Call) -> Call:
        if not call.files:
            return call
        root = self._root or next(map(str, self.source.roots), "")
        return replace(call, files=tuple(_relative(file, root) for file in call.files))

    def _prompt(self, typed: Typed) -> Prompt:
        self._number += 1
        self.is_scripted |= typed.is_scripted
        id = self._id_of(typed)
        self._last_prompt = typed
        if not self.id:
            own_id = self.own_ids[0] if self.own_ids else self.source.path.name
            self.id = "s" + _digest(self._parser.name, own_id, id)[:9]  # no commit's hash starts with an s
        at = typed.at or self.last_active or self._modified
        return Prompt(number=self._number, id=id, text=typed.text, at=at, is_scripted=typed.is_scripted)

    def _id_of(self, typed: Typed) -> str:
        """Return an id made of a prompt's words, and of the words and the time of the prompt before it.

        A fork keeps those, and so does SpecStory's copy of a session. It may change the agent's own ids, and the
        time of the last line that it copies. Without a time, a copy cannot be told from a repeat, so it counts anew.
        """
        before = self._last_prompt or typed
        if before.at is not None:
            anchor = str(int(before.at))
        elif self.own_ids:
            anchor = f"{self.own_ids[0]} {self.source.path.name}"
        else:
            anchor = self.source.name
        id = _digest(anchor, before.text, typed.text)
        self._repeats[id] += 1
        return _digest(id, str(self._repeats[id]))


def _digest(*parts: str) -> str:
    return files.digest("\0".join(parts).encode(errors="replace"))[:16]


def _relative(file: str, root: str) -> str:
    """Return a file's path from `root`, or unchanged if it lies elsewhere. It may have been logged on Windows."""
    if PureWindowsPath(root).drive and PureWindowsPath(file).is_relative_to(root):
        return PureWindowsPath(file).relative_to(root).as_posix()
    return file.removeprefix(f"{root}/") if root else file
