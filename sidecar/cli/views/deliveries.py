"""Views of what is delivered to agents, why, and by which hooks."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from sidecar.cli.terminal import aside, count, say, say_json, styled, table
from sidecar.cli.views.registry import view

if TYPE_CHECKING:
    from sidecar.api import audit, context, hooks
    from sidecar.audit.census import Census

_VERDICT_WIDTH = 17
_INDENT = " " * (_VERDICT_WIDTH + 1)


@view
def _injection(result: context.Injection) -> None:
    if result.text:
        say(result.text)
    elif sys.stderr.isatty():
        aside("Nothing to deliver. See why with --explain.")


@view
def _explanation(result: context.Explanation) -> None:
    _show_candidates(result)
    if not result.candidates:
        say("No note comes near this, or it is too generic to need one.")


@view
def _tool_explanation(result: context.ToolExplanation) -> None:
    _show_candidates(result)
    if not result.candidates:
        say("No note's `commands` or `paths` match this, so no guard stops it.")


def _show_candidates(result: context.Explanation) -> None:
    for candidate in result.candidates:
        colour = "yellow" if candidate.reason else "green"
        verdict = styled(_verdict(candidate).ljust(_VERDICT_WIDTH), fg=colour)
        ref = f"{candidate.ref}#{candidate.section}" if candidate.section else candidate.ref
        click.echo(f"{verdict} {styled(ref, fg='cyan')}")
        for lead in result.leads:
            if lead.ref == candidate.ref:
                say(_INDENT + lead.text)
        _show_evidence(candidate)


def _verdict(candidate: context.Explained) -> str:
    if candidate.lead:
        return "lead"
    if candidate.reason:
        return candidate.reason
    return f"guard: {candidate.guard}" if candidate.guard else "delivered"


def _show_evidence(candidate: context.Explained) -> None:
    evidence = candidate.evidence
    if not evidence:
        return
    matched = ", ".join(evidence.matched) or "no word"
    is_about_a_tool_call = evidence.chance is None
    if is_about_a_tool_call:
        say(f"{_INDENT}by {evidence.rule}: matched {matched}", dim=True)
        return
    cosine = "" if evidence.cosine is None else f", cosine {evidence.cosine:.2f}"
    scores = f"chance {evidence.score:.0%}, and {evidence.threshold:.0%} is needed{cosine}"
    say(f"{_INDENT}by {evidence.rule}: {scores}; matched {matched}", dim=True)
    if evidence.sentence:
        say(f"{_INDENT}in: {evidence.sentence}", dim=True)
    for factor in evidence.factors:
        say(f"{_INDENT}{factor.effect:+5.1f} {factor.text}", dim=True)


@view
def _readers(result: audit.Readers) -> None:
    rows = [["HOOK", "LIVE", "STORE", "NOTES", "PATH"]]
    for reader in result.readers:
        notes = "?" if reader.notes is None else str(reader.notes)
        rows.append([reader.hook, "on" if reader.enabled else "off", reader.store, notes, reader.path or ""])
    table(rows)
    say("\nOther programs, which these settings do not stop:", bold=True)
    for outsider in result.outside:
        say(f"{outsider.program} can read {outsider.path}. {outsider.how}")


@view
def _receipts(result: audit.Receipts) -> None:
    for receipt in result.receipts:
        say(f"{receipt.at}  {receipt.hook}  {receipt.session_id or ''}".rstrip(), bold=True)
        rows = [["", note.hash[:12], note.ref] for note in receipt.delivered]
        rows += [["", "lead", lead.ref] for lead in receipt.leads]
        table(rows)
        if receipt.terms:
            say(f"  for: {' '.join(receipt.terms)}", dim=True)
    if not result.receipts:
        aside("No delivery matches.")


@view
def _census(result: Census) -> None:
    table([[sentinel, str(number)] for sentinel, number in result.deliveries.items()])
    say(f"{count(result.files, 'log')} read.")
    for path in result.unreadable:
        say(f"unreadable, so not counted: {path}", fg="yellow")


@view
def _hooks(result: hooks.HookList) -> None:
    rows = []
    for hook in result.hooks:
        switch = "on" if hook.enabled else "off"
        rows.append([hook.name, switch, "default" if hook.default else "", ", ".join(hook.events)])
    table(rows)


@view
def _hook_result(result: hooks.HookResult) -> None:
    if result.text:
        say(result.text)
    if result.decision:
        say(result.decision)
    if result.observation:
        say_json(result.observation)


@view
def _metadata(result: hooks.MetadataWritten) -> None:
    say(result.path)
