"""Gives freed memory back to the system."""

import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MOST_KEPT = 1 << 20
"""A writer takes its memory in blocks of this size."""


def trim() -> None:
    """Each tantivy writer has threads of its own, and glibc keeps what they free, so a server would grow by writing.

    Left alone, glibc raises both thresholds to fit the largest block it has seen freed.
    """
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError, OSError):  # another C library has no such calls, and no such need
            import ctypes

            libc = ctypes.CDLL(None)
            libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
            libc.mallopt(_M_MMAP_THRESHOLD, _MOST_KEPT)
            libc.malloc_trim(0)
