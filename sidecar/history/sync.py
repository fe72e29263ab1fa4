"""Turning history on, bringing it up to date, repairing it, and turning it off."""

import os
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from sidecar import __version__, files, text
from sidecar.caller import Caller
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.history import index, strangers
from sidecar.history.archive import Archive, Visit, mark_of
from sidecar.history.commits import Branch
from sidecar.history.consent import Consent, Scope
from sidecar.history.keeper import Keeper, keeping
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.parser import Source
from sidecar.history.transcripts.reading import SkippedInput, read_session
from sidecar.record import Record

_TRANSCRIPTS_PER_SAVE = 100
_COMMITS_PER_SAVE = 25_000
_REPAIR_WAIT = 5.0


class HistorySynced(Record):
    """What history holds after a sync, and what could not be read."""

    sessions: int
    commits: int
    skipped: list[SkippedInput]


def sync(config: Config, consent: Consent, paths: Sequence[str], caller: Caller) -> HistorySynced:
    """Turn history on for these transcripts, or with none for the repository's own, and bring it up to date."""
    with keeping(Archive.of(config)) as keeper:
        consent.allow_keeping(paths)
        keeper.archive.on_file.touch(0o600)
        wanted = sources.named(config, paths) if paths else _sources_in(config, consent.keeping)
        return _bring_up_to_date(keeper, config, wanted, caller)


def sync_if_on(config: Config, consent: Consent, caller: Caller, wait: float) -> None:
    """Bring history up to date if it is on. It raises a `locked` refusal after waiting so long for another writer."""
    archive = Archive.of(config)
    if not archive.exists():
        return
    with keeping(archive, wait) as keeper:
        if archive.exists() and consent.may_keep:  # it may have been turned off before the lock was won
            _bring_up_to_date(keeper, config, _sources_in(config, consent.keeping), caller)


def repair(config: Config, consent: Consent, caller: Caller, *, from_scratch: bool = False) -> None:
    """Make the index hold what the archive does. Transcripts and git are read only if the archive has lost a file."""
    archive = Archive.of(config)
    with keeping(archive, _REPAIR_WAIT) as keeper:
        archive.require()
        if from_scratch:
            index.discard(archive)
        if keeper.damaged:
            _bring_up_to_date(keeper, config, _sources_in(config, consent.keeping), caller)
        else:
            keeper.update_index(caller)


def expire(archive: Archive) -> None:
    """Remove the sessions that are too old, unless another writer is at work. The next sync or search indexes anew."""
    if any(archive.has_expired(listing.at) for listing in archive.catalog().sessions.values()):
        with keeping(archive, timeout=0):
            pass  # settling removes them


def forget(archive: Archive, ids: Sequence[str], caller: Caller) -> int:
    """Remove sessions and commits for good, and return how many. If an id names nothing, nothing is removed."""
    archive.require()
    with keeping(archive) as keeper:
        records = set(map(archive.get, ids))
        keeper.forget(records)
        keeper.update_index(caller)
    return len(records)


def turn_off(archive: Archive, consent: Consent) -> int:
    """Delete all that is kept and withdraw the consent, and return how many sessions and commits there were.

    The marks of what was forgotten stay, so that it stays forgotten if history is turned on again.
    """
    consent.withdraw_keeping()
    if not archive.folder.exists():
        return 0
    with archive.locked():
        consent.withdraw_keeping()  # the sync that held the lock may have been a first one
        catalog = archive.catalog()
        files.remove(archive.on_file)
        index.discard(archive)
        for entry in set(archive.folder.iterdir()) - {archive.lock_file, archive.forgotten_folder}:
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    return len(catalog.counted_exchanges()) + catalog.commit_count


def _sources_in(config: Config, scope: Scope) -> list[Source]:
    """Return the transcripts that a consent covers. One that an agent has deleted since is no fault."""
    found = sources.of_workspace(config) if scope.workspace else []
    found += sources.named(config, filter(os.path.exists, scope.paths))
    return list({source.name: source for source in found}.values())


