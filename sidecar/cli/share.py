"""`sidecar share`: showing what waits, asking, committing it, and saying what to run next."""

import shlex

import click
from msgspec.structs import replace

from sidecar.cli import terminal
from sidecar.cli.commands import FORMAT, confirm, examples, refusals_exit, usable_service, yes_option
from sidecar.cli.terminal import count, say
from sidecar.problems import as_warnings
from sidecar.review import sharing
from sidecar.review.sharing import Shared
from sidecar.review.unshared import Unshared

_MOST_LEFT_OUT = 10


@click.command(params=[FORMAT], epilog=examples("share", "share --branch notes --yes"))
@click.option("--branch", metavar="NAME", help="Make this branch, switch to it, and commit there.")
@click.option("--no-disputes", is_flag=True, help="Write no dispute or settling into a note this time.")
@yes_option
def share(output: str, branch: str | None, no_disputes: bool, yes: bool) -> None:
    """Commit the accepted changes and disputes of the workspace's bundles. It never pushes."""
    with refusals_exit(output):
        service, _ = usable_service()
        planned = sharing.plan(service.library, service.queue, branch)
        are_disputes_kept_back = no_disputes and bool(planned.markings)
        if no_disputes:
            planned = replace(planned, markings=[])
        if planned.changes:
            _show_plan(planned)
            confirm(f"Commit {count(len(planned.changes), 'change')}?", yes)
        shared = sharing.share(service.library, service.queue, planned, branch)
    if output == "json":
        terminal.say_json(shared)
    else:
        if shared.commit:
            _show_commit(shared, shared.commit)
        if are_disputes_kept_back:
            say("Disputes still wait. To share them, leave out --no-disputes.")
        elif not shared.commit:
            say("Nothing waits to be shared.")
        _show_the_rest(shared)
    for warning in [*as_warnings(service.problems()), *shared.warnings]:
        terminal.warn(warning)


def _show_plan(planned: Unshared) -> None:
    """Print what the person is asked to agree to. It goes to standard error, with the question."""
    for change in replace(planned, markings=[]).changes:
        _tell(change)
    for marking in planned.markings:
        _tell(marking.summary)
        for reason in marking.reasons:
            _tell(f"  This reason goes into the note: {reason}")
    for path, file in planned.files.items():
        if any(write.is_learned and write.after for write in file.writes):
            _tell(f"{path} was learned from your sessions, and may be in your own words.")
    edited = [path for path, file in planned.files.items() if file.is_edited]
    edited += [marking.path for marking in planned.markings if marking.is_edited]
    for path in edited:
        terminal.warn(f"{path} was also edited by hand, and is committed as it stands.")


def _tell(line: str) -> None:
    """Print a line of the plan. It is not dimmed as an aside is, since the person must read it."""
    click.echo(terminal.styled(line), err=True)


def _show_commit(shared: Shared, commit: str) -> None:
    """Print what was committed, and the commands that publish it."""
    say(f"Committed {count(len(shared.files), 'file')} on {shared.branch} as {commit[:8]}.", fg="green")
    if not shared.push:
        return
    say(f"Push it with:\n  {shlex.join(shared.push)}")
    replaces_the_push = len(shared.pull_request) > 1
    say("Or open a pull request with:" if replaces_the_push else "Then open a pull request with:")
    for command in shared.pull_request:
        say(f"  {shlex.join(command)}")


def _show_the_rest(shared: Shared) -> None:
    """Print the disputes that cannot be written here, and the changed files that were left alone."""
    if shared.upstream:
        say("These notes are read-only, so take their disputes upstream:")
    for dispute in shared.upstream:
        terminal.table([["", dispute.ref, reason] for reason in dispute.reasons])
    if shared.left_out:
        say("Left as they are:")
        terminal.table([["", file.path, file.why] for file in shared.left_out[:_MOST_LEFT_OUT]])
    if len(shared.left_out) > _MOST_LEFT_OUT:
        say(f"  and {len(shared.left_out) - _MOST_LEFT_OUT:,} more, which --format json lists")
