"""A scratch user for a benchmark to run as, and what Linux says of its processes."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sidecar.config.settings import Semantic
from sidecar.index.model import locate
from tests.home import Home


@contextmanager
def scratch_home(semantic):
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch).resolve())
        if semantic:
            if not (folder := locate(Semantic(), os.environ)):
                raise SystemExit("The embedding model is missing. Run: sidecar model pull")
            home.env["HF_HUB_CACHE"] = str(folder.parents[2])
        try:
            yield home
        finally:
            home.close()


def resident_mb(pid, field="VmRSS"):
    """With `VmHWM`, the most there has ever been."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def cpu_seconds(pid):
    """Of the threads that are alive, to the nanosecond."""
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
