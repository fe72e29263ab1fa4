"""The sessions of opencode: messages and their parts, as rows of one database or, in older versions, as files."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import databases, items, streams
from sidecar.history.transcripts.databases import Database
from sidecar.history.transcripts.items import Folder, Item, OwnId
from sidecar.history.transcripts.parser import Clue, NotATranscript, Parser, Source, Workspace

_NAME = "opencode"
_FEEDBACK = "this specific tool call with the following feedback: "
_SKILL = "\nBase directory for this skill:"
_QUOTED_ARGUMENT = re.compile(r'(?s)"((?:\\"|[^"])*)"')
_HEADLESS_RULE = {"permission": "question", "pattern": "*", "action": "deny"}
"""`opencode run` gives its sessions this rule, since nobody is there to be asked."""
_PARTS = """
    SELECT ifnull(CAST(message.data AS TEXT), ''), ifnull(CAST(part.data AS TEXT), ''), message.time_created
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""


def find(workspace: Workspace) -> Iterator[Source]:
    folder = workspace.config.places.data.parent / "opencode"
    paths = set(folder.glob("opencode*.db"))
    moved = workspace.config.environ.get("OPENCODE_DB")
    if moved and (folder / moved).is_file():
        paths.add(folder / moved)
    holds = cache(workspace.holds)
    in_databases = [source for path in sorted(paths) for source in split(path, holds)]
    yield from in_databases
    # The move to a database left the files behind.
    known_ids = {source.key for source in in_databases}
    for path in folder.glob("storage/session/*/*.json"):
        if path.stem not in known_ids and _may_be_of(holds, path):
            yield Source(path=path, agent=_NAME)


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case {"id": str(id), "directory": str(), "time": dict()}:
            return id.startswith("ses_")
    return databases.has_tables(clue, "session", "message", "part")


def split(path: Path, holds: Callable[[str], bool] = bool) -> list[Source]:
    return databases.sources_in(path, _NAME, partial(_sessions, path, holds))


def parse(source: Source) -> Iterator[Item]:
    if source.key:
        return _from_database(source)
    if source.path.suffix == ".json":
        return _from_files(source.path)
    raise databases.unlisted(source.path, partial(_sessions, source.path, bool))


def _sessions(path: Path, holds: Callable[[str], bool], database: Database) -> Iterator[Source]:
    """Yield the sessions that ran in a folder that `holds` accepts, without those of sub-agents."""
    for session in database.execute("SELECT id, directory, time_updated FROM session WHERE parent_id IS NULL"):
        if holds(str(session["directory"])):
            parts = database.execute("SELECT count(*) FROM part WHERE session_id = ?", [session["id"]]).fetchone()[0]
            stamp = databases.stamp_of(parts, session["time_updated"])
            yield Source(path=path, agent=_NAME, key=str(session["id"]), own_stamp=stamp)


def _may_be_of(holds: Callable[[str], bool], path: Path) -> bool:
    """Whether a session's file is the workspace's, or cannot be read and so has to be named."""
    with suppress(OSError):
        match streams.document_of(path):
            case {"directory": str(folder)}:
                return holds(folder)
    return True


def _from_database(source: Source) -> Iterator[Item]:
    with databases.opened(source.path) as database:
        row = database.execute("SELECT * FROM session WHERE id = ?", [source.key]).fetchone()
        if row is None:
            return  # it was deleted since it was listed
        if _has_only_newer_messages(database, source.key):
            raise OSError("a newer opencode wrote it in a format that is not known")
        session = dict(row)
        yield OwnId(source.key)
        yield Folder(str(session.get("directory")))
        rules = streams.decoded(str(session.get("permission")))
        read = partial(_part, is_scripted=isinstance(rules, list) and _HEADLESS_RULE in rules)
        parts = (
            {"message": streams.decoded(message), "part": streams.decoded(part), "at": at}
            for message, part, at in database.execute(_PARTS, [source.key])
        )
        yield from streams.items_in(parts, read)


def _has_only_newer_messages(database: Database, id: str) -> bool:
    if "session_message" not in databases.tables_of(database):
        return False
    if database.execute("SELECT 1 FROM message WHERE session_id = ?", [id]).fetchone():
        return False
    return bool(database.execute("SELECT 1 FROM session_message WHERE session_id = ?", [id]).fetchone())


def _from_files(path: Path) -> Iterator[Item]:
    match streams.document_of(path):
        case {"parentID": str()}:
            return
        case {"id": str(id), "directory": str(folder)}:
            yield OwnId(id)
            yield Folder(folder)
            messages = path.parent.parent.parent / "message" / path.stem
            if not messages.is_dir():
                raise OSError(f"its messages are not in {messages}")
            yield from streams.items_in(_parts_in_files(messages), _part)
        case _:
            raise NotATranscript


def _parts_in_files(messages: Path) -> Iterator[dict[str, Any]]:
    """Yield each part with its message. Their ids, which name the files, ascend with time."""
    for message_path in sorted(messages.glob("*.json")):
        message = streams.document_of(message_path)
        for part_path in sorted((messages.parent.parent / "part" / message_path.stem).glob("*.json")):
            yield {"message": message, "part": streams.document_of(part_path)}


def _part(entry: dict[str, Any], *, is_scripted: bool = False) -> Iterator[Item]:
    message = entry["message"]
    part = entry["part"]
    at = entry.get("at") or message.get("time", {}).get("created")
    if part["type"] == "tool":
        yield from _called(part["tool"], part["state"], at)
    elif part["type"] != "text" or part.get("synthetic") or part.get("ignored"):
        return
    elif message["role"] == "user" and _SKILL not in part["text"]:
        words = _without_quotes(part["text"]) if is_scripted else part["text"]
        yield from items.typed(words, at, is_scripted=is_scripted)
    elif message["role"] == "assistant" and not message.get("summary"):
        yield from items.said(part["text"], at)


def _without_quotes(prompt: str) -> str:
    """Return a prompt without the quotes that `opencode run` puts around an argument."""
    quoted = _QUOTED_ARGUMENT.fullmatch(prompt)
    return quoted[1].replace('\\"', '"') if quoted else prompt


def _called(tool: str, state: dict[str, Any], at: object) -> Iterator[Item]:
    metadata = state.get("metadata") or {}
    for call in items.call(tool, state.get("input")):
        yield call
        if metadata.get("exit"):
            yield from items.failure(call.command, state.get("output") or metadata.get("output") or "")
    if state.get("status") == "error" and state["error"].startswith("The user rejected"):
        yield from items.typed(state["error"].partition(_FEEDBACK)[2], at)


PARSER = Parser(name=_NAME, find=find, recognises=recognises, parse=parse, split=split)
