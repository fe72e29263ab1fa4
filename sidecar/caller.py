"""What long-running work may ask of whoever started it."""


class Caller:
    """A caller that shows nothing, never cancels and cannot be asked. Doors override what they support."""

    def progress(self, title: str, done: int, total: int) -> None:
        """Report a step of the work named `title`. It is over when `done` reaches `total`."""

    def checkpoint(self) -> None:
        """Raise `Cancelled` if the caller has given up. Call it only where stopping loses nothing."""

    def confirm(self, question: str, timeout: float) -> bool | None:
        """Ask the person yes or no. None means that no answer came within `timeout` seconds."""
        return None


NOBODY = Caller()
