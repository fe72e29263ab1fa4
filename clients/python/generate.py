"""Write the client's typed methods and shapes from the published JSON Schema."""

import argparse
import json
import keyword
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

HERE = Path(__file__).resolve().parent
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

HEADER = '''\
# Generated from docs/schema.json by clients/python/generate.py. Do not edit.
# ruff: noqa
# fmt: off
"""{summary}"""

from __future__ import annotations
'''

METHODS_START = '''
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, cast

from sidecar_client import shapes


class Methods(ABC):
    """An optional argument that is None is left out, so that the server's default applies."""

    @abstractmethod
    def call(
        self, method: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> Any: ...

    def _call_with(self, method: str, params: dict[str, Any], timeout: float | None) -> Any:
        given = {key: value for key, value in params.items() if value is not None}
        return self.call(method, given, timeout=timeout)
'''


def annotation(schema: Schema, prefix: str = "") -> str:
    """Return the Python type of a schema. `prefix` qualifies the names of shapes."""
    if "$ref" in schema:
        return prefix + shape_name(schema["$ref"])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(annotation(choice, prefix) for choice in choices))
    if "enum" in schema or "const" in schema:
        literals = schema.get("enum") or [schema["const"]]
        return f"Literal[{', '.join(map(repr, literals))}]"
    if schema.get("type") == "array":
        return f"list[{annotation(schema.get('items') or {}, prefix)}]"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"dict[str, {annotation(values if isinstance(values, dict) else {}, prefix)}]"
    return SCALARS.get(schema.get("type", ""), "Any")


def shape_name(reference: str) -> str:
    """Return the Python name of the shape that a `$ref` points to."""
    return re.sub(r"\W", "_", reference.rpartition("/")[2])


def snake_case(name: str) -> str:
    """Return a name on the wire as a Python name. One that is taken gets an underscore at its end."""
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    name = re.sub(r"\W", "_", name).lower()
    is_taken = keyword.iskeyword(name) or name in ("self", "timeout")
    return f"{name}_" if is_taken else name


def docstring(paragraphs: list[str], indent: str) -> list[str]:
    """Return a list that holds the source of a docstring, or an empty one if there is nothing to say."""
    escaped = [paragraph.replace("\\", "\\\\").replace('"', '\\"') for paragraph in paragraphs if paragraph]
    text = "\n\n".join(textwrap.fill(" ".join(paragraph.split()), 96) for paragraph in escaped)
    if not text:
        return []
    if "\n" in text:
        text += "\n"
    return [textwrap.indent(f'"""{text}"""', indent)]


def shape(name: str, schema: Schema) -> str:
    """Return the source of a TypedDict. Python 3.10 has no NotRequired, so optional keys are declared apart."""
    if "properties" not in schema:
        return f"{name}: TypeAlias = {annotation(schema)!r}"
    keys = {key: annotation(value) for key, value in schema["properties"].items()}
    required = {key: value for key, value in keys.items() if key in schema.get("required", ())}
    optional = {key: value for key, value in keys.items() if key not in required}
    about = docstring([schema.get("description", "")], "    ")
    if not all(key.isidentifier() and not keyword.iskeyword(key) for key in keys):
        return "\n".join(
            [
                f"_{name}Required = TypedDict('_{name}Required', {required!r})",
                f"_{name}Optional = TypedDict('_{name}Optional', {optional!r}, total=False)",
                typed_dict(f"{name}(_{name}Required, _{name}Optional)", about, {}),
            ]
        )
    if required and optional:
        base = typed_dict(f"_{name}Required(TypedDict)", [], required)
        return f"{base}\n\n\n" + typed_dict(f"{name}(_{name}Required, total=False)", about, optional)
    return typed_dict(f"{name}(TypedDict{', total=False' if optional else ''})", about, keys)


def typed_dict(head: str, about: list[str], keys: dict[str, str]) -> str:
    """Return the source of a class with a docstring and annotated keys."""
    body = [*about, *(f"    {key}: {value}" for key, value in keys.items())]
    return "\n".join([f"class {head}:", *(body or ["    pass"])])


def method(name: str, entry: Schema, definitions: Schema) -> str:
    """Return the source of the client's method for one method of the server."""
    params = definitions[entry["params"]["$ref"].rpartition("/")[2]]
    properties = params.get("properties", {})
    arguments = []
    for key, schema in properties.items():
        wanted = annotation(schema, "shapes.")
        if key not in params.get("required", ()):
            wanted = f"{wanted.removesuffix(' | None')} | None = None"
        arguments.append(f"        {snake_case(key)}: {wanted},")
    described = [
        f"{snake_case(key)}: {schema['description']}" for key, schema in properties.items() if "description" in schema
    ]
    result = annotation(entry["result"], "shapes.")
    given = ", ".join(f'"{key}": {snake_case(key)}' for key in properties)
    return "\n".join(
        [
            f"    def {snake_case(name)}(",
            "        self,",
            "        *,",
            *arguments,
            "        timeout: float | None = None,",
            f"    ) -> {result}:",
            *docstring([entry.get("description", ""), *described], "        "),
            f'        return cast("{result}", self._call_with("{name}", {{{given}}}, timeout))',
        ]
    )


def modules(schema: Schema) -> dict[str, str]:
    """Return the text of each generated module, by file name."""
    shapes = [shape(shape_name(name), definition) for name, definition in sorted(schema["$defs"].items())]
    methods = [method(name, entry, schema["$defs"]) for name, entry in schema["methods"].items()]
    return {
        "shapes.py": HEADER.format(summary="The objects on the wire. Their keys are camelCase.")
        + "\nfrom typing import Any, Literal, TypeAlias, TypedDict\n"
        + "".join(f"\n\n{source}\n" for source in shapes),
        "methods.py": HEADER.format(summary="A typed method for each method of the server.")
        + METHODS_START
        + "".join(f"\n{source}\n" for source in methods),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    parser.add_argument("--schema", type=Path, default=HERE.parent.parent / "docs/schema.json")
    parser.add_argument("--package", type=Path, default=HERE / "sidecar_client", help="the folder to write to")
    arguments = parser.parse_args()
    for name, text in modules(json.loads(arguments.schema.read_bytes())).items():
        path = arguments.package / name
        if not arguments.check:
            path.write_bytes(text.encode())
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date. Run: python clients/python/generate.py")


if __name__ == "__main__":
    main()
