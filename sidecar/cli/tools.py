"""Commands that start another door, describe this program to others, or print a note."""

import os
from pathlib import Path

import click

from sidecar.api.service import Service
from sidecar.api.table import METHODS, call_by_name
from sidecar.cli import menu, servers, terminal
from sidecar.cli.commands import FORMAT, examples, open_service, refusals_exit
from sidecar.notes import disputes, secrets
from sidecar.notes.reasons import Reason
from sidecar.problems import as_warnings


@click.command()
@click.option("--stdio", is_flag=True, help="The only transport. Editors pass this flag.")
@click.option("--clientProcessId", "client", hidden=True)
def serve(stdio: bool, client: str | None) -> None:
    """Serve JSON-RPC on standard input and output, with LSP framing."""
    servers.serve_json_rpc()


@click.command()
@click.option("--markdown", is_flag=True, help="Print the method reference instead.")
def schema(markdown: bool) -> None:
    """Print the JSON Schema of every method."""
    from sidecar.api.schema import reference, schema

    if markdown:
        click.echo(reference(), nl=False)
    else:
        terminal.say_json(schema())


@click.command(
    epilog=examples("completion bash >> ~/.bashrc", "completion fish > ~/.config/fish/completions/sidecar.fish")
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in your shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "sidecar", "_SIDECAR_COMPLETE", f"{shell}_source")


@click.command()
@click.option("--workspace", metavar="DIR", help="The project's folder, for a client that starts the server elsewhere.")
def mcp(workspace: str | None) -> None:
    """Serve notes, history, proposals and feedback over the Model Context Protocol."""
    servers.serve_mcp(_folder_named(workspace))


def _folder_named(workspace: str | None) -> Path | None:
    """Return the folder that `--workspace` names, or None where a client had none to put in place of its variable."""
    if not workspace:
        return None
    if workspace.startswith("${"):
        click.echo(f"The client did not fill in {workspace}, so the working folder is used.", err=True)
        return None
    folder = os.path.expanduser(workspace)
    if not os.path.isdir(folder):
        raise click.BadParameter(f"{workspace} is not a folder.", param_hint="--workspace")
    return Path(folder).resolve()


@click.command("help", epilog=examples("help all", "help agents >> AGENTS.md", "help proposal accept"))
@click.argument("topic", nargs=-1)
@click.pass_context
def help_on(context: click.Context, topic: tuple[str, ...]) -> None:
    """Print a command's help. `all` lists every command, and `agents` is a guide to paste into an AGENTS.md."""
    if topic == ("all",):
        formatter = context.make_formatter()
        menu.write_sections(formatter, menu.EVERYDAY | menu.OTHERS)
        click.echo(formatter.getvalue(), nl=False)
    elif topic == ("agents",):
        from sidecar.agents.guide import GUIDE

        click.echo(GUIDE, nl=False)
    else:
        context.find_root().command.main([*topic, "--help"], prog_name="sidecar")


@click.command(epilog=examples(*METHODS["knowledge/show"].examples), params=[FORMAT])
@click.argument("ref")
@click.option("--bundle", help="Only this bundle. A name, or a folder of notes.")
@click.option("--reveal", is_flag=True, help="Print credentials and disputes too. JSON always has the exact text.")
def show(output: str, ref: str, bundle: str | None, reveal: bool) -> None:
    """Read a note from the disk."""
    with refusals_exit(output):
        service, bundle = open_service(bundle)
        shown = call_by_name(service, "knowledge/show", {"ref": ref, "bundle": bundle})
    unmarked = shown["content"]
    content = shown["content"]
    if not reveal:
        unmarked = disputes.without_mark(content)
        content = secrets.redact(unmarked, allowed=service.settings.secrets.allow)
    if output == "json":
        terminal.say_json(shown)
    else:
        if "caution" in shown:
            terminal.say(f"({shown['caution']})\n", fg="yellow")
        if unmarked != shown["content"] and _is_disputed(service, shown["ref"]):
            terminal.say(f"({disputes.CAUTION})\n", fg="yellow")
        terminal.say(content.replace("\r\n", "\n").removesuffix("\n"))
        if content != unmarked:
            terminal.warn(f"{Reason.SECRET.in_words} --reveal prints them.")
    for warning in as_warnings(service.problems()):
        terminal.warn(warning)


def _is_disputed(service: Service, ref: str) -> bool:
    found = service.bundles.locate(ref)
    return found.path in service.library.ratings.of(service.library.snapshot(found.bundle)).disputed
