"""The pair pass: retire a note that another makes needless."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Literal

from sidecar import files
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.improve import nomination
from sidecar.improve.jobs import Job, Survey, Work
from sidecar.index import vocabulary, wording
from sidecar.index.terms import terms
from sidecar.notes import refs
from sidecar.notes.note import Note
from sidecar.recall import ratings, search
from sidecar.recall.prompt import Query
from sidecar.record import Record
from sidecar.review.submissions import Submission
from sidecar.state.queue import Retiring

STAGE = "consolidate-pair"
_MOST_CHARS = 8_000
"""A judge that has not read all of a note cannot call it needless, so longer ones are not judged."""


_MOST_REPLAYS = 50
_NEAR = 0.6
"""The share of the best score, and of the retiring note's match, that a successor must reach."""


class Judgement(Record):
    """What an engine says of how two notes, `a` and `b`, relate."""

    reason: str
    label: Literal["duplicate", "subsumed", "supersedes", "contradicts", "overlap", "unrelated"]
    keep: Literal["a", "b"]


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    """Yield a job for each plain copy and then, with an engine, for each pair that is alike enough to be judged."""
    bodies = _comparable_bodies(survey)
    settled = set()
    for note, successor in _plain_copies(survey, bodies):
        settled.add(frozenset((note.path, successor.path)))
        yield _job(survey, note, successor, partial(_retire_copy, survey, note, successor))
    if not has_engine:
        return
    table = survey.library.semantic.vectors(survey.snapshot)
    cosines = nomination.by_vectors(table) if table else {}
    likeness = nomination.by_word_runs(bodies) | cosines
    for pair in sorted(likeness, key=lambda pair: (-likeness[pair], pair)):
        is_comparable = all(path in bodies for path in pair)
        if is_comparable and frozenset(pair) not in settled and survey.is_about(*pair):
            first, second = (survey.notes[path] for path in pair)
            work = partial(_judge, survey, first, second, cosines.get(pair))
            yield _job(survey, first, second, work, needs_engine=True)


def _comparable_bodies(survey: Survey) -> dict[str, str]:
    """Return the notes' bodies by path, without templates.

    A template is not made needless by its copies, and nor is a copy that has yet to be filled in.
    """
    templates = {note.body_key for note in survey.notes.values() if wording.is_template(note)}
    return {
        path: note.body or note.prose
        for path, note in survey.notes.items()
        if not templates or note.body_key not in templates
    }


def _plain_copies(survey: Survey, bodies: dict[str, str]) -> Iterator[tuple[Note, Note]]:
    """Yield each note with a successor that has all its statements, headings and properties."""
    for pair, is_equal in nomination.certain(bodies):
        note, successor = (survey.notes[path] for path in pair)
        if is_equal:
            weaker, stronger = _weaker_first(survey, note, successor)
            note, successor = (weaker, stronger) if _keeps_properties(weaker, stronger) else (stronger, weaker)
        if not survey.is_about(*pair) or not _keeps_properties(note, successor):
            continue
        if wording.keeps_headings(bodies[note.path], bodies[successor.path]):
            yield note, successor


def _keeps_properties(note: Note, successor: Note) -> bool:
    return note.properties.items() <= successor.properties.items()


def _job(survey: Survey, first: Note, second: Note, work: Work, needs_engine: bool = False) -> Job:
    are_twins = second.path in survey.snapshot.twins.get(first.path, ())
    skip = "promoted_copy" if are_twins else survey.hold(_origin(first, second))
    return Job(stage=STAGE, paths=(first.path, second.path), work=skip or work, needs_engine=needs_engine)


def _retire_copy(survey: Survey, note: Note, successor: Note, cached_engine: CachedEngine) -> Submission:
    if note.body_key == successor.body_key:
        return _retire(survey, note, successor, "duplicate", "The two bodies say the same.", None)
    return _retire(survey, note, successor, "subsumed", "Every sentence of it stands in its successor.", None)


