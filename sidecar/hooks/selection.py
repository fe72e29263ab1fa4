"""Which of the hooks' offers are delivered. Hooks share one limit and one budget, in their order."""

from collections.abc import Container, Iterable

from sidecar.hooks import blocks
from sidecar.hooks.hook import Event, Hook, Offer
from sidecar.record import Record


class Verdict(Record):
    hook: Hook
    offer: Offer
    reason: str | None
    """Why the offer is withheld. None means that it is delivered."""


def select(offers: Iterable[tuple[Hook, Offer]], event: Event, given: Container[str]) -> list[Verdict]:
    verdicts = []
    chosen: set[str] = set()
    opened: set[str] = set()
    text = ""  # as long as the real one, but for a leading separator
    for hook, offer in offers:
        reason = offer.withheld
        if reason is None:
            longer = (
                text + blocks.element(offer) + (blocks.SEPARATOR + blocks.opening(hook)) * (hook.name not in opened)
            )
            if offer.key in given or offer.hash in given:
                reason = "already_delivered"
            elif offer.key in chosen or any(key in chosen or key in given for key in offer.twins):
                reason = "duplicate"
            elif len(chosen) >= event.limit:
                reason = "over_limit"
            elif not _fits(longer, event):
                reason = "over_budget"
            elif not _is_current(offer):
                reason = "not_current"
            else:
                text = longer
                chosen.add(offer.key)
                opened.add(hook.name)
        verdicts.append(Verdict(hook, offer, reason))
    return verdicts


def _fits(text: str, event: Event) -> bool:
    slack = len(blocks.SEPARATOR)
    fits_bytes = event.budget_bytes is None or len(text.encode(errors="replace")) <= event.budget_bytes + slack
    return fits_bytes and len(text) <= event.budget_chars + slack


def _is_current(offer: Offer) -> bool:
    try:
        return offer.is_current is None or offer.is_current()
    except Exception:  # a source that cannot be checked is not sent
        return False
