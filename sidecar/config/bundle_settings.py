"""Finds the settings file that declares a bundle, and guards edits to the workspace's."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from sidecar import files
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.config.workspace import FILE_NAME, Workspace
from sidecar.errors import Refusal


def file_declaring(config: Config, name: str) -> Path | None:
    """Return the settings file that declares a bundle, or None if it comes from the environment or a client."""
    candidates = [config.places.config]
    if config.workspace:
        candidates.append(config.workspace.file)
    for file in candidates:
        if name in load.parse_toml(files.read_if_present(file) or b"", str(file)).get("bundles", {}):
            return file
    return None


def editing(config: Config, name: str) -> AbstractContextManager[Path]:
    """Return a context in which to edit the file that declares a bundle."""
    file = file_declaring(config, name)
    if not file:
        raise Refusal("refused", f"The bundle {name} is in no settings file.", "Add it with: sidecar bundle add")
    return nullcontext(file) if file == config.places.config else editing_workspace(config)


@contextmanager
def editing_workspace(config: Config) -> Iterator[Path]:
    """Yield the workspace's settings file for an edit, and trust the result. An edit that spoils it is taken back.

    It refuses while the file waits for trust, since the edit would carry other people's grants along.
    """
    if config.trust_warning:
        raise Refusal("read_only", config.trust_warning)
    file = config.root / FILE_NAME
    original = files.read_if_present(file)
    yield file
    edited = Workspace(config.root, file.read_bytes())
    try:
        load.as_asked(config, edited)
    except load.BadSettings as error:
        if original is None:
            files.remove(file)
        else:
            files.replace(file, original)
        raise Refusal("refused", f"Nothing was changed, since the result could not be used. {error}") from None
    edited.trust(config.places)
