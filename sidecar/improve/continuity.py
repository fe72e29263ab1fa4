"""Would the prompts that got a note still be served once it is retired?"""

from sidecar.improve import wording
from sidecar.improve.survey import Survey
from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.notes.note import Note
from sidecar.recall import search
from sidecar.recall.prompt import Query
from sidecar.state import receipts

_MOST_REPLAYS = 50
_NEAR = 0.6
"""The share of the best score, and of the retiring note's match, that a successor must reach."""


def is_at_risk(survey: Survey, retiring: Note, successor: Note) -> bool:
    old, new = retiring.facts, successor.facts
    if old.pinned > new.pinned or not {*old.triggers, *old.paths} <= {*new.triggers, *new.paths}:
        return True
    since = receipts.oldest_kept(survey.queue.settings.receipts, survey.queue.now())
    with survey.queue.database.read() as db:
        past = receipts.find(db, [survey.bundle.key], since, paths=[retiring.path], limit=_MOST_REPLAYS)
    searches = {each.terms for each in past if each.path == retiring.path and each.terms}
    return any(not _finds(survey, Query(survey.library, "", each.split()), retiring, successor) for each in searches)


def _finds(survey: Survey, query: Query, retiring: Note, successor: Note) -> bool:
    """Replays a receipt's terms. The successor must match most of what the note did, and rank near the top."""
    old, new = (
        vocabulary.mass(
            [term for term in terms(f"{each.labels} {each.prose}") if term in query.weights], survey.library.weights
        )
        for each in (retiring, successor)
    )
    if not old:  # it was found by meaning alone, which terms cannot replay
        return wording.statements(retiring.body) <= wording.statements(successor.body)
    best = None
    for each in search.by_words(survey.snapshot, query):
        if each.section.path != retiring.path:
            best = best or each.score
            if each.score < _NEAR * best:
                break
            if each.section.path == successor.path:
                return new >= _NEAR * old
    return False
