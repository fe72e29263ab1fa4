"""The stored proposals of the configured bundles, and how an `id` picks one."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sidecar import clock, locks
from sidecar.config.load import Config
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import refs, secrets
from sidecar.notes.bundles import Bundle, Bundles, paths_for
from sidecar.notes.scan import scan
from sidecar.review.writer import BundleWriter
from sidecar.state import origins
from sidecar.state.queue import ProposalFilter, Review, Status, StoredEvent, StoredProposal, Transition
from sidecar.state.stores import State


class Queue:
    """The proposals of the configured bundles, for the functions that make and decide them.

    It finds proposals, locks their bundles and builds transitions. `store` keeps them, and `writer` changes files.
    """

    def __init__(self, config: Config, bundles: Bundles, state: State, writer: BundleWriter, now: clock.Clock):
        self.config = config
        self.settings = config.settings
        self.bundles = bundles
        self.state = state
        self.writer = writer
        self.now = now
        self.store = state.queue

    def timestamp(self) -> str:
        return clock.timestamp(self.now())

    def bundle_of(self, proposal: StoredProposal) -> Bundle:
        """Return a proposal's bundle in the caller's checkout, whichever worktree the proposal was made in."""
        return self.bundles.by_key[proposal.bundle]

    def find(self, bundles: Iterable[Bundle], **filters: Any) -> list[StoredProposal]:
        """Return the proposals of these bundles, oldest first. `filters` are the fields of `ProposalFilter`."""
        return self.store.proposals({bundle.key for bundle in bundles}, ProposalFilter(**filters))

    def count_pending(self) -> int:
        return self.store.count_pending(self.bundles.by_key)

    def blob(self, hash: str | None) -> bytes | None:
        """Return the stored bytes that have this hash. None stands for no file."""
        return None if hash is None else self.store.content(hash)

    def catch_up(self, bundles: Iterable[Bundle]) -> None:
        """Settle crashed writes, close what was merged and expire what is overdue.

        Every reader of the queue starts here. It never waits. If another holds the lock, that one has settled the
        writes. Where nothing can be written, reading goes on.
        """
        for bundle in bundles:
            self.close_exported(bundle)
            if self.state.journal.unfinished(bundle.key) or self._overdue(bundle):
                with suppress(Refusal, OSError), self.writer.locked(bundle, timeout=0):  # locking settles them
                    self._expire_overdue(bundle)

    def close_exported(self, bundle: Bundle) -> None:
        """Record as accepted what this machine exported and has since been merged. It waits for no lock."""
        if self.state.exports.of_bundle(bundle.key):
            with suppress(Refusal, OSError):
                self.close_merged(bundle, only_exported=True, timeout=0)

    def close_merged(self, bundle: Bundle, *, only_exported: bool, timeout: float = locks.LONGEST_WAIT) -> int:
        """Record as accepted the pending proposals that have reached the bundle through git. Return their number."""
        from sidecar.review import branches

        exported = self.state.exports.of_bundle(bundle.key)
        pending = {proposal.id: proposal for proposal in self.pending_note_changes([bundle])}
        candidates = [
            branches.Candidate(
                id=id,
                path=proposal.path,
                before=self.blob(proposal.base_hash),
                after=self.blob(proposal.content_hash),
                branch=exported.get(id),
            )
            for id, proposal in pending.items()
            if id in exported or not only_exported
        ]
        merged = branches.merged_ids(self.config, bundle, candidates)
        if merged:
            with self.writer.locked(bundle, timeout):
                for id in merged:
                    self.store.commit([self.deciding(pending[id], "accepted", "It was merged upstream.")])
                    self.state.exports.remove(id)
        return len(merged)

    def pending_note_changes(self, bundles: Iterable[Bundle]) -> list[StoredProposal]:
        """Return the pending proposals whose sides are a note's text, which those of a cue entry are not."""
        pending = self.find(bundles, statuses=["pending"])
        return [
            proposal for proposal in pending if not isinstance(origins.parse(proposal.origin), origins.CueEntryOrigin)
        ]

    @contextmanager
    def locked(self, bundles: Iterable[Bundle]) -> Iterator[None]:
        """Lock these bundles. Those that share the cue files are always locked together."""
        bundles = list(bundles)
        if any(bundle.cue_file for bundle in bundles):
            bundles += [bundle for bundle in self.bundles if bundle.cue_file]
        by_key = {bundle.key: bundle for bundle in bundles}
        with ExitStack() as held:
            for key in sorted(by_key):  # one order, so no deadlock
                held.enter_context(self.writer.locked(by_key[key]))
            yield

    @contextmanager
    def holding(self, id: str, actionable: Status) -> Iterator[StoredProposal]:
        """Yield the proposal that `id` picks, as it stands once its bundle is locked."""
        picked = self.pick(id, actionable)
        with self.locked([self.bundle_of(picked)]):
            yield self.reread(picked)

    def reread(self, proposal: StoredProposal) -> StoredProposal:
        """Return a proposal as it is stored now."""
        bundle = self.bundle_of(proposal)
        found = self.find([bundle], id_prefix=proposal.id)
        if not found:
            self.require_store([bundle])
            raise Refusal("not_found", f"Proposal {short(proposal)} is gone.")
        return found[0]

    def require_store(self, bundles: Iterable[Bundle]) -> None:
        """Refuse if any of these is in a team's queue that cannot be reached."""
        self.store.require_reachable(bundle.key for bundle in bundles)

    def deciding(
        self, proposal: StoredProposal, outcome: Status, reason: str = "", *, is_new: bool = False
    ) -> Transition:
        """Return the step from a proposal as it was read to its decision. Nothing is stored yet."""
        review = Review(outcome=outcome, reason=secrets.redact(reason), decided_at=self.timestamp())
        decided = replace(proposal, status=outcome, review=review)
        return Transition(
            proposal=decided,
            expected=None if is_new else proposal.status,
            event=self.event(f"proposal_{outcome}", decided),
        )

    def creating(self, proposal: StoredProposal, expected: Status | None = None) -> Transition:
        """Return the step that adds a proposal to a store."""
        event = self.event("proposal_created", proposal, proposal.reason)
        return Transition(proposal=proposal, expected=expected, event=event)

    def updating(self, proposal: StoredProposal) -> Transition:
        """Return the step that stores a changed proposal, which stays pending."""
        return Transition(proposal=proposal, expected="pending", event=self.event("proposal_updated", proposal))

    def event(self, type: str, proposal: StoredProposal, reason: str | None = None) -> StoredEvent:
        """Return the log's event about a proposal. For a decided one, the reason is that of its review."""
        if proposal.review:
            reason = proposal.review.reason
        details = {"proposalId": proposal.id, "generator": proposal.generator}
        if reason:
            details["reason"] = reason
        details |= self.store.distinguishing_details()
        return StoredEvent(type=type, at=self.timestamp(), bundle=proposal.bundle, path=proposal.path, details=details)

    def add(self, proposal: StoredProposal, *contents: bytes | None) -> None:
        """Store a new proposal with the bytes that it refers to."""
        self.store.commit([self.creating(proposal)], [data for data in contents if data is not None])

    def pick(self, id: str, actionable: Status | None = None) -> StoredProposal:
        """Return the proposal that a full id, a unique prefix of one, or a note's ref stands for.

        `actionable` is the status that the caller can act on, and proposals that have it come first.
        """
        id = id.strip()
        if not id:
            raise InvalidParams("The id is empty.")
        self.catch_up(self.bundles)
        if picked := self._matching(id, actionable):
            return picked
        if actionable in ("pending", "reverted"):
            of_note = self.for_ref(id)
            if of_note and of_note[-1].status == "accepted":
                return of_note[-1]  # an accept may be repeated, and a lost one redone, by ref too
        self.require_store(self.bundles)
        which = f"{actionable} proposal" if actionable else "proposal"
        raise Refusal("not_found", f"No {which} has the id or ref {id}.", "See them with: sidecar proposal list")

    def _matching(self, id: str, actionable: Status | None) -> StoredProposal | None:
        """Return an actionable proposal by prefix or by ref, or else the only one of any status with this prefix."""
        could_be_prefix = re.fullmatch(r"[0-9a-fA-F-]+", id)
        with_prefix = self.find(self.bundles, id_prefix=id.lower()) if could_be_prefix else []
        by_prefix = [proposal for proposal in with_prefix if actionable in (None, proposal.status)]
        if len(by_prefix) > 1:
            choices = ", ".join(proposal.id for proposal in by_prefix[:5])
            message = f"{len(by_prefix)} proposals start with {id}."
            raise Refusal("ambiguous", message, f"Give more of one of: {choices}")
        by_ref = self.for_ref(id, [actionable] if actionable else [])
        if by_prefix and by_ref and by_prefix[0] != by_ref[-1]:
            raise Refusal("ambiguous", f"{id} is both a note and the start of a proposal's id.", "Give a full id.")
        if by_prefix:
            return by_prefix[0]
        if by_ref:
            return by_ref[-1]
        return with_prefix[0] if len(with_prefix) == 1 else None

    def for_ref(self, ref: str, statuses: Collection[Status] = (), bundle: str | None = None) -> list[StoredProposal]:
        """Return the proposals for one note, oldest first. The note itself need not exist."""
        parsed = refs.parse(ref)
        by_bundle = {}
        for candidate in self.bundles.in_ref(parsed, bundle):
            if found := self.find([candidate], statuses=statuses, paths=paths_for(parsed, [candidate])):
                by_bundle[candidate.name] = found
        for name in (self.bundles.write_target_name, self.bundles.default_name):
            if name in by_bundle:
                return by_bundle[name]
        if len(by_bundle) > 1:
            choices = ", ".join(f"{name}//{parsed.name}" for name in by_bundle)
            raise Refusal("ambiguous", f"Several bundles have proposals for {ref}.", f"Name one of: {choices}")
        return next(iter(by_bundle.values()), [])

    def _overdue(self, bundle: Bundle) -> list[StoredProposal]:
        """Return the proposals that have been pending for too long. A retirement never expires."""
        oldest = clock.timestamp(self.now() - self.settings.proposals.expire_after_days * clock.DAY)
        return self.find([bundle], statuses=["pending"], queued_by=oldest, kinds=["create", "update"])

    def _expire_overdue(self, bundle: Bundle) -> None:
        if overdue := self._overdue(bundle):
            self.store.commit([self.deciding(proposal, "expired", "Nobody decided in time.") for proposal in overdue])


