"""Methods for gptme's deprecated JSONL store. Each warns that it is deprecated."""

from typing import Annotated, Any

from sidecar import text
from sidecar.api.params import DryRun, PageSize, WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.legacy import migration, quarantine, store, view
from sidecar.legacy.migration import Migrated, SkippedRow
from sidecar.legacy.store import DEPRECATED, EntryType, LegacyEntry, Store
from sidecar.notes import secrets
from sidecar.recall import prompt
from sidecar.recall.prompt import Query
from sidecar.recall.search import by_words
from sidecar.record import Record

WithTags = Annotated[tuple[str, ...], doc("Only entries that have all these tags.")]


class SaveParams(Record):
    problem: str
    resolution: str
    tags: Annotated[tuple[str, ...], doc("Tags for the entry.")] = ()
    entry_type: Annotated[EntryType, doc("What kind of entry it is.")] = "problem_resolution"


class OneEntry(Record):
    entry: Annotated[dict[str, Any], doc("With the file's own keys.")]
    warnings: list[str]


def save(service: Service, params: SaveParams, caller: Caller) -> OneEntry:
    """Add an entry to the deprecated store. Prefer `knowledge/remember`."""
    secrets.refuse_any("\n".join([params.problem, params.resolution, *params.tags]), service.settings.secrets.allow)
    entry = Store(service.config).save(params.problem, params.resolution, params.tags, params.entry_type, service.now())
    return OneEntry(entry, [DEPRECATED])


class EntryListParams(Record):
    limit: PageSize = 1_000
    tags: WithTags = ()


class Entries(Record):
    entries: list[dict[str, Any]]
    warnings: list[str]


def list_entries(service: Service, params: EntryListParams, caller: Caller) -> Entries:
    """List the deprecated store's entries, newest first."""
    data = Store(service.config).read()
    newest_first = sorted(store.entries(data), key=lambda entry: str(entry.get("created_at")))[::-1]
    return _page(newest_first, params, data)


class EntrySearchParams(EntryListParams, kw_only=True):
    query: str
    limit: PageSize = 10


def search(service: Service, params: EntrySearchParams, caller: Caller) -> Entries:
    """Search the deprecated store by words."""
    legacy = Store(service.config)
    data = legacy.read()
    rows = view.of(legacy.path, data)
    query = Query(service.library, prompt.trimmed(params.query))
    ranked = by_words(rows.snapshot, query, len(rows.entries))
    return _page([rows.entries[match.section.path] for match in ranked], params, data)


class DeleteParams(Record):
    id: Annotated[str, doc("An id or a unique prefix.")]


def delete(service: Service, params: DeleteParams, caller: Caller) -> OneEntry:
    """Delete an entry for good. `legacy/quarantine` can be undone."""
    return OneEntry(Store(service.config).delete(params.id), [DEPRECATED])


class MigrateParams(Record):
    ids: Annotated[list[str] | None, doc("Only these entries, even if they are junk or duplicates.")] = None
    bundle: WriteTarget = None
    dry_run: DryRun = False


class Migration(Record):
    migrated: list[Migrated]
    skipped: list[SkippedRow]
    warnings: list[str]


def migrate(service: Service, params: MigrateParams, caller: Caller) -> Migration:
    """Queue the store's real entries as memory proposals. The store is left alone, and a second run does nothing."""
    bundle = service.bundles.write_target(params.bundle)
    data = Store(service.config).read()
    migrated, skipped = migration.migrate(
        service.queue, service.library, bundle, store.entries(data), params.ids, params.dry_run
    )
    return Migration(migrated=migrated, skipped=skipped, warnings=store.faults(data))


class QuarantineParams(Record):
    ids: Annotated[list[str], doc("Full ids. An unknown one refuses the whole call.", min_length=1)]


class Quarantined(Record):
    backup_path: Annotated[str, doc("The whole file as it was.")]
    sha256: str
    removed: list[str]


def set_aside(service: Service, params: QuarantineParams, caller: Caller) -> Quarantined:
    """Back the store up with its checksum, and then remove exactly these entries."""
    backups = service.config.places.data / "quarantine"
    backup, manifest = quarantine.quarantine(Store(service.config), params.ids, backups, service.timestamp())
    return Quarantined(backup_path=str(backup), sha256=manifest.sha256, removed=manifest.ids)


class RestoreParams(Record):
    backup_path: str


class Restored(Record):
    restored: list[str]


def restore(service: Service, params: RestoreParams, caller: Caller) -> Restored:
    """Put quarantined entries back, after checking the backup. Newer entries are kept."""
    return Restored(quarantine.restore(Store(service.config), service.config.path(params.backup_path)))


def _page(entries: list[LegacyEntry], params: EntryListParams, data: bytes) -> Entries:
    """Return the first entries that have the wanted tags. `data` is the whole file, for its warnings."""
    wanted = {text.fold(tag.strip()) for tag in params.tags}
    tagged = [entry for entry in entries if wanted <= set(map(text.fold, store.tags_of(entry)))]
    return Entries(tagged[: params.limit], [DEPRECATED, *store.faults(data)])
