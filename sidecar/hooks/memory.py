"""The hooks that deliver notes from bundles."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from sidecar import files
from sidecar.hooks.hook import Answer, Context, Event, Hook, Offer, Readable
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.notes import note, sources
from sidecar.notes.bundles import Bundle
from sidecar.recall import gate
from sidecar.recall.evidence import evidence_of
from sidecar.recall.gate import Candidate
from sidecar.recall.prompt import Prompt


def _for_prompt(event: Event, context: Context) -> Answer:
    library = context.library
    snapshots, prompt = library.snapshots(event.bundle), Prompt(library, event.prompt, event.reply)
    found = gate.candidates(
        library, snapshots, prompt, event.limit, event.files, context.delivered, partial(_loaded, event)
    )
    offers = [_cautioned(context, each.description.snapshot, offer_of(each, event)) for each in found]
    return Answer(offers, library.warnings(event.bundle))


def _pinned(event: Event, context: Context) -> Answer:
    """A pinned note is delivered whole or not at all."""
    library, offers = context.library, []
    for snapshot in library.snapshots(event.bundle):
        for path in _pinned_paths(snapshot):
            if section := snapshot.reader.section(path, 0):
                offer = _offer(snapshot, section, library.barrier(snapshot, path) or _loaded(event, snapshot, path))
                if offer.section and (data := snapshot.bundle.read(path)):
                    offer = replace(offer, text=note.parse(path, data).prose, section=None, part=None)
                offers.append(_cautioned(context, snapshot, offer))
    return Answer(offers, library.warnings(event.bundle))


def _cautioned(context: Context, snapshot: Snapshot, offer: Offer) -> Offer:
    facts = snapshot.facts.get(offer.source[1]) if offer.source and not offer.withheld else None
    return (
        replace(offer, changed_sources=tuple(sources.changed(context.config.root, facts.sources))) if facts else offer
    )


def _loaded(event: Event, snapshot: Snapshot, path: str) -> str | None:
    return "already_loaded" if event.is_loaded and event.is_loaded(snapshot.bundle.root / path) else None


def offer_of(candidate: Candidate, event: Event) -> Offer:
    offer = _offer(candidate.description.snapshot, candidate.description.section, candidate.withheld)
    is_wanted = event.explain or not candidate.withheld  # a receipt favours the words that matched
    evidence = evidence_of(candidate, event.explain) if is_wanted else None
    return replace(offer, score=round(candidate.score, 4), evidence=evidence)


def _offer(snapshot: Snapshot, section: Document, withheld: str | None) -> Offer:
    bundle, entry = snapshot.bundle, snapshot.notes[section.path]
    is_part = len(entry.sections) > 1
    return Offer(
        ref=bundle.ref(section.path),
        hash=entry.hash,
        text=section.titled_text,
        section=section.heading or f"part {section.number + 1}" if is_part else None,
        withheld=withheld,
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


def _pinned_paths(snapshot: Snapshot) -> list[str]:
    return sorted(path for path, facts in snapshot.facts.items() if facts.pinned)


def _bundles(context: Context, only_pinned: bool) -> list[Readable]:
    def readable(snapshot: Snapshot) -> Readable:
        bundle = snapshot.bundle
        paths: Iterable[str] = _pinned_paths(snapshot) if only_pinned else snapshot.notes
        count = sum(not context.library.barrier(snapshot, path) for path in paths)
        return Readable(bundle.name, count, str(bundle.root), open=bundle.trusted and not bundle.explicit)

    return [readable(snapshot) for snapshot in context.library.snapshots()]


MEMORY_INJECT = Hook("memory_inject", ("prompt",), _for_prompt, partial(_bundles, only_pinned=False), default=True)
PINNED_INJECT = Hook("pinned_inject", ("session.start",), _pinned, partial(_bundles, only_pinned=True), default=True)
