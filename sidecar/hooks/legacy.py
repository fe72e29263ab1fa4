"""The legacy store's reader. It is off unless the allowlist names it."""

from msgspec.structs import replace

from sidecar.hooks.hook import LEGACY_SENTINEL, Answer, Context, Event, Hook, Readable
from sidecar.hooks.memory import offer_of
from sidecar.legacy import view
from sidecar.legacy.store import Store
from sidecar.recall import gate
from sidecar.recall.prompt import Prompt


def _for_prompt(event: Event, context: Context) -> Answer:
    store = Store(context.config)
    if event.bundle or not (data := store.read()):
        return Answer()
    rows, prompt = view.of(store.path, data), Prompt(context.library, event.prompt, event.reply)
    return Answer(
        [
            replace(
                offer_of(each, event),
                ref=f"legacy//{rows.entries[each.description.section.path]['id']}",
                is_current=lambda: store.read().startswith(data),
                source=None,
            )
            for each in gate.candidates(context.library, [rows.snapshot], prompt, event.limit)
        ]
    )


def _stores(context: Context) -> list[Readable]:
    store = Store(context.config)
    snapshot = view.of(store.path, store.read()).snapshot
    count = sum(not context.library.barrier(snapshot, path) for path in snapshot.notes)
    return [Readable("legacy", count, str(store.path))]


KNOWLEDGE_INJECT = Hook("knowledge_inject", ("prompt",), _for_prompt, _stores, sentinel=LEGACY_SENTINEL)
