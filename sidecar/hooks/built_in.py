"""The hooks that come with the sidecar, and the order in which they run."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sidecar import text
from sidecar.hooks.decisions import strictest, strictness
from sidecar.hooks.history import HISTORY_LEADS
from sidecar.hooks.hook import (
    LEGACY_SENTINEL,
    Answer,
    Context,
    Event,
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
from sidecar.notes.note import Guard
from sidecar.notes.reasons import Reason
from sidecar.recall import gate
from sidecar.recall.prompt import Prompt

if TYPE_CHECKING:
    from sidecar.actions.lookup import MatchedNote

_SECONDS_TO_ANSWER = 25
"""How long a person has to answer `server_confirm`."""
_LEADS_IN_REACH = 3
"""The gate always looks at least this far past its limit."""
_UNNAMED_TOOL = Tool("a tool")
_CHANGING_CATEGORIES = ("mutating", "batch")
_MOST_INPUT_CHARS_READ = 4_000
"""More of a tool's input is searched for credentials than is shown, so that the cut leaves no half of one."""
_MOST_INPUT_CHARS_SHOWN = 1_000
_MOST_TOOL_NAME_CHARS = 100


def _for_prompt(event: Event, context: Context) -> Answer:
    """Offer the notes that the gate finds for the prompt, with leads to those that are not delivered."""
    library = context.library
    snapshots = library.snapshots(event.bundle)
    prompt = event.prepared or Prompt(library, event.prompt, event.reply)
    wanted = event.limit + max(event.leads - _LEADS_IN_REACH, 0)
    candidates = gate.candidates(library, snapshots, prompt, wanted, event.files, partial(is_loaded, event))
    passed = [place for place, candidate in enumerate(candidates) if not candidate.reason]
    for place in passed[event.limit :]:
        candidates[place] = replace(candidates[place], reason=Reason.OVER_LIMIT)
    offers = [
        with_doubts(context, candidate.description.snapshot, offer_of(candidate, event), candidate.is_disputed)
        for candidate in candidates
    ]
    return Answer(
        offers=offers,
        warnings=library.warnings(event.bundle),
        notices=library.notices(event.bundle),
        leads=to_notes(MEMORY_INJECT, candidates, offers, event, context) if event.leads else (),
    )


def _pinned(event: Event, context: Context) -> Answer:
    """Offer each pinned note whole: in the order of their names, or the most useful first if not all have room."""
    library = context.library
    offers = []
    ranks = {}
    for snapshot in library.snapshots(event.bundle):
        for path in snapshot.pinned_paths():
            if section := snapshot.reader.section(path, 0):
                offer = pinned_offer(snapshot, section, event, context)
                offers.append(with_doubts(context, snapshot, offer))
                ranks[offer.ref] = _pin_rank(context, snapshot, path, offer)
    if not has_room_for_all(PINNED_INJECT, offers, event):
        offers.sort(key=lambda offer: ranks[offer.ref])
    return Answer(offers=offers, warnings=library.warnings(event.bundle), notices=library.notices(event.bundle))


def _pin_rank(context: Context, snapshot: Snapshot, path: str, offer: Offer) -> tuple[bool, float, int]:
    """Return a sort key that puts guards first, then the better rated, then the shorter."""
    facts = snapshot.facts.get(path)
    is_guard = bool(facts and facts.guard)
    rating = context.library.ratings.of(snapshot).factors.get(path, 1)
    return not is_guard, -rating, len(offer.text)


def _trigger_paths(snapshot: Snapshot) -> list[str]:
    """Return the paths of the notes that name commands or files."""
    return [path for path, facts in snapshot.facts.items() if facts.commands or facts.paths]


def _all_paths(snapshot: Snapshot) -> Iterable[str]:
    return snapshot.notes


def _readable_bundles(context: Context, paths_in: Callable[[Snapshot], Iterable[str]]) -> list[Readable]:
    """Return each bundle as a store that a hook reads, counting the deliverable notes among `paths_in` it."""
    stores = []
    for snapshot in context.library.snapshots():
        bundle = snapshot.bundle
        count = _count_deliverable(context, snapshot, paths_in(snapshot))
        is_open = bundle.trusted and not bundle.explicit
        stores.append(Readable(store=bundle.name, notes=count, path=str(bundle.location), open=is_open))
    return stores


def _count_deliverable(context: Context, snapshot: Snapshot, paths: Iterable[str]) -> int:
    return sum(not context.library.eligibility.delivery_reason(snapshot, path) for path in paths)


def _for_action(event: Event, context: Context) -> Answer:
    """Offer the notes that name a tool call's command or files, the strictest guard first, and decide as it does."""
    tool = event.tool or _UNNAMED_TOOL
    if not (tool.command or tool.files):
        return Answer()
    from sidecar.actions import lookup
    from sidecar.actions.matching import Action

    root = str(context.config.root)
    action = Action(
        command=tool.command or "",
        files=tool.files,
        writes=tool.category in _CHANGING_CATEGORIES,
        cwd=event.cwd or root,
        root=root,
        folder=tool.folder,
    )
    offers = []
    for matched in lookup.notes_naming(context.library, action, event.bundle):
        guard = _guard_in_force(matched, event)
        if guard or event.takes_context:
            offers.append(with_doubts(context, matched.snapshot, action_offer(matched, guard, event, context)))
    offers.sort(key=lambda offer: (-strictness(offer.guard), offer.ref))
    return Answer(offers=offers, decision=strictest(offer.guard for offer in offers))


