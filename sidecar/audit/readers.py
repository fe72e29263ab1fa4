"""Who can read notes into a prompt: our hooks, and other programs that load the same folders."""

import os
from collections.abc import Iterator
from functools import partial

from sidecar.caller import run_with_timeout
from sidecar.hooks.hook import Context, Hook, Readable
from sidecar.hooks.registry import Registry
from sidecar.legacy import store
from sidecar.notes.bundles import Bundle
from sidecar.record import Record, published_as

_SECONDS_TO_COUNT = 60


@published_as("Reader")
class HookReader(Record):
    hook: str
    store: str
    """A bundle's name, `legacy`, `none`, or `unknown`."""
    enabled: bool
    notes: int | None
    path: str | None = None


class OutsideReader(Record):
    """The sidecar's settings do not stop it."""

    program: str
    store: str
    path: str
    how: str


def readers(registry: Registry, context: Context) -> list[HookReader]:
    """Return a row for each store that each known hook can read, whether or not the hook is enabled."""
    return [
        HookReader(
            hook=hook.name,
            store=readable.store,
            enabled=readable.open and hook in registry.enabled,
            notes=readable.notes,
            path=readable.path,
        )
        for hook in registry.known
        for readable in _stores(hook, context) or [Readable("none", 0)]
    ]


def outside(context: Context) -> list[OutsideReader]:
    """Return the other programs that may put the same notes into a prompt by themselves."""
    gptme = OutsideReader(
        program="gptme",
        store="legacy",
        path=str(store.gptme_path(context.config)),
        how="Its own knowledge_inject hook delivers this store when gptme's allowlist names it.",
    )
    found = [gptme]
    for bundle in context.library.bundles:
        for program, how in _programs_reading(bundle):
            found.append(OutsideReader(program=program, store=bundle.name, path=str(bundle.location), how=how))
    return found


def _stores(hook: Hook, context: Context) -> list[Readable]:
    """Return the stores that a hook says it reads, or one called unknown if it does not say or fails to."""
    try:
        if hook.stores:
            return run_with_timeout(_SECONDS_TO_COUNT, partial(hook.stores, context))
    except Exception as error:
        return [Readable(f"unknown ({error})", None)]
    return [Readable("unknown", None)]


def _programs_reading(bundle: Bundle) -> Iterator[tuple[str, str]]:
    """Yield each program whose own folders the bundle looks like, with how it would read them."""
    parts = set(bundle.location.parts)
    has_index = os.path.isfile(bundle.location / "MEMORY.md")
    if ".claude" in parts or has_index:
        yield "Claude Code", "It loads its memory, rules and skills by itself, and this folder looks like one of them."
    if parts & {"gptme", ".gptme"} or has_index or bundle.location.name == "lessons":
        yield "gptme", "It loads its memory and lessons by itself, and this folder looks like one of them."
    if parts & {".agents", ".codex", ".gemini"}:
        yield "Codex CLI or Gemini CLI", "They load skills from their own folders."
    if parts & {"akm", ".akm"} or os.path.isdir(bundle.location / ".akm"):
        yield "akm", "Its agent plugins search its bundles."
