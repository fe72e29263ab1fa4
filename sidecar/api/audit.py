"""Methods that show who can reach a prompt, and what did."""

from collections import defaultdict
from contextlib import suppress
from typing import Annotated

from sidecar.api.params import NoParams, PageSize, doc
from sidecar.api.service import Service
from sidecar.audit import census, readers
from sidecar.audit.census import Census
from sidecar.audit.readers import HookReader, OutsideReader
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.notes import refs
from sidecar.notes.bundles import paths_for
from sidecar.record import Record
from sidecar.state.deliveries import Delivery


class Readers(Record):
    readers: list[HookReader]
    outside: list[OutsideReader]


def list_readers(service: Service, params: NoParams, caller: Caller) -> Readers:
    """List every hook with every store that it can read, and other programs known to read the same stores."""
    context = service.pipeline.context(caller)
    service.library.refresh(caller)
    return Readers(readers=readers.readers(service.pipeline.registry, context), outside=readers.outside(context))


class ReceiptParams(Record):
    session_id: Annotated[str | None, doc("Only deliveries to this session.")] = None
    ref: Annotated[str | None, doc("Only deliveries of this note, and leads to it.")] = None
    limit: PageSize = 100


class Received(Record):
    """A note as one receipt records it."""

    ref: str
    hash: str
    section: str | None = None
    guard: Annotated[str | None, doc("How it stopped a tool call.")] = None
    moved_to: Annotated[str | None, doc("Its ref now, if that differs.")] = None


class Receipt(Record):
    """One hook's part in one call."""

    id: str
    at: str
    hook: str
    delivered: list[Received]
    terms: Annotated[list[str], doc("The prompt's telling words, stemmed and sorted, without credentials.")]
    session_id: str | None = None
    leads: Annotated[tuple[Received, ...], doc("What was only named, in a lead.")] = ()


class Receipts(Record):
    receipts: list[Receipt]


def list_receipts(service: Service, params: ReceiptParams, caller: Caller) -> Receipts:
    """List what was delivered or led to, newest first."""
    # The empty key stands for what a hook delivered from outside any bundle.
    keys = {"", *service.bundles.by_key}
    paths = set[str]()
    if params.ref is not None:
        ref = refs.parse(params.ref)
        bundles = [bundle for bundle in service.bundles if ref.bundle in (None, bundle.name)]
        keys = {"", *(bundle.key for bundle in bundles)}
        paths = {params.ref, *paths_for(ref, bundles)}
    if not service.state.exists():
        return Receipts([])
    with suppress(Refusal):  # those past their time are left out either way
        service.state.deliveries.expire_receipts()
    note_rows, lead_rows = service.state.deliveries.receipts_with_leads(
        keys, session=params.session_id, paths=paths, limit=params.limit
    )
    notes = _by_hook(note_rows)
    leads = _by_hook(lead_rows)
    receipts = [_receipt(service, notes[key], leads[key]) for key in notes | leads]
    receipts.sort(key=lambda receipt: receipt.at, reverse=True)
    return Receipts(receipts[: params.limit])


def _by_hook(rows: list[Delivery]) -> defaultdict[tuple[str, str], list[Delivery]]:
    """Return the rows by their receipt and hook."""
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.receipt, row.hook].append(row)
    return grouped


class CensusParams(Record):
    paths: Annotated[list[str], doc("Logs of `{role, content}` lines, or folders of them.", min_length=1)]


def take_census(service: Service, params: CensusParams, caller: Caller) -> Census:
    """Count deliveries in message logs by sentinel. A log in another format is listed, never counted as zero."""
    return census.census(map(service.config.path, params.paths), caller)


def _receipt(service: Service, notes: list[Delivery], leads: list[Delivery]) -> Receipt:
    first = (notes or leads)[0]
    return Receipt(
        id=first.receipt,
        at=first.at,
        hook=first.hook,
        delivered=[_received(service, row) for row in notes],
        terms=first.terms.split(),
        session_id=first.session,
        leads=tuple(_received(service, row) for row in leads),
    )


def _received(service: Service, row: Delivery) -> Received:
    bundle = service.bundles.by_key.get(row.bundle)
    ref_now = bundle.ref(row.path) if bundle else row.ref
    moved_to = None if ref_now == row.ref else ref_now
    return Received(ref=row.ref, hash=row.hash, section=row.section, guard=row.guard, moved_to=moved_to)
