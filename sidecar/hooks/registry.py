"""Which hooks exist and which are on: the built-in ones, in their order, and the registry that adds other packages'."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, get_args

import msgspec
from msgspec.structs import replace

from sidecar import text
from sidecar.caller import run_with_timeout
from sidecar.config.load import suggestion
from sidecar.config.settings import Hooks, Places
from sidecar.hooks.hook import (
    LEGACY_SENTINEL,
    NOTES_SENTINEL,
    Answer,
    Context,
    Event,
    EventName,
    Hook,
    Offer,
    Readable,
    Tool,
    no_stores,
)
from sidecar.hooks.leads import to_notes
from sidecar.hooks.offers import action_offer, is_loaded, offer_of, pinned_offer, with_doubts
from sidecar.hooks.selection import has_room_for_all
from sidecar.index.catalog import Snapshot
from sidecar.notes import secrets
from sidecar.notes.reasons import Reason
from sidecar.problems import Problem
from sidecar.recall import gate
from sidecar.recall.prompt import Prompt
from sidecar.state import faults

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_SECONDS_TO_ANSWER = 25
_LEADS_IN_REACH = 3
"""The gate always looks at least this far past its limit."""
_UNNAMED = Tool("a tool")


ENTRY_POINTS = "sidecar.hooks"


def _for_prompt(event: Event, context: Context) -> Answer:
    library = context.library
    snapshots, prompt = library.snapshots(event.bundle), Prompt(library, event.prompt, event.reply)
    wanted = event.limit + max(event.leads - _LEADS_IN_REACH, 0)
    found = gate.candidates(library, snapshots, prompt, wanted, event.files, partial(is_loaded, event))
    passed = [place for place, candidate in enumerate(found) if not candidate.reason]
    for place in passed[event.limit :]:
        found[place] = replace(found[place], reason=Reason.OVER_LIMIT)
    offers = [
        with_doubts(context, candidate.description.snapshot, offer_of(candidate, event), candidate.is_disputed)
        for candidate in found
    ]
    return Answer(
        offers=offers,
        warnings=library.warnings(event.bundle),
        notices=library.notices(event.bundle),
        leads=to_notes(MEMORY_INJECT, found, offers, event, context) if event.leads else (),
    )


def _pinned(event: Event, context: Context) -> Answer:
    """Offer each pinned note whole: in the order of their names, or the most useful first if not all have room."""
    library = context.library
    offers = []
    ranks = {}
    for snapshot in library.snapshots(event.bundle):
        for path in _pinned_paths(snapshot):
            if section := snapshot.reader.section(path, 0):
                offer = pinned_offer(snapshot, section, event, context)
                offers.append(with_doubts(context, snapshot, offer))
                ranks[offer.ref] = _pin_rank(context, snapshot, path, offer)
    if not has_room_for_all(PINNED_INJECT, offers, event):
        offers.sort(key=lambda offer: ranks[offer.ref])
    return Answer(offers, library.warnings(event.bundle), notices=library.notices(event.bundle))


def _pin_rank(context: Context, snapshot: Snapshot, path: str, offer: Offer) -> tuple[bool, float, int]:
    """Return a sort key that puts guards first, then the better rated, then the shorter."""
    facts = snapshot.facts.get(path)
    is_guard = bool(facts and facts.guard)
    rating = context.library.ratings.of(snapshot).factors.get(path, 1)
    return not is_guard, -rating, len(offer.text)


def _pinned_paths(snapshot: Snapshot) -> list[str]:
    pinned = {path for path, facts in snapshot.facts.items() if facts.pinned}
    if snapshot.bundle.pins_by_default:
        scoped = {path for path, facts in snapshot.facts.items() if facts.paths or facts.is_on_request}
        pinned |= snapshot.notes.keys() - scoped
    return sorted(pinned)


def _bundles(context: Context, paths_in: Callable[[Snapshot], Iterable[str]]) -> list[Readable]:
    def readable(snapshot: Snapshot) -> Readable:
        bundle = snapshot.bundle
        count = sum(not context.library.eligibility.delivery_reason(snapshot, path) for path in paths_in(snapshot))
        return Readable(bundle.name, count, str(bundle.root), open=bundle.trusted and not bundle.explicit)

    return [readable(snapshot) for snapshot in context.library.snapshots()]


MEMORY_INJECT = Hook(
    "memory_inject", ("prompt",), _for_prompt, partial(_bundles, paths_in=lambda snapshot: snapshot.notes), default=True
)
PINNED_INJECT = Hook(
    "pinned_inject", ("session.start",), _pinned, partial(_bundles, paths_in=_pinned_paths), default=True
)


def _for_action(event: Event, context: Context) -> Answer:
    """The notes that name a tool call's command or files. Those that guard it come first."""
    tool, root = event.tool or _UNNAMED, str(context.config.root)
    if not (tool.command or tool.files):
        return Answer()
    from sidecar.actions import lookup
    from sidecar.actions.matching import Action

    action = Action(tool.command or "", tool.files, tool.category in ("mutating", "batch"), event.cwd or root, root)
    offers = []
    for named in lookup.notes_naming(context.library, action, event.bundle):
        guards = named.is_guarded and event.name == "tool.pre" and not named.reason
        guard = named.note.facts.guard if guards else None
        if guard or event.takes_context:
            offers.append(with_doubts(context, named.snapshot, action_offer(named, guard, event, context)))
    offers.sort(key=lambda offer: (offer.guard != "deny", offer.guard != "ask", offer.ref))
    return Answer(offers, decision=offers[0].guard if offers else None)


