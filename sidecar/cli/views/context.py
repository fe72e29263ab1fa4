"""Injection and its evidence."""

import sys

import click

from sidecar.api import context
from sidecar.cli.terminal import say, styled
from sidecar.cli.views.layout import aside, show


@show.register
def _injection(result: context.Injection) -> None:
    if result.text:
        say(result.text)
    elif sys.stderr.isatty():
        aside("Nothing to deliver. See why with --explain.")


@show.register
def _explanation(result: context.Explanation) -> None:
    for each in result.candidates:
        verdict = styled((each.reason or "delivered").ljust(17), fg="yellow" if each.reason else "green")
        click.echo(f"{verdict} {styled(f'{each.ref}#{each.section}' if each.section else each.ref, fg='cyan')}")
        if evidence := each.evidence:
            cosine = "" if evidence.cosine is None else f", cosine {evidence.cosine:.2f}"
            scores = f"chance {evidence.score:.0%}, and {evidence.threshold:.0%} is needed{cosine}"
            say(
                f"{'':18}by {evidence.rule}: {scores}; matched {', '.join(evidence.matched) or 'no word'}",
                dim=True,
            )
            if evidence.sentence:
                say(f"{'':18}in: {evidence.sentence}", dim=True)
            for factor in evidence.factors:
                say(f"{'':18}{factor.effect:+5.1f} {factor.text}", dim=True)
    if not result.candidates:
        say("No note comes near this prompt, or the prompt is too generic to need one.")
