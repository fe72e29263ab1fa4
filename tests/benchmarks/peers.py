"""The same jobs for each program that is compared. A job that a program cannot do is left out."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

SCRIPTS = Path(sys.executable).parent


class Sidecar:
    name = "sidecar"
    command = SCRIPTS / "sidecar"

    def __init__(self, home):
        self.home = home
        self.first_index = self.index = [self.command, "index"]

    def search(self, query):
        return [self.command, "search", query]

    @contextmanager
    def started(self):
        """A function that searches, as soon as `initialize` has been answered."""
        server = self.home.spawn(command=[self.command, "serve"])
        server.initialize()
        yield lambda query: server.call("knowledge/search", query=query)["hits"]
        server.close()


class Qmd:
    name = "qmd"
    index = ("qmd", "update")

    def __init__(self, home):
        self.home = home
        self.first_index = ["qmd", "collection", "add", home.bundle, "--name", "notes"]

    def search(self, query):
        return ["qmd", "search", query, "-n", "10"]

    @contextmanager
    def started(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["qmd", "mcp"], env=self.home.env, cwd=self.home.cwd, bufsize=0, **pipes) as process:
            replies = open(process.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115

            def call(method, **params):
                process.stdin.write(
                    json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
                )
                return json.loads(replies.readline())["result"]

            def search(query):
                arguments = {"searches": [{"type": "lex", "query": query}], "rerank": False, "limit": 10}
                return call("tools/call", name="query", arguments=arguments)["structuredContent"]["results"]

            call(
                "initialize",
                protocolVersion="2025-06-18",
                capabilities={},
                clientInfo={"name": "bench", "version": "1"},
            )
            process.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
            yield search
            process.terminate()


class Gptme:
    """It keeps no index and serves no search, and reads one flat folder of notes with frontmatter."""

    name = "gptme"
    first_index = index = started = None

    def __init__(self, home):
        flat = home.root / "flat"
        flat.mkdir()
        for note in home.bundle.rglob("*.md"):
            (flat / note.name).write_text(f"---\nname: {note.stem}\ndescription: a note\n---\n{note.read_text()}")
        home.env |= {
            "GPTME_MEMORY_DIRS": str(flat),
            "GPTME_TELEMETRY_ENABLED": "false",
            "GPTME_NO_LOCAL_DISCOVERY": "1",
        }

    def search(self, query):
        return ["gptme-util", "memory", "recall", "--backend", "overlap", "-k", "10", query]


def installed():
    return [Sidecar, *(peer for command, peer in (("qmd", Qmd), ("gptme-util", Gptme)) if shutil.which(command))]