def _action_stores(context: Context) -> list[Readable]:
    return _bundles(context, lambda snapshot: [path for path, f in snapshot.facts.items() if f.commands or f.paths])


ACTION_INJECT = Hook("action_inject", ("tool.pre", "tool.post"), _for_action, _action_stores, default=True)


def _legacy_for_prompt(event: Event, context: Context) -> Answer:
    from sidecar.legacy import view
    from sidecar.legacy.store import Store, is_fixture

    store = Store(context.config)
    if event.bundle or not (data := store.read()):
        return Answer()
    weights = context.library.weights
    rows, prompt = view.of(store.path, data), Prompt(context.library, event.prompt, event.reply)
    return Answer(
        [
            replace(
                offer_of(each, event),
                ref=f"legacy//{rows.entries[each.description.section.path]['id']}",
                is_current=lambda: store.read().startswith(data),
                source=None,
                withheld=Reason.TOO_GENERIC
                if is_fixture(rows.entries[each.description.section.path], weights)
                else each.reason,
            )
            for each in gate.candidates(context.library, [rows.snapshot], prompt, event.limit)
        ]
    )


def _legacy_stores(context: Context) -> list[Readable]:
    from sidecar.legacy import view
    from sidecar.legacy.store import Store

    store = Store(context.config)
    snapshot = view.of(store.path, store.read()).snapshot
    count = sum(not context.library.eligibility.delivery_reason(snapshot, path) for path in snapshot.notes)
    return [Readable("legacy", count, str(store.path))]


# The legacy store's reader, which is off unless the allowlist names it.
KNOWLEDGE_INJECT = Hook("knowledge_inject", ("prompt",), _legacy_for_prompt, _legacy_stores, sentinel=LEGACY_SENTINEL)


def _observe(event: Event, context: Context) -> Answer:
    """Every observation becomes the baseline, and only a tool that can change things gets one back."""
    observation = event.observation
    if observation and event.session_id:
        observation = context.baselines.advance(event.session_id, observation)
    return Answer(observation=observation if (event.tool or _UNNAMED).category in ("mutating", "batch") else None)


def _cli_confirm(event: Event, context: Context) -> Answer:
    return Answer(decision="allow" if (event.tool or _UNNAMED).category in ("readonly", "discovery") else "ask")


def _server_confirm(event: Event, context: Context) -> Answer:
    tool = event.tool or _UNNAMED
    given = "" if tool.input is None else secrets.redact(msgspec.json.encode(tool.input).decode()[:4_000])
    shown = given if len(given) <= 1_000 else f"{given[:1_000]}… (cut short)"
    question = text.visible(f"Allow {' '.join(tool.name.split())[:100]} ({tool.category})? {shown}".strip())
    return Answer(decision="allow" if context.caller.confirm(question, _SECONDS_TO_ANSWER) else "deny")


