import pytest
from neovim import Neovim

from tests.conftest import home, word_weights  # noqa: F401
from tests.wire import SIDECAR


@pytest.fixture
def bare(home):  # noqa: F811
    """Neovim before `setup`."""
    editor = Neovim(home)
    yield editor
    editor.close()
    assert "traceback" not in editor.errors()


@pytest.fixture
def start(bare):
    def start():
        bare.lua("require('sidecar').setup({ cmd = ... })", [*SIDECAR, "serve", "--stdio"])
        return bare

    return start


@pytest.fixture
def propose(home):  # noqa: F811
    """Make a proposal in another process."""

    def propose(kind, ref, content=None, **more):
        return home.serve().call("proposal/create", kind=kind, ref=ref, content=content, **more)["id"]

    return propose
