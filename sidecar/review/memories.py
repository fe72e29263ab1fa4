"""The name and the content of a new memory."""

import itertools
import os
import re
import unicodedata
from collections.abc import Container, Sequence

from sidecar.errors import Refusal
from sidecar.notes import frontmatter, note, refs
from sidecar.notes.bundles import Bundle

_MAX_WORDS = 8
_MAX_BYTES = 80
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def slug(text: str) -> str:
    """A file name from the first words of a text, in the text's own script."""
    line = next((line for line in text[:2_000].splitlines() if any(map(str.isalnum, line))), "")
    line = re.sub("['’]", "", unicodedata.normalize("NFKC", line).lower())
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in line).split()
    name = "-".join(words[:_MAX_WORDS]).encode()[:_MAX_BYTES].decode(errors="ignore").rstrip("-") or "note"
    return f"{name}-note" if _WINDOWS_DEVICE.fullmatch(name) else name


def free_path(bundle: Bundle, text: str, taken: Container[str] = (), folder: str = "memories") -> str:
    """A path that is named for the text, and that no file has."""
    stem = f"{folder}/{slug(text)}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(f"{name}.md" for name in names if f"{name}.md" not in taken and not is_occupied(bundle, f"{name}.md"))


def named_path(name: str) -> str:
    ref = refs.parse(name)
    if ref.bundle or "#" in name:
        raise Refusal("invalid_ref", f"{name!r} cannot name a memory.", "Use a plain name, such as staging-vpn.")
    return refs.path_for(f"memories/{ref.name.removeprefix('memories/')}")


def is_occupied(bundle: Bundle, path: str) -> bool:
    """A name that differs only by case is taken too, since the bundle may be cloned to a disk that ignores it."""
    return os.path.lexists(f"{bundle.root}/{path}") or any(bundle.matches(refs.spellings(refs.name_of(path))))


def compose(text: str, **lists: Sequence[str]) -> str:
    content = text.strip("\r\n").rstrip() + "\n"
    for key, items in lists.items():
        if items:
            content = frontmatter.with_key(
                content, key, list(dict.fromkeys([*note.items(frontmatter.parse(content), key), *items]))
            )
    return content
