"""The text that reaches a prompt: one block a hook, in which a note's text is only ever text."""

import re
from collections.abc import Sequence

from sidecar.hooks.hook import Hook, Offer
from sidecar.record import Record
from sidecar.text import UNSEEN

SEPARATOR = "\n\n"
_LEAD = "Stored notes that may be relevant:"
# Whatever could open or close our block, gptme's, or the wrapper that an agent puts around a hook's output.
_MARKUP = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:note|system-reminder)\b|!--\s{0,9}/?(?:sidecar|gptme)-)", re.IGNORECASE)
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;", "\n": " "})


class Block(Record):
    hook: str
    text: str


def opening(hook: Hook) -> str:
    return f"{hook.sentinel}\n{_LEAD}"


def element(offer: Offer) -> str:
    """One offer, with the line break that sets it off from what goes before."""
    attributes = {"ref": offer.ref, "section": offer.section}
    tag = "".join(f' {name}="{value.translate(_IN_ATTRIBUTE)}"' for name, value in attributes.items() if value)
    changed = ", ".join(offer.changed_sources[:5])
    caution = f"(Possibly out of date: {changed} changed after this was written.)\n" if changed else ""
    text = _MARKUP.sub("&lt;", UNSEEN.sub("", caution + offer.text))
    return f"\n<note{UNSEEN.sub('', tag)}>\n{text}\n</note>"


def block(hook: Hook, offers: Sequence[Offer]) -> Block:
    return Block(hook.name, opening(hook) + "".join(map(element, offers)))
