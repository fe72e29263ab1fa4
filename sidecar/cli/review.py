"""`sidecar review`: deciding the disputed notes and the pending proposals, with one key for each."""

from concurrent.futures import Future
from dataclasses import dataclass

import click

from sidecar.api import changes, health, impact, proposals
from sidecar.api.brief import Brief, BriefParams, Fact
from sidecar.api.proposals import Proposal
from sidecar.api.service import Service
from sidecar.api.table import call_by_name
from sidecar.cli import terminal, views
from sidecar.cli.back_testing import BackTester
from sidecar.cli.commands import call, examples, refusals_exit, usable_service
from sidecar.cli.editing import edit_in_editor, forget_or_exclude
from sidecar.cli.keyboard import read_key
from sidecar.cli.terminal import say
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import secrets
from sidecar.review import unshared
from sidecar.review.diff import readable

_NO_LIMIT = 1_000_000
_LONGEST_NOTE = 2_000
_FACTS_IN_THE_DIFF = ("reason", "verdict", "successor", "risk", "note")
"""The labels of the facts that the head of a diff's text already gives."""


@click.command(epilog=examples("review", "review --generator consolidate-pair"))
@click.option("--bundle", help="Only this bundle.")
@click.option("--generator", help="Only proposals from this generator.")
def review(bundle: str | None, generator: str | None) -> None:
    """Walk the disputed notes and pending proposals: accept, edit, reject, skip or undo each with one key."""
    if not terminal.is_interactive():
        raise click.UsageError("Reviewing needs a terminal. In a script, use: sidecar proposal list")
    with refusals_exit():
        service, bundle = usable_service(bundle)
        params = proposals.ProposalListParams(bundle=bundle, generator=generator, limit=_NO_LIMIT)
        listing = call(service, "proposal/list", params)
        for warning in listing.warnings:
            terminal.warn(warning)
        pending = listing.proposals
        doubts = [] if generator else _disputes_without_proposal(service, bundle, pending)
        goes_on = all(_settle(service, doubt) for doubt in doubts)
        if goes_on:
            _Walk(service, pending).run()
        if reminder := unshared.reminder(service.library, service.state):
            say(f"{reminder}. Run: sidecar share")


def _disputes_without_proposal(service: Service, bundle: str | None, pending: list[Proposal]) -> list[health.Doubt]:
    proposed_refs = {proposal.ref for proposal in pending}
    doubts = call(service, "knowledge/doubts", health.DoubtsParams(bundle)).notes
    return [doubt for doubt in doubts if doubt.complaints and doubt.ref not in proposed_refs]


def _settle(service: Service, doubt: health.Doubt) -> bool:
    """Show one disputed note, and do what the person says. Return False if they quit."""
    while True:
        _show_dispute(service, doubt)
        key = read_key("[k]eep  [e]dit  [f]orget  [s]kip  [q]uit", "kefsq")
        try:
            if key == "k":
                call_by_name(service, "feedback/settle", {"ref": doubt.ref})
            elif key == "e":
                views.show(edit_in_editor(service, doubt.ref))
            elif key == "f":
                params = changes.ForgetParams(doubt.ref, reason=doubt.complaints[-1])
                views.show(forget_or_exclude(service, params))
        except (Refusal, InvalidParams) as refusal:
            terminal.warn(str(refusal), "error")
        else:
            return key != "q"


def _show_dispute(service: Service, doubt: health.Doubt) -> None:
    note = call_by_name(service, "knowledge/show", {"ref": doubt.ref})
    opening = secrets.redact(note["content"])[:_LONGEST_NOTE]
    say(f"\n── {doubt.ref} is disputed ──", dim=True)
    say(opening.replace("\r\n", "\n").rstrip())
    for complaint in doubt.complaints:
        say(f"disputed: {complaint}", fg="yellow")


def _show_brief(brief: Brief) -> None:
    """Print the diff, how the reviewer's draft differs from it, and the facts of the brief."""
    proposal = brief.proposal
    if proposal.diff:
        click.echo(terminal.coloured(proposal.diff.text))
    if proposal.draft is not None:
        say("Your draft differs from the proposal so:", fg="yellow")
        proposed = proposal.content or ""
        click.echo(terminal.coloured(readable(proposed.encode(), proposal.draft.encode())))
    for fact in brief.facts:
        if fact.label not in _FACTS_IN_THE_DIFF:
            _show_fact(fact)


def _show_fact(fact: Fact) -> None:
    say(f"{fact.label}: {fact.text}", fg="yellow" if fact.warning else None)


@dataclass(frozen=True)
class _Step:
    """What the person did with one proposal, kept so that it can be undone."""

    position: int
    outcome: str
    """The proposal's new status, or "skipped"."""


