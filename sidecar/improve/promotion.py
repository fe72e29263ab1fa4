"""Promotion: a memory that has helped is proposed as knowledge."""

import posixpath
from collections.abc import Iterator
from functools import partial
from itertools import islice

from sidecar import text
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.improve import cues
from sidecar.improve.jobs import Job, Survey
from sidecar.index import wording
from sidecar.notes import frontmatter, refs
from sidecar.notes.note import Note
from sidecar.recall import ratings, search
from sidecar.recall.prompt import Query
from sidecar.review.submissions import Submission

STAGE = "consolidate"
_NEAREST = 20
_RUN_LENGTH = 5


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    knowledge = [note for path, note in survey.notes.items() if refs.type_of(path) == "knowledge"]
    liked = [note for note in survey.rated() if ratings.net(survey.feedback[note.path]) > 0]
    memories = [note for note in liked if refs.type_of(note.path) == "memories"]
    slugs = {_slug(note.path): note.path for note in knowledge} if memories else {}
    bodies = {(note.body_key, note.properties_key) for note in knowledge} if memories else set()
    for memory in memories:
        # Its own earlier copy is no rival. When the memory has changed, the proposal is to update that copy.
        copy = next(
            (survey.notes[each] for each in survey.snapshot.twins.get(memory.path, ()) if each in survey.notes), None
        )
        if hold := survey.hold(_origin(memory)):
            skip = hold
        elif cover := _covering(survey, memory, copy):
            yield Job(STAGE, (memory.path,), partial(_skip_as_covered, survey, memory, cover))
            continue
        elif (memory.body_key, memory.properties_key) in bodies:
            skip = "dedup_same_body"
        elif copy and _was_edited(survey, copy):
            skip = "copy_was_edited"
        elif not copy and _slug(memory.path) in slugs:
            skip = "dedup_same_slug"
        else:
            skip = ""
        yield Job(STAGE, (memory.path,), skip or partial(_promote, survey, memory, copy))


def _was_edited(survey: Survey, copy: Note) -> bool:
    """Whether the copy differs from what was promoted, by more than the cues that were proposed for it since."""
    without_cues = [
        each.base_hash
        for each in survey.proposals
        if each.generator == cues.GENERATOR and each.content_hash == copy.hash
    ]
    return not any(
        each.content_hash in (copy.hash, *without_cues) for each in survey.proposals if each.generator == STAGE
    )


def _skip_as_covered(survey: Survey, memory: Note, cover: Note, cached_engine: CachedEngine) -> Submission:
    ref = survey.bundle.ref
    raise Skip(
        "dedup_covered_by_knowledge", f"{ref(memory.path)} is not promoted: {ref(cover.path)} covers it.", warn=True
    )


def _covering(survey: Survey, memory: Note, copy: Note | None) -> Note | None:
    """Nearest is by words, with or without the model, since it is runs of words that are counted."""
    own = wording.runs(memory.body, _RUN_LENGTH)
    ranked = search.by_words(survey.snapshot, Query(survey.library, memory.body[:20_000]), _NEAREST, "knowledge")
    nearest = [survey.notes.get(each.section.path) for each in islice(ranked, _NEAREST)]
    others = [note for note in nearest if note and note is not copy and not _differ(memory, note)]
    return next(
        (note for note in others if own and 2 * len(own & wording.runs(note.body, _RUN_LENGTH)) >= len(own)), None
    )


def _differ(first: Note, second: Note) -> bool:
    """Whether they give one property two values."""
    ours, theirs = first.properties, second.properties
    return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())


def _promote(survey: Survey, memory: Note, copy: Note | None, cached_engine: CachedEngine) -> Submission:
    content = frontmatter.with_key(text.decode(survey.data[memory.path]), "promotedFrom", refs.name_of(memory.path))
    if memory.header.text("type") == "memory":
        content = frontmatter.with_key(content, "type", "knowledge")
    return Submission(
        "update" if copy else "create",
        survey.ref_of_file(copy.path if copy else f"knowledge/{memory.path.partition('/')[2]}"),
        content,
        reason=f"{survey.bundle.ref(memory.path)} has net positive feedback.",
        generator=STAGE,
        base_hash=copy.hash if copy else None,
        origin=_origin(memory),
        vouches=False,
    )


def _slug(path: str) -> str:
    return text.fold(posixpath.basename(refs.name_of(path)))


def _origin(memory: Note) -> str:
    return f"{STAGE}:{memory.path}:{memory.body_key}"
