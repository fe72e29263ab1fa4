"""`sidecar review`: the queue, one diff and one key at a time."""

import click

from sidecar.api import proposals
from sidecar.api.proposals import AcceptParams, IdParams, Proposal, ProposalListParams, RejectParams, ReopenParams
from sidecar.api.service import Service
from sidecar.caller import NOBODY
from sidecar.cli import diffs, terminal
from sidecar.cli.invocation import examples, refusals_exit, usable_service
from sidecar.cli.terminal import say
from sidecar.errors import InvalidParams, Refusal

_KEYS = "[a]ccept  [e]dit  [r]eject  [s]kip  [u]ndo  [q]uit"


@click.command(epilog=examples("review", "review --generator consolidate-pair"))
@click.option("--bundle", help="Only this bundle.")
@click.option("--generator", help="Only proposals from this generator.")
def review(bundle: str | None, generator: str | None) -> None:
    """Walk the pending proposals: accept, edit, reject, skip or undo each with one key."""
    if not terminal.is_interactive():
        raise click.UsageError("Reviewing needs a terminal. In a script, use: sidecar proposal list")
    with refusals_exit():
        service, bundle = usable_service(bundle)
        params = ProposalListParams(bundle=bundle, generator=generator, limit=1_000_000)
        _Walk(service, proposals.list_proposals(service, params, NOBODY).proposals).run()


class _Walk:
    def __init__(self, service: Service, queue: list[Proposal]) -> None:
        self._service, self._queue = service, queue
        self._at = 0
        self._trail: list[tuple[int, str]] = []
        self._edits: dict[str, str] = {}

    def run(self) -> None:
        while self._at < len(self._queue) or self._trail:
            current = self._show() if self._at < len(self._queue) else None
            say(_KEYS if current else "That was the last.  [u]ndo  [q]uit", bold=True)
            while (key := click.getchar().lower()) not in (set("aersuq") if current else set("uq\r\n")):
                pass
            if key in "q\r\n":
                return
            try:
                self._act(key, current) if current and key != "u" else self._undo()
            except (Refusal, InvalidParams) as refusal:
                terminal.warn(str(refusal), "error")
        say("No proposal is pending.")

    def _show(self) -> Proposal:
        params = IdParams(self._queue[self._at].id)
        proposal = proposals.show(self._service, params, NOBODY)
        say(f"\n── {self._at + 1} of {len(self._queue)}, from {proposal.generator} ──", dim=True)
        click.echo(diffs.coloured(proposals.show_diff(self._service, params, NOBODY).text))
        if proposal.quality:
            scores = ", ".join(f"{name} {score}" for name, score in proposal.quality.scores.items())
            say(f"quality: {proposal.quality.outcome} ({scores})", fg="yellow")
        if proposal.stale:
            say("Stale: the files have changed since this was proposed.", fg="yellow")
        return proposal

    def _act(self, key: str, proposal: Proposal) -> None:
        outcome = "skipped"
        if key == "r":
            reason = click.prompt("Reason")
            outcome = proposals.reject(self._service, RejectParams(proposal.id, reason), NOBODY).status
        elif key != "s":
            edited = self._edited(proposal) if key == "e" else None
            outcome = proposals.accept(self._service, AcceptParams(proposal.id, edited), NOBODY).status
        say(f"{outcome.capitalize()} {proposal.ref}", fg="green" if outcome == "accepted" else None)
        self._trail.append((self._at, outcome))
        self._at += 1

    def _edited(self, proposal: Proposal) -> str:
        if proposal.content is None:
            raise InvalidParams("A retirement has no content to edit.")
        edited = click.edit(self._edits.get(proposal.id, proposal.content), extension=".md")
        if edited is None:
            raise InvalidParams("The editor saved nothing, so nothing was accepted.")
        self._edits[proposal.id] = edited  # so that a refused edit is there to mend
        return edited

    def _undo(self) -> None:
        if not self._trail:
            raise InvalidParams("There is nothing to undo.")
        at, outcome = self._trail.pop()
        proposal = self._queue[at]
        if outcome == "accepted":
            proposals.revert(self._service, IdParams(proposal.id), NOBODY)
            say(f"Reverted {proposal.ref}")
            del self._queue[at]  # a reverted proposal stays reverted
        elif outcome == "rejected":
            proposals.reopen(self._service, ReopenParams([proposal.id], "Undone in review."), NOBODY)
            say(f"Reopened {proposal.ref}")
        self._at = at
