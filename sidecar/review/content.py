"""What may be written into a bundle, by a person or by a proposal."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import note, secrets
from sidecar.notes.bundles import Bundle
from sidecar.notes.note import Note

_SENTINEL_LINE = re.compile(r"^[ \t>*\ufeff-]*<!-- sidecar-(?:context|legacy-inject) -->", re.MULTILINE)


def vet(path: str, before: bytes | None, content: str, allowed_secrets: Collection[str]) -> tuple[bytes, Note]:
    """The bytes to write for `content`, and the note that they make."""
    note.check_size(len(content), "The content")
    if not content.lstrip("\ufeff").strip():
        raise Refusal("refused", "The content is empty.", "To take a note out, propose its retirement.")
    after = content.encode() if before is None else text.encode_like(before, content)
    if after == before:
        raise Refusal("duplicate", "The content is unchanged: the note already says exactly this.")
    try:
        parsed = note.parse(path, after)
    except Refusal as refusal:
        raise Refusal(refusal.kind, f"The content cannot be a note: {refusal.message}.") from None
    secrets.refuse_any(content, allowed_secrets, "The content")
    if len(_SENTINEL_LINE.findall(content)) > len(_SENTINEL_LINE.findall(text.decode(before or b""))):
        raise Refusal(
            "refused",
            "The content holds a block that the sidecar delivered. Stored again, it would feed itself.",
            "Leave out the block that starts with the <!-- sidecar-... --> line.",
        )
    return after, parsed


def check_place(bundle: Bundle, path: str) -> None:
    """Refuse a new file that the bundle would not count as a note."""
    if not bundle.is_direct(path):
        raise Refusal("invalid_ref", f"{bundle.ref(path)} lies behind a link, and no write follows one.")
    if blocking := next((each for each in Path(path).parents if os.path.isfile(bundle.root / each)), None):
        raise Refusal("conflict", f"{bundle.ref(path)} cannot be made, since {blocking} is a file.")
    if not bundle.admits(path):
        raise Refusal(
            "invalid_ref",
            f"{bundle.ref(path)} would never be indexed.",
            "Choose a path outside dot folders, env/, secrets/, .gitignore and the bundle's `exclude`.",
        )
