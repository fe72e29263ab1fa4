"""One user's machine: isolated HOME and XDG roots, with a bundle named `main`."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tests.wire import SIDECAR, Server

SAMPLES = Path(__file__).parent / "samples"


@functools.cache
def _path_without_agents():
    """Return PATH with each folder that holds a coding agent replaced by links to its other programs."""
    agents = {"claude", "codex", "gemini", "opencode"}
    folders = []
    for folder in os.get_exec_path():
        names = set(os.listdir(folder)) if os.access(folder, os.R_OK) else set()
        if names & agents:
            links = tempfile.mkdtemp(prefix="sidecar-path-")
            atexit.register(shutil.rmtree, links)
            for name in names - agents:
                os.symlink(os.path.join(folder, name), os.path.join(links, name))
            folder = links
        folders.append(folder)
    return os.pathsep.join(folders)


class Home:
    def __init__(self, root):
        self.root = root
        self.cwd = root / "work"
        self.bundle = root / "main"
        self.cwd.mkdir(parents=True)
        self.bundle.mkdir()
        self.env = {
            **{
                key: value
                for key, value in os.environ.items()
                if not key.startswith(
                    ("SIDECAR_", "GIT_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "COPILOT_", "OPENCODE_", "APPDATA")
                )
            },
            **{f"XDG_{kind}_HOME": str(root / kind.lower()) for kind in ("CACHE", "CONFIG", "DATA", "STATE")},
            "HOME": str(root),
            "USERPROFILE": str(root),
            "PATH": _path_without_agents(),
            "HF_HOME": str(root / "huggingface"),
            "HF_HUB_CACHE": str(root / "huggingface/hub"),
            "HF_HUB_OFFLINE": "1",
        }
        self.settings = root / "config/sidecar/config.toml"
        self.configure()
        self._servers = []

    def configure(self, extra=""):
        """Write the user's settings: `extra` TOML beside the main bundle."""
        text = f'defaultBundle = "main"\n{extra}\n[bundles.main]\npath = {json.dumps(str(self.bundle))}\nid = "main"\n'
        write(self.settings, text)

    def join(self, url, ids="main"):
        """Use a team's queue from now on."""
        self.env |= {"SIDECAR_QUEUE_URL": url, "SIDECAR_QUEUE_IDS": ids}
        return self

    def write(self, name, content):
        """Put a file in the main bundle."""
        return write(self.bundle / name, content)

    def spawn(self, cwd=None, **how):
        """A server that is not yet initialized."""
        self._servers.append(Server(cwd or self.cwd, self.env, **how))
        return self._servers[-1]

    def serve(self, options=None, cwd=None, capabilities=None):
        """An initialized server whose index matches the disk."""
        server = self.spawn(cwd)
        server.initialize(options, capabilities)
        server.call("index/sync")
        return server

    def run(self, *arguments, cwd=None, input="", status=0):
        done = subprocess.run(
            [*SIDECAR, *map(str, arguments)],
            cwd=cwd or self.cwd,
            env=self.env,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **how):
        return json.loads(self.run(*arguments, "--format", "json", **how).stdout)

    def git(self, *arguments, cwd=None, input=None):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd or self.cwd, env=self.env, input=input, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def close(self):
        for server in self._servers:
            server.close()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def snapshot(folder):
    """Every file under a folder with its bytes."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refs(items):
    return [item["ref"] for item in items]


def eventually(check, wait=20):
    """Poll until `check` returns something true. The wait is a bound on a hang, not a speed test."""
    deadline = time.monotonic() + wait
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.03)
    return result
