"""The check that a note's new `commands`, `paths` and `guard` pass, and how they go into its frontmatter."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sidecar import text
from sidecar.actions.matching import is_too_broad, matches_nothing
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import frontmatter, globs, note, scopes, secrets
from sidecar.notes.note import Guard
from sidecar.record import Record

_LONGEST = 300
_MOST = 50
_EFFECTS = {"deny": "stops", "ask": "asks you before"}
_OUTSIDE = "{!r} would match no file. A glob starts at the workspace's root and stays in it."
_ONLY_EXCEPTIONS = "Exceptions alone would match no file. Add a glob that does not start with !."


class NewTriggers(Record):
    """The tool calls at which someone wants a note delivered, and whether it is to stop them."""

    commands: Sequence[str]
    paths: Sequence[str]
    guard: Guard | None


def added(content: str, new: NewTriggers, root: Path, allowed_secrets: Collection[str]) -> str:
    """Return `content` with these triggers beside any that it has. Refuse those that could not work, and say why."""
    if new.commands:
        content = _with_commands(content, _as_lines(new.commands, "commands", allowed_secrets))
    if new.paths:
        content = _with_paths(content, _as_lines(new.paths, "paths", allowed_secrets), root)
    if new.guard:
        header = frontmatter.parse(content)
        if not (note.commands(header) or scopes.paths(header)):
            raise InvalidParams("A guard has nothing to match without `commands` or `paths`.")
        content = frontmatter.with_key(content, "guard", new.guard)
    return content


def guard_in_words(content: str) -> str | None:
    """Return a sentence for a reviewer that says which calls a note guards, if it guards any."""
    try:
        header = frontmatter.parse(content)
    except Refusal:  # a draft may be no note yet
        return None
    effect = _EFFECTS.get(header.text("guard").lower())
    calls = [f"`{entry}`" for entry in note.commands(header)]
    if paths := scopes.paths(header):
        calls.append(f"writes to {', '.join(paths)}")
    return f"It {effect} {', '.join(calls)}." if effect and calls else None


def _as_lines(entries: Sequence[str], key: str, allowed_secrets: Collection[str]) -> list[str]:
    """Return the entries without the space around them. Each must be one short line that an error may quote."""
    if len(entries) > _MOST:
        raise InvalidParams(f"`{key}` has {len(entries):,} entries, and the most is {_MOST}.")
    lines = [entry.strip() for entry in entries]
    for line in lines:
        if not line:
            raise InvalidParams(f"An entry of `{key}` is empty.")
        if len(line) > _LONGEST:
            raise InvalidParams(f"An entry of `{key}` has {len(line):,} characters, and the most is {_LONGEST}.")
        secrets.refuse_any(line, allowed_secrets, f"An entry of `{key}`")
        if len(line.splitlines()) > 1 or text.UNSEEN.search(line):
            raise InvalidParams(f"An entry of `{key}` holds a line break, or a control or invisible character.")
    return lines


def _with_commands(content: str, entries: list[str]) -> str:
    for entry in entries:
        if is_too_broad(entry):
            raise InvalidParams(f"{entry!r} would match nearly every command. Add the words that matter.")
        if matches_nothing(entry):
            raise InvalidParams(
                f"{entry!r} would match no command. Give one program and single words from its arguments, "
                "without pipes, redirects, && or variables before it."
            )
    own = note.commands(frontmatter.parse(content))
    content = frontmatter.with_key(content, "commands", list(dict.fromkeys([*own, *entries])))
    _check_read_back(entries, note.commands(frontmatter.parse(content)), "commands")
    return content


def _with_paths(content: str, entries: list[str], root: Path) -> str:
    new = [entry.replace(os.sep, "/").removeprefix(root.as_posix() + "/") for entry in entries]
    for glob in new:
        if _leaves(root, glob.removeprefix("!")):
            raise InvalidParams(_OUTSIDE.format(glob))
        if globs.names_everything([glob]):
            raise InvalidParams(f"{glob!r} would match every file. Name a folder, a file or a suffix.")
    header = frontmatter.parse(content)
    own = scopes.paths(header) if "paths" in header.fields else ()
    content = frontmatter.with_key(content, "paths", list(dict.fromkeys([*own, *new])))
    written = scopes.paths(frontmatter.parse(content))
    _check_read_back(new, written, "paths")
    if _are_only_exceptions(written):
        raise InvalidParams(_ONLY_EXCEPTIONS)
    return content


def faults_in_paths(paths: Sequence[str], root: Path) -> Iterator[str]:
    """Yield a message for each way in which the `paths` that a note already has would match no file."""
    for glob in paths:
        if _leaves(root, glob.removeprefix("!")):
            yield _OUTSIDE.format(glob)
    if _are_only_exceptions(paths):
        yield _ONLY_EXCEPTIONS


def _are_only_exceptions(paths: Sequence[str]) -> bool:
    return bool(paths) and all(glob.startswith("!") for glob in paths)


def _leaves(root: Path, glob: str) -> bool:
    """Whether a glob names files outside the workspace. As in `.gitignore`, a leading slash may mean its root."""
    parts = glob.split("/")
    if ".." in parts or re.match(r"~/|[A-Za-z]:[/\\]", glob):
        return True
    if not glob.startswith("/"):
        return False
    return os.path.exists(f"/{parts[1]}") and not os.path.exists(root / parts[1])


def _check_read_back(entries: Sequence[str], read: Sequence[str], key: str) -> None:
    """Refuse an entry that the note, once written, would not give back as it was meant."""
    for entry in entries:
        if entry not in read:
            raise InvalidParams(
                f"{entry!r} would not be read back from `{key}` as it stands. "
                "Give each entry on its own, without quotes or backslashes, in a note whose frontmatter is valid."
            )
