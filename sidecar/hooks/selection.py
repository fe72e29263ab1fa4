"""Which of the hooks' offers are delivered, and the text that they make, in which a note is only ever text."""

import re
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from sidecar.hooks.hook import LEGACY_SENTINEL, Event, Hook, Lead, Offer
from sidecar.notes.reasons import Reason
from sidecar.record import Record
from sidecar.text import UNSEEN

SEPARATOR = "\n\n"
_INTRODUCTION = "Stored notes that may be relevant:"
# Whatever could open or close our block, gptme's, or the wrapper that an agent puts around a hook's output.
_MARKUP = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:note|system-reminder)\b|!--\s{0,9}/?(?:sidecar|gptme)-)", re.IGNORECASE)
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;", "\n": " "})


_DISPUTED = "(Disputed: someone reported that this is wrong. Check before you rely on it.)\n"
_LEFT_OUT = "\nThese pinned notes also apply and did not fit. Read one with `sidecar show REF`:"


class Verdict(Record):
    """The pipeline's decision on one offer."""

    hook: Hook
    offer: Offer
    reason: Reason | str | None
    """Why the offer is withheld. None means that it is delivered. A plugin may give a word of its own."""


class Block(Record):
    hook: str
    text: str


class Selection(Record):
    verdicts: list[Verdict]
    listing: str = ""
    """Names the pinned notes that found no room."""

    @property
    def left_out(self) -> list[Verdict]:
        return [v for v in self.verdicts if v.offer.title and v.reason in (Reason.OVER_BUDGET, Reason.OVER_LIMIT)]

    def blocks(self) -> list[Block]:
        """The legacy block goes first, so that the notes which replace it are read last."""
        hooks = {each.hook.name: each.hook for each in self.verdicts}.values()
        lister = self.left_out[0].hook if self.listing else None
        found = []
        for hook in sorted(hooks, key=lambda hook: hook.sentinel != LEGACY_SENTINEL):
            text = "".join(element(each.offer) for each in self.verdicts if each.hook is hook and not each.reason)
            if text := text + (self.listing if hook is lister else ""):
                found.append(Block(hook.name, _opening(hook) + text))
        return found


def select(offers: Sequence[tuple[Hook, Offer]], event: Event, delivered: Container[str]) -> Selection:
    """Hooks share one limit and one budget, in their order. A listing takes its room from that budget too."""
    reserved = 0
    while True:
        most_bytes = event.budget_bytes and event.budget_bytes - reserved
        room = replace(event, budget_chars=event.budget_chars - reserved, budget_bytes=most_bytes)
        selection = Selection(_verdicts(offers, room, delivered))
        if not (listing := _listing(selection.left_out, event.budget_chars // 3)):
            return selection
        if len(listing.encode()) <= reserved:
            return replace(selection, listing=listing)
        reserved = len(listing.encode())


def has_room_for_all(hook: Hook, offers: Sequence[Offer], event: Event) -> bool:
    """Whether all that one hook would like delivered is within the event's limit and budget."""
    elements = [element(offer) for offer in offers if not offer.withheld]
    return len(elements) <= event.limit and fits(SEPARATOR + _opening(hook) + "".join(elements), event)


def _listing(left_out: list[Verdict], most_chars: int) -> str:
    lines = [as_text(f"\n- {' '.join(str(v.offer.title).split())[:80]} ({v.offer.ref})") for v in left_out[:200]]
    while lines:
        more = f"\n- and {len(left_out) - len(lines)} more" if len(lines) < len(left_out) else ""
        if len(listing := _LEFT_OUT + "".join(lines) + more) <= most_chars:
            return listing
        lines.pop()
    return ""


def without_angle_brackets(text: str) -> str:
    """The same blocks in square brackets, for an agent that would show `&lt;note`. No longer than they were."""
    text = re.sub(r"(?im)^\[(?=/?note\b|sidecar-)", "(", text)
    return re.sub(r"(?m)^<(?:!-- (sidecar-[\w-]+) --|(/?note\b.*))>$", lambda found: f"[{found[1] or found[2]}]", text)


def as_text(written: str) -> str:
    """Return the text without unseen characters, and with whatever could pass for our markup escaped."""
    return _MARKUP.sub("&lt;", UNSEEN.sub("", written))


def _verdicts(offers: Iterable[tuple[Hook, Offer]], event: Event, delivered: Container[str]) -> list[Verdict]:
    verdicts = []
    chosen: set[str] = set()
    said: set[str] = set()
    opened: set[str] = set()
    text = ""  # as long as the real one, but for a leading separator
    for hook, offer in offers:
        reason = offer.withheld
        if reason is None:
            longer = text + element(offer) + ("" if hook.name in opened else SEPARATOR + _opening(hook))
            if not offer.guard and (offer.key in delivered or offer.hash in delivered):
                reason = Reason.ALREADY_DELIVERED
            elif _is_repeat(offer, said, delivered):
                reason = Reason.DUPLICATE
            elif len(chosen) >= event.limit:
                reason = Reason.OVER_LIMIT
            elif not fits(longer, event):
                reason = Reason.OVER_BUDGET
            elif not is_current(offer):
                reason = Reason.NOT_CURRENT
            else:
                text = longer
                chosen.add(offer.key)
                said.update(offer.keys)
                opened.add(hook.name)
        is_listed = offer.title and reason in (Reason.OVER_LIMIT, Reason.OVER_BUDGET)
        if is_listed:
            said.update(offer.keys)
        verdicts.append(Verdict(hook, offer, reason))
    return verdicts


def _is_repeat(offer: Offer, said: set[str], delivered: Container[str]) -> bool:
    """Return whether this answer or the session has the same words. A guard fires whatever the session has had."""
    if not said.isdisjoint((offer.key, *offer.twins)):
        return True
    return not offer.guard and any(key in delivered for key in offer.twins)


def fits(text: str, event: Event) -> bool:
    """Whether blocks that each have a separator in front are within the event's budget."""
    slack = len(SEPARATOR)
    fits_bytes = event.budget_bytes is None or len(text.encode(errors="replace")) <= event.budget_bytes + slack
    return fits_bytes and len(text) <= event.budget_chars + slack


def is_current(offer: Offer | Lead) -> bool:
    """Whether its source is still as it was when the hook read it."""
    try:
        return offer.is_current is None or offer.is_current()
    except Exception:  # a source that cannot be checked is not sent
        return False


def _opening(hook: Hook) -> str:
    return f"{hook.sentinel}\n{_INTRODUCTION}"


def element(offer: Offer) -> str:
    """One offer, with the line break that sets it off from what goes before."""
    attributes = {"ref": offer.ref, "section": offer.section}
    tag = "".join(f' {name}="{value.translate(_IN_ATTRIBUTE)}"' for name, value in attributes.items() if value)
    changed = ", ".join(offer.changed_sources[:5])
    caution = f"(Possibly out of date: {changed} changed after this was written.)\n" if changed else ""
    text = as_text((_DISPUTED if offer.is_disputed else "") + caution + offer.text)
    return f"\n<note{UNSEEN.sub('', tag)}>\n{text}\n</note>"
