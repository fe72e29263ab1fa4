"""Real Chromium, for pages that are opened from a file."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    """Playwright's own flags keep the browser from any background traffic."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"], timeout=120_000
        )
        try:
            yield browser
        finally:
            browser.close()
