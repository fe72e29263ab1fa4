"""Confirming that a stale note is still true, with a question about each source that is gone."""

import posixpath
from pathlib import Path
from typing import Any

from lsprotocol import types

from sidecar import files, text
from sidecar.api.table import call_by_name
from sidecar.errors import Refusal
from sidecar.instructions.tree import Tree
from sidecar.lsp.editor import Editor
from sidecar.lsp.folders import real_path
from sidecar.notes import note, sources
from sidecar.notes.bundles import writable

_LONGEST_WAIT = 120
"""Seconds for which a question may keep a worker thread."""
_DROP = "Take It Out"
_LEAVE = "Cancel"


def still_true(editor: Editor, uri: str, folder: str | None = None) -> Any:
    """Record a note's sources as they are now, and return the change. Return None if the person calls it off.

    `folder` is the workspace folder that has the sources, for a note whose bundle several folders share.
    """
    path = real_path(uri)
    host = editor.folders.named(folder) if folder else editor.folders.holding(path)
    service = host.service
    located = service.bundles.holding(path)
    if not located:
        raise Refusal("not_found", f"{uri} is not a note.")
    writable(located.bundle, is_chosen=False)
    root = service.config.root
    data = located.read()
    facts = note.parse(located.path, data).facts
    if not sources.changed(root, facts):
        raise Refusal("wrong_status", f"No source of {located.ref} has changed.")
    content = text.decode(data)
    for source in sources.gone(root, facts):
        choices: dict[str, str | None] = {_DROP: None}
        if sources.hash_of(root, source):
            question = f"{source} has lost the words that {located.ref} rests on. Take it out of the note's sources?"
        else:
            question = f"{source}, a source of {located.ref}, is gone. What has become of it?"
            if new_name := _new_name(root, source, dict(facts.sources)[source]):
                choices = {f"Use {text.visible(new_name)}": new_name} | choices
        answer = _ask(editor, question, [*choices, _LEAVE])
        if answer not in choices:
            return None
        if new_name := choices[answer]:
            content = sources.renamed(content, source, new_name)
    params = {
        "ref": located.ref,
        "content": sources.vouched_for(root, located.bundle.root, content),
        "baseHash": files.digest(data),
        "reason": "It is still true.",
    }
    return call_by_name(service, "knowledge/edit", params)


def _new_name(root: Path, source: str, recorded_hash: str) -> str | None:
    """Return where a source is today: where git shows that it went, or else the one file of its type with its hash."""
    tree = Tree(root)
    if by_git := tree.new_name(source):
        return by_git
    suffix = posixpath.splitext(source)[1]
    copies = [path for path in tree.files if path.endswith(suffix) and sources.has_hash(root, path, recorded_hash)]
    return copies[0] if len(copies) == 1 else None


def _ask(editor: Editor, question: str, answers: list[str]) -> str:
    """Return the answer that the person chose, or an empty string if they chose none."""
    buttons = [types.MessageActionItem(answer) for answer in answers]
    params = types.ShowMessageRequestParams(types.MessageType.Warning, text.visible(question), buttons)
    asked = editor.window_show_message_request(params)
    try:
        chosen = asked.result(_LONGEST_WAIT)
    except TimeoutError:
        asked.cancel()
        raise Refusal("refused", "The question got no answer in time, so the note is as it was.") from None
    return chosen.title if chosen else ""
