"""What every command shares: its common options, its service, and how a refusal ends it."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sidecar.api.service import Service
from sidecar.cli import terminal
from sidecar.config import load
from sidecar.errors import InvalidParams, Refusal

FORMAT = click.Option(
    ["--format", "output"],
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print text, or the result as JSON.",
)


def open_service(bundle: str | None = None) -> tuple[Service, str | None]:
    """The service for the working directory, and the name of `bundle`, which may be given as a folder."""
    config = load.load(Path.cwd(), os.environ)
    if bundle and bundle not in config.settings.bundles and os.path.isdir(bundle):
        config, bundle = config.with_folder(Path(bundle))
    service = Service(config)
    atexit.register(service.database.close)  # which folds the write-ahead log into the database
    if not config.error:
        service.bundles.selected(bundle)
    return service, bundle


def usable_service(bundle: str | None = None) -> tuple[Service, str | None]:
    service, bundle = open_service(bundle)
    service.check_settings()
    return service, bundle


yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question.")


def offer(question: str, yes: bool) -> bool:
    """A question whose default is yes, which is also what a script gets."""
    return yes or not terminal.is_interactive() or click.confirm(terminal.styled(question), default=True)


def confirm(question: str, yes: bool) -> None:
    """Go on only with the person's consent."""
    if yes:
        return
    try:
        if click.confirm(terminal.styled(question), err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise Refusal("refused", "Not confirmed, so nothing was changed.", "In a script, pass --yes.")


@contextmanager
def refusals_exit(output: str = "text") -> Iterator[None]:
    """Status 1 for a refusal and 2 for a usage error."""
    try:
        yield
    except InvalidParams as error:
        raise click.UsageError(terminal.styled(str(error))) from None
    except Refusal as refusal:
        if output == "json":
            terminal.say_json({"error": {"message": refusal.message, **refusal.data}})
        terminal.warn(refusal.message, "error")
        if refusal.hint:
            terminal.warn(refusal.hint, "hint")
        raise SystemExit(1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        terminal.warn(str(error), "error")
        raise SystemExit(1) from None


def examples(*lines: str) -> str | None:
    """An epilog that click will not rewrap."""
    return "\b\nExamples:\n" + "\n".join(f"  sidecar {line}" for line in lines) if lines else None
