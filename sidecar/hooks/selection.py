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
    room = event.budget_chars + len(blocks.SEPARATOR)
    for hook, offer in offers:
        reason = offer.withheld
        if reason is None:
            size = len(blocks.element(offer))
            if hook.name not in opened:
                size += len(blocks.SEPARATOR + blocks.opening(hook))
            if offer.key in given or offer.hash in given:
                reason = "already_delivered"
            elif offer.key in chosen or any(key in chosen or key in given for key in offer.twins):
                reason = "duplicate"
            elif len(chosen) >= event.limit:
                reason = "over_limit"
            elif size > room:
                reason = "over_budget"
            elif not _is_current(offer):
                reason = "not_current"
            else:
                room -= size
                chosen.add(offer.key)
                opened.add(hook.name)
        verdicts.append(Verdict(hook, offer, reason))
    return verdicts


def _is_current(offer: Offer) -> bool:
    try:
        return offer.is_current is None or offer.is_current()
    except Exception:  # a source that cannot be checked is not sent
        return False
