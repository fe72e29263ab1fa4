"""Taking rows out of the store so that they can be put back."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sidecar import files
from sidecar.errors import Refusal
from sidecar.legacy import store
from sidecar.legacy.store import Store
from sidecar.record import Record

_MANIFEST = "manifest.json"


class Manifest(Record):
    """Lies beside the backup, which is the whole file as it was."""

    source: str
    at: str
    sha256: str
    ids: list[str]


def quarantine(legacy: Store, ids: Sequence[str], backups: Path, now: str) -> tuple[Path, Manifest]:
    with legacy.rewriting() as (original, rows):
        if missing := sorted(set(ids) - {row.id for row in rows}):
            raise store.unknown(missing)
        backup = backups / f"{now[:19].replace(':', '')}-{os.urandom(3).hex()}" / "entries.jsonl"
        manifest = Manifest(str(legacy.path), now, files.digest(original), list(dict.fromkeys(ids)))
        files.replace(backup, original, mode=0o600)
        files.replace(backup.with_name(_MANIFEST), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        rows[:] = [row for row in rows if row.id not in ids]
    return backup, manifest


def restore(legacy: Store, backup: Path) -> list[str]:
    """Put the quarantined rows back where they stood. Rows deleted since, on purpose, stay deleted."""
    data, manifest = _verified(backup)
    saved, wanted = store.parse(data), set(manifest.ids)
    with legacy.rewriting() as (_, rows):
        for row in rows:
            if row.id in wanted and not any(each.entry == row.entry for each in saved):
                raise Refusal("conflict", f"The store has the entry {row.id} with other content. Nothing was restored.")
        wanted -= {row.id for row in rows}
        at = 0
        for row in saved:
            if row.id in wanted:
                rows.insert(at, row)
                at += 1
            else:
                at = next((number + 1 for number in range(at, len(rows)) if rows[number].line == row.line), at)
    return [id for id in manifest.ids if id in wanted]


def _verified(backup: Path) -> tuple[bytes, Manifest]:
    data, listed = files.read_if_present(backup), files.read_if_present(backup.with_name(_MANIFEST))
    if data is None or listed is None:
        raise Refusal("not_found", f"{backup} is not a backup with a {_MANIFEST} beside it.")
    try:
        manifest = msgspec.json.decode(listed, type=Manifest)
    except msgspec.DecodeError as error:
        raise Refusal("refused", f"{backup.with_name(_MANIFEST)} is damaged: {error}") from None
    if files.digest(data) != manifest.sha256:
        raise Refusal("refused", f"{backup} does not match its SHA-256 checksum. Nothing was restored.")
    return data, manifest
