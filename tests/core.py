"""The core in the test's own process, for what a clock or a fault must reach."""

import time

import msgspec

from sidecar.api.service import Service
from sidecar.api.table import call_by_name
from sidecar.config import load


class Core:
    def __init__(self, home, options=None):
        self.days_passed = 0
        self.service = Service(load.load(home.cwd, home.env, options), lambda: time.time() + self.days_passed * 86_400)

    def call(self, name, /, **params):
        return msgspec.json.decode(msgspec.json.encode(call_by_name(self.service, name, params)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.service.state.close()
