"""Finds in kept sessions which leads the agent opened. It is done after each sync, while their receipts last."""

import re
from collections import defaultdict
from contextlib import suppress

from sidecar import clock
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.history.archive import Archive
from sidecar.history.records import Exchange, Session
from sidecar.notes.bundles import Bundles
from sidecar.state.counts import UnopenedLead
from sidecar.state.stores import State

_FILE_TIME_LAG = 2.0
"""Seconds by which a file's time may be behind the clock."""


def mark(config: Config, state: State, kept_since: float = 0) -> None:
    """Mark the leads that their own sessions opened. `kept_since` leaves out the sessions that were written before."""
    archive = Archive.of(config)
    session_ids = _ids_by_own_id(archive, kept_since) if archive.exists() else {}
    if not session_ids:
        return
    with suppress(Refusal):  # where the state cannot be used now, a later sync or report marks them
        leads_by_session = defaultdict(list)
        for lead in state.counts.unopened_leads():
            parent_id, _, _ = lead.session.partition("/")  # a subagent's id starts with its parent's
            for id in session_ids.get(parent_id, ()):
                leads_by_session[id].append(lead)
        bundles = Bundles(config)
        opened = []
        for id, leads in leads_by_session.items():
            if session := archive.session(id):
                opened += [lead for lead in leads if _was_opened(lead, _file_names(lead, bundles, config), session)]
        if opened:
            state.counts.mark_opened(opened)


def _ids_by_own_id(archive: Archive, kept_since: float) -> dict[str, list[str]]:
    """Return our ids for the sessions that were written since a time, by what their agents call them."""
    ids = defaultdict(list)
    for id, listing in archive.catalog().sessions.items():
        _, written_ns, _ = listing.stamp
        if written_ns / 1e9 >= kept_since - _FILE_TIME_LAG:
            for own_id in listing.own_ids:
                ids[own_id].append(id)
    return ids


def _file_names(lead: UnopenedLead, bundles: Bundles, config: Config) -> list[str]:
    """Return the names that a session may have for the file of a lead's note. A lead into history has none."""
    bundle = bundles.by_key.get(lead.bundle)
    if not bundle:
        return []
    file = bundle.root / lead.path
    roots = filter(None, (config.root, git.checkout_of(config.root)))
    return [file.as_posix(), *(file.relative_to(root).as_posix() for root in roots if file.is_relative_to(root))]


def _was_opened(lead: UnopenedLead, file_names: list[str], session: Session) -> bool:
    """Whether the agent then used the note's file, named it in a command, or ran `show` on the lead's ref."""
    for exchange in _exchanges_from(session, clock.parse_time(lead.at) or 0):
        if any(name in exchange.files for name in file_names):
            return True
        if any(_opens(command, lead.ref, file_names) for command in exchange.commands):
            return True
    return False


def _exchanges_from(session: Session, at: float) -> tuple[Exchange, ...]:
    """Return the exchange that was under way at a time, and all later ones."""
    begun = sum(exchange.at <= at for exchange in session.exchanges)
    return session.exchanges[max(begun - 1, 0) :]


def _opens(command: str, ref: str, file_names: list[str]) -> bool:
    ways = [rf"(?:\.\.?/)*{re.escape(name)}" for name in file_names if name in command]
    if ref in command:
        ways.append(rf"""show\s+['"]?{re.escape(ref)}""")
    return any(re.search(rf"(?<![\w./-]){way}(?![\w./-])", command) for way in ways)
