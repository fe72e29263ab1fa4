"""The tests for memory that come with an adopted guard, and how they enter and leave `sidecar.tests.toml`."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from sidecar import files, text
from sidecar.actions.matching import Action
from sidecar.config.load import BadSettings, parse_toml
from sidecar.config.workspace import TESTS_FILE_NAME
from sidecar.errors import Refusal
from sidecar.notes import frontmatter, globs
from sidecar.notes.note import Facts
from sidecar.review.writer import Change

GENERATOR = "adopt"


def is_adopted(note: bytes | None) -> bool:
    """Whether a note says that it was adopted. A teammate has the note, and may lack the proposal that made it."""
    return frontmatter.parse(_text_of(note)).text("origin") == GENERATOR


def adding(root: Path, ref: str, facts: Facts) -> list[Change]:
    """Return the write that puts a guard's cases at the end of the file, or none if the file has them all."""
    file = root / TESTS_FILE_NAME
    before = files.read_if_present(file)
    content = _text_of(before)
    lacking = [case for case in _cases(ref, facts) if case not in content]
    if not lacking:
        return []
    if content:
        content += "\n" if content.endswith("\n") else "\n\n"
    after = text.encode_like(before or b"", content + "\n".join(lacking))
    try:
        parse_toml(after, str(file))
    except BadSettings as error:
        raise Refusal("conflict", f"The guard's tests cannot be added. {error}.", "Mend the file first.") from None
    return [Change(path=str(file), before=before, after=after)]


def removing(root: Path, ref: str, facts: Facts) -> list[Change]:
    """Return the write that takes a guard's cases out. A case that a person has changed is theirs, and stays."""
    file = root / TESTS_FILE_NAME
    before = files.read_if_present(file)
    content = _text_of(before)
    for case in _cases(ref, facts):
        is_case_over = r"(?=(?:\s|#.*\n)*(?:\[|\Z))"
        written = re.escape(case) + is_case_over
        content = re.sub(rf"\A{written}\n?|(?<=\n)\n?{written}", "", content, count=1)
    if before is None or content == _text_of(before):
        return []
    after = text.encode_like(before, content) if content.strip() else None
    return [Change(path=str(file), before=before, after=after)]


def _text_of(data: bytes | None) -> str:
    return text.decode(data or b"").replace("\r\n", "\n")


def _cases(ref: str, facts: Facts) -> Iterator[str]:
    """Yield each case as TOML: a call that the guard is for, and for a command, a mere mention that it is not for."""
    for entry in facts.commands:
        command = entry.replace("*", "example")
        mention = f"echo {shlex.quote(command)}"
        if _is_named(command, facts):
            yield _case(command=command, deliver=[ref])
        if not _is_named(mention, facts):
            yield _case(command=mention, withhold=[ref])
    for glob in facts.paths:
        first_choice = re.sub(r"\{([^,{}]*)[^{}]*\}", r"\1", glob)
        file = re.sub(r"\*+|(?<=/)\Z", "example", first_choice).lstrip("/")
        if globs.matches(facts.paths, file):
            yield _case(file=file, deliver=[ref])


def _is_named(command: str, facts: Facts) -> bool:
    return bool(Action(command, files=(), writes=False, cwd="", root="").match(facts.commands, paths=()))


def _case(**fields: object) -> str:
    import tomlkit

    return tomlkit.dumps({"case": [fields]})
