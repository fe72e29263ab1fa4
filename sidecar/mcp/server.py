"""Serves the tools over standard input and output, for as long as the client is there."""

import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NoReturn

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from sidecar import __version__
from sidecar.agents.socket import AnsweringHost
from sidecar.api.host import Listener
from sidecar.mcp.tools import Tools

_TICK = 0.5  # seconds between looks at the parent
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False)


def serve() -> NoReturn:
    parent = os.getppid()
    endings: SimpleQueue[int] = SimpleQueue()
    for name in {"SIGTERM", "SIGINT", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], lambda number, _: endings.put(128 + number))
    host = AnsweringHost(Path.cwd(), None, Listener())
    server, tools = MCPServer("sidecar", version=__version__, log_level="WARNING"), Tools(host)
    server.add_tool(tools.search, annotations=_READS)
    server.add_tool(tools.show, annotations=_READS)
    server.add_tool(tools.propose, annotations=_ADDS)
    server.add_tool(tools.feedback, annotations=_ADDS)

    def run() -> None:
        try:
            server.run()
        except BaseException:
            logging.getLogger(__name__).exception("The MCP connection failed")
            endings.put(1)
        else:
            endings.put(0)

    status = None
    try:
        host.start()
        threading.Thread(target=run, name="mcp", daemon=True).start()
        while status is None and os.getppid() == parent:
            with suppress(Empty):
                status = endings.get(timeout=_TICK)
    finally:
        host.close()
    os._exit(status or 0)  # the SDK reads its input in a thread that an orderly exit would wait for
