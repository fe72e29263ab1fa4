"""Gathers this machine's counts from its state, and tells the team's bundles from the personal ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime

from sidecar import clock, files
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.errors import Refusal
from sidecar.learn.corrections import corrections_of
from sidecar.notes import refs
from sidecar.notes.bundles import Bundle
from sidecar.report.counts import FORMAT, VERSION, BundleCounts, CountsFile, Mark, Tally, monday_of
from sidecar.review.queue import Queue
from sidecar.state.counts import Sum


def is_the_teams(bundle: Bundle, queue: Queue) -> bool:
    """Whether teammates have this bundle too: it is in a team's queue, or it comes with a clone of the workspace."""
    config = queue.config
    if bundle.key in queue.store.shared_ids:
        return True
    if bundle.name not in config.workspace_bundles:
        return False
    if bundle.upstream:
        return True
    return bundle.location.is_relative_to(config.root) and not _is_ignored_by_git(bundle, config)


def _is_ignored_by_git(bundle: Bundle, config: Config) -> bool:
    try:
        Repository(config.root, config.environ).run("check-ignore", "--quiet", str(bundle.location))
    except Refusal:  # git fails for a path that it does not ignore, and outside a repository
        return False
    return True


def gather(queue: Queue, bundles: Iterable[Bundle]) -> CountsFile:
    """Return the counts of these bundles, and of what this workspace was given from no bundle."""
    sections = [_from_no_bundle(queue), *(_of_bundle(queue, bundle) for bundle in bundles)]
    return CountsFile(
        format=FORMAT,
        version=VERSION,
        machine=queue.state.counts.pseudonym(""),
        written_at=datetime.fromtimestamp(queue.now(), UTC),
        bundles=[section for section in sections if section.weeks or section.marks],
    )


def _from_no_bundle(queue: Queue) -> BundleCounts:
    source = queue.state.counts.pseudonym(f"workspace {git.identity(queue.config.root)}")
    return BundleCounts(source=source, name="", weeks=_weeks(queue, ""), notes={}, marks=[])


def _of_bundle(queue: Queue, bundle: Bundle) -> BundleCounts:
    weeks = _weeks(queue, bundle.key)
    notes = defaultdict[str, Tally](Tally)
    for row in queue.state.counts.sums(bundle.key, "", by="path"):
        notes[refs.name_of(row.key)] += _tally(row)
    for corrections in corrections_of(queue, bundle):
        typings = [(at, Tally(typed_before=1)) for at in corrections.before]
        typings += [(at, Tally(typed_since=1)) for at in corrections.since]
        for at, tally in typings:
            notes[refs.name_of(corrections.path)] += tally
            weeks[monday_of(_day(at, queue.now()))] += tally
    return BundleCounts(
        source=queue.state.counts.pseudonym(bundle.key),
        name=bundle.name,
        id=queue.settings.bundles[bundle.name].id,
        weeks=weeks,
        notes=notes,
        marks=list(_marks(queue, bundle)),
    )


def _weeks(queue: Queue, bundle_key: str) -> defaultdict[date, Tally]:
    weeks = defaultdict[date, Tally](Tally)
    for row in queue.state.counts.sums(bundle_key, git.identity(queue.config.root), by="day"):
        weeks[monday_of(date.fromisoformat(row.key))] += _tally(row)
    return weeks


def _marks(queue: Queue, bundle: Bundle) -> Iterator[Mark]:
    """Yield a bundle's disputes, settled or not, and its marks of "not relevant"."""
    now = queue.now()
    complaints = [rating for rating in queue.store.feedback(bundle.key) if rating.signal == "negative"]
    # A move copies a complaint to the note's new path, and here the copy takes the place of the original.
    for at, path in {rating.at: rating.path for rating in complaints}.items():
        yield Mark(id=files.folder_name(at), kind="dispute", note=refs.name_of(path), day=_day(at, now))
    for number, path, at in queue.state.counts.misfires(bundle.key):
        id = files.folder_name(f"{at} {number}")
        yield Mark(id=id, kind="irrelevant", note=refs.name_of(path), day=_day(at, now))


def _tally(row: Sum) -> Tally:
    return Tally(stopped=row.stopped, delivered=row.delivered, leads=row.leads, opened=row.opened, chars=row.chars)


def _day(at: str, now: float) -> date:
    """Return the day of a timestamp. A transcript's may be missing or yet to come, and then it is today."""
    return datetime.fromtimestamp(min(clock.parse_time(at) or now, now), UTC).date()
