"""Giving a bundle that was moved its history back."""

from pathlib import Path

from msgspec.structs import replace

from sidecar.errors import Refusal
from sidecar.notes.bundles import Bundle
from sidecar.notes.scan import scan
from sidecar.review.queue import Queue
from sidecar.state import events, histories, journal
from sidecar.state.events import StoredEvent


def reconnect(queue: Queue, bundle: Bundle, old_folder: Path) -> None:
    with queue.locked([bundle]), queue.database.write() as db:
        strays = [key for key in histories.keys(db) if key not in queue.bundles.by_key]
        matching = [key for key in strays if _folder_of(key) == old_folder]
        if not matching:
            lost = ", ".join(str(_folder_of(key)) for key in strays if not _folder_of(key).exists())
            hint = f"These folders have a history and are gone: {lost}" if lost else None
            raise Refusal("not_found", f"No history waits under {old_folder}.", hint)
        if old_folder != bundle.root and scan(old_folder).stamps:
            raise Refusal("conflict", f"{old_folder} still holds notes, so the history is still its own.")
        for key in matching:
            for intent in journal.unfinished(db, key):  # it is settled against the files where they are now
                journal.end(db, intent)
                proposal, event = replace(intent.proposal, bundle=bundle.key), replace(intent.event, bundle=bundle.key)
                journal.begin(db, replace(intent, root=str(bundle.root), proposal=proposal, event=event))
            histories.move(db, key, bundle.key)
        events.append(
            db, StoredEvent("bundle_reconnected", queue.timestamp(), bundle.key, None, {"reason": f"from {old_folder}"})
        )


def _folder_of(key: str) -> Path:
    """Where a key's bundle lay, in the repository's main checkout if it was in git."""
    return Path(key.replace(".git:", "", 1)) if "/.git:" in key.replace("\\", "/") else Path(key)
