"""The hook that leads into past sessions and commits. Nobody has reviewed them, so it never delivers one."""

import json
import logging
import time
from functools import partial
from typing import TYPE_CHECKING

from sidecar.caller import run_with_timeout
from sidecar.errors import Refusal
from sidecar.history.archive import id_of
from sidecar.history.records import Commit, Session
from sidecar.hooks.hook import Answer, Context, Event, Hook, Lead, Readable
from sidecar.hooks.leads import MOST_CHARS
from sidecar.index.fulltext import Damaged
from sidecar.text import UNSEEN

if TYPE_CHECKING:
    from sidecar.history.leads import Leads
    from sidecar.index.vocabulary import Weights

_log = logging.getLogger(__name__)
_MOST_SECONDS = 0.5
"""Far longer than it takes, and short enough that the notes still reach an agent in time."""


def _applies(event: Event, context: Context) -> bool:
    """Whether the event takes a lead and history is on. Of tool calls, only one that failed does."""
    has_failed = event.tool is not None and event.tool.ok is False and bool(event.tool.output)
    if not (event.leads and event.takes_context) or (event.name == "tool.post" and not has_failed):
        return False
    return context.archive is not None and context.archive.exists()


def _run(event: Event, context: Context) -> Answer:
    """Give the event's leads, or none if history is broken, half-built or slow. The next sync mends it."""
    from sidecar.history.leads import Leads

    assert context.archive
    is_trusted = context.config.trusted or not context.config.workspace  # with no sidecar.toml, the sync was the grant
    past = Leads(context.archive, session_id=event.session_id, transcript=event.transcript, is_trusted=is_trusted)
    if event.name == "session.start":
        find = partial(_at_start, past)
    elif event.name == "prompt":
        find = partial(_at_prompt, past, event, context.library.weights)
    else:
        find = partial(_after_failure, past, event, context.library.weights)
    try:
        return Answer(leads=run_with_timeout(_MOST_SECONDS, find))
    except (Damaged, Refusal, OSError) as error:
        _log.debug("History gives no lead: %r", error)
        return Answer()


def _at_start(past: "Leads") -> list[Lead]:
    from sidecar.history.search import title_of

    session = past.last_session()
    return [_lead_to(session, title_of(session), "the last session")] if session else []


def _at_prompt(past: "Leads", event: Event, weights: "Weights") -> list[Lead]:
    hits = past.for_prompt(event.prompt, weights, event.leads)
    return [_lead_to(hit.record, hit.snippet) for hit in hits]


def _after_failure(past: "Leads", event: Event, weights: "Weights") -> list[Lead]:
    assert event.tool
    found = past.for_failure(event.tool.output, weights)
    if not found:
        return []
    session, exchange = found
    return [_lead_to(session, exchange.typed or exchange.said, "it met this error")]


def _lead_to(record: Session | Commit, words: str, why: str = "") -> Lead:
    """Return a lead that quotes as many of the words as its line has room for."""
    id = id_of(record)
    day = time.strftime("%Y-%m-%d", time.gmtime(min(max(record.at, 0), time.time())))
    opening = f"Unreviewed {'commit' if isinstance(record, Commit) else 'session'} of {day}: "
    how = f"sidecar history show {id}"
    room = MOST_CHARS - len(f"{opening} ({why}) | {how}")
    source = record.hash if isinstance(record, Commit) else record.source
    return Lead(ref=id, about=opening + _quoted(words, room), why=why, how=how, source=source)


def _quoted(words: str, room: int) -> str:
    """Return the words in quotation marks that they cannot close, with no tag, in at most `room` characters."""
    whole = " ".join(UNSEEN.sub("", words[: 4 * room]).split())
    length = room
    while True:
        shown = whole if len(whole) <= length else f"{whole[:length].rstrip()}…"
        quoted = json.dumps(shown, ensure_ascii=False).replace("<", "&lt;").replace(">", "&gt;")
        if len(quoted) <= room or length <= 0:
            return quoted
        length -= 1


def _stores(context: Context) -> list[Readable]:
    """Return the repository's history, with how many sessions and commits it holds. It is closed while it is off."""
    archive = context.archive
    if not (archive and archive.exists()):
        return [Readable(store="history", notes=0, open=False)]
    catalog = archive.catalog()
    return [Readable(store="history", notes=len(catalog.sessions) + catalog.commit_count, path=str(archive.folder))]


HISTORY_LEADS = Hook(
    name="history_leads",
    events=("session.start", "prompt", "tool.post"),
    run=_run,
    stores=_stores,
    default=True,
    applies=_applies,
)
