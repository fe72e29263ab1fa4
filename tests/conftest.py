import os
import shutil

import pytest
from hypothesis import settings

from sidecar.config.settings import Semantic
from sidecar.index.model import locate
from sidecar.index.vocabulary import Weights
from tests.engine import ScriptedEngine
from tests.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def word_weights(tmp_path_factory):
    """Built once, since it would slow every test."""
    folder = tmp_path_factory.mktemp("weights")
    Weights.load(folder)
    return folder


@pytest.fixture
def home(tmp_path, word_weights):
    home = Home(tmp_path.resolve())
    shutil.copytree(word_weights, home.root / "cache/sidecar")
    yield home
    home.close()


@pytest.fixture
def teammate(home, tmp_path_factory):
    """Another machine."""
    other = Home(tmp_path_factory.mktemp("teammate").resolve())
    shutil.copytree(home.root / "cache/sidecar", other.root / "cache/sidecar")
    yield other
    other.close()


@pytest.fixture(scope="session")
def cluster():
    if not shutil.which("initdb"):
        assert not os.environ.get("CI"), "CI must put PostgreSQL's programs on PATH"
        pytest.skip("needs PostgreSQL's initdb and pg_ctl on PATH")
    from tests.postgres import Cluster

    cluster = Cluster()
    yield cluster
    cluster.close()


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request, home):
    if request.param == "postgres":
        home.join(request.getfixturevalue("cluster").new_database())


@pytest.fixture
def model(home):
    """Give `home` the embedding model that `sidecar model pull` left on this machine."""
    folder = locate(Semantic(), os.environ)
    if folder is None:
        assert not os.environ.get("CI"), "CI must run `sidecar model pull` first"
        pytest.skip("needs the embedding model: run `sidecar model pull`")
    home.env["HF_HUB_CACHE"] = str(folder.parents[2])
    return folder


@pytest.fixture
def engine(home):
    engine = ScriptedEngine()
    home.configure(f'[engines.local]\nurl = "{engine.url}"\nmodel = "mock"')
    yield engine
    engine.close()


@pytest.fixture(params=["lexical", "semantic"])
def either_mode(request):
    if request.param == "semantic":
        request.getfixturevalue("model")
