"""The chats in the database of Cursor's editor: a row for each chat, and one for each of its messages."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import databases, editors, items, streams
from sidecar.history.transcripts.databases import Database
from sidecar.history.transcripts.items import Call, Folder, Item, OwnId
from sidecar.history.transcripts.parser import Clue, Source, Workspace

AGENT = "cursor"

_PERSON = 1
_FILE_KEYS = ("target_file", "targetFile", "relativeWorkspacePath")
_USUAL_TOOLS = {"run_terminal_cmd": "shell", "run_terminal_command": "shell", "search_replace": "edit"}
_CHATS = """
    SELECT substr(key, length('composerData:') + 1) AS id,
        json_extract(chat, '$.workspaceIdentifier.uri.fsPath') AS folder,
        coalesce(json_extract(chat, '$.lastUpdatedAt'), json_extract(chat, '$.createdAt')) AS at,
        coalesce(json_array_length(chat, '$.fullConversationHeadersOnly'), 0)
            + coalesce(json_array_length(chat, '$.conversation'), 0) AS messages
    FROM (
        SELECT key, CASE WHEN json_valid(CAST(value AS TEXT)) THEN CAST(value AS TEXT) END AS chat
        FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'
    )
    WHERE json_extract(chat, '$.subagentInfo') IS NULL AND key NOT LIKE 'composerData:task-%'
"""

_Choice = Callable[[str, str], bool]
"""Whether a chat is wanted, given its id and its folder. Older chats have no folder."""


def find(workspace: Workspace) -> Iterator[Source]:
    for user_folder in editors.user_folders(workspace, "Cursor"):
        path = user_folder / "globalStorage/state.vscdb"
        windows = list(editors.storages(workspace, user_folder))
        # The database is large, so it is opened only if the editor has been used on this workspace.
        if windows and path.is_file():
            listed = {id for window in windows for id in _listed_in(window)}
            yield from split(path, partial(_is_of, workspace, listed))


def recognises(clue: Clue) -> bool:
    return databases.has_tables(clue, "cursorDiskKV")


def split(path: Path, is_wanted: _Choice = lambda id, folder: True) -> list[Source]:
    return databases.sources_in(path, AGENT, partial(_chats, path, is_wanted))


def parse(source: Source) -> Iterator[Item]:
    if not source.key:
        raise databases.unlisted(source.path, lambda database: database.execute(_CHATS))
    with databases.opened(source.path) as database:
        chat = _value(database, f"composerData:{source.key}")
        if not isinstance(chat, dict):
            raise OSError("the chat's row is torn")
        yield OwnId(source.key)
        match chat:
            case {"workspaceIdentifier": {"uri": {"fsPath": str(folder)}}}:
                yield Folder(os.path.realpath(folder))
        messages = chat.get("fullConversationHeadersOnly") or chat.get("conversation") or ()
        yield from streams.items_in(messages, partial(_message, database, source.key))


def call(tool: str, arguments: Any) -> Iterator[Call]:
    """Yield what a call does, though Cursor has names of its own for tools and their arguments."""
    name = tool.removesuffix("_v2")
    if isinstance(arguments, dict):
        path = next(filter(None, map(arguments.get, _FILE_KEYS)), None)
        arguments = {"path": path} | arguments
    return items.call(_USUAL_TOOLS.get(name, name), arguments)


def _is_of(workspace: Workspace, listed: set[str], id: str, folder: str) -> bool:
    return workspace.holds(folder) if folder else id in listed


def _listed_in(window: Path) -> list[str]:
    """Return the ids of the chats that a window's own database lists."""
    with suppress(OSError, LookupError, TypeError), databases.opened(window / "state.vscdb") as database:
        query = "SELECT CAST(value AS TEXT) FROM ItemTable WHERE key = 'composer.composerData'"
        listing = streams.decoded(database.execute(query).fetchone()[0])
        return [str(chat["composerId"]) for chat in listing["allComposers"]]
    return []


def _chats(path: Path, is_wanted: _Choice, database: Database) -> Iterator[Source]:
    for chat in database.execute(_CHATS):
        if is_wanted(chat["id"], str(chat["folder"] or "")):
            stamp = databases.stamp_of(chat["messages"], chat["at"])
            yield Source(path=path, agent=AGENT, key=chat["id"], own_stamp=stamp)


def _value(database: Database, key: str) -> Any:
    row = database.execute("SELECT CAST(value AS TEXT) FROM cursorDiskKV WHERE key = ?", [key]).fetchone()
    return streams.decoded(row[0] or "") if row else None


def _message(database: Database, chat_id: str, header: dict[str, Any]) -> Iterator[Item]:
    # An older chat holds its messages, and a newer one only their ids.
    message = header if "text" in header else _value(database, f"bubbleId:{chat_id}:{header['bubbleId']}")
    words = message.get("text") or ""
    at = message.get("createdAt")
    if message["type"] != _PERSON:
        yield from items.said(words, at)
        yield from _called(message.get("toolFormerData") or {})
    elif not message.get("isSimulatedMsg"):
        yield from items.typed(words, at)


def _called(tool: dict[str, Any]) -> Iterator[Item]:
    arguments = _object_in(tool.get("rawArgs")) | _object_in(tool.get("params"))
    for made in call(tool.get("name") or "", arguments):
        yield made
        result = _object_in(tool.get("result")) if made.command else {}
        if result.get("exitCodeV2", result.get("exitCode")) and not result.get("rejected"):
            yield from items.failure(made.command, result.get("output", ""))


def _object_in(stored: object) -> dict[str, Any]:
    """Return an object that may be stored as its JSON, or an empty one."""
    value = streams.decoded(stored) if isinstance(stored, str) else stored
    return value if isinstance(value, dict) else {}
