"""Serves the tools over standard input and output, for as long as the client is there."""

import logging
import os
import threading
from pathlib import Path
from typing import NoReturn

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from sidecar import __version__
from sidecar.agents.socket import AnsweringHost
from sidecar.api.host import Listener
from sidecar.lifetime import Lifetime
from sidecar.mcp.tools import Tools

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False)


def serve() -> NoReturn:
    lifetime = Lifetime()
    host = AnsweringHost(Path.cwd(), None, Listener())
    server, tools = MCPServer("sidecar", version=__version__, log_level="WARNING"), Tools(host)
    server.add_tool(tools.search, annotations=_READS)
    server.add_tool(tools.show, annotations=_READS)
    server.add_tool(tools.propose, annotations=_ADDS)
    server.add_tool(tools.cues, annotations=_ADDS)
    server.add_tool(tools.feedback, annotations=_ADDS)

    def run() -> None:
        try:
            server.run()
        except BaseException:
            logging.getLogger(__name__).exception("The MCP connection failed")
            lifetime.end(1)
        else:
            lifetime.end(0)

    try:
        host.start()
        threading.Thread(target=run, name="mcp", daemon=True).start()
        ending = lifetime.wait(each_tick=lambda: None)
    finally:
        host.close()
    os._exit(ending.status)  # the SDK reads its input in a thread that an orderly exit would wait for
