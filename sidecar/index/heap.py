"""Gives freed memory back to the system."""

import sys
from contextlib import suppress


def trim() -> None:
    """Each tantivy writer has threads of its own, and glibc keeps what they free, so a server would grow by writing."""
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError, OSError):  # another C library has no such call, and no such need
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)
