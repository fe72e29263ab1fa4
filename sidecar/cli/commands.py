"""What every command shares, and the command that is built for each row of the method table."""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sidecar.api.service import Service
from sidecar.api.table import METHODS, Method
from sidecar.caller import working_for
from sidecar.cli import terminal, views
from sidecar.cli.parameters import parameters, params_from
from sidecar.config import load
from sidecar.errors import InvalidParams, Refusal
from sidecar.record import Record

FORMAT = click.Option(
    ["--format", "output"],
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print text, or the result as JSON.",
)


yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question.")


_RANKED = ("knowledge/search", "context/inject", "context/explain")
_WITHOUT_BUNDLES = ("legacy/", "task/", "session/writeMetadata", "hook/list", "knowledge/test", "context/census")


def open_service(bundle: str | None = None) -> tuple[Service, str | None]:
    """The service for the working directory, and the name of `bundle`, which may be given as a folder."""
    config = load.load(Path.cwd(), os.environ)
    if bundle and bundle not in config.settings.bundles and os.path.isdir(bundle):
        config, bundle = config.with_folder(Path(bundle))
    service = Service(config)
    atexit.register(service.state.close)  # which folds the write-ahead log into the database
    if not config.error:
        service.bundles.selected(bundle)
    return service, bundle


def usable_service(bundle: str | None = None) -> tuple[Service, str | None]:
    service, bundle = open_service(bundle)
    service.check_settings()
    return service, bundle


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
        with working_for(terminal.Person()):
            yield
    except InvalidParams as error:
        raise click.UsageError(terminal.styled(_with_flags(str(error)))) from None
    except Refusal as refusal:
        if output == "json":
            terminal.say_json({"error": {"message": refusal.message, **refusal.data}})
        terminal.warn(_with_flags(refusal.message), "error")
        if refusal.hint:
            terminal.warn(_with_flags(refusal.hint), "hint")
        raise SystemExit(1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        terminal.warn(str(error), "error")
        raise SystemExit(1) from None


def _with_flags(message: str) -> str:
    """The core names a parameter as the wire does, such as `successorRef`. A person typed --successor-ref."""
    context = click.get_current_context(silent=True)
    for param in context.command.params if context else ():
        field = re.sub("_(.)", lambda found: found[1].upper(), param.name or "")
        typed = param.opts[0] if isinstance(param, click.Option) else param.human_readable_name
        message = message.replace(f"`{field}`", typed)
    return message


def examples(*lines: str) -> str | None:
    """An epilog that click will not rewrap."""
    return "\b\nExamples:\n" + "\n".join(f"  sidecar {line}" for line in lines) if lines else None


def command(method: Method, name: str) -> click.Command:
    params = [*parameters(method), FORMAT]
    if all(each.name != "bundle" for each in params) and not method.name.startswith(_WITHOUT_BUNDLES):
        params.append(click.Option(["--bundle"], help="Also use this folder of notes as a bundle."))
    if method.name == "context/inject":
        params.append(click.Option(["--explain"], is_flag=True, help="Show the evidence, and record nothing."))

    if method.name == "context/explain":
        params.append(click.Option(["--add-test"], is_flag=True, help="Add this as a case to sidecar.tests.toml."))

    def callback(output: str, explain: bool = False, add_test: bool = False, **given: Any) -> None:
        if add_test:
            _add_test(method, given)
        else:
            run(METHODS["context/explain"] if explain else method, given, output)

    return click.Command(name, None, callback, params, help=method.description, epilog=examples(*method.examples))


def _add_test(method: Method, given: dict[str, Any]) -> None:
    from sidecar.api import cases
    from sidecar.memory_tests.cases import FILE_NAME, Case

    with refusals_exit():
        params = params_from(method, given)
        if len([each for each in (params.prompt, params.command, *params.files) if each]) != 1:
            raise InvalidParams("A case has one prompt, one command or one file.")
        asked = Case(params.prompt, params.command or "", "".join(params.files), params.reply)
        added = cases.add(usable_service()[0], asked, terminal.Person())
        terminal.say(
            f"Added to {FILE_NAME}, expecting {', '.join(added.deliver) or 'silence'}. Edit it if that is wrong."
        )


def call(service: Service, method_name: str, params: Record) -> Any:
    """Call a method for the person at the terminal, and return its result."""
    return METHODS[method_name].call(service, params, terminal.Person())


def run(method: Method, given: dict[str, Any], output: str) -> None:
    with refusals_exit(output):
        service, bundle = open_service(given.get("bundle"))
        params, person = params_from(method, given | {"bundle": bundle}), terminal.Person()
        if method.name in _RANKED or given.get("event") in ("prompt", "session.start"):
            service.prepare(person)
        result = method.call(service, params, person)
        report(service, method, result, output, getattr(params, "dry_run", False))


def report(service: Service, method: Method, result: Record, output: str, dry_run: bool) -> None:
    if output == "json":
        terminal.say_json(result)
    else:
        views.show(result)
        if dry_run:
            terminal.aside("This was a dry run, and nothing was changed.")
    needs_trust = method.name != "knowledge/test"
    of_settings = [problem.text for problem in service.problems() if needs_trust or not problem.awaits_trust]
    for warning in dict.fromkeys([*of_settings, *getattr(result, "warnings", ())]):
        terminal.warn(warning)
    if failure := views.failure(result, method.name):
        terminal.warn(failure, "error")
        raise SystemExit(1)
