"""Readers, receipts and the census."""

from sidecar.api import audit
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, count, show, table
from sidecar.health.audit import Census


@show.register
def _readers(result: audit.Readers) -> None:
    rows = [
        [r.hook, "on" if r.enabled else "off", r.store, str("?" if r.notes is None else r.notes), r.path or ""]
        for r in result.readers
    ]
    table([["HOOK", "LIVE", "STORE", "NOTES", "PATH"], *rows])
    say("\nOther programs, which these settings do not stop:", bold=True)
    for each in result.outside:
        say(f"{each.program} can read {each.path}. {each.how}")


@show.register
def _receipts(result: audit.Receipts) -> None:
    for receipt in result.receipts:
        say(f"{receipt.at}  {receipt.hook}  {receipt.session_id or ''}".rstrip(), bold=True)
        table([["", each.hash[:12], each.ref] for each in receipt.delivered])
        if receipt.terms:
            say(f"  for: {' '.join(receipt.terms)}", dim=True)
    if not result.receipts:
        aside("No delivery matches.")


@show.register
def _census(result: Census) -> None:
    table([[sentinel, str(number)] for sentinel, number in result.deliveries.items()])
    say(f"{count(result.files, 'log')} read.")
    for path in result.unreadable:
        say(f"unreadable, so not counted: {path}", fg="yellow")
