"""The legacy store's reader. It is off unless the allowlist names it."""

from msgspec.structs import replace

from sidecar.hooks.hook import LEGACY_SENTINEL, Answer, Context, Event, Hook, Readable
from sidecar.hooks.memory import offer_of
from sidecar.legacy import view
from sidecar.legacy.store import Store
from sidecar.recall.candidates import candidates


def _for_prompt(event: Event, context: Context) -> Answer:
    store = Store(context.config)
    if event.bundle or not (data := store.read()):
        return Answer()
    rows = view.of(store.path, data)
    return Answer(
        [
            replace(
                offer_of(each),
                ref=f"legacy//{rows.entries[each.section.path]['id']}",
                is_current=lambda: store.read().startswith(data),
                source=None,
            )
            for each in candidates(context.library, [rows.snapshot], event.prompt, (), event.limit)
        ]
    )


def _stores(context: Context) -> list[Readable]:
    store = Store(context.config)
    snapshot = view.of(store.path, store.read()).snapshot
    count = sum(not context.library.barrier(snapshot, path) for path in snapshot.notes)
    return [Readable("legacy", count, str(store.path))]


KNOWLEDGE_INJECT = Hook("knowledge_inject", ("prompt",), _for_prompt, _stores, sentinel=LEGACY_SENTINEL)
