"""Deciding proposals at a terminal: `sidecar review`, and accepting or rejecting one or many."""

import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from sidecar import files, text
from sidecar.api import changes, health, learn, proposals
from sidecar.api.proposals import AcceptParams, IdParams, Proposal, ProposalListParams, RejectParams, ReopenParams
from sidecar.api.service import Service
from sidecar.api.table import METHODS, call_by_name
from sidecar.caller import NOBODY
from sidecar.cli import commands, terminal, views
from sidecar.cli.commands import confirm, examples, refusals_exit, usable_service
from sidecar.cli.parameters import parameters, params_from
from sidecar.cli.terminal import say
from sidecar.errors import InvalidParams, Refusal
from sidecar.learn.replay import Impact
from sidecar.notes import refs, secrets
from sidecar.review.diff import readable

_KEYS = "[a]ccept  [e]dit  [r]eject  [s]kip  [u]ndo  [q]uit"


@click.command(epilog=examples("review", "review --generator consolidate-pair"))
@click.option("--bundle", help="Only this bundle.")
@click.option("--generator", help="Only proposals from this generator.")
def review(bundle: str | None, generator: str | None) -> None:
    """Walk the disputed notes and pending proposals: accept, edit, reject, skip or undo each with one key."""
    if not terminal.is_interactive():
        raise click.UsageError("Reviewing needs a terminal. In a script, use: sidecar proposal list")
    with refusals_exit():
        service, bundle = usable_service(bundle)
        params = ProposalListParams(bundle=bundle, generator=generator, limit=1_000_000)
        pending = proposals.list_proposals(service, params, NOBODY).proposals
        for doubt in [] if generator else health.doubts(service, health.DoubtsParams(bundle), NOBODY).notes:
            has_proposal = any(each.ref == doubt.ref for each in pending)
            if doubt.complaints and not has_proposal and not _settle(service, doubt):
                return
        _Walk(service, pending).run()


def _settle(service: Service, doubt: health.Doubt) -> bool:
    """Show one disputed note, and do what the person says. False if they quit."""
    while True:
        shown = call_by_name(service, "knowledge/show", {"ref": doubt.ref})
        say(f"\n── {doubt.ref} is disputed ──", dim=True)
        say(secrets.redact(shown["content"])[:2_000].replace("\r\n", "\n").rstrip())
        for complaint in doubt.complaints:
            say(f"disputed: {complaint}", fg="yellow")
        say("[k]eep  [e]dit  [f]orget  [s]kip  [q]uit", bold=True)
        while (key := click.getchar().lower()) not in set("kefsq"):
            pass
        try:
            if key == "k":
                call_by_name(service, "feedback/settle", {"ref": doubt.ref})
            elif key == "e":
                views.show(_edit_in_editor(service, doubt.ref, None, None))
            elif key == "f":
                views.show(changes.forget(service, changes.ForgetParams(doubt.ref, doubt.complaints[-1]), NOBODY))
            return key != "q"
        except (Refusal, InvalidParams) as refusal:
            terminal.warn(str(refusal), "error")


def _edit_in_editor(service: Service, ref: str, bundle: str | None, reason: str | None) -> changes.Changed:
    parsed = refs.parse(ref)
    found = service.bundles.locate_in(service.bundles.write_target(bundle, parsed), parsed)
    data = found.read()
    if (edited := click.edit(text.decode(data).replace("\r\n", "\n"), extension=".md")) is None:
        raise Refusal("refused", "The editor saved nothing, so nothing was changed.")
    try:
        return changes.edit(service, changes.EditParams(found.ref, edited, files.digest(data), reason), NOBODY)
    except Refusal as refusal:
        if refusal.kind == "duplicate":
            raise
        files.replace(
            kept := service.config.places.data / "unsaved" / Path(found.path).name, edited.encode(), mode=0o600
        )
        raise Refusal(refusal.kind, f"{refusal.message} Your text is kept in {kept}", refusal.hint) from None


def _edit(output: str, **given: Any) -> None:
    if given["content"] is not None or given["content_file"]:
        commands.run(_EDIT, given, output)
        return
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        commands.report(service, _EDIT, _edit_in_editor(service, given["ref"], bundle, given["reason"]), output, False)


