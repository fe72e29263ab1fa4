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
    reason: str
    label: Literal["duplicate", "subsumed", "supersedes", "contradicts", "overlap", "unrelated"]
    keep: Literal["a", "b"]


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    # A template is not made needless by its copies, and nor is a copy that has yet to be filled in.
    forms = {note.body_key for note in survey.notes.values() if wording.is_template(note)}
    bodies = {
        path: note.body or note.prose for path, note in survey.notes.items() if not forms or note.body_key not in forms
    }
    settled = set()
    for pair, is_equal in nomination.certain(bodies):
        first, second = (survey.notes[path] for path in pair)
        if is_equal:
            first, second = _weaker_first(survey, first, second)
            if not _keeps_properties(first, second):
                first, second = second, first
        if not _keeps_properties(first, second):
            continue
        if survey.takes(*pair) and wording.keeps_headings(bodies[first.path], bodies[second.path]):
            settled.add(frozenset(pair))
            yield _job(survey, first, second, partial(_retire_copy, survey, first, second))
    if not has_engine:
        return
    table = survey.library.semantic.vectors(survey.snapshot)
    cosines = nomination.by_vectors(table) if table else {}
    near = nomination.by_word_runs(bodies) | cosines
    for pair in sorted(near, key=lambda pair: (-near[pair], pair)):
        if frozenset(pair) not in settled and survey.takes(*pair) and all(path in bodies for path in pair):
            first, second = (survey.notes[path] for path in pair)
            yield _job(
                survey, first, second, partial(_judge, survey, first, second, cosines.get(pair)), needs_engine=True
            )


def _keeps_properties(note: Note, successor: Note) -> bool:
    return note.properties.items() <= successor.properties.items()


def _job(survey: Survey, first: Note, second: Note, work: Work, needs_engine: bool = False) -> Job:
    are_twins = second.path in survey.snapshot.twins.get(first.path, ())
    skip = "promoted_copy" if are_twins else survey.hold(_origin(first, second))
    return Job(STAGE, (first.path, second.path), skip or work, needs_engine)


def _retire_copy(survey: Survey, note: Note, successor: Note, cached_engine: CachedEngine) -> Submission:
    if note.body_key == successor.body_key:
        return _retire(survey, note, successor, "duplicate", "The two bodies say the same.", None)
    return _retire(survey, note, successor, "subsumed", "Every sentence of it stands in its successor.", None)


def _judge(survey: Survey, a: Note, b: Note, cosine: float | None, cached_engine: CachedEngine) -> Submission:
    if max(len(a.prose), len(b.prose)) > _MOST_CHARS:
        raise Skip("too_large")
    judged = cached_engine.ask("pair", a.path, {"a": a.prose, "b": b.prose}, Judgement)
    pair = f"{survey.bundle.ref(a.path)} and {survey.bundle.ref(b.path)}"
    if judged.label == "contradicts":
        raise Skip("contradicts", f"{pair} contradict each other: {judged.reason[:300]}", warn=True)
    if judged.label in ("overlap", "unrelated"):
        raise Skip(judged.label, pair)
    retiring, successor = (b, a) if judged.keep == "a" else (a, b)
    if judged.label == "duplicate":
        retiring, successor = _weaker_first(survey, a, b)
    doubt = {"duplicate": wording.differ_in_fact, "subsumed": wording.adds_a_fact}.get(judged.label)
    if doubt and not _keeps_properties(retiring, successor):
        raise Skip("differs_in_fact", f"{pair} read alike, and differ in their frontmatter.", warn=True)
    if doubt and doubt(retiring.body, successor.body):
        raise Skip("differs_in_fact", f"{pair} read alike, and differ by a negation or a number.", warn=True)
    return _retire(survey, retiring, successor, judged.label, judged.reason[:1_000], cosine)


def _retire(survey: Survey, note: Note, successor: Note, label: str, reason: str, cosine: float | None) -> Submission:
    if note.facts.promoted_from:
        raise Skip("promoted_copy")
    if (successor.facts.expires or math.inf) < (note.facts.expires or math.inf):
        raise Skip("successor_expires_sooner")
    return Submission(
        "retire",
        survey.ref_of_file(note.path),
        successor_ref=survey.ref_of_file(successor.path),
        reason=reason,
        generator=STAGE,
        base_hash=note.hash,
        origin=_origin(note, successor),
        judged=Retiring(successor.path, successor.hash, label, cosine, is_at_risk(survey, note, successor)),
    )


def _weaker_first(survey: Survey, first: Note, second: Note) -> tuple[Note, Note]:
    """Of two notes that say the same, the one to stay is curated, declares more, or is better liked."""

    def standing(note: Note) -> tuple[object, ...]:
        facts, liked = note.facts, ratings.net(survey.feedback.get(note.path, []))
        declared = facts.pinned + len(facts.triggers) + len(facts.paths) + len(facts.commands)
        is_curated = refs.type_of(note.path) != "memories"
        return (
            bool(facts.promoted_from),
            facts.expires or math.inf,
            declared,
            is_curated,
            liked,
            len(note.prose),
            -len(note.path),
        )

    return (first, second) if standing(first) < standing(second) else (second, first)


def _origin(*notes: Note) -> str:
    """The same either way round, and new as soon as either note changes."""
    return f"{STAGE}:{files.digest(' '.join(sorted(each.path + each.hash for each in notes)).encode())}"


def is_at_risk(survey: Survey, retiring: Note, successor: Note) -> bool:
    """Whether a prompt that got the note would go without, once it is retired."""
    old, new = retiring.facts, successor.facts
    kept = {*old.triggers, *old.paths, *old.commands, old.guard} <= {
        *new.triggers,
        *new.paths,
        *new.commands,
        new.guard,
        None,
    }
    if old.pinned > new.pinned or not kept:
        return True
    past = survey.queue.state.deliveries.receipts([survey.bundle.key], paths=[retiring.path], limit=_MOST_REPLAYS)
    searches = {each.terms for each in past if each.path == retiring.path and each.terms}
    return any(not _finds(survey, Query(survey.library, "", each.split()), retiring, successor) for each in searches)


def _finds(survey: Survey, query: Query, retiring: Note, successor: Note) -> bool:
    """Replays a receipt's terms. The successor must match most of what the note did, and rank near the top."""
    old, new = (
        vocabulary.total_weight(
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
