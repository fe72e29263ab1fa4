"""The few words of a section that show why it was found."""

import re
from collections.abc import Iterable

from sidecar.text import fold

LENGTH = 200
_LEAD = 40


def snippet(text: str, wanted: Iterable[str]) -> str:
    """A window on `text` at the first of the `wanted` terms that occurs in it."""
    text = " ".join(text.split())
    if len(text) <= LENGTH:
        return text
    folded = fold(text)
    at = next((at for term in wanted if (at := folded.find(term)) >= 0), 0)
    start = max(0, min(at - _LEAD, len(text) - LENGTH))
    window = text[start : start + LENGTH]
    if start:
        window = "…" + re.sub(r"^\S{0,20} ", "", window)
    return window if start + LENGTH >= len(text) else re.sub(r" \S{0,20}$", "", window) + "…"
