"""Starts each kind of server, and lends it the command line, which lies on a floor above it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from sidecar.agents.socket import CommandRequest
    from sidecar.api.service import Service


def serve_json_rpc() -> None:
    """Serve JSON-RPC on standard input and output, until the process exits."""
    from sidecar.lsp import server

    server.serve(answer_command=_answer_command)


def serve_mcp(workspace: Path | None) -> None:
    """Serve MCP on standard input and output, until the process exits."""
    from sidecar.mcp import server

    server.serve(workspace, _answer_command)


def _answer_command(service: Service, request: CommandRequest) -> bytes | None:
    from sidecar.cli import relayed  # a server that no command ever asks need not load the command line

    return relayed.answer(service, request)
