"""The shape that a model's reply must have, and reading a reply into that shape."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from sidecar import text
from sidecar.record import Record

Reply = TypeVar("Reply", bound=Record)

MOST_BYTES = 2 * 1024 * 1024
"""The size of the largest reply that is read."""

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)
_OPENING = re.compile(r'\{\s*["}]')
_MOST_OBJECTS = 100


class BadReply(Exception):
    """The engine answered, and the answer cannot be used."""


class NoReply(BadReply):
    """The answer is empty, cut off, or not from the model. The next try may go better, so this is never cached."""


def strict_schema(shape: type[Record]) -> dict[str, Any]:
    """Return the JSON Schema of `shape` in the form that every server takes: no references, and no unlisted keys."""
    whole = msgspec.json.schema(shape)

    def inlined(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            definition = node["$ref"].rpartition("/")[2]
            node = whole["$defs"][definition]
        if "properties" in node:
            fields = {name: inlined(field) for name, field in node["properties"].items()}
            return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
        return {"type": "string"} | {key: inlined(value) for key, value in node.items()}

    schema: dict[str, Any] = inlined(whole)
    return schema


def validated(content: str, shape: type[Reply]) -> Reply:
    """Return the first JSON object in `content` that is a `shape`, or raise `BadReply`.

    A reasoning model's thoughts are passed over, and so is any fence or chatter around the object.
    """
    causes = []
    for value in _objects_in(_THOUGHTS.sub("", content)):
        try:
            clean_json = text.whole(json.dumps(value, ensure_ascii=False))
            return msgspec.json.decode(clean_json, type=shape, strict=False)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            causes.append(str(error))
    cause = causes[0] if causes else "it holds no JSON object"
    raise BadReply(f"the reply does not fit: {cause:.200}")


def _objects_in(content: str) -> Iterator[object]:
    """Yield the outermost JSON objects in a text. The parts of a broken one are passed over, up to where it breaks."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        opening = _OPENING.search(content, position)
        if not opening:
            return
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(content, opening.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.start() + 1)
        except (ValueError, RecursionError):
            return
        else:
            yield value
