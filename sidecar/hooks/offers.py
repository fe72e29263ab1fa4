"""Turns a note, or a section of one, into the offer that a hook makes to the pipeline."""

import re
import shlex
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sidecar import files
from sidecar.hooks.hook import Context, Event, Offer
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.notes import note, secrets, sources
from sidecar.notes.bundles import Bundle
from sidecar.notes.markdown import MAX_SECTION_CHARS
from sidecar.notes.note import Guard
from sidecar.notes.reasons import Reason
from sidecar.recall.evidence import Evidence, Rule, evidence_of
from sidecar.recall.gate import Candidate

if TYPE_CHECKING:
    from sidecar.actions.lookup import MatchedNote

_MOST_ACTION_BYTES = 4_000
"""Within every agent's budget, or a long guard would be withheld and stop nothing."""
_CUT_PART = -1
"""The `part` of a note that was cut to that length. No section has this number."""
_MOST_SECTIONS_READ = 60
_MOST_CONTENTS_CHARS = 400
_LINE_CHARS = 200
_HEADING_OR_BADGE = re.compile(r"#{1,6} |\[?!\[|(?:title|description):|[-=]{3,}$")


def with_doubts(context: Context, snapshot: Snapshot, offer: Offer, is_disputed: bool | None = None) -> Offer:
    """Return the offer with whether its note is disputed, and which of its sources have changed.

    `is_disputed` spares a look at the feedback, where the caller knows it.
    """
    if not offer.source or offer.withheld:
        return offer
    _, path = offer.source
    if is_disputed is None:
        is_disputed = path in context.library.ratings.of(snapshot).disputed
    facts = snapshot.facts.get(path)
    changed = sources.changed(context.config.root, facts) if facts and facts.sources else []
    return replace(offer, changed_sources=tuple(changed), is_disputed=is_disputed)


def is_loaded(event: Event, candidate: Candidate) -> bool:
    """Return whether the agent loads by itself the candidate's note, or all that would be given of it."""
    snapshot = candidate.description.snapshot
    section = candidate.description.section
    if _reason_if_loaded(event, snapshot, section.path):
        return True
    return bool(event.has_text and not candidate.is_whole_match and event.has_text(section.text))


def _reason_if_loaded(event: Event, snapshot: Snapshot, path: str) -> Reason | None:
    return Reason.ALREADY_LOADED if event.is_loaded and event.is_loaded(snapshot.bundle.root / path) else None


def offer_of(candidate: Candidate, event: Event) -> Offer:
    """Return the offer of a candidate's section, or of its opening where the note matched as a whole."""
    offer = section_offer(candidate.description.snapshot, candidate.description.section, candidate.reason)
    if offer.part is not None and candidate.is_whole_match and not candidate.reason:
        offer = _as_opening(offer, candidate)
    needs_evidence = event.explain or not candidate.reason  # a receipt favours the words that matched
    evidence = evidence_of(candidate, event.explain) if needs_evidence else None
    return replace(offer, score=round(candidate.score, 4), evidence=evidence)


def _as_opening(offer: Offer, candidate: Candidate) -> Offer:
    """Return the offer of a first section with enough after it to say something, and the names of the rest."""
    snapshot = candidate.description.snapshot
    first = candidate.description.section
    eligibility = candidate.description.match.retrieval.library.eligibility
    sections = sorted(snapshot.reader.sections(first.path, _MOST_SECTIONS_READ), key=attrgetter("number"))
    text = offer.text
    aliases = offer.aliases
    names: list[str] = []
    has_more = False
    for section in sections:
        if section.number == first.number:
            continue
        if eligibility.section_reason(snapshot, section):
            continue
        if not has_more and _says_little(text) and len(text) <= MAX_SECTION_CHARS:
            text += f"\n\n{section.text}"
            aliases += section_offer(snapshot, section, None).keys
            continue
        has_more = True
        if section.heading not in ("", first.heading, *names):
            names.append(section.heading)
    if has_more:
        text += f"\n\n{_contents_line(names, offer.ref)}"
    return replace(offer, text=text, aliases=aliases)


def _says_little(text: str) -> bool:
    """Return whether a text holds no more than a short line beside its headings, badges and description."""
    lines = [line for line in text.split("\n") if line.strip() and not _HEADING_OR_BADGE.match(line)]
    return len(lines) <= 1 and len("".join(lines)) < _LINE_CHARS


def how_to_show(ref: str) -> str:
    """Return the words that tell an agent how to read the whole of a note."""
    return f"Open with the sidecar's show tool, or: sidecar show {shlex.quote(ref)}"


