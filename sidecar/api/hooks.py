"""Methods that run hooks, and that show who can reach a prompt and who did."""

import time
from itertools import groupby
from typing import Annotated, Any

from sidecar.api.context import Delivered, SessionId, Withheld, delivered, withheld
from sidecar.api.method import NoParams, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.hooks import census, readers
from sidecar.hooks.blocks import Block
from sidecar.hooks.census import Census
from sidecar.hooks.hook import Decision, Event, EventName, Tool
from sidecar.hooks.readers import OutsideReader, Reader
from sidecar.notes import refs
from sidecar.notes.bundles import paths_for
from sidecar.record import Record
from sidecar.sessions import metadata
from sidecar.sessions.observations import Observation
from sidecar.state import receipts
from sidecar.state.receipts import Delivery


class ListedHook(Record):
    name: str
    events: list[EventName]
    enabled: bool
    default: bool


class HookList(Record):
    hooks: list[ListedHook]
    warnings: list[str]


def list_hooks(service: Service, params: NoParams, caller: Caller) -> HookList:
    """List the hooks in the order in which they run."""
    registry = service.pipeline.registry
    live = [] if service.config.error else registry.enabled
    hooks = [ListedHook(hook.name, list(hook.events), hook in live, hook.default) for hook in registry.known]
    return HookList(hooks, service.warnings())


class RunParams(Record):
    event: EventName
    session_id: SessionId = None
    prompt: Annotated[str, doc("For the `prompt` event.")] = ""
    tool: Annotated[Tool | None, doc("For `tool.pre` and `tool.post`.")] = None
    observation: Annotated[Observation | None, doc("For `tool.post`: what the tool saw.")] = None
    limit: Annotated[int | None, doc("The most notes: by default 3, and no limit for pinned ones.")] = None
    budget_chars: Annotated[int, doc("The most characters in `text`.", ge=0)] = 6_000


class Timing(Record):
    total_ms: float


class RunMeta(Record):
    timing: Timing


class HookResult(Record):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    withheld: list[Withheld]
    warnings: list[str]
    meta: RunMeta
    decision: Decision | None = None
    observation: Observation | None = None
    receipt_id: str | None = None


def run(service: Service, params: RunParams, caller: Caller) -> HookResult:
    """Run the hooks for one event of a session. Tool events write nothing to disk."""
    started = time.perf_counter()
    limit = max(params.limit, 0) if params.limit is not None else 3 if params.event == "prompt" else params.budget_chars
    event = Event(
        params.event,
        params.session_id,
        params.prompt,
        limit=limit,
        budget_chars=params.budget_chars,
        tool=params.tool,
        observation=params.observation,
    )
    outcome = service.pipeline.run(event, caller)
    return HookResult(
        outcome.text,
        outcome.blocks,
        delivered(outcome),
        withheld(outcome),
        outcome.warnings,
        RunMeta(Timing(round(1000 * (time.perf_counter() - started), 3))),
        outcome.decision,
        outcome.observation,
        outcome.receipt_id,
    )


class Readers(Record):
    readers: list[Reader]
    outside: list[OutsideReader]


def list_readers(service: Service, params: NoParams, caller: Caller) -> Readers:
    """List every hook with every store that it can read, and other programs known to read the same stores."""
    context = service.pipeline.context(caller)
    service.library.refresh(caller)
    return Readers(readers.readers(service.pipeline.registry, context), readers.outside(context))


class ReceiptParams(Record):
    session_id: Annotated[str | None, doc("Only deliveries to this session.")] = None
    ref: Annotated[str | None, doc("Only deliveries of this note.")] = None
    limit: PageSize = 100


class Received(Record):
    ref: str
    hash: str
    section: str | None = None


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
    if not service.database.exists():
        return Receipts([])
    since = receipts.oldest_kept(service.settings.receipts, service.now())
    with service.database.write(durable=False) as db:
        receipts.expire(db, since)
        rows = receipts.find(db, keys, since, session=params.session_id, paths=paths, limit=params.limit)
    by_block = groupby(rows, key=lambda row: (row.receipt, row.hook))
    return Receipts([_receipt(list(block)) for _, block in by_block][: params.limit])


class CensusParams(Record):
    paths: Annotated[list[str], doc("Logs of `{role, content}` lines, or folders of them.", min_length=1)]


def take_census(service: Service, params: CensusParams, caller: Caller) -> Census:
    """Count deliveries in message logs by sentinel. A log in another format is listed, never counted as zero."""
    return census.census(map(service.config.path, params.paths), caller)


class MetadataParams(Record):
    artifacts_dir: Annotated[str, doc("A relative folder starts at the process's working directory.")]
    metadata: Annotated[dict[str, Any], doc("`sessionId`, and optionally `tags`, `build`, `launch` and `createdAt`.")]


class MetadataWritten(Record):
    path: str
    warnings: list[str]


def write_metadata(service: Service, params: MetadataParams, caller: Caller) -> MetadataWritten:
    """Atomically write `<artifactsDir>/<sessionId>/session.json`. Unknown fields are left out with a warning."""
    path, warnings = metadata.write(params.artifacts_dir, params.metadata, service.now())
    return MetadataWritten(str(path), warnings)


def _receipt(rows: list[Delivery]) -> Receipt:
    first, notes = rows[0], [Received(row.ref, row.hash, row.section) for row in rows]
    return Receipt(first.receipt, first.at, first.hook, notes, first.terms.split(), first.session)
