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
_SOURCE_CHARS = 3_000
"""Generator and judge read the same characters, or the judge would fault a lesson for what it could not see."""

Score = Annotated[int, msgspec.Meta(ge=1, le=5)]


class Distilled(Record):
    title: str
    description: str
    when_to_use: str
    lesson: str


class Scores(Record):
    novelty: Score
    non_redundancy: Score
    grounding: Score


def outcome_of(scores: Scores) -> Literal["passed", "review_needed", "quality_rejected"]:
    """Grounding is a veto and no part of the mean: a lesson about something else is always novel."""
    mean = (scores.novelty + scores.non_redundancy) / 2
    if scores.grounding == 1 or mean < 2.5:
        return "quality_rejected"
    return "passed" if mean >= 3.5 and scores.grounding > 2 else "review_needed"


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    for memory in survey.rated():
        if refs.type_of(memory.path) == "memories":
            said = {signal: survey.reasons(memory, signal) for signal in ("positive", "negative")}
            has_evidence = said["negative"] or any(each.signal == "positive" for each in survey.feedback[memory.path])
            origin = f"{STAGE}:{memory.path}:{memory.body_key}:{files.short_digest(repr(said))}"
            skip = survey.hold(origin) if has_evidence else "tool_error_feedback"
            yield Job(STAGE, (memory.path,), skip or partial(_distill, survey, memory, said, origin), needs_engine=True)


def _distill(survey: Survey, memory: Note, said: object, origin: str, cached_engine: CachedEngine) -> Submission:
    source = memory.body[:_SOURCE_CHARS]
    lesson = cached_engine.ask(STAGE, memory.path, {"memory": source, "feedback": said}, Distilled)
    parts = msgspec.structs.astuple(lesson)
    if not all(map(str.strip, parts)):
        raise Skip("invalid_reply", "a part of the lesson is empty")
    if wording.PLACEHOLDER.search(" ".join(parts)):
        raise Skip("placeholder")
    question = {"source": source, "lesson": msgspec.to_builtins(lesson), "existingLessons": _nearest(survey, lesson)}
    try:
        scores = cached_engine.ask("judge", memory.path, question, Scores)
    except Skip as skip:
        raise skip if skip.reason == "engine_call_cap" else Skip("judge_failed", skip.detail, warn=skip.warn) from None
    outcome, by_name = outcome_of(scores), msgspec.to_builtins(scores)
    detail = ", ".join(f"{name} {score}" for name, score in by_name.items())
    cached_engine.conclude(STAGE, origin, memory.path, outcome, detail)
    if outcome == "quality_rejected":
        raise Skip(outcome, detail)
    reason = f"Distilled from {survey.bundle.ref(memory.path)}."
    taken = {each.path for each in survey.queue.find([survey.bundle], statuses=["pending"])}
    return Submission(
        "create",
        survey.ref_of_file(memories.free_path(survey.bundle, lesson.title, taken, folder="lessons")),
        memories.with_provenance(_markdown(lesson, memory), survey.queue.timestamp(), STAGE, reason),
        reason=reason,
        generator=STAGE,
        origin=origin,
        quality=Quality(outcome, by_name),
    )


def _nearest(survey: Survey, lesson: Distilled) -> list[str]:
    ranked = search.by_words(survey.snapshot, Query(survey.library, lesson.lesson), type="lessons")
    return [each.section.text[:600] for each in islice(ranked, 3) if each.section.path in survey.notes]


def _markdown(lesson: Distilled, memory: Note) -> str:
    content = f"# {' '.join(lesson.title.split())}\n\n{lesson.lesson.strip()}\n"
    header: dict[str, Value] = {
        "description": " ".join(lesson.description.split()),
        "when_to_use": " ".join(lesson.when_to_use.split()),
        "xrefs": [refs.name_of(memory.path)],
    }
    for key, value in header.items():
        content = frontmatter.with_key(content, key, value)
    return content
