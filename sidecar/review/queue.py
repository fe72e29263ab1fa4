"""The stored proposals of the configured bundles, and how an `id` picks one."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec.structs import replace

from sidecar import clock
from sidecar.config.load import Config
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import refs, secrets
from sidecar.notes.bundles import Bundle, Bundles, paths_for
from sidecar.review.writer import Scribe
from sidecar.state import blobs, events, proposals
from sidecar.state.database import Database
from sidecar.state.events import StoredEvent
from sidecar.state.proposals import Review, Status, StoredProposal


class Queue:
    def __init__(self, config: Config, bundles: Bundles, database: Database, scribe: Scribe, now: clock.Clock):
        self.config, self.settings = config, config.settings
        self.bundles, self.database, self.scribe, self.now = bundles, database, scribe, now

    def timestamp(self) -> str:
        return clock.timestamp(self.now())

    def bundle_of(self, proposal: StoredProposal) -> Bundle:
        """In the caller's checkout, whichever worktree the proposal was made in."""
        return self.bundles.by_key[proposal.bundle]

    def find(self, bundles: Iterable[Bundle], **filters: Any) -> list[StoredProposal]:
        with self.database.read() as db:
            return proposals.find(db, {bundle.key for bundle in bundles}, **filters)

    def count_pending(self) -> int:
        with self.database.read(patience=1) as db:
            return proposals.count_pending(db, self.bundles.by_key)

    def blob(self, hash: str | None) -> bytes | None:
        with self.database.read() as db:
            return blobs.get(db, hash)

    def catch_up(self, bundles: Iterable[Bundle]) -> None:
        """Settle crashed writes and expire what is overdue. Every reader of the queue starts here."""
        for bundle in bundles:
            self.scribe.recover(bundle)
            if self._overdue(bundle):
                with self.scribe.locked(bundle):
                    expired = [
                        self.decided(each, "expired", "Nobody decided in time.") for each in self._overdue(bundle)
                    ]
                    self.save("proposal_expired", expired)

    @contextmanager
    def locked(self, bundles: Iterable[Bundle]) -> Iterator[None]:
        """Bundles that share the cue file are locked together."""
        bundles = list(bundles)
        if any(bundle.cue_file for bundle in bundles):
            bundles += [bundle for bundle in self.bundles if bundle.cue_file]
        with ExitStack() as held:
            for _, bundle in sorted({bundle.key: bundle for bundle in bundles}.items()):  # one order, so no deadlock
                held.enter_context(self.scribe.locked(bundle))
            yield

    @contextmanager
    def holding(self, id: str, actionable: Status) -> Iterator[StoredProposal]:
        """The proposal that `id` picks, as it stands once its bundle is locked."""
        picked = self.pick(id, actionable)
        with self.locked([self.bundle_of(picked)]):
            yield self.reread(picked)

    def reread(self, proposal: StoredProposal) -> StoredProposal:
        return self.find([self.bundle_of(proposal)], id_prefix=proposal.id)[0]

    def decided(self, proposal: StoredProposal, outcome: Status, reason: str) -> StoredProposal:
        return replace(proposal, status=outcome, review=Review(outcome, secrets.redact(reason), self.timestamp()))

    def event(self, type: str, proposal: StoredProposal, reason: str | None = None) -> StoredEvent:
        reason = proposal.review.reason if proposal.review else reason
        details = {"proposalId": proposal.id, "generator": proposal.generator, **({"reason": reason} if reason else {})}
        return StoredEvent(type, self.timestamp(), proposal.bundle, proposal.path, details)

    def save(self, type: str, changed: list[StoredProposal], reason: str | None = None, *contents: bytes) -> None:
        """Store changes that touch no file, all or none, with an event for each."""
        with self.database.write() as db:
            for content in contents:
                blobs.put(db, content)
            for proposal in changed:
                proposals.save(db, proposal)
                events.append(db, self.event(type, proposal, reason))

    def pick(self, id: str, actionable: Status | None = None) -> StoredProposal:
        """By full id, or else by unique prefix or by ref among the proposals that the verb can act on."""
        if not (id := id.strip()):
            raise InvalidParams("The id is empty.")
        self.catch_up(self.bundles)
        statuses = [actionable] if actionable else []
        named = self.find(self.bundles, id_prefix=id.lower()) if re.fullmatch(r"[0-9a-fA-F-]+", id) else []
        fitting = [each for each in named if actionable in (None, each.status)]
        if len(fitting) > 1:
            choices = ", ".join(each.id for each in fitting[:5])
            raise Refusal("ambiguous", f"{len(fitting)} proposals start with {id}.", f"Give more of one of: {choices}")
        by_ref = self.for_ref(id, statuses)
        if fitting and by_ref and fitting[0] != by_ref[-1]:
            raise Refusal("ambiguous", f"{id} is both a note and the start of a proposal's id.", "Give a full id.")
        if found := fitting or by_ref or (named if len(named) == 1 else []):
            return found[-1]
        if actionable == "pending" and (past := self.for_ref(id)) and past[-1].status == "accepted":
            return past[-1]  # so that repeating an accept is harmless by ref too
        which = f"{actionable} proposal" if actionable else "proposal"
        raise Refusal("not_found", f"No {which} has the id or ref {id}.", "See them with: sidecar proposal list")

    def for_ref(self, ref: str, statuses: Collection[Status] = (), bundle: str | None = None) -> list[StoredProposal]:
        """The proposals for one note, oldest first. The note itself need not exist."""
        parsed = refs.parse(ref)
        by_bundle = {
            each.name: found
            for each in self.bundles.in_ref(parsed, bundle)
            if (found := self.find([each], statuses=statuses, paths=paths_for(parsed, [each])))
        }
        for name in (self.bundles.write_target_name, self.bundles.default_name):
            if name in by_bundle:
                return by_bundle[name]
        if len(by_bundle) > 1:
            choices = ", ".join(f"{name}//{parsed.name}" for name in by_bundle)
            raise Refusal("ambiguous", f"Several bundles have proposals for {ref}.", f"Name one of: {choices}")
        return next(iter(by_bundle.values()), [])

    def _overdue(self, bundle: Bundle) -> list[StoredProposal]:
        oldest = clock.timestamp(self.now() - self.settings.proposals.expire_after_days * clock.DAY)
        return self.find([bundle], statuses=["pending"], queued_by=oldest, kinds=["create", "update"])


def short(proposal: StoredProposal) -> str:
    return proposal.id[:8]


def require(proposal: StoredProposal, status: Status, verb: str) -> None:
    if proposal.status != status:
        can_reopen = status == "pending" and proposal.status in ("rejected", "expired")
        raise Refusal(
            "wrong_status",
            f"Proposal {short(proposal)} is {proposal.status}, and only one that is {status} can be {verb}.",
            f"Reopen it with: sidecar proposal reopen {proposal.id}" if can_reopen else None,
        )
