"""The few words of a section that show why it was found."""

from collections.abc import Iterable

from sidecar.text import fold

LENGTH = 200
_LEAD = 40
_LONGEST_WORD = 20


def snippet(text: str, wanted: Iterable[str]) -> str:
    """A window on `text` at the first of the `wanted` terms that occurs in it."""
    text = " ".join(text.split())
    if len(text) <= LENGTH:
        return text
    folded = fold(text)
    at = next((at for term in wanted if (at := folded.find(term)) >= 0), 0)
    start = max(0, min(at - _LEAD, len(text) - LENGTH))
    window = text[start : start + LENGTH]
    if start:  # a word that the window cuts is dropped, unless the script has no spaces
        window = "…" + window[window.find(" ", 0, _LONGEST_WORD) + 1 :]
    if start + LENGTH < len(text):
        cut = window.rfind(" ", -_LONGEST_WORD)
        window = (window[:cut] if cut > 0 else window) + "…"
    return window
