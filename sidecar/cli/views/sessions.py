"""Session metadata."""

from sidecar.api import sessions
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import show


@show.register
def _metadata(result: sessions.MetadataWritten) -> None:
    say(result.path)