class _Walk:
    def __init__(self, service: Service, queue: list[Proposal]) -> None:
        self._service, self._queue = service, queue
        doubts = health.doubts(service, health.DoubtsParams(), NOBODY).notes
        self._complaints = {each.ref: each.complaints for each in doubts}
        self._at = 0
        self._trail: list[tuple[int, str]] = []

    def run(self) -> None:
        while self._at < len(self._queue) or self._trail:
            current = self._show() if self._at < len(self._queue) else None
            impact = self._impact(current) if current else None
            say(
                _KEYS + ("  [i]mpact" if impact else "") if current else "That was the last.  [u]ndo  [q]uit", bold=True
            )
            while (key := click.getchar().lower()) not in (set("aersuq") if current else set("uq\r\n")):
                if key == "i" and impact:
                    views.show(impact)
            if key in "q\r\n":
                return
            try:
                self._act(key, current) if current and key != "u" else self._undo()
            except (Refusal, InvalidParams) as refusal:
                terminal.warn(str(refusal), "error")
        say("No proposal is pending.")

    def _show(self) -> Proposal:
        params = IdParams(self._queue[self._at].id)
        proposal = proposals.show(self._service, proposals.ProposalShowParams(params.id), NOBODY)
        say(f"\n── {self._at + 1} of {len(self._queue)}, from {proposal.author or proposal.generator} ──", dim=True)
        views.show(shown := proposals.show_diff(self._service, params, NOBODY))
        for warning in shown.warnings:
            say(warning, fg="yellow")
        views.evidence(proposal)
        if proposal.draft is not None:
            say("Accepting writes your draft, which differs from the proposal so:", fg="yellow")
            click.echo(terminal.coloured(readable((proposal.content or "").encode(), proposal.draft.encode())))
            for warning in proposals.cue_warnings(self._service, self._service.queue.pick(proposal.id), proposal.draft):
                if warning not in shown.warnings:
                    say(warning, fg="yellow")
        for complaint in self._complaints.get(proposal.ref, ()):
            say(f"disputed: {complaint}", fg="yellow")
        if proposal.quality:
            scores = ", ".join(f"{name} {score}" for name, score in proposal.quality.scores.items())
            say(f"quality: {proposal.quality.outcome} ({scores})", fg="yellow")
        if proposal.stale:
            say("Stale: the files have changed since this was proposed.", fg="yellow")
        return proposal

    def _impact(self, proposal: Proposal) -> Impact | None:
        if impact := learn.recent_impact(self._service, proposal.id, terminal.Person()):
            say(f"It {impact.summary}.", fg="cyan")
        return impact

    def _act(self, key: str, proposal: Proposal) -> None:
        outcome = "skipped"
        if key == "r":
            reason = click.prompt("Reason")
            outcome = proposals.reject(self._service, RejectParams(proposal.id, reason), NOBODY).status
        elif key != "s":
            edited = self._edited(proposal) if key == "e" else proposal.draft
            outcome = proposals.accept(self._service, AcceptParams(proposal.id, edited), NOBODY).status
        say(f"{outcome.capitalize()} {proposal.ref}", fg="green" if outcome == "accepted" else None)
        self._trail.append((self._at, outcome))
        self._at += 1

    def _edited(self, proposal: Proposal) -> str:
        if proposal.content is None:
            raise InvalidParams("A retirement has no content to edit.")
        edited = click.edit(proposal.draft or proposal.content, extension=".md")
        if edited is None:
            raise InvalidParams("The editor saved nothing, so nothing was accepted.")
        # So that a refused edit is there to mend.
        proposals.save_draft(self._service, proposals.DraftParams(proposal.id, edited), NOBODY)
        return edited

    def _undo(self) -> None:
        if not self._trail:
            raise InvalidParams("There is nothing to undo.")
        at, outcome = self._trail.pop()
        proposal = self._queue[at]
        if outcome == "accepted":
            proposals.revert(self._service, proposals.RevertParams(proposal.id, reopen=True), NOBODY)
            say(f"Reverted {proposal.ref}, which is pending again.")
        elif outcome == "rejected":
            proposals.reopen(self._service, ReopenParams([proposal.id], "Undone in review."), NOBODY)
            say(f"Reopened {proposal.ref}")
        self._at = at


