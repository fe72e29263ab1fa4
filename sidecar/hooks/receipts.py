"""What a delivery leaves behind: enough to audit and replay it, and never the prompt."""

from sidecar import clock
from sidecar.hooks import blocks
from sidecar.hooks.hook import Event
from sidecar.hooks.selection import Verdict
from sidecar.index.weights import Weights
from sidecar.recall import prompt
from sidecar.state.receipts import Delivery


def deliveries(id: str, now: float, event: Event, sent: list[Verdict], weights: Weights) -> list[Delivery]:
    matched = [word for each in sent if each.offer.evidence for word in each.offer.evidence.matched]
    searched = " ".join(prompt.search_terms(event.prompt, weights, matched))
    return [
        Delivery(
            id,
            clock.timestamp(now),
            event.session_id,
            each.hook.name,
            *each.offer.source or ("", each.offer.ref),
            each.offer.ref,
            each.offer.hash,
            each.offer.section,
            len(blocks.element(each.offer)),
            searched,
        )
        for each in sent
    ]
