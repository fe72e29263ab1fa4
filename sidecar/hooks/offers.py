"""Turns a note, or a section of one, into the offer that a hook makes to the pipeline."""

from functools import partial

from msgspec.structs import replace

from sidecar import files
from sidecar.hooks.hook import Context, Event, Offer
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.notes import sources
from sidecar.notes.bundles import Bundle
from sidecar.notes.reasons import Reason
from sidecar.recall.evidence import evidence_of
from sidecar.recall.gate import Candidate


def with_doubts(context: Context, snapshot: Snapshot, offer: Offer) -> Offer:
    """Says whether the note is disputed, and which of its sources have changed."""
    if not offer.source or offer.withheld:
        return offer
    facts, disputed = snapshot.facts.get(offer.source[1]), context.library.ratings.of(snapshot).disputed
    changed = sources.changed(context.config.root, facts.sources) if facts else []
    return replace(offer, changed_sources=tuple(changed), is_disputed=offer.source[1] in disputed)


def reason_if_loaded(event: Event, snapshot: Snapshot, path: str) -> Reason | None:
    return Reason.ALREADY_LOADED if event.is_loaded and event.is_loaded(snapshot.bundle.root / path) else None


def offer_of(candidate: Candidate, event: Event) -> Offer:
    offer = section_offer(candidate.description.snapshot, candidate.description.section, candidate.reason)
    is_wanted = event.explain or not candidate.reason  # a receipt favours the words that matched
    evidence = evidence_of(candidate, event.explain) if is_wanted else None
    return replace(offer, score=round(candidate.score, 4), evidence=evidence)


def section_offer(snapshot: Snapshot, section: Document, reason: Reason | None) -> Offer:
    bundle, entry = snapshot.bundle, snapshot.notes[section.path]
    is_part = len(entry.sections) > 1
    return Offer(
        ref=bundle.ref(section.path),
        hash=entry.hash,
        text=section.titled_text,
        section=section.heading or f"part {section.number + 1}" if is_part else None,
        withheld=reason,
        is_current=partial(_is_on_disk, bundle, section.path, entry.hash),
        part=section.number if is_part else None,
        source=(bundle.key, section.path),
        twins=tuple(
            key
            for twin in (snapshot.notes[path] for path in snapshot.twins.get(section.path, ()))
            for key in (twin.hash, *(f"{twin.hash}:{part}" for part in range(len(twin.sections))))
        ),
    )


def _is_on_disk(bundle: Bundle, path: str, hash: str) -> bool:
    data = bundle.read(path)
    return data is not None and files.digest(data) == hash
