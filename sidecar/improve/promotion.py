"""Promotion: a memory that has helped is proposed as knowledge."""

import posixpath
from collections.abc import Iterator
from functools import partial
from itertools import islice

from sidecar import text
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.improve import cues
from sidecar.improve.jobs import Job, Survey, Work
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
    """Yield a job for each memory with net positive feedback."""
    liked = [note for note in survey.rated() if ratings.net(survey.feedback[note.path]) > 0]
    memories = [note for note in liked if refs.type_of(note.path) == "memories"]
    if not memories:
        return
    knowledge = [note for path, note in survey.notes.items() if refs.type_of(path) == "knowledge"]
    known_slugs = {_slug(note.path) for note in knowledge}
    known_bodies = {(note.body_key, note.properties_key) for note in knowledge}
    for memory in memories:
        copy = _promoted_copy(survey, memory)
        work: Work | str
        if hold := survey.hold(_origin(memory)):
            work = hold
        elif cover := _covering(survey, memory, copy):
            work = partial(_skip_as_covered, survey, memory, cover)
        elif (memory.body_key, memory.properties_key) in known_bodies:
            work = "dedup_same_body"
        elif copy and _was_edited(survey, copy):
            work = "copy_was_edited"
        elif not copy and _slug(memory.path) in known_slugs:
            work = "dedup_same_slug"
        else:
            work = partial(_promote, survey, memory, copy)
        yield Job(stage=STAGE, paths=(memory.path,), work=work)


def _promoted_copy(survey: Survey, memory: Note) -> Note | None:
    """Return the copy that an earlier promotion made. It is no rival: if the memory changes, the copy is updated."""
    twins = survey.snapshot.twins.get(memory.path, ())
    return next((survey.notes[path] for path in twins if path in survey.notes), None)


def _was_edited(survey: Survey, copy: Note) -> bool:
    """Whether the copy differs from what was promoted, by more than the cues that were proposed for it since."""
    hashes_before_cues = [
        proposal.base_hash
        for proposal in survey.proposals
        if proposal.generator == cues.GENERATOR and proposal.content_hash == copy.hash
    ]
    promoted_hashes = {proposal.content_hash for proposal in survey.proposals if proposal.generator == STAGE}
    return promoted_hashes.isdisjoint([copy.hash, *hashes_before_cues])


def _skip_as_covered(survey: Survey, memory: Note, cover: Note, cached_engine: CachedEngine) -> Submission:
    ref = survey.bundle.ref
    raise Skip(
        "dedup_covered_by_knowledge", f"{ref(memory.path)} is not promoted: {ref(cover.path)} covers it.", warn=True
    )


def _covering(survey: Survey, memory: Note, copy: Note | None) -> Note | None:
    """Return a note of knowledge that has at least half of the memory's runs of words, if there is one.

    It is sought by words even when the model is there, since it is runs of words that are counted.
    """
    own_runs = wording.runs(memory.body, _RUN_LENGTH)
    if not own_runs:
        return None
    ranked = search.by_words(survey.snapshot, Query(survey.library, memory.body[:20_000]), _NEAREST, "knowledge")
    for hit in islice(ranked, _NEAREST):
        note = survey.notes.get(hit.section.path)
        if not note or note is copy or _properties_conflict(memory, note):
            continue
        shared_runs = own_runs & wording.runs(note.body, _RUN_LENGTH)
        if 2 * len(shared_runs) >= len(own_runs):
            return note
    return None


def _properties_conflict(first: Note, second: Note) -> bool:
    """Whether two notes give one property two values."""
    ours = first.properties
    theirs = second.properties
    return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())


def _promote(survey: Survey, memory: Note, copy: Note | None, cached_engine: CachedEngine) -> Submission:
    content = text.decode(survey.data[memory.path])
    content = frontmatter.with_key(content, "promotedFrom", refs.name_of(memory.path))
    if memory.header.text("type") == "memory":
        content = frontmatter.with_key(content, "type", "knowledge")
    path = copy.path if copy else f"knowledge/{memory.path.partition('/')[2]}"
    return Submission(
        kind="update" if copy else "create",
        ref=survey.ref_of_file(path),
        content=content,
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
