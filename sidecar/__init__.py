"""Knowledge Sidecar: a language server for what coding agents remember."""

__version__ = "0.3.0"
__all__ = ["Observation", "empty_observation", "write_session_metadata"]

TYPE_CHECKING = False  # not from `typing`, which an agent's hook has no time to import
if TYPE_CHECKING:
    from sidecar.sessions.metadata import write_session_metadata
    from sidecar.sessions.observations import Observation, empty_observation


def __getattr__(name: str) -> object:
    """Return an exported name. It is imported at first use, so that importing the package stays cheap."""
    if name not in __all__:
        raise AttributeError(f"module 'sidecar' has no attribute {name!r}")
    from importlib import import_module

    module = "metadata" if name == "write_session_metadata" else "observations"
    return getattr(import_module(f"sidecar.sessions.{module}"), name)
