"""Distill: draw a lesson from a memory and its feedback, and have it judged."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Annotated, Literal

import msgspec

from sidecar import files
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.improve.jobs import Job, Survey
from sidecar.index import wording
from sidecar.notes import frontmatter, refs
from sidecar.notes.frontmatter import Value
from sidecar.notes.note import Note
from sidecar.recall import search
from sidecar.recall.prompt import Query
from sidecar.record import Record
from sidecar.review import memories
from sidecar.review.submissions import Submission
from sidecar.state.queue import Quality

STAGE = "distill"
_LESSONS_SHOWN = 3
"""How many of the nearest lessons the judge sees."""
_SOURCE_CHARS = 3_000
"""Generator and judge read the same characters, or the judge would fault a lesson for what it could not see."""

Score = Annotated[int, msgspec.Meta(ge=1, le=5)]


class Distilled(Record):
    """The note for `lessons/` that an engine writes from a memory."""

    title: str
    description: str
    when_to_use: str
    lesson: str


class Scores(Record):
    """The judge's marks for a distilled note, each from 1 to 5."""

    novelty: Score
    non_redundancy: Score
    grounding: Score


def outcome_of(scores: Scores) -> Literal["passed", "review_needed", "quality_rejected"]:
    """Return what the judge's scores amount to.

    Grounding is a veto and no part of the mean, since a lesson about something else is always novel.
    """
    mean = (scores.novelty + scores.non_redundancy) / 2
    if scores.grounding == 1 or mean < 2.5:
        return "quality_rejected"
    if mean >= 3.5 and scores.grounding > 2:
        return "passed"
    return "review_needed"


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    """Yield a job for each memory that has feedback."""
    for memory in survey.rated():
        if refs.type_of(memory.path) != "memories":
            continue
        reasons = {signal: survey.reasons(memory, signal) for signal in ("positive", "negative")}
        has_evidence = reasons["negative"] or survey.has_feedback(memory, "positive")
        origin = f"{STAGE}:{memory.path}:{memory.body_key}:{files.short_digest(repr(reasons))}"
        skip = survey.hold(origin) if has_evidence else "tool_error_feedback"
        work = partial(_distill, survey, memory, reasons, origin)
        yield Job(stage=STAGE, paths=(memory.path,), work=skip or work, needs_engine=True)


def _distill(
    survey: Survey, memory: Note, reasons: dict[str, list[str]], origin: str, cached_engine: CachedEngine
) -> Submission:
    source = memory.body[:_SOURCE_CHARS]
    distilled = cached_engine.ask(STAGE, memory.path, {"memory": source, "feedback": reasons}, Distilled)
    parts = msgspec.structs.astuple(distilled)
    if not all(map(str.strip, parts)):
        raise Skip("invalid_reply", "a part of the lesson is empty")
    if wording.PLACEHOLDER.search(" ".join(parts)):
        raise Skip("placeholder")

    scores = _judge(survey, memory, source, distilled, cached_engine)
    outcome = outcome_of(scores)
    scores_by_name = msgspec.to_builtins(scores)
    detail = ", ".join(f"{name} {score}" for name, score in scores_by_name.items())
    cached_engine.conclude(STAGE, origin, memory.path, outcome, detail)
    if outcome == "quality_rejected":
        raise Skip(outcome, detail)

    reason = f"Distilled from {survey.bundle.ref(memory.path)}."
    taken = {proposal.path for proposal in survey.queue.find([survey.bundle], statuses=["pending"])}
    path = memories.free_path(survey.bundle, distilled.title, taken, folder="lessons")
    return Submission(
        kind="create",
        ref=survey.ref_of_file(path),
        content=memories.with_provenance(_markdown(distilled, memory), survey.queue.timestamp(), STAGE, reason),
        reason=reason,
        generator=STAGE,
        origin=origin,
        quality=Quality(outcome, scores_by_name),
    )


def _judge(survey: Survey, memory: Note, source: str, distilled: Distilled, cached_engine: CachedEngine) -> Scores:
    question = {
        "source": source,
        "lesson": msgspec.to_builtins(distilled),
        "existingLessons": _nearest_lessons(survey, distilled),
    }
    try:
        return cached_engine.ask("judge", memory.path, question, Scores)
    except Skip as skip:
        if skip.reason == "engine_call_cap":
            raise
        raise Skip("judge_failed", skip.detail, warn=skip.warn) from None


def _nearest_lessons(survey: Survey, distilled: Distilled) -> list[str]:
    """Return the openings of the current notes in `lessons/` that are nearest by words."""
    ranked = search.by_words(survey.snapshot, Query(survey.library, distilled.lesson), type="lessons")
    return [hit.section.text[:600] for hit in islice(ranked, _LESSONS_SHOWN) if hit.section.path in survey.notes]


def _markdown(distilled: Distilled, memory: Note) -> str:
    title = " ".join(distilled.title.split())
    content = f"# {title}\n\n{distilled.lesson.strip()}\n"
    header: dict[str, Value] = {
        "description": " ".join(distilled.description.split()),
        "when_to_use": " ".join(distilled.when_to_use.split()),
        "xrefs": [refs.name_of(memory.path)],
    }
    for key, value in header.items():
        content = frontmatter.with_key(content, key, value)
    return content
