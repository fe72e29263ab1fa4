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


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
