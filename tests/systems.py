"""Skips for tests that need what some system lacks. Each says what that is."""

import importlib
import sys

import pytest


def skip_on_windows(lacking):
    if sys.platform == "win32":
        pytest.skip(f"Windows has no {lacking}")


def posix_module(name):
    """Import a module that Windows lacks. Called within a test, so that the rest of its file runs there."""
    skip_on_windows(f"{name} module")
    return importlib.import_module(name)