def _contents_line(names: list[str], ref: str) -> str:
    """Return the line that names a note's other sections and says how to open it."""
    listed: list[str] = []
    for name in names:
        if len("; ".join([*listed, name])) > _MOST_CONTENTS_CHARS:
            listed.append("and more")
            break
        listed.append(name)
    if not listed:
        return f"(The note goes on. {how_to_show(ref)})"
    return f"(The note's other sections: {'; '.join(listed)}. {how_to_show(ref)})"


def pinned_offer(snapshot: Snapshot, first: Document, event: Event, context: Context) -> Offer:
    """Return the offer of a whole note, given its first section. It is delivered whole or not at all."""
    eligibility = context.library.eligibility
    path = first.path
    reason = eligibility.delivery_reason(snapshot, path) or _reason_if_loaded(event, snapshot, path)
    offer = replace(section_offer(snapshot, first, reason), title=snapshot.title(path))
    if offer.part is None or reason:
        return offer
    data = snapshot.bundle.read(path)
    if not data:
        return replace(offer, withheld=Reason.NOT_CURRENT)
    whole = _copy_name(snapshot.notes[path].copy)
    return replace(
        offer,
        text=eligibility.deliverable_prose(note.parse(path, data)),
        section=None,
        part=None,
        aliases=(whole,),
        twins=(whole, *_promoted_twins(snapshot, path)),
    )


def action_offer(matched: "MatchedNote", guard: Guard | None, event: Event, context: Context) -> Offer:
    """Return the offer of a note that names a tool call. A guard is offered even if the agent has its words."""
    parsed = matched.note
    bundle = matched.snapshot.bundle
    ref = bundle.ref(parsed.path)
    prose = context.library.eligibility.deliverable_prose(parsed)
    shown = prose.encode()[:_MOST_ACTION_BYTES].decode(errors="ignore")
    is_cut = shown != prose
    whole = _copy_name(parsed.copy_key)
    alias = f"{whole}:cut" if is_cut else whole
    rule: Rule = "command" if matched.trigger in parsed.facts.commands else "path"
    withheld = matched.reason
    if not (withheld or guard):
        withheld = _reason_if_loaded(event, matched.snapshot, parsed.path)
    return Offer(
        ref=ref,
        hash=parsed.hash,
        text=f"{shown}…\n(The rest: sidecar show {shlex.quote(ref)})" if is_cut else shown,
        evidence=Evidence(rule, 1, 1, (matched.trigger,)),
        withheld=withheld,
        part=_CUT_PART if is_cut else None,
        source=(bundle.key, parsed.path),
        guard=guard,
        aliases=(alias,),
        twins=(whole, alias),
    )


def section_offer(snapshot: Snapshot, section: Document, reason: Reason | None) -> Offer:
    """Return the offer of one section, which for a short note is all of it."""
    bundle = snapshot.bundle
    entry = snapshot.notes[section.path]
    is_part = len(entry.sections) > 1
    heading = section.heading
    if section.path in snapshot.facts and snapshot.facts[section.path].secrets:
        heading = secrets.redact(heading)
    section_name = heading or f"part {section.number + 1}"
    whole = _copy_name(entry.copy)
    # Copies differ in their frontmatter, which can add a section in front, so sections are counted from the end.
    alias = f"{whole}:{len(entry.sections) - section.number}" if is_part else whole
    return Offer(
        ref=bundle.ref(section.path),
        hash=entry.hash,
        text=section.titled_text,
        section=section_name if is_part else None,
        withheld=reason,
        is_current=partial(_is_on_disk, bundle, section.path, entry.hash),
        part=section.number if is_part else None,
        source=(bundle.key, section.path),
        aliases=(alias,),
        twins=(whole, alias, *_promoted_twins(snapshot, section.path)),
    )


def _copy_name(copy_key: int) -> str:
    """Return the key that a note shares with all of its copies."""
    return f"copy-{copy_key}"


def _promoted_twins(snapshot: Snapshot, path: str) -> Iterator[str]:
    """Yield the keys of a memory's promoted copies, or of the memory that a note was promoted from."""
    for twin_path in snapshot.twins.get(path, ()):
        twin = snapshot.notes[twin_path]
        yield twin.hash
        yield from (f"{twin.hash}:{part}" for part in range(len(twin.sections)))


def _is_on_disk(bundle: Bundle, path: str, hash: str) -> bool:
    """Whether the note's file still has the content with this hash."""
    data = bundle.read(path)
    return data is not None and files.digest(data) == hash
