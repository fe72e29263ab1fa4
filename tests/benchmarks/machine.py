"""A scratch user for a benchmark to run as."""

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