def _guard_in_force(matched: "MatchedNote", event: Event) -> Guard | None:
    """Return the note's guard if it holds for this event. That of a note which may not be delivered never does."""
    if event.name != "tool.pre" or matched.reason or not matched.is_guarded:
        return None
    return matched.note.facts.guard


def _legacy_for_prompt(event: Event, context: Context) -> Answer:
    """Offer the entries of the legacy store that the gate finds for the prompt."""
    from sidecar.legacy import view
    from sidecar.legacy.store import Store, is_fixture

    if event.bundle:
        return Answer()
    store = Store(context.config)
    data = store.read()
    if not data:
        return Answer()
    weights = context.library.weights
    rows = view.of(store.path, data)
    prompt = Prompt(context.library, event.prompt, event.reply)
    offers = []
    for candidate in gate.candidates(context.library, [rows.snapshot], prompt, event.limit):
        entry = rows.entries[candidate.description.section.path]
        offer = replace(
            offer_of(candidate, event),
            ref=f"legacy//{entry['id']}",
            is_current=lambda: store.read().startswith(data),
            source=None,
            withheld=Reason.TOO_GENERIC if is_fixture(entry, weights) else candidate.reason,
        )
        offers.append(offer)
    return Answer(offers=offers)


def _legacy_stores(context: Context) -> list[Readable]:
    from sidecar.legacy import view
    from sidecar.legacy.store import Store

    store = Store(context.config)
    snapshot = view.of(store.path, store.read()).snapshot
    count = _count_deliverable(context, snapshot, snapshot.notes)
    return [Readable(store="legacy", notes=count, path=str(store.path))]


def _observe(event: Event, context: Context) -> Answer:
    """Make the observation its session's baseline. Only a tool that can change things gets one back."""
    observation = event.observation
    if observation and event.session_id:
        observation = context.baselines.advance(event.session_id, observation)
    tool = event.tool or _UNNAMED_TOOL
    return Answer(observation=observation if tool.category in _CHANGING_CATEGORIES else None)


def _cli_confirm(event: Event, context: Context) -> Answer:
    """Allow a tool that changes nothing, and leave any other to the runtime's own prompt."""
    tool = event.tool or _UNNAMED_TOOL
    return Answer(decision="allow" if tool.category in ("readonly", "discovery") else "ask")


def _server_confirm(event: Event, context: Context) -> Answer:
    """Ask the connected client. Anything but a yes in time denies the call."""
    is_allowed = context.caller.confirm(_question_about(event.tool or _UNNAMED_TOOL), _SECONDS_TO_ANSWER)
    return Answer(decision="allow" if is_allowed else "deny")


def _question_about(tool: Tool) -> str:
    """Return the question that a person is asked about a call, with credentials taken out of its input."""
    name = " ".join(tool.name.split())[:_MOST_TOOL_NAME_CHARS]
    shown_input = ""
    if tool.input is not None:
        shown_input = secrets.redact(msgspec.json.encode(tool.input).decode()[:_MOST_INPUT_CHARS_READ])
    if len(shown_input) > _MOST_INPUT_CHARS_SHOWN:
        shown_input = f"{shown_input[:_MOST_INPUT_CHARS_SHOWN]}… (cut short)"
    return text.visible(f"Allow {name} ({tool.category})? {shown_input}".strip())


def _auto_confirm(event: Event, context: Context) -> Answer:
    return Answer(decision="allow")


MEMORY_INJECT = Hook(
    name="memory_inject",
    events=("prompt",),
    run=_for_prompt,
    stores=partial(_readable_bundles, paths_in=_all_paths),
    default=True,
)
PINNED_INJECT = Hook(
    name="pinned_inject",
    events=("session.start",),
    run=_pinned,
    stores=partial(_readable_bundles, paths_in=Snapshot.pinned_paths),
    default=True,
)
KNOWLEDGE_INJECT = Hook(
    name="knowledge_inject",
    events=("prompt",),
    run=_legacy_for_prompt,
    stores=_legacy_stores,
    sentinel=LEGACY_SENTINEL,
)
"""The legacy store's reader, which is off unless the allowlist names it."""
OBSERVE = Hook(
    name="observe",
    events=("tool.post",),
    run=_observe,
    stores=no_stores,
    default=True,
)
CLI_CONFIRM = Hook(
    name="cli_confirm",
    events=("tool.pre",),
    run=_cli_confirm,
    stores=no_stores,
    confirms=True,
    default=True,
)
SERVER_CONFIRM = Hook(
    name="server_confirm",
    events=("tool.pre",),
    run=_server_confirm,
    stores=no_stores,
    confirms=True,
    extra_seconds=_SECONDS_TO_ANSWER,
)
AUTO_CONFIRM = Hook(
    name="auto_confirm",
    events=("tool.pre",),
    run=_auto_confirm,
    stores=no_stores,
    confirms=True,
)
ACTION_INJECT = Hook(
    name="action_inject",
    events=("tool.pre", "tool.post"),
    run=_for_action,
    stores=partial(_readable_bundles, paths_in=_trigger_paths),
    default=True,
)

BUILT_IN = (
    MEMORY_INJECT,
    PINNED_INJECT,
    KNOWLEDGE_INJECT,
    OBSERVE,
    CLI_CONFIRM,
    SERVER_CONFIRM,
    AUTO_CONFIRM,
    ACTION_INJECT,
    HISTORY_LEADS,
)
"""In the order in which they run. Other packages' hooks follow, by name."""
