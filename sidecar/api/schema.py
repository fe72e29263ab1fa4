"""The JSON Schema of every method and notification."""

from typing import Any

import msgspec

from sidecar.api.proposals import QueueChanged
from sidecar.api.table import METHODS

NOTIFICATIONS = {"proposal/didChange": QueueChanged}


def schema() -> dict[str, Any]:
    shapes = [shape for method in METHODS.values() for shape in (method.params, method.result)]
    shapes += NOTIFICATIONS.values()
    pointers, definitions = msgspec.json.schema_components(shapes)
    pointer = dict(zip(shapes, pointers, strict=True))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Knowledge Sidecar",
        "methods": {
            name: {
                "description": method.description,
                "params": pointer[method.params],
                "result": pointer[method.result],
            }
            for name, method in METHODS.items()
        },
        "notifications": {
            name: {"description": shape.__doc__, "params": pointer[shape]} for name, shape in NOTIFICATIONS.items()
        },
        "$defs": definitions,
    }
