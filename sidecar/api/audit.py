"""Methods that show who can reach a prompt, and what did."""

from contextlib import suppress
from itertools import groupby
from typing import Annotated

from sidecar.api.params import NoParams, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.health import audit
from sidecar.health.audit import Census, OutsideReader, Reader
from sidecar.notes import refs
from sidecar.notes.bundles import paths_for
from sidecar.record import Record
from sidecar.state.deliveries import Delivery


class Readers(Record):
    readers: list[Reader]
    outside: list[OutsideReader]


def list_readers(service: Service, params: NoParams, caller: Caller) -> Readers:
    """List every hook with every store that it can read, and other programs known to read the same stores."""
    context = service.pipeline.context(caller)
    service.library.refresh(caller)
    return Readers(audit.readers(service.pipeline.registry, context), audit.outside(context))


class ReceiptParams(Record):
    session_id: Annotated[str | None, doc("Only deliveries to this session.")] = None
    ref: Annotated[str | None, doc("Only deliveries of this note.")] = None
    limit: PageSize = 100


class Received(Record):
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


class Receipts(Record):
    receipts: list[Receipt]


def list_receipts(service: Service, params: ReceiptParams, caller: Caller) -> Receipts:
    """List what was delivered, newest first."""
    keys, paths = {"", *service.bundles.by_key}, set[str]()
    if params.ref is not None:
        ref = refs.parse(params.ref)
        bundles = [bundle for bundle in service.bundles if ref.bundle in (None, bundle.name)]
        keys = {"", *(bundle.key for bundle in bundles)}
        paths = {params.ref, *paths_for(ref, bundles)}
    if not service.state.exists():
        return Receipts([])
    with suppress(Refusal):  # those past their time are left out either way
        service.state.deliveries.expire_receipts()
    rows = service.state.deliveries.receipts(keys, session=params.session_id, paths=paths, limit=params.limit)
    by_block = groupby(rows, key=lambda row: (row.receipt, row.hook))
    return Receipts([_receipt(service, list(block)) for _, block in by_block][: params.limit])


class CensusParams(Record):
    paths: Annotated[list[str], doc("Logs of `{role, content}` lines, or folders of them.", min_length=1)]


def take_census(service: Service, params: CensusParams, caller: Caller) -> Census:
    """Count deliveries in message logs by sentinel. A log in another format is listed, never counted as zero."""
    return audit.census(map(service.config.path, params.paths), caller)


def _receipt(service: Service, rows: list[Delivery]) -> Receipt:
    first, notes = rows[0], []
    for row in rows:
        now = bundle.ref(row.path) if (bundle := service.bundles.by_key.get(row.bundle)) else row.ref
        notes.append(Received(row.ref, row.hash, row.section, row.guard, None if now == row.ref else now))
    return Receipt(first.receipt, first.at, first.hook, notes, first.terms.split(), first.session)
