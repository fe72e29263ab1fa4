"""What every command shares, and the command that is built for each row of the method table."""

import atexit
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sidecar.api.service import Service
from sidecar.api.table import METHODS, Method
from sidecar.caller import working_for
from sidecar.cli import terminal, views
from sidecar.cli.parameters import MethodCommand, parameters, params_from
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.errors import InvalidParams, Refusal
from sidecar.record import Record

FORMAT = click.Option(
    ["--format", "output"],
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print text, or the result as JSON.",
)


yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question.")


_RANKING_METHODS = ("knowledge/search", "context/inject", "context/explain")
_METHODS_WITHOUT_BUNDLES = (
    "legacy/",
    "task/",
    "session/writeMetadata",
    "hook/list",
    "knowledge/test",
    "instructions/check",
    "context/census",
)


def open_service(bundle: str | None = None) -> tuple[Service, str | None]:
    """Return the service for the working directory, and the name of `bundle`, which may be given as a folder."""
    context = click.get_current_context(silent=True)
    service = context.find_object(Service) if context else None  # a server that runs the command has made one
    if service is None:
        config = load.load(Path.cwd(), os.environ)
        if bundle and bundle not in config.settings.bundles and os.path.isdir(bundle):
            config, bundle = config.with_folder(Path(bundle))
        service = Service(config)
        atexit.register(service.state.close)  # which folds the write-ahead log into the database
    if not service.config.error:
        service.bundles.selected(bundle)
        service.settle_writes()
    return service, bundle


def usable_service(bundle: str | None = None) -> tuple[Service, str | None]:
    """Return what `open_service` does, or refuse if the settings are broken."""
    service, bundle = open_service(bundle)
    service.check_settings()
    return service, bundle


def usable_config() -> Config:
    """Return the settings for the working directory as they are now, or refuse if they are broken."""
    service, _ = usable_service()
    return service.config


def offer(question: str, yes: bool) -> bool:
    """Return whether the person agrees to a question whose default is yes. A script gets the default."""
    return yes or not terminal.is_interactive() or click.confirm(terminal.styled(question), default=True)


def confirm(question: str, yes: bool) -> None:
    """Ask for the person's consent unless `yes` gives it, and refuse without it."""
    if yes:
        return
    try:
        if click.confirm(terminal.styled(question), err=True):
            return
    except click.Abort:
        click.echo(err=True)
    hint = None if terminal.is_interactive() else "In a script, pass --yes."
    raise Refusal("refused", "Not confirmed, so nothing was changed.", hint)


@contextmanager
def refusals_exit(output: str = "text") -> Iterator[None]:
    """Turn errors into a message and an exit status: 1 for a refusal, and 2 for a usage error."""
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
    """Return a message with each parameter named as it is typed: --successor-ref for `successorRef`."""
    context = click.get_current_context(silent=True)
    if not context:
        return message
    for param in context.command.params:
        field = re.sub("_(.)", lambda found: found[1].upper(), param.name or "")
        typed = param.opts[0] if isinstance(param, click.Option) else param.human_readable_name
        message = message.replace(f"`{field}`", typed)
    return message


def examples(*lines: str) -> str | None:
    """Return a help epilog that lists these command lines, and that click will not rewrap."""
    if not lines:
        return None
    return "\b\nExamples:\n" + "\n".join(f"  sidecar {line}" for line in lines)


def command(method: Method, name: str) -> click.Command:
    """Build the command that calls a method, with an argument or option for each of its params."""
    params = [*parameters(method), FORMAT]
    has_bundle_option = any(param.name == "bundle" for param in params)
    if not has_bundle_option and not method.name.startswith(_METHODS_WITHOUT_BUNDLES):
        params.append(click.Option(["--bundle"], help="Also use this folder of notes as a bundle."))
    if method.name == "context/inject":
        params.append(click.Option(["--explain"], is_flag=True, help="Show the evidence, and record nothing."))
    if method.name == "context/explain":
        params.append(click.Option(["--add-test"], is_flag=True, help="Add this as a case to sidecar.tests.toml."))

    def callback(output: str, explain: bool = False, add_test: bool = False, **given: Any) -> None:
        if add_test:
            _add_test(method, given)
        elif explain:
            run(METHODS["context/explain"], given, output)
        else:
            run(method, given, output)

    return MethodCommand(
        name, callback=callback, params=params, help=method.description, epilog=examples(*method.examples)
    )


def _add_test(method: Method, given: dict[str, Any]) -> None:
    """Add the prompt, command or file to the test cases, expecting what it gets today."""
    from sidecar.api import cases
    from sidecar.memory_tests.cases import FILE_NAME, Case

    with refusals_exit():
        params = params_from(method, given)
        subjects = [subject for subject in (params.prompt, params.command, *params.files) if subject]
        if len(subjects) != 1:
            raise InvalidParams("A case has one prompt, one command or one file.")
        asked = Case(prompt=params.prompt, command=params.command or "", file="".join(params.files), reply=params.reply)
        service, _ = usable_service()
        added = cases.add(service, asked, terminal.Person())
        expected = ", ".join(added.deliver) or "silence"
        terminal.say(f"Added to {FILE_NAME}, expecting {expected}. Edit it if that is wrong.")


def call(service: Service, method_name: str, params: Record) -> Any:
    """Call a method for the person at the terminal, and return its result."""
    return METHODS[method_name].call(service, params, terminal.Person())


def run(method: Method, given: dict[str, Any], output: str) -> None:
    """Call a method with what the command line gave, and print its result."""
    with refusals_exit(output):
        service, bundle = open_service(given.get("bundle"))
        params = params_from(method, given | {"bundle": bundle})
        person = terminal.Person()
        ranks_notes = method.name in _RANKING_METHODS or given.get("event") in ("prompt", "session.start")
        if ranks_notes:
            service.prepare(person)
        result = method.call(service, params, person)
        report(service, method, result, output, dry_run=getattr(params, "dry_run", False), told=person.told)


def report(
    service: Service, method: Method, result: Record, output: str, dry_run: bool, told: Collection[str] = ()
) -> None:
    """Print a result and any warning that was not `told` yet, and exit with status 1 if the result is a failure."""
    if output == "json":
        terminal.say_json(result)
    else:
        views.show(result)
        if dry_run:
            terminal.aside("This was a dry run, and nothing was changed.")
    needs_trust = method.name not in ("knowledge/test", "instructions/check")
    of_settings = [problem.text for problem in service.problems() if needs_trust or not problem.awaits_trust]
    outage = service.state.queue.outage()  # not every result has a place for it
    of_queue = [outage.text] if outage else []
    for warning in dict.fromkeys([*of_settings, *getattr(result, "warnings", ()), *of_queue]):
        if warning not in told:
            terminal.warn(warning)
    if failure := views.failure(result, method.name):
        terminal.warn(failure, "error")
        raise SystemExit(1)
