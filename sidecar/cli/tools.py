"""Commands that start another door, or describe this program to others."""

import click

from sidecar.cli import terminal
from sidecar.cli.commands import examples


@click.command()
@click.option("--stdio", is_flag=True, help="The only transport. Editors pass this flag.")
@click.option("--clientProcessId", "client", hidden=True)
def serve(stdio: bool, client: str | None) -> None:
    """Serve JSON-RPC on standard input and output, with LSP framing."""
    from sidecar.lsp import server

    server.serve()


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
def mcp() -> None:
    """Serve search, show, propose and feedback over the Model Context Protocol."""
    from sidecar.mcp import server

    server.serve()


@click.command("help", epilog=examples("help agents >> AGENTS.md", "help proposal accept"))
@click.argument("topic", nargs=-1)
@click.pass_context
def help_on(context: click.Context, topic: tuple[str, ...]) -> None:
    """Print a command's help or, for `agents`, a guide to paste into an AGENTS.md."""
    if topic == ("agents",):
        from sidecar.agents.guide import GUIDE

        click.echo(GUIDE, nl=False)
    else:
        context.find_root().command.main([*topic, "--help"], prog_name="sidecar")
