"""The method reference, written from the schema."""

import json
from typing import Any

from sidecar.api.schema import schema
from sidecar.api.table import METHODS

Json = dict[str, Any]

_INTRODUCTION = """# Methods

Written by `sidecar schema --markdown`. [schema.json](schema.json) has the same as JSON Schema, and
[wire.md](wire.md) covers framing, the lifecycle and errors. A field marked `?` may be left out."""


def reference() -> str:
    whole = schema()
    shapes: Json = whole["$defs"]
    parts = [_INTRODUCTION]
    for name, method in whole["methods"].items():
        command = f"Command: `sidecar {METHODS[name].command}`. Result: {_type(method['result'])}."
        parts += [
            f"## `{name}`",
            method["description"],
            command,
            _table(shapes[_name(method["params"])], "Param"),
        ]
    for name, notification in whole["notifications"].items():
        parts += [f"## `{name}`", f"Notification of {_type(notification['params'])}."]
    inlined = {_name(method["params"]) for method in whole["methods"].values()}
    parts.append("## Types")
    for name in sorted(shapes.keys() - inlined):
        parts += [f"### {name}", shapes[name].get("description", ""), _table(shapes[name], "Field")]
    return "\n\n".join(part for part in parts if part) + "\n"


def _table(shape: Json, heading: str) -> str:
    rows = []
    for name, field in shape["properties"].items():
        mark = "" if name in shape["required"] else "?"
        default = f" Default: `{json.dumps(field['default'])}`." if field.get("default") else ""
        rows.append(f"| `{name}{mark}` | {_type(field)} | {(field.get('description', '') + default).strip()} |")
    return "\n".join([f"| {heading} | Type | Meaning |", "| --- | --- | --- |", *rows]) if rows else ""


def _type(field: Json) -> str:
    if "$ref" in field:
        return f"[{_name(field)}](#{_name(field).lower()})"
    if "anyOf" in field:
        return " or ".join(_type(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("type") == "array":
        return f"list of {_type(field['items'])}"
    return str(field.get("type", "any"))


def _name(pointer: Json) -> str:
    return str(pointer["$ref"]).rpartition("/")[2]
