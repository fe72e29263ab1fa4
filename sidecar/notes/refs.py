"""Refs, `[bundle//]name[#heading]`, and how a note's name relates to its file's path."""

import os
import re
import unicodedata

from sidecar.errors import Refusal
from sidecar.patterns import lazy_pattern
from sidecar.record import Record

SUFFIXES = (".md", ".markdown", ".mdc", ".mdx")
_BARE_NAMES = (".cursorrules", ".windsurfrules", ".clinerules")
"""Files of rules that are Markdown and have no suffix."""
TYPES = ("memories", "knowledge", "lessons", "skills")
MAX_REF_LENGTH = 1_024
_MAX_PART_BYTES = 250
CONTROL = lazy_pattern("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Ref(Record):
    """A parsed ref: a note's name, and its bundle's if the ref gave one."""

    bundle: str | None
    name: str
    """May end in `#heading`. Only the bundle's files can tell, since `C#` is a fair name for a note."""


def parse(ref: str) -> Ref:
    """Split a ref into its bundle and name. Refuse anything that could name a file outside a bundle."""

    def invalid(why: str) -> Refusal:
        hint = "A ref looks like memories/vpn or team//memories/vpn."
        return Refusal("invalid_ref", f"{ref[:80]!r} is not a ref: {why}.", hint)

    if len(ref) > MAX_REF_LENGTH:
        raise invalid(f"it is longer than {MAX_REF_LENGTH} characters")
    if CONTROL.search(ref):
        raise invalid("it holds a control character")
    bundle = None
    name = ref
    if match := re.match(r"([^/#]+)//", ref):
        bundle = match[1]
        name = ref[match.end() :]
    before_heading = name.partition("#")[0]
    if "\\" in before_heading or re.match(r"[A-Za-z]:/", name):
        raise invalid("it is a Windows path")
    parts = name.split("/")
    path_parts = parts[: before_heading.count("/") + 1]  # a heading may have slashes of its own
    if ".." in parts or "" in path_parts or "." in path_parts:
        raise invalid("its path must lead down from the bundle's root")
    if any(len(part.encode()) > _MAX_PART_BYTES for part in before_heading.split("/")):
        raise invalid("a part of it is too long for a file name")
    return Ref(bundle, unicodedata.normalize("NFC", name))


def readings(name: str) -> list[tuple[str, str]]:
    """Return each way to read a ref's name as a note and a heading, starting with the one that has no heading."""
    hash_signs = [position for position, character in enumerate(name) if character == "#"]
    pairs = []
    for cut in [len(name), *hash_signs[:3]]:
        stem = name[:cut]
        heading = name[cut + 1 :]
        file_name = stem.rpartition("/")[2]
        if file_name not in ("", ".", ".."):
            pairs.append((stem, heading))
    return pairs


def is_markdown(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) or os.path.basename(path) in _BARE_NAMES


def name_of(path: str) -> str:
    """Return the name of the note in the file at `path`."""
    name = path.rpartition(".")[0] or path
    if name.endswith("/SKILL"):
        name = name.removesuffix("/SKILL")
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def path_for(name: str) -> str:
    """Return the path at which a new note of this name is written."""
    if is_markdown(name):
        return name
    return f"{name}/SKILL.md" if re.fullmatch(r"skills/[^/]+", name) else f"{name}.md"


def spellings(name: str) -> list[str]:
    """Return the paths that a note of this name may have, likeliest first."""
    completed = [f"{name}.md", f"{name}/SKILL.md", *(name + suffix for suffix in SUFFIXES[1:])]
    return [name, *completed] if is_markdown(name) else completed


def type_of(path: str) -> str:
    """Return a note's type, which its top folder or its file's name gives."""
    folder, slash, _ = path.lower().partition("/")
    if slash and folder in TYPES:
        return folder
    return "skills" if path.rpartition("/")[2] == "SKILL.md" else "knowledge"
