"""The method that writes the report's page, or this machine's counts for a team's page."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

from sidecar import text
from sidecar.api import health
from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git
from sidecar.errors import InvalidParams, Refusal
from sidecar.history import opened_leads
from sidecar.history.archive import Archive
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.report import counts, findings, gathering, totals
from sidecar.report.counts import CountsFile
from sidecar.report.findings import KnownNote, Situation
from sidecar.review import unshared

_DEFAULT_PAGE = "sidecar-report.html"


class ReportParams(Record):
    out: Annotated[str | None, doc(f"Write the page to this file, and not to {_DEFAULT_PAGE}.")] = None
    counts: Annotated[str | None, doc("Write this machine's counts to this file, for a team's page.")] = None
    count_files: Annotated[tuple[str, ...], doc("Files of counts to add to this machine's, on the page.")] = ()


class Reported(Record):
    path: Annotated[str, doc("The file that was written.")]
    summary: Annotated[list[str], doc("The sentences with which the page opens. A file of counts has none.")]
    warnings: tuple[str, ...] = ()


def write_report(service: Service, params: ReportParams, caller: Caller) -> Reported:
    """Write one HTML page of what the notes did and cost, by week and by note, and what to do next.

    For a team, each person writes their counts to a file, and the page adds up any number of those. Such a file holds
    no prompt, search term, personal note or home path.
    """
    if not params.counts:
        return _write_page(service, params.out or _DEFAULT_PAGE, params.count_files, caller)
    if params.out or params.count_files:
        raise InvalidParams("Give either `out`, with any files of counts after it, or `counts` alone.")
    return _write_counts(service, params.counts)


def _write_counts(service: Service, file_name: str) -> Reported:
    _, own, warnings = _own_counts(service, for_team=True)
    path = _target(service, file_name, "this machine's counts", lambda file: _holds_counts_of(own.machine, file))
    _write(path, counts.encode(own))
    return Reported(path=str(path), summary=[], warnings=tuple(warnings))


def _write_page(service: Service, file_name: str, count_files: tuple[str, ...], caller: Caller) -> Reported:
    from sidecar.report import page

    path = _target(service, file_name, "an earlier report", page.is_report)
    others = {file: counts.read(file) for file in map(service.config.path, count_files)}
    bundles, own, warnings = _own_counts(service, for_team=bool(others))
    situation = _situation(service, bundles, caller)
    ids = {bundle.name: service.settings.bundles[bundle.name].id for bundle in bundles}
    names_by_id = {id: name for name, id in ids.items() if id}
    for file, theirs in others.items():
        their_refs = totals.refs_in(theirs, names_by_id)
        if their_refs and their_refs.isdisjoint(situation.notes):
            warnings.append(f"No note that {file.name} counts is here. It is added, but may be of another project.")
    stale_since = {ref: _last_change(service, sources) for ref, sources in situation.stale.items()}
    summed = totals.add_up(own, list(others.values()), names_by_id, stale_since)
    project = git.home_of(service.config.root).name
    _write(path, page.render(project, summed, situation, warnings).encode(errors="replace"))
    return Reported(path=str(path), summary=findings.summary(summed, situation), warnings=tuple(warnings))


def _target(service: Service, file_name: str, replaceable: str, may_replace: Callable[[Path], bool]) -> Path:
    """Return the file to write. An agent may call this method unasked, so it replaces only what it wrote itself."""
    if file_name == "-":
        raise InvalidParams("A report and its counts are written to a file, so name one in place of `-`.")
    path = service.config.path(file_name)
    if note := service.bundles.holding(str(path)):
        raise Refusal("refused", f"{path} would be the note {note.ref}.", "Name another file.")
    has_content = os.path.isfile(path) and path.stat().st_size > 0
    if has_content and not may_replace(path):
        raise Refusal("refused", f"{path} exists, and is not {replaceable}.", "Name another file, or delete that one.")
    return path


def _holds_counts_of(machine: str, file: Path) -> bool:
    """Whether a file holds a machine's counts, or none, as before the machine had a lasting pseudonym."""
    try:
        held = counts.read(file)
    except Refusal:
        return False
    return held.machine == machine or not held.bundles


def _own_counts(service: Service, *, for_team: bool) -> tuple[list[Bundle], CountsFile, list[str]]:
    """Return the bundles that are counted, this machine's counts of them, and warnings of what those leave out."""
    bundles = list(service.bundles.by_key.values())
    warnings = []
    if not service.settings.receipts.enabled:
        warnings.append("Receipts are off on this machine, so its deliveries and leads are not being counted.")
    if for_team:
        personal = [bundle for bundle in bundles if not gathering.is_the_teams(bundle, service.queue)]
        bundles = [bundle for bundle in bundles if bundle not in personal]
        if personal:
            warnings.append(f"A team's counts leave out this machine's {text.count(len(personal), 'personal bundle')}.")
    opened_leads.mark(service.config, service.state)
    return bundles, gathering.gather(service.queue, bundles), warnings


def _situation(service: Service, bundles: list[Bundle], caller: Caller) -> Situation:
    """Return how these bundles, and the work that waits on this machine, stand today."""
    service.queue.catch_up(bundles)
    notes = {}
    doubts = []
    for bundle in bundles:
        doubts += health.doubts(service, health.DoubtsParams(bundle.name), caller).notes
        snapshot = service.library.snapshot(bundle)
        for path in snapshot.notes:
            notes[bundle.ref(path)] = KnownNote(title=snapshot.title(path), is_writable=bundle.writable)
    return Situation(
        today=_day(service.now()),
        notes=notes,
        disputed=[doubt.ref for doubt in doubts if doubt.complaints],
        stale={doubt.ref: doubt.changed_sources for doubt in doubts if doubt.changed_sources},
        pending=service.queue.count_pending(),
        unshared=unshared.reminder(service.library, service.state),
        is_history_on=Archive.of(service.config).exists(),
    )


def _last_change(service: Service, sources: list[str]) -> date:
    """Return the day on which the latest of some sources was changed, or today if they are gone."""
    now = service.now()
    times = []
    for source in sources:
        with suppress(OSError, ValueError):
            times.append(os.path.getmtime(service.config.root / source))
    return _day(min(max(times, default=now), now))


def _day(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
