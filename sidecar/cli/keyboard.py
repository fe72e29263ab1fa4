"""Reads one key from the person, while other things may be printed."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import click

from sidecar.cli.terminal import say

_POLL_SECONDS = 0.05
_LONGEST_KEY = 32
"""In bytes. An arrow key sends several, of which the last is a letter."""
_END_OF_INPUT = ("", "\x04")


def read_key(question: str, keys: Collection[str], meanwhile: Callable[[], None] = lambda: None) -> str:
    """Ask, and return the first of `keys` that the person presses. `meanwhile` is called often, and may print."""
    with _key_by_key():
        say(question, bold=True)
        while True:
            key = _pressed()
            if key is None:
                meanwhile()
            elif key in _END_OF_INPUT:
                raise click.Abort
            elif key.lower() in set(keys):
                return key.lower()


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _key_by_key() -> Iterator[None]:
        yield

    def _pressed() -> str | None:
        time.sleep(_POLL_SECONDS)
        return click.getchar() if msvcrt.kbhit() else None

else:
    import select
    import termios
    import tty

    @contextmanager
    def _key_by_key() -> Iterator[None]:
        """Take keys without Enter. What was typed before is dropped, so a double press decides nothing unseen."""
        settings = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)

    def _pressed() -> str | None:
        """Return a key, or None if there is none within a moment."""
        is_pressed, _, _ = select.select([sys.stdin], [], [], _POLL_SECONDS)
        return os.read(sys.stdin.fileno(), _LONGEST_KEY).decode(errors="replace") if is_pressed else None
