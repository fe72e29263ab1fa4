"""What a delivery leaves behind: enough to audit and replay it, and never the prompt."""

from sidecar import clock
from sidecar.hooks import blocks
from sidecar.hooks.hook import Event
from sidecar.hooks.selection import Verdict
from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.index.weights import Weights
from sidecar.notes import secrets
from sidecar.recall import prompt
from sidecar.state.receipts import Delivery

_MOST_TERMS = 24


def deliveries(id: str, now: float, event: Event, sent: list[Verdict], weights: Weights) -> list[Delivery]:
    searched = _search_terms(event.prompt, sent, weights)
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


def _search_terms(text: str, sent: list[Verdict], weights: Weights) -> str:
    """The terms that matched and then the heaviest others, sorted so that no sentence can be read back."""
    kept = vocabulary.substance(terms(secrets.without_suspects(prompt.trimmed(text))), weights)
    matched = {term for each in sent if each.offer.evidence for term in each.offer.evidence.matched}
    ranked = sorted(kept, key=lambda term: (term not in matched, -weights[term], term))
    return " ".join(sorted(ranked[:_MOST_TERMS]))
