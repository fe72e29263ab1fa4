"""The text that reaches a prompt: one block a hook, in which a note's text is only ever text."""

import re
from collections.abc import Sequence

from sidecar.hooks.hook import Hook, Offer
from sidecar.record import Record

SEPARATOR = "\n\n"
_LEAD = "Stored notes that may be relevant:"
# Whatever could open or close our block, gptme's, or the wrapper that an agent puts around a hook's output.
_MARKUP = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:note|system-reminder)\b|!--\s{0,9}/?(?:sidecar|gptme)-)", re.IGNORECASE)
# Terminal controls, bidirectional overrides and tag characters: a model reads them and a person does not see them.
_UNSEEN = re.compile(
    "\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)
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
    text = _MARKUP.sub("&lt;", _UNSEEN.sub("", offer.text))
    return f"\n<note{_UNSEEN.sub('', tag)}>\n{text}\n</note>"


def block(hook: Hook, offers: Sequence[Offer]) -> Block:
    return Block(hook.name, opening(hook) + "".join(map(element, offers)))
