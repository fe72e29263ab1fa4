"""A real server whose methods misbehave on request."""

import asyncio
import gc
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sidecar.errors import InvalidParams, Refusal
from sidecar.record import Record
from tests.home import eventually

CHECKOUT = str(Path(__file__).parent.parent)
PROBE = [
    sys.executable,
    "-c",
    f"import sys; sys.path.append({CHECKOUT!r}); from {__name__} import serve_probes; serve_probes()",
]
GATES = defaultdict(threading.Event)


class Order(Record):
    value: Any = None
    count: int = 1
    table: dict[str, int] | None = None
    session_id: str | None = None


class Probes:
    """Stands in for the host in the server's process. `probe/NAME` calls the method of that name."""

    def __init__(self, root, options, listener):
        self.root, self.options, self.listener = root, options, listener
        self.begun = []

    def start(self):
        self.listener.notify("probe/started", Order())

    def close(self):
        self.listener.notify("probe/closed", Order())

    def call(self, method, params, caller):
        return getattr(self, method.name.removeprefix("probe/"))(params, caller)

    def echo(self, order, caller):
        return order

    def seen(self, order, caller):
        return {"root": str(self.root), "options": self.options, "begun": self.begun}

    def fail(self, order, caller):
        raise {
            "refusal": Refusal("conflict", "It clashes.", "Rename it.", other="a/b"),
            "params": InvalidParams("limit must be positive"),
            "bug": OSError(f"cannot read {__file__}"),
            "exit": SystemExit(3),
        }[order.value]

    def odd(self, order, caller):
        import numpy

        values = {
            "nan": [float("nan"), float("inf")],
            "numpy": [numpy.float32(0.5), numpy.float64(0.25), numpy.int64(2)],
            "surrogate": ["caf\udce9", float("nan")],
        }
        return Order(values.get(order.value, object()))

    def shout(self, order, caller):
        print("printed " * order.count, flush=True)
        print("complained " * order.count, file=sys.stderr, flush=True)
        subprocess.run([sys.executable, "-c", "import sys; print('child read', repr(sys.stdin.read()))"])

    def hold(self, order, caller):
        """Block, as a write would, until `release`."""
        self.begun.append(order.value)
        GATES[order.value].wait()
        return order

    slow = hold

    def release(self, order, caller):
        GATES[order.value].set()

    def spin(self, order, caller):
        self.begun.append(order.value)
        while True:
            caller.checkpoint()
            time.sleep(0.01)

    def nap(self, order, caller):
        time.sleep(0.05)
        return order

    def steps(self, order, caller):
        for title in order.value:
            for done in range(order.count + 1):
                caller.progress(title, done, order.count)

    def background(self, order, caller):
        self.steps(order, self.listener)
        self.listener.warn("Look out.")

    def ask(self, order, caller):
        return Order([caller.confirm("Run it?", order.value)])

    def blocks(self, order, caller):
        gc.collect()
        return sys.getallocatedblocks()

    def imported(self, order, caller):
        return order.value in sys.modules

    def crash(self, order, caller):
        with open(self.root / "crashes", "a") as crashes:
            crashes.write("x")
        os._exit(9)


def register_features(server):
    from lsprotocol import types

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    @server.thread()
    def hover(params):
        document = server.workspace.get_text_document(params.text_document.uri)
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, document.source))

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    async def opened(params):
        await asyncio.sleep(0)

    @server.feature(types.WORKSPACE_SYMBOL)
    async def symbols(params):
        if params.query == "never":
            await asyncio.Event().wait()
        server.folders.first.fail(Order(params.query), None)

    @server.command("hold")
    @server.thread()
    def hold(gate: str):
        return server.folders.first.hold(Order(gate), None)

    @server.command("freeze")
    def freeze():
        server.folders.first.listener.warn("Frozen.")
        threading.Event().wait()

    @server.command("settings")
    async def settings():
        items = [types.ConfigurationItem(section="sidecar")]
        return await server.workspace_configuration_async(types.ConfigurationParams(items))


def serve_probes():
    from sidecar.lsp import connection
    from sidecar.lsp.server import serve

    connection.AnsweringHost = Probes
    methods = {
        f"probe/{name}": SimpleNamespace(
            name=f"probe/{name}", params=Order, slow=name == "slow", writes=False, urgent=False
        )
        for name in vars(Probes)
    }
    serve(methods, register_features)


def probe(home, **handshake):
    server = home.spawn(command=PROBE)
    server.initialize(**handshake)
    return server


def begun(server):
    return server.call("probe/seen")["begun"]


def await_begun(server, value):
    eventually(lambda: value in begun(server))