def short(proposal: StoredProposal) -> str:
    """Return the start of a proposal's id, by which people are told of it."""
    return proposal.id[:8]


def require(proposal: StoredProposal, status: Status, verb: str) -> None:
    """Refuse unless a proposal has this status. `verb` says what was to be done to it, such as "accepted"."""
    if proposal.status != status:
        can_reopen = status == "pending" and proposal.status in ("rejected", "expired")
        raise Refusal(
            "wrong_status",
            f"Proposal {short(proposal)} is {proposal.status}, and only one that is {status} can be {verb}.",
            f"Reopen it with: sidecar proposal reopen {proposal.id}" if can_reopen else None,
        )


def reconnect(queue: Queue, bundle: Bundle, old_folder: Path) -> None:
    """Give a bundle that was moved the proposals, feedback and log that are stored under its old folder."""
    with queue.locked([bundle]):
        unused_keys = [key for key in queue.state.bundle_keys() if key not in queue.bundles.by_key]
        matching = [key for key in unused_keys if folder_of(key) == old_folder]
        if not matching:
            lost = ", ".join(str(folder_of(key)) for key in unused_keys if not folder_of(key).exists())
            hint = f"These folders have a history and are gone: {lost}" if lost else None
            raise Refusal("not_found", f"No history waits under {old_folder}.", hint)
        if old_folder != bundle.root and scan(old_folder).stamps:
            raise Refusal("conflict", f"{old_folder} still holds notes, so the history is still its own.")
        for key in matching:
            queue.state.rekey_bundle(key, bundle.key, str(bundle.root))
        details = {"reason": f"from {old_folder}"}
        now = queue.timestamp()
        queue.store.log(StoredEvent(type="bundle_reconnected", at=now, bundle=bundle.key, path=None, details=details))


def folder_of(key: str) -> Path:
    """Return where a key's bundle lay. For one in git, that is in the repository's main checkout."""
    is_in_git = "/.git:" in key.replace("\\", "/")
    return Path(key.replace(".git:", "", 1) if is_in_git else key)
