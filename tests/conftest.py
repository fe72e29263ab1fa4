import os

import pytest
from hypothesis import settings

from tests.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path.resolve())
    yield home
    home.close()


@pytest.fixture
def model(home):
    """Give `home` the embedding model that `sidecar model pull` left on this machine."""
    from sidecar.config.settings import Semantic
    from sidecar.index.model import locate

    folder = locate(Semantic(), os.environ)
    if folder is None:
        assert not os.environ.get("CI"), "CI must run `sidecar model pull` first"
        pytest.skip("needs the embedding model: run `sidecar model pull`")
    home.env["HF_HUB_CACHE"] = str(folder.parents[2])
    return folder
