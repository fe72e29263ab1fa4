"""The stored proposals of the configured bundles, and how an `id` picks one."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sidecar import clock
from sidecar.config.load import Config
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import refs, secrets
from sidecar.notes.bundles import Bundle, Bundles, paths_for
from sidecar.notes.scan import scan
from sidecar.review.writer import BundleWriter
from sidecar.state.queue import ProposalFilter, Review, Status, StoredEvent, StoredProposal, Transition
from sidecar.state.stores import State


class Queue:
    """The proposals of the configured bundles, for the functions that draft and decide them.

    It finds proposals, locks their bundles and builds transitions. `store` keeps them, and `writer` changes files.
    """

    def __init__(self, config: Config, bundles: Bundles, state: State, writer: BundleWriter, now: clock.Clock):
        self.config, self.settings = config, config.settings
        self.bundles, self.state, self.writer, self.now = bundles, state, writer, now
        self.store = state.queue

    def timestamp(self) -> str:
        return clock.timestamp(self.now())

    def bundle_of(self, proposal: StoredProposal) -> Bundle:
        """In the caller's checkout, whichever worktree the proposal was made in."""
        return self.bundles.by_key[proposal.bundle]

    def find(self, bundles: Iterable[Bundle], **filters: Any) -> list[StoredProposal]:
        """Oldest first. `filters` are the fields of `ProposalFilter`."""
        return self.store.proposals({bundle.key for bundle in bundles}, ProposalFilter(**filters))

    def count_pending(self) -> int:
        return self.store.count_pending(self.bundles.by_key)

    def blob(self, hash: str | None) -> bytes | None:
        """No hash stands for no file."""
        return None if hash is None else self.store.content(hash)

    def catch_up(self, bundles: Iterable[Bundle]) -> None:
        """Settle crashed writes and expire what is overdue. Every reader of the queue starts here.

        It never waits. Whoever holds the lock has settled them, and where nothing can be written, reading goes on.
        """
        for bundle in bundles:
            if self.state.journal.unfinished(bundle.key) or self._overdue(bundle):
                with suppress(Refusal, OSError), self.writer.locked(bundle, timeout=0):
                    if overdue := self._overdue(bundle):
                        self.store.commit(
                            [self.deciding(each, "expired", "Nobody decided in time.") for each in overdue]
                        )

    @contextmanager
    def locked(self, bundles: Iterable[Bundle]) -> Iterator[None]:
        """Bundles that share the cue file are locked together."""
        bundles = list(bundles)
        if any(bundle.cue_file for bundle in bundles):
            bundles += [bundle for bundle in self.bundles if bundle.cue_file]
        with ExitStack() as held:
            for _, bundle in sorted({bundle.key: bundle for bundle in bundles}.items()):  # one order, so no deadlock
                held.enter_context(self.writer.locked(bundle))
            yield

    @contextmanager
    def holding(self, id: str, actionable: Status) -> Iterator[StoredProposal]:
        """The proposal that `id` picks, as it stands once its bundle is locked."""
        picked = self.pick(id, actionable)
        with self.locked([self.bundle_of(picked)]):
            yield self.reread(picked)

    def reread(self, proposal: StoredProposal) -> StoredProposal:
        if not (found := self.find([self.bundle_of(proposal)], id_prefix=proposal.id)):
            self.require_store([self.bundle_of(proposal)])
            raise Refusal("not_found", f"Proposal {short(proposal)} is gone.")
        return found[0]

    def require_store(self, bundles: Iterable[Bundle]) -> None:
        """Refuse if any of these is in a team's queue that cannot be reached."""
        self.store.require_reachable(bundle.key for bundle in bundles)

    def deciding(
        self, proposal: StoredProposal, outcome: Status, reason: str = "", *, is_new: bool = False
    ) -> Transition:
        """The step from a proposal as it was read to its decision. Nothing is stored yet."""
        decided = replace(proposal, status=outcome, review=Review(outcome, secrets.redact(reason), self.timestamp()))
        return Transition(decided, None if is_new else proposal.status, self.event(f"proposal_{outcome}", decided))

    def updating(self, proposal: StoredProposal) -> Transition:
        """Return the step that stores a changed proposal, which stays pending."""
        return Transition(proposal=proposal, expected="pending", event=self.event("proposal_updated", proposal))

    def event(self, type: str, proposal: StoredProposal, reason: str | None = None) -> StoredEvent:
        reason = proposal.review.reason if proposal.review else reason
        details = {"proposalId": proposal.id, "generator": proposal.generator, **({"reason": reason} if reason else {})}
        details |= self.store.distinguishing_details()
        return StoredEvent(type, self.timestamp(), proposal.bundle, proposal.path, details)

    def add(self, proposal: StoredProposal, *contents: bytes | None) -> None:
        """Store a new proposal with the bytes that it refers to."""
        created = Transition(proposal, None, self.event("proposal_created", proposal, proposal.reason))
        self.store.commit([created], [each for each in contents if each is not None])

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
        self.require_store(self.bundles)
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


def reconnect(queue: Queue, bundle: Bundle, old_folder: Path) -> None:
    """Give a bundle that was moved its history back."""
    with queue.locked([bundle]):
        strays = [key for key in queue.state.bundle_keys() if key not in queue.bundles.by_key]
        matching = [key for key in strays if _folder_of(key) == old_folder]
        if not matching:
            lost = ", ".join(str(_folder_of(key)) for key in strays if not _folder_of(key).exists())
            hint = f"These folders have a history and are gone: {lost}" if lost else None
            raise Refusal("not_found", f"No history waits under {old_folder}.", hint)
        if old_folder != bundle.root and scan(old_folder).stamps:
            raise Refusal("conflict", f"{old_folder} still holds notes, so the history is still its own.")
        for key in matching:
            queue.state.rekey_bundle(key, bundle.key, str(bundle.root))
        details = {"reason": f"from {old_folder}"}
        queue.store.log(StoredEvent("bundle_reconnected", queue.timestamp(), bundle.key, None, details))


def _folder_of(key: str) -> Path:
    """Where a key's bundle lay, in the repository's main checkout if it was in git."""
    return Path(key.replace(".git:", "", 1)) if "/.git:" in key.replace("\\", "/") else Path(key)
