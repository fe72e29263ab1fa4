"""The JSON Schema of every method and notification, and the reference that is written from it."""

import json
from typing import Any

import msgspec

from sidecar.api.table import METHODS
from sidecar.api.watches import QueueChanged, StateChanged
from sidecar.record import Record

NOTIFICATIONS: dict[str, type[Record]] = {"proposal/didChange": QueueChanged, "sidecar/didChange": StateChanged}


Json = dict[str, Any]

_INTRODUCTION = """# Methods

Written by `sidecar schema --markdown`. [schema.json](schema.json) has the same as JSON Schema, and
[wire.md](wire.md) covers framing, the lifecycle and errors. A field marked `?` may be left out."""


def schema() -> Json:
    """Return the JSON Schema of every method and notification."""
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


def reference() -> str:
    """Return the reference of methods and types, as Markdown."""
    whole = schema()
    shapes: Json = whole["$defs"]
    parts = [_INTRODUCTION]
    for name, method in whole["methods"].items():
        command = f"Command: `sidecar {METHODS[name].command}`. Result: {_type_name(method['result'])}."
        parts += [
            f"## `{name}`",
            method["description"],
            command,
            _table(shapes[_name(method["params"])], "Param"),
        ]
    for name, notification in whole["notifications"].items():
        parts += [f"## `{name}`", f"Notification of {_type_name(notification['params'])}."]
    inlined = {_name(method["params"]) for method in whole["methods"].values()}
    parts.append("## Types")
    for name in sorted(shapes.keys() - inlined):
        parts += [f"### {name}", shapes[name].get("description", ""), _table(shapes[name], "Field")]
    return "\n\n".join(part for part in parts if part) + "\n"


def _table(shape: Json, heading: str) -> str:
    """Return a table of a type's fields, or nothing if it has none."""
    rows = []
    for name, field in shape["properties"].items():
        mark = "" if name in shape["required"] else "?"
        meaning = field.get("description", "")
        if field.get("default"):
            meaning += f" Default: `{json.dumps(field['default'])}`."
        rows.append(f"| `{name}{mark}` | {_type_name(field)} | {meaning.strip()} |")
    if not rows:
        return ""
    return "\n".join([f"| {heading} | Type | Meaning |", "| --- | --- | --- |", *rows])


def _type_name(field: Json) -> str:
    """Return a field's type in words, with links to the types that it names."""
    if "$ref" in field:
        return f"[{_name(field)}](#{_name(field).lower()})"
    if "anyOf" in field:
        return " or ".join(_type_name(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("type") == "array":
        return f"list of {_type_name(field.get('items', {}))}"
    return str(field.get("type", "any"))


def _name(pointer: Json) -> str:
    return str(pointer["$ref"]).rpartition("/")[2]