def _bring_up_to_date(keeper: Keeper, config: Config, wanted: list[Source], caller: Caller) -> HistorySynced:
    skipped = []
    try:
        _read_commits(keeper, config, caller)  # first, since it tells which transcripts are a stranger's
    except Refusal as refusal:
        skipped.append(SkippedInput(reason=f"Its commits cannot be read. {refusal.message}", path=str(config.root)))
    skipped += _read_transcripts(keeper, wanted, caller)
    keeper.update_index(caller)
    for file in keeper.damaged:
        if file.parent == keeper.archive.sessions_folder and not file.exists():
            lost = "This session's copy in history was missing or damaged, and its transcript was not found."
            skipped.append(SkippedInput(reason=lost, path=str(file)))
    catalog = keeper.catalog
    return HistorySynced(sessions=len(catalog.counted_exchanges()), commits=catalog.commit_count, skipped=skipped)


def _read_transcripts(keeper: Keeper, wanted: list[Source], caller: Caller) -> list[SkippedInput]:
    """Keep the sessions of the transcripts that have changed, and return what could not be read of any of them."""
    visits = keeper.catalog.visits
    changed = []
    for source in wanted:
        visit = visits.get(mark_of(source.name))
        stamp = _stamp_of(source)
        if not visit or visit.stamp != stamp:
            changed.append((source, stamp))
    for done, (source, stamp) in enumerate(changed, 1):
        caller.checkpoint()
        visits[mark_of(source.name)] = _visit(keeper, source, stamp)
        if done % _TRANSCRIPTS_PER_SAVE == 0:
            keeper.save()
        caller.progress("Reading sessions", done, len(changed))
    return [
        SkippedInput(reason=reason, path=source.name)
        for source in wanted
        for reason in visits[mark_of(source.name)].problems
    ]


def _stamp_of(source: Source) -> str:
    """Return a text that changes whenever reading a transcript again could give something else."""
    is_readable = os.access(source.path, os.R_OK)
    return f"{source.stamp} {is_readable} {len(source.within)} {source.is_named} {__version__}"


def _visit(keeper: Keeper, source: Source, stamp: str) -> Visit:
    skipped: list[SkippedInput] = []
    session = read_session(source, skipped)
    problems = tuple(problem.reason for problem in skipped)
    if source.is_named and not session and not problems:
        return Visit(stamp=stamp, problems=("It holds no prompt that a person typed.",))
    if session and keeper.archive.has_expired(session.at):
        too_old = f"It is older than `history.keepDays`, which is {keeper.archive.keep_days:g}."
        return Visit(stamp=stamp, problems=(too_old,))
    if session and keeper.keep_session(session):
        return Visit(stamp=stamp, session=session.id, problems=problems)
    return Visit(stamp=stamp, problems=problems)


def _read_commits(keeper: Keeper, config: Config, caller: Caller) -> None:
    """Hold the commits of the branch here, and of those in the other worktrees that have synced."""
    checkout = git.checkout_of(config.root)
    archive = keeper.archive
    if not checkout:
        if strangers.of(archive) is None:
            strangers.update(archive, ())
        return
    stamps = keeper.catalog.branches
    here = text.whole(str(checkout))
    branches = {here: Branch(checkout, config.environ)}
    live = [folder for folder in stamps if folder == here or os.path.exists(Path(folder, ".git"))]
    knows_strangers = strangers.of(archive) is not None
    if stamps.get(here) == branches[here].stamp and len(live) == len(stamps) and knows_strangers:
        return
    branches |= {folder: Branch(Path(folder), config.environ) for folder in live if folder != here}
    new_stamps = {folder: branch.stamp for folder, branch in branches.items()}

    held = {commit.hash for commit in archive.commits()}
    changes = [branch.changes(held) for branch in branches.values()]
    added = list(dict.fromkeys(commit for change in changes for commit in change.added))
    keeper.change_commits(gone=held.intersection(*(change.gone for change in changes)))
    strangers.update(archive, branches.values())
    commits = branches[here].read(added)
    for done in range(0, len(added), _COMMITS_PER_SAVE):
        caller.checkpoint()
        caller.progress("Reading commits", done, len(added))
        keeper.change_commits(islice(commits, _COMMITS_PER_SAVE))
    if added:
        caller.progress("Reading commits", len(added), len(added))
    stamps.clear()
    stamps.update(new_stamps)