_EDIT = METHODS["knowledge/edit"]
_MANY = METHODS["proposal/decideMany"]
_FILTERS = ("bundle", "generator", "older_than", "dry_run")
_YES = click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before deciding in bulk.")


def _one_or_many(verb: str) -> click.Command:
    method = METHODS[f"proposal/{verb}"]
    command = commands.command(method, verb)
    command.params[0].required, command.params[0].metavar = False, "[ID]"
    command.params = [each for each in command.params if each.name not in _FILTERS]
    command.params += [each for each in parameters(_MANY) if each.name in _FILTERS]
    command.params += [click.Option(["--all", "every"], is_flag=True, help="Every pending proposal."), _YES]

    def callback(output: str, every: bool, yes: bool, **given: Any) -> None:
        is_bulk = every or any(given[name] for name in ("generator", "older_than"))
        if given["id"] and not (is_bulk or given["dry_run"]):
            commands.run(method, given | {"id": _chosen(given["id"], given["bundle"], output)}, output)
        elif (is_bulk or given["bundle"]) and not (given["id"] or given.get("content") or given.get("content_file")):
            _decide_many(output, yes, outcome=f"{verb}ed", **given)
        else:
            raise click.UsageError("Give either an id, or --generator, --older-than, --bundle or --all.")

    command.callback = callback
    return command


def _chosen(id: str, bundle: str | None, output: str) -> str:
    """At a terminal, a ref with several pending proposals leads to a question."""
    if not terminal.is_interactive():
        return id
    with refusals_exit(output):
        queue = usable_service(bundle)[0].queue
        queue.pick(id, "pending")  # for its refusals
        rivals = queue.for_ref(id.strip(), ["pending"])
    if len(rivals) < 2:
        return id
    say(f"{id} has {len(rivals)} pending proposals:")
    terminal.table([[f"{n}.", p.id[:8], p.created_at, p.generator, p.reason or ""] for n, p in enumerate(rivals, 1)])
    return rivals[int(click.prompt("Which one", type=click.IntRange(1, len(rivals)))) - 1].id


def _decide_many(output: str, yes: bool, **given: Any) -> None:
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        params, person = params_from(_MANY, given | {"bundle": bundle}), terminal.Person()
        if not (yes or params.dry_run):
            plan = proposals.decide_many(service, replace(params, dry_run=True), person)
            if ids := plan.accepted + plan.rejected:
                for id in ids:
                    stored = service.queue.pick(id)
                    terminal.aside(f"{id[:8]}  {stored.kind}  {proposals.presented(service, stored).ref}")
                    for warning in proposals.cue_warnings(service, stored):
                        terminal.warn(warning)
                confirm(
                    f"{params.outcome.removesuffix('ed').capitalize()} {terminal.count(len(ids), 'proposal')}?", yes
                )
            params = replace(params, ids=ids + [each.id for each in plan.deferred])
        commands.report(service, _MANY, _MANY.call(service, params, person), output, params.dry_run)


def _print_diff(output: str, unified: bool, id: str, bundle: str | None) -> None:
    if not unified:
        commands.run(METHODS["proposal/diff"], {"id": id, "bundle": bundle}, output)
        return
    with refusals_exit(output):
        patch = proposals.show_diff(usable_service(bundle)[0], proposals.IdParams(id), terminal.Person()).unified
        click.echo(terminal.styled(patch) if sys.stdout.isatty() else patch.encode(), nl=False)


accept, reject = _one_or_many("accept"), _one_or_many("reject")

decide_many = commands.command(_MANY, "decide-many")
decide_many.params.append(_YES)
decide_many.callback = _decide_many

diff = commands.command(METHODS["proposal/diff"], "diff")
diff.params.append(click.Option(["--unified"], is_flag=True, help="Print the patch for `git apply`."))
diff.callback = _print_diff


edit = commands.command(_EDIT, "edit")
edit.callback = _edit
next(each for each in edit.params if each.name == "content").required = False