class _Walk:
    """One pass through the pending proposals. Undoing steps back to the proposal before."""

    def __init__(self, service: Service, pending: list[Proposal]) -> None:
        self._service = service
        self._pending = pending
        self._position = 0
        self._seen = 0
        """How many proposals have been shown. They keep their places, so that undoing finds them."""
        self._steps: list[_Step] = []
        self._tester = BackTester(service, pending)
        self._awaited: Future[list[Fact]] | None = None
        """The back-test of the proposal on the screen, until it is printed."""

    def run(self) -> None:
        if not self._pending:
            say("No proposal is pending.")
            return
        try:
            self._walk()
        finally:
            self._tester.close()

    def _walk(self) -> None:
        while True:
            proposal = self._show_next()
            key = self._ask(proposal)
            if key in "q\r\n":
                return
            try:
                if proposal and key != "u":
                    self._decide(key, proposal)
                else:
                    self._undo()
            except (Refusal, InvalidParams) as refusal:
                terminal.warn(str(refusal), "error")

    def _show_next(self) -> Proposal | None:
        """Show the proposal whose turn it is, and return it as it stands. Return None after the last one."""
        if self._position == len(self._pending):
            return None
        self._pending[self._seen :] = sorted(self._pending[self._seen :], key=self._tester.is_too_broad)
        self._seen = max(self._seen, self._position + 1)
        params = BriefParams(id=self._pending[self._position].id)
        brief: Brief = call(self._service, "proposal/brief", params)
        say(f"\n── {self._position + 1} of {len(self._pending)} ──", dim=True)
        _show_brief(brief)
        self._awaited = self._tester.start(brief.proposal, self._pending[self._seen :])
        return brief.proposal

    def _ask(self, proposal: Proposal | None) -> str:
        """Return the key with which the person decides, and list the impact whenever they ask for it."""
        if not proposal:
            return read_key("That was the last.  [u]ndo  [q]uit", "uq\r\n")
        question = "[a]ccept  [e]dit  [r]eject  [s]kip  [u]ndo  [q]uit  [i]mpact"
        while True:
            with self._tester.at_full_speed():
                key = read_key(question, "aersuqi", lambda: self._show_back_test(proposal))
                if key != "i":
                    return key
                params = impact.ImpactParams(id=proposal.id, limit=impact.RECENT_PROMPTS, if_learned=True)
                views.show(call(self._service, "proposal/impact", params))

    def _show_back_test(self, proposal: Proposal) -> None:
        """Print the back-test if it has just become ready. Only this thread prints, and only while a key is awaited."""
        awaited = self._awaited
        if not awaited or not awaited.done():
            return
        self._awaited = None
        say(f"Back-test of {proposal.ref}", dim=True)
        try:
            for fact in awaited.result():
                _show_fact(fact)
        except Refusal as refusal:
            terminal.warn(str(refusal))

    def _decide(self, key: str, proposal: Proposal) -> None:
        if key == "s":
            outcome = "skipped"
        elif key == "r":
            rejection = proposals.RejectParams(id=proposal.id, reason=click.prompt("Reason"))
            outcome = call(self._service, "proposal/reject", rejection).status
        else:
            content = self._edited(proposal) if key == "e" else proposal.draft
            acceptance = proposals.AcceptParams(id=proposal.id, content=content)
            outcome = call(self._service, "proposal/accept", acceptance).status
        say(f"{outcome.capitalize()} {proposal.ref}", fg="green" if outcome == "accepted" else None)
        self._steps.append(_Step(position=self._position, outcome=outcome))
        self._position += 1

    def _edited(self, proposal: Proposal) -> str:
        """Return the person's edit of a proposal. It is saved as a draft, so that a refused edit is there to mend."""
        if proposal.content is None:
            raise InvalidParams("A retirement has no content to edit.")
        edited = click.edit(proposal.draft or proposal.content, extension=".md")
        if edited is None:
            raise InvalidParams("The editor saved nothing, so nothing was accepted.")
        call(self._service, "proposal/draft", proposals.DraftParams(id=proposal.id, content=edited))
        return edited

    def _undo(self) -> None:
        if not self._steps:
            raise InvalidParams("There is nothing to undo.")
        step = self._steps.pop()
        proposal = self._pending[step.position]
        if step.outcome == "accepted":
            call(self._service, "proposal/revert", proposals.RevertParams(id=proposal.id, reopen=True))
            say(f"Reverted {proposal.ref}, which is pending again.")
        elif step.outcome == "rejected":
            params = proposals.ReopenParams(ids=[proposal.id], reason="Undone in review.")
            call(self._service, "proposal/reopen", params)
            say(f"Reopened {proposal.ref}")
        self._position = step.position