def _judge(survey: Survey, a: Note, b: Note, cosine: float | None, cached_engine: CachedEngine) -> Submission:
    """Ask the engine how two notes relate, and return the retirement that follows, or raise `Skip`."""
    if max(len(a.prose), len(b.prose)) > _MOST_CHARS:
        raise Skip("too_large")
    judgement = cached_engine.ask("pair", a.path, {"a": a.prose, "b": b.prose}, Judgement)
    both_refs = f"{survey.bundle.ref(a.path)} and {survey.bundle.ref(b.path)}"
    if judgement.label == "contradicts":
        raise Skip("contradicts", f"{both_refs} contradict each other: {judgement.reason[:300]}", warn=True)
    if judgement.label in ("overlap", "unrelated"):
        raise Skip(judgement.label, both_refs)

    if judgement.label == "duplicate":
        retiring, successor = _weaker_first(survey, a, b)
    else:
        retiring, successor = (b, a) if judgement.keep == "a" else (a, b)
    if judgement.label != "supersedes":  # the engine says that nothing would be lost, which can be checked
        if not _keeps_properties(retiring, successor):
            raise Skip("differs_in_fact", f"{both_refs} read alike, and differ in their frontmatter.", warn=True)
        loses_a_fact = wording.differ_in_fact if judgement.label == "duplicate" else wording.adds_a_fact
        if loses_a_fact(retiring.body, successor.body):
            raise Skip("differs_in_fact", f"{both_refs} read alike, and differ by a negation or a number.", warn=True)
    return _retire(survey, retiring, successor, judgement.label, judgement.reason[:1_000], cosine)


def _retire(survey: Survey, note: Note, successor: Note, label: str, reason: str, cosine: float | None) -> Submission:
    if note.facts.promoted_from:
        raise Skip("promoted_copy")
    if _expiry(successor) < _expiry(note):
        raise Skip("successor_expires_sooner")
    return Submission(
        kind="retire",
        ref=survey.ref_of_file(note.path),
        successor_ref=survey.ref_of_file(successor.path),
        reason=reason,
        generator=STAGE,
        base_hash=note.hash,
        origin=_origin(note, successor),
        judged=Retiring(
            successor_path=successor.path,
            successor_hash=successor.hash,
            judge_label=label,
            cosine=cosine,
            continuity_risk=is_at_risk(survey, note, successor),
        ),
    )


def _expiry(note: Note) -> float:
    return note.facts.expires or math.inf


def _weaker_first(survey: Survey, first: Note, second: Note) -> tuple[Note, Note]:
    """Return two notes that say the same as the one to retire, and then the one to keep."""
    if _claim_to_stay(survey, first) < _claim_to_stay(survey, second):
        return first, second
    return second, first


def _claim_to_stay(survey: Survey, note: Note) -> tuple[float, ...]:
    """Return what speaks for keeping a note, the weightiest first."""
    facts = note.facts
    is_promoted = bool(facts.promoted_from)
    declared_triggers = facts.pinned + len(facts.triggers) + len(facts.paths) + len(facts.commands)
    is_curated = refs.type_of(note.path) != "memories"
    net_rating = ratings.net(survey.feedback.get(note.path, []))
    return is_promoted, _expiry(note), declared_triggers, is_curated, net_rating, len(note.prose), -len(note.path)


def _origin(*notes: Note) -> str:
    """Return a pair's origin, which is the same either way round, and new as soon as either note changes."""
    versions = " ".join(sorted(note.path + note.hash for note in notes))
    return f"{STAGE}:{files.digest(versions.encode())}"


def is_at_risk(survey: Survey, retiring: Note, successor: Note) -> bool:
    """Whether a prompt that got the note would go without, once it is retired."""
    loses_pin = retiring.facts.pinned and not successor.facts.pinned
    if loses_pin or not _declared(retiring) <= _declared(successor):
        return True
    deliveries = survey.queue.state.deliveries
    receipts = deliveries.receipts([survey.bundle.key], paths=[retiring.path], limit=_MOST_REPLAYS)
    searches = {receipt.terms for receipt in receipts if receipt.path == retiring.path and receipt.terms}
    queries = (Query(survey.library, "", searched.split()) for searched in searches)
    return not all(_finds_successor(survey, query, retiring, successor) for query in queries)


def _declared(note: Note) -> set[str | None]:
    """Return the triggers, paths, commands and guard in a note's frontmatter."""
    facts = note.facts
    return {*facts.triggers, *facts.paths, *facts.commands, facts.guard} - {None}


def _finds_successor(survey: Survey, query: Query, retiring: Note, successor: Note) -> bool:
    """Whether a past query would find the successor: it matches most of what the note did, and ranks near the top."""
    old_weight = _matched_weight(survey, query, retiring)
    if not old_weight:  # it was found by meaning alone, which terms cannot replay
        return wording.statements(retiring.body) <= wording.statements(successor.body)
    best_score = None
    for hit in search.by_words(survey.snapshot, query):
        if hit.section.path == retiring.path:
            continue
        best_score = best_score or hit.score
        if hit.score < _NEAR * best_score:
            break
        if hit.section.path == successor.path:
            return _matched_weight(survey, query, successor) >= _NEAR * old_weight
    return False


def _matched_weight(survey: Survey, query: Query, note: Note) -> float:
    matched = [term for term in terms(f"{note.labels} {note.prose}") if term in query.weights]
    return vocabulary.total_weight(matched, survey.library.weights)
