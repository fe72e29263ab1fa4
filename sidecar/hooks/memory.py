"""The hooks that deliver notes from bundles."""

from functools import partial

from msgspec.structs import replace

from sidecar import files
from sidecar.hooks.hook import Answer, Context, Event, Hook, Offer
from sidecar.index.fulltext import Document
from sidecar.index.snapshot import Snapshot
from sidecar.notes.bundle import Bundle
from sidecar.recall.candidates import candidates


def _for_prompt(event: Event, context: Context) -> Answer:
    library = context.library
    found = candidates(library, library.snapshots(event.bundle), event.prompt, event.files, event.limit)
    offers = [
        replace(_offer(each.snapshot, each.section, each.withheld), score=round(each.score, 4), evidence=each.evidence)
        for each in found
    ]
    return Answer(tuple(offers), tuple(library.warnings()))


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
        part=section.number,
    )


def _is_on_disk(bundle: Bundle, path: str, hash: str) -> bool:
    data = bundle.read(path)
    return data is not None and files.digest(data) == hash


MEMORY_INJECT = Hook("memory_inject", ("prompt",), _for_prompt, default=True)
