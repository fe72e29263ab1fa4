"""Which of the hooks' offers are delivered, and the text that they make, in which a note is only ever text."""

import re
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from sidecar.hooks.hook import LEGACY_SENTINEL, Event, Hook, Lead, Offer
from sidecar.notes import disputes
from sidecar.notes.reasons import Reason
from sidecar.record import Record
from sidecar.text import UNSEEN, escape_markup

SEPARATOR = "\n\n"
_INTRODUCTION = "Stored notes that may be relevant:"
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;", "\n": " "})
_DISPUTED = f"({disputes.CAUTION})\n"
_LEFT_OUT = "\nThese pinned notes also apply and did not fit. Read one with `sidecar show REF`:"
_NO_ROOM = (Reason.OVER_BUDGET, Reason.OVER_LIMIT)
_MOST_LISTED = 200
_MOST_TITLE_CHARS = 80
_MOST_SOURCES_NAMED = 5


class Verdict(Record):
    """The pipeline's decision on one offer."""

    hook: Hook
    offer: Offer
    reason: Reason | str | None
    """Why the offer is withheld. None means that it is delivered. A plugin may give a word of its own."""

    @property
    def is_delivered(self) -> bool:
        return not self.reason

    @property
    def is_left_out(self) -> bool:
        """Whether the offer found no room, and is named to the agent instead. Only one with a title is."""
        return bool(self.offer.title) and self.reason in _NO_ROOM


class Block(Record):
    hook: str
    text: str


class Selection(Record):
    """The verdicts on all the offers for one event."""

    verdicts: list[Verdict]
    listing: str = ""
    """Names the pinned notes that found no room."""

    @property
    def delivered(self) -> list[Verdict]:
        """The verdicts on the offers that are delivered."""
        return [verdict for verdict in self.verdicts if verdict.is_delivered]

    @property
    def left_out(self) -> list[Verdict]:
        """The verdicts on the pinned notes that found no room."""
        return [verdict for verdict in self.verdicts if verdict.is_left_out]

    def blocks(self) -> list[Block]:
        """Return a block for each hook that delivers. The legacy one is first, so that its successors are read last."""
        hooks = {verdict.hook.name: verdict.hook for verdict in self.verdicts}.values()
        hook_with_listing = self.left_out[0].hook if self.listing else None
        blocks = []
        for hook in sorted(hooks, key=lambda hook: hook.sentinel != LEGACY_SENTINEL):
            text = "".join(element(verdict.offer) for verdict in self.delivered if verdict.hook is hook)
            if hook is hook_with_listing:
                text += self.listing
            if text:
                blocks.append(Block(hook=hook.name, text=opening_of(hook) + text))
        return blocks


