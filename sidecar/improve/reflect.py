"""Reflect: correct a note from the complaints about it, or from its changed sources."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sidecar import files, text
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.improve.jobs import Job, Survey
from sidecar.index import vocabulary, wording
from sidecar.index.terms import identifiers, terms
from sidecar.notes import frontmatter, secrets, sources
from sidecar.notes.bundles import read_file
from sidecar.notes.note import Note
from sidecar.record import Record
from sidecar.review.submissions import Submission

STAGE = "reflect"
_MOST_CHARS = 12_000
_MOST_SOURCE_CHARS = 4_000
_MOST_NEW_WEIGHT = 10
"""About five ordinary words: room to rephrase, and none to write a section that nobody supplied."""


class Replacement(Record):
    find: str
    replace: str


class Revision(Record):
    edits: list[Replacement]


def plan(survey: Survey, has_engine: bool) -> Iterator[Job]:
    """Yield a job for each note that has negative feedback or a changed source."""
    root = survey.library.config.root
    for path, note in survey.notes.items():
        if not survey.is_about(path):
            continue
        changed_sources = sources.changed(root, note.facts)
        if not changed_sources and not survey.has_feedback(note, "negative"):
            continue
        evidence = {
            "complaints": survey.reasons(note, "negative"),
            "changedSources": [_source_excerpt(root, source) for source in changed_sources],
        }
        origin = f"{STAGE}:{path}:{note.hash}:{files.short_digest(repr(evidence))}"
        skip = survey.hold(origin) if any(evidence.values()) else "tool_error_feedback"
        work = partial(_revise, survey, note, evidence, origin)
        yield Job(stage=STAGE, paths=(path,), work=skip or work, needs_engine=True)


def _source_excerpt(root: Path, source: str) -> str:
    """Return what an engine is told of a changed source: its opening without credentials, or that it is gone."""
    if not sources.hash_of(root, source):
        return f"{source} is gone."
    file = root / (sources.within(root, source) or "")
    content = text.decode(read_file(file) or b"")
    return f"{source} now reads:\n{secrets.redact(content)[:_MOST_SOURCE_CHARS]}"


def _revise(
    survey: Survey, note: Note, evidence: dict[str, list[str]], origin: str, cached_engine: CachedEngine
) -> Submission:
    """Return the engine's revision of a note, or raise `Skip`.

    The engine names passages to replace, so it cannot disturb the rest. It never sees the frontmatter.
    """
    whole = text.decode(survey.data[note.path])
    if whole.count("\r\n") == whole.count("\n"):  # the write puts them back
        whole = whole.replace("\r\n", "\n")
    body_start = frontmatter.parse(whole).end
    header = whole[:body_start]
    body = whole[body_start:]

    revision = cached_engine.ask(STAGE, note.path, {"note": body[:_MOST_CHARS], **evidence}, Revision)
    revised = _applied(revision, body)
    if revised == body:
        raise Skip("no_change")
    if not revised.strip() or frontmatter.parse(header + revised).end != body_start:
        raise Skip("invalid_reply", "the edits empty the note or give it frontmatter")
    if len(wording.PLACEHOLDER.findall(revised)) > len(wording.PLACEHOLDER.findall(body)):
        raise Skip("placeholder")
    complaints = evidence["complaints"]
    changed_sources = evidence["changedSources"]
    _check_grounded(survey, revised, known="\n".join([note.prose, *complaints, *changed_sources]))

    reason = f"From feedback: {' | '.join(complaints)}" if complaints else "A source has changed."
    return Submission(
        kind="update",
        ref=survey.ref_of_file(note.path),
        content=header + revised,
        reason=reason[:1_000],
        generator=STAGE,
        base_hash=note.hash,
        origin=origin,
        vouches=bool(changed_sources),
    )


def _applied(revision: Revision, body: str) -> str:
    """Return the body with each edit made in turn. Raises `Skip` unless each names exactly one passage."""
    for edit in revision.edits:
        if not edit.find.strip() or body.count(edit.find) != 1:
            raise Skip("invalid_reply", "an edit does not name exactly one passage of the note")
        body = body.replace(edit.find, edit.replace)
    return body


def _check_grounded(survey: Survey, revised: str, known: str) -> None:
    """Raise `Skip` if the revision has an identifier, a number or many words that the `known` text lacks."""
    new = set(terms(revised)) - set(terms(known))
    has_new_fact = new & identifiers(revised) or any(map(str.isdigit, new))
    if has_new_fact or vocabulary.total_weight(list(new), survey.library.weights) > _MOST_NEW_WEIGHT:
        raise Skip("ungrounded", f"neither the note nor its feedback says: {' '.join(sorted(new)[:10])}")
