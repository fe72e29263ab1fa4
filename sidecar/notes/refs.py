"""Refs, `[bundle//]name[#heading]`, and how a note's name relates to its file's path."""

import re
import unicodedata

from sidecar.errors import Refusal
from sidecar.record import Record

SUFFIXES = (".md", ".markdown", ".mdc", ".mdx")
TYPES = ("memories", "knowledge", "lessons", "skills")
MAX_REF_LENGTH = 1_024
_MAX_PART_BYTES = 250
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Ref(Record):
    bundle: str | None
    name: str
    """May end in `#heading`. Only the bundle's files can tell, since `C#` is a fair name for a note."""


def parse(ref: str) -> Ref:
    """Refuses anything that could name a file outside a bundle."""

    def invalid(why: str) -> Refusal:
        hint = "A ref looks like memories/vpn or team//memories/vpn."
        return Refusal("invalid_ref", f"{ref[:80]!r} is not a ref: {why}.", hint)

    if len(ref) > MAX_REF_LENGTH:
        raise invalid(f"it is longer than {MAX_REF_LENGTH} characters")
    if CONTROL.search(ref):
        raise invalid("it holds a control character")
    bundle, name = None, ref
    if match := re.match(r"([^/#]+)//", ref):
        bundle, name = match[1], ref[match.end() :]
    if "\\" in name.partition("#")[0] or re.match(r"[A-Za-z]:/", name):
        raise invalid("it is a Windows path")
    parts = name.split("/")
    if not name or ".." in parts or any(part in ("", ".") for part in parts[: _depth(name)]):
        raise invalid("its path must lead down from the bundle's root")
    if any(len(part.encode()) > _MAX_PART_BYTES for part in name.partition("#")[0].split("/")):
        raise invalid("a part of it is too long for a file name")
    return Ref(bundle, unicodedata.normalize("NFC", name))


def readings(name: str) -> list[tuple[str, str]]:
    """Each way to take a ref's name as a note and a heading, starting with the one that has no heading."""
    cuts = [len(name), *(at for at, character in enumerate(name) if character == "#")][:4]
    return [(name[:cut], name[cut + 1 :]) for cut in cuts if name[:cut].rpartition("/")[2] not in ("", ".", "..")]


def is_markdown(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def name_of(path: str) -> str:
    """The name of the note in the file at `path`."""
    name = path.rpartition(".")[0]
    if name.endswith("/SKILL"):
        name = name.removesuffix("/SKILL")
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def path_for(name: str) -> str:
    """Where a new note of this name is written."""
    if is_markdown(name):
        return name
    return f"{name}/SKILL.md" if re.fullmatch(r"skills/[^/]+", name) else f"{name}.md"


def spellings(name: str) -> list[str]:
    """The paths that a note of this name may have, likeliest first."""
    completed = [f"{name}.md", f"{name}/SKILL.md", *(name + suffix for suffix in SUFFIXES[1:])]
    return [name, *completed] if is_markdown(name) else completed


def type_of(path: str) -> str:
    folder, slash, _ = path.lower().partition("/")
    if slash and folder in TYPES:
        return folder
    return "skills" if path.rpartition("/")[2] == "SKILL.md" else "knowledge"


def _depth(name: str) -> int:
    return name.partition("#")[0].count("/") + 1
