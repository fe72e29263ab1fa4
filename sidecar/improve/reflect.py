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
    root = survey.library.config.root
    for path, note in survey.notes.items():
        changed = sources.changed(root, note.facts.sources) if survey.takes(path) else []
        if changed or (survey.takes(path) and any(each.signal == "negative" for each in survey.feedback.get(path, ()))):
            evidence = {
                "complaints": survey.reasons(note, "negative"),
                "changedSources": [_excerpt(root, each) for each in changed],
            }
            origin = f"{STAGE}:{path}:{note.hash}:{files.short_digest(repr(evidence))}"
            skip = survey.hold(origin) if any(evidence.values()) else "tool_error_feedback"
            yield Job(STAGE, (path,), skip or partial(_revise, survey, note, evidence, origin), needs_engine=True)


def _excerpt(root: Path, source: str) -> str:
    if not sources.hash_of(root, source):
        return f"{source} is gone."
    content = text.decode(read_file(root / (sources.within(root, source) or "")) or b"")
    return f"{source} now reads:\n{secrets.redact(content)[:_MOST_SOURCE_CHARS]}"


def _revise(
    survey: Survey, note: Note, evidence: dict[str, list[str]], origin: str, cached_engine: CachedEngine
) -> Submission:
    """The engine names passages to replace, so it cannot disturb the rest, and never sees the frontmatter."""
    whole = text.decode(survey.data[note.path])
    if whole.count("\r\n") == whole.count("\n"):  # the write puts them back
        whole = whole.replace("\r\n", "\n")
    start = frontmatter.parse(whole).end
    body = revised = whole[start:]
    revision = cached_engine.ask(STAGE, note.path, {"note": body[:_MOST_CHARS], **evidence}, Revision)
    for edit in revision.edits:
        if not edit.find.strip() or revised.count(edit.find) != 1:
            raise Skip("invalid_reply", "an edit does not name exactly one passage of the note")
        revised = revised.replace(edit.find, edit.replace)
    if revised == body:
        raise Skip("no_change")
    if not revised.strip() or frontmatter.parse(whole[:start] + revised).end != start:
        raise Skip("invalid_reply", "the edits empty the note or give it frontmatter")
    if len(wording.PLACEHOLDER.findall(revised)) > len(wording.PLACEHOLDER.findall(body)):
        raise Skip("placeholder")
    _check_grounded(survey, revised, "\n".join([note.prose, *evidence["complaints"], *evidence["changedSources"]]))
    reason = (
        f"From feedback: {' | '.join(evidence['complaints'])}" if evidence["complaints"] else "A source has changed."
    )
    return Submission(
        "update",
        survey.ref_of_file(note.path),
        whole[:start] + revised,
        reason=reason[:1_000],
        generator=STAGE,
        base_hash=note.hash,
        origin=origin,
        vouches=bool(evidence["changedSources"]),
    )


def _check_grounded(survey: Survey, revised: str, known: str) -> None:
    new = set(terms(revised)) - set(terms(known))
    has_new_fact = new & identifiers(revised) or any(map(str.isdigit, new))
    if has_new_fact or vocabulary.total_weight(list(new), survey.library.weights) > _MOST_NEW_WEIGHT:
        raise Skip("ungrounded", f"neither the note nor its feedback says: {' '.join(sorted(new)[:10])}")