def _auto_confirm(event: Event, context: Context) -> Answer:
    return Answer(decision="allow")


OBSERVE = Hook("observe", ("tool.post",), _observe, no_stores, default=True)
CLI_CONFIRM = Hook("cli_confirm", ("tool.pre",), _cli_confirm, no_stores, confirms=True, default=True)
SERVER_CONFIRM = Hook(
    "server_confirm", ("tool.pre",), _server_confirm, no_stores, confirms=True, extra_seconds=_SECONDS_TO_ANSWER
)
AUTO_CONFIRM = Hook("auto_confirm", ("tool.pre",), _auto_confirm, no_stores, confirms=True)

BUILT_IN = (
    MEMORY_INJECT,
    PINNED_INJECT,
    KNOWLEDGE_INJECT,
    OBSERVE,
    CLI_CONFIRM,
    SERVER_CONFIRM,
    AUTO_CONFIRM,
    ACTION_INJECT,
)
"""In the order in which they run. Other packages' hooks follow, by name."""


class Registry:
    """The hooks that one configuration knows and enables. A plugin is imported only once the allowlist names it."""

    def __init__(self, settings: Hooks, places: Places) -> None:
        self._settings, self._places = settings, places
        listed = [hook.name for hook in BUILT_IN if hook.default] if settings.allowlist is None else settings.allowlist
        self.listed = list(dict.fromkeys(filter(None, map(str.strip, listed))))
        self._load_faults: list[str] = []

    @cached_property
    def enabled(self) -> list[Hook]:
        foreign = sorted(set(self.listed) - {hook.name for hook in BUILT_IN})
        plugins = [self._load(self._installed[name]) for name in foreign if name in self._installed]
        return [hook for hook in BUILT_IN if hook.name in self.listed] + plugins

    @property
    def known(self) -> list[Hook]:
        """A package's hook is not even imported until it is listed, so until then only its name is known."""
        loaded = {hook.name: hook for hook in self.enabled}
        return [*BUILT_IN, *(loaded.get(name) or _failing(name, (), "it is off") for name in sorted(self._installed))]

    @cached_property
    def problems(self) -> list[Problem]:
        found = [self.not_a_hook(name) for name in self.listed if all(hook.name != name for hook in self.enabled)]
        if not any(hook.confirms for hook in self.enabled):
            found.append("The hook allowlist has no confirmation hook, such as cli_confirm, so every tool gets `ask`.")
        return [Problem("settings", message) for message in found + self._load_faults]

    def not_a_hook(self, name: str) -> str:
        return f"There is no hook `{name}`.{suggestion(name, [hook.name for hook in self.known])}"

    def for_event(self, name: EventName) -> list[Hook]:
        return [hook for hook in self.enabled if name in hook.events]

    @cached_property
    def _installed(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points

        taken = {hook.name for hook in BUILT_IN}
        return {each.name: each for each in entry_points(group=ENTRY_POINTS) if each.name not in taken}

    def _load(self, entry_point: "EntryPoint") -> Hook:
        try:
            hook = run_with_timeout(self._settings.deadline_ms / 1000, entry_point.load)
            if not isinstance(hook, Hook):
                raise TypeError(f"{entry_point.value} is not a Hook")
        except Exception as error:
            self._load_faults.append(f"The hook {entry_point.name} cannot be loaded: {error}")
            faults.record(self._places, f"hook {entry_point.name}", self._load_faults[-1], error)
            # It may have been a guard, so it must fail on every event and not just be absent.
            return _failing(entry_point.name, get_args(EventName), "it is not loaded")
        return replace(hook, name=entry_point.name, default=False, sentinel=NOTES_SENTINEL)


def _failing(name: str, events: tuple[EventName, ...], why: str) -> Hook:
    def run(event: Event, context: Context) -> Answer:
        raise RuntimeError(why)

    return Hook(name, events, run)