def select(offers: Sequence[tuple[Hook, Offer]], event: Event, delivered: Container[str]) -> Selection:
    """Return the verdict on each offer. `delivered` holds the keys of what the session has had.

    Hooks share one limit and one budget, in their order. The listing of what is left out takes its room from that
    budget too, which can leave out more, so the choice is made again until the listing fits.
    """
    reserved = 0
    while True:
        most_bytes = event.budget_bytes and event.budget_bytes - reserved
        room = replace(event, budget_chars=event.budget_chars - reserved, budget_bytes=most_bytes)
        selection = Selection(verdicts=_verdicts(offers, room, delivered))
        listing = _listing(selection.left_out, event.budget_chars // 3)
        if not listing:
            return selection
        needed = len(listing.encode())
        if needed <= reserved:
            return replace(selection, listing=listing)
        reserved = needed


def has_room_for_all(hook: Hook, offers: Sequence[Offer], event: Event) -> bool:
    """Whether all that one hook would like delivered is within the event's limit and budget."""
    elements = [element(offer) for offer in offers if not offer.withheld]
    return len(elements) <= event.limit and fits(SEPARATOR + opening_of(hook) + "".join(elements), event)


def _listing(left_out: list[Verdict], most_chars: int) -> str:
    """Return the text that names as many of the notes as fit, and counts the rest. It is empty if none fits."""
    lines = [_listing_line(verdict.offer) for verdict in left_out[:_MOST_LISTED]]
    while lines:
        listing = _LEFT_OUT + "".join(lines)
        if len(lines) < len(left_out):
            listing += f"\n- and {len(left_out) - len(lines)} more"
        if len(listing) <= most_chars:
            return listing
        lines.pop()
    return ""


def _listing_line(offer: Offer) -> str:
    title = " ".join(str(offer.title).split())
    return as_text(f"\n- {title[:_MOST_TITLE_CHARS]} ({offer.ref})")


def without_angle_brackets(text: str) -> str:
    """Return the blocks with tags in square brackets, for an agent that would show `&lt;note`. They get no longer."""
    text = re.sub(r"(?im)^\[(?=/?note\b|sidecar-)", "(", text)  # so that no line of a note passes for such a tag
    return re.sub(r"(?m)^<(?:!-- (sidecar-[\w-]+) --|(/?note\b.*))>$", lambda tag: f"[{tag[1] or tag[2]}]", text)


def as_text(written: str) -> str:
    """Return the text without unseen characters, and with whatever could pass for our markup escaped."""
    return escape_markup(UNSEEN.sub("", written))


def _verdicts(offers: Iterable[tuple[Hook, Offer]], event: Event, delivered: Container[str]) -> list[Verdict]:
    """Return a verdict on each offer in turn. One that is delivered takes room from those after it."""
    verdicts = []
    chosen_keys: set[str] = set()
    mentioned_keys: set[str] = set()  # of the offers that are delivered or listed
    hooks_with_block: set[str] = set()
    text = ""  # as long as the real one, but for a leading separator
    for hook, offer in offers:
        reason = offer.withheld
        if reason is None:
            reason = _reason_if_repeated(offer, mentioned_keys, delivered)
        if reason is None:
            opening = "" if hook.name in hooks_with_block else SEPARATOR + opening_of(hook)
            longer_text = text + element(offer) + opening
            if len(chosen_keys) >= event.limit:
                reason = Reason.OVER_LIMIT
            elif not fits(longer_text, event):
                reason = Reason.OVER_BUDGET
            elif not is_current(offer):
                reason = Reason.NOT_CURRENT
            else:
                text = longer_text
                chosen_keys.add(offer.key)
                hooks_with_block.add(hook.name)
        verdict = Verdict(hook=hook, offer=offer, reason=reason)
        if reason is None or verdict.is_left_out:
            mentioned_keys.update(offer.keys)
        verdicts.append(verdict)
    return verdicts


def _reason_if_repeated(offer: Offer, mentioned_keys: set[str], delivered: Container[str]) -> Reason | None:
    """Return a reason if the session or this answer has the same words. A guard comes whatever the session has had."""
    if not offer.guard:
        if offer.key in delivered or offer.hash in delivered:
            return Reason.ALREADY_DELIVERED
        if any(key in delivered for key in offer.twins):
            return Reason.DUPLICATE
    return None if mentioned_keys.isdisjoint((offer.key, *offer.twins)) else Reason.DUPLICATE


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


def opening_of(hook: Hook) -> str:
    return f"{hook.sentinel}\n{_INTRODUCTION}"


def element(offer: Offer) -> str:
    """Return an offer as a `<note>` element, with the line break that sets it off from what goes before."""
    attributes = {"ref": offer.ref, "section": offer.section}
    tag = "".join(f' {name}="{value.translate(_IN_ATTRIBUTE)}"' for name, value in attributes.items() if value)
    cautions = _DISPUTED if offer.is_disputed else ""
    if changed := ", ".join(offer.changed_sources[:_MOST_SOURCES_NAMED]):
        cautions += f"(Possibly out of date: {changed} changed after this was written.)\n"
    text = as_text(cautions + offer.text)
    return f"\n<note{UNSEEN.sub('', tag)}>\n{text}\n</note>"
