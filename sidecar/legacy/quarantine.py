"""Taking rows out of the store so that they can be put back."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sidecar import files
from sidecar.errors import Refusal
from sidecar.legacy import store
from sidecar.legacy.store import Row, Store
from sidecar.record import Record

_MANIFEST = "manifest.json"


class Manifest(Record):
    """What was taken out of the store. It lies beside the backup, which is the whole file as it was."""

    source: str
    at: str
    sha256: str
    ids: list[str]


def quarantine(legacy: Store, ids: Sequence[str], backups: Path, now: str) -> tuple[Path, Manifest]:
    """Back the store up, remove the entries with these ids, and return the backup and its manifest."""
    with legacy.rewriting() as (original, rows):
        if missing := sorted(set(ids) - {row.id for row in rows}):
            raise store.unknown(missing)
        to_the_second = now[:19].replace(":", "")
        backup = backups / f"{to_the_second}-{os.urandom(3).hex()}" / "entries.jsonl"
        manifest = Manifest(
            source=str(legacy.path), at=now, sha256=files.digest(original), ids=list(dict.fromkeys(ids))
        )
        files.replace(backup, original, mode=0o600)
        files.replace(backup.with_name(_MANIFEST), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        rows[:] = [row for row in rows if row.id not in ids]
    return backup, manifest


def restore(legacy: Store, backup: Path) -> list[str]:
    """Put the quarantined rows back where they stood, and return their ids. Other rows deleted since stay deleted."""
    data, manifest = _verified(backup)
    saved = store.parse(data)
    wanted = set(manifest.ids)
    with legacy.rewriting() as (_, rows):
        for row in rows:
            if row.id in wanted and all(saved_row.entry != row.entry for saved_row in saved):
                raise Refusal("conflict", f"The store has the entry {row.id} with other content. Nothing was restored.")
        wanted -= {row.id for row in rows}
        _put_back(rows, saved, wanted)
    return [id for id in manifest.ids if id in wanted]


def _put_back(rows: list[Row], saved: list[Row], wanted: set[str]) -> None:
    """Insert the wanted rows of `saved` into `rows`, each after the last row before it that is still there."""
    position = 0
    for saved_row in saved:
        if saved_row.id in wanted:
            rows.insert(position, saved_row)
            position += 1
            continue
        for number in range(position, len(rows)):
            if rows[number].line == saved_row.line:
                position = number + 1
                break


def _verified(backup: Path) -> tuple[bytes, Manifest]:
    """Return a backup's bytes and its manifest. Refuse if either is missing or damaged."""
    data = files.read_if_present(backup)
    manifest_json = files.read_if_present(backup.with_name(_MANIFEST))
    if data is None or manifest_json is None:
        raise Refusal("not_found", f"{backup} is not a backup with a {_MANIFEST} beside it.")
    try:
        manifest = msgspec.json.decode(manifest_json, type=Manifest)
    except msgspec.DecodeError as error:
        raise Refusal("refused", f"{backup.with_name(_MANIFEST)} is damaged: {error}") from None
    if files.digest(data) != manifest.sha256:
        raise Refusal("refused", f"{backup} does not match its SHA-256 checksum. Nothing was restored.")
    return data, manifest
