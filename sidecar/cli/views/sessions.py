"""Session metadata."""

from sidecar.api import hooks
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import show


@show.register
def _metadata(result: hooks.MetadataWritten) -> None:
    say(result.path)
