"""The shape that an engine is asked for, and the check that its reply has it."""

import json
import re
from typing import Any, TypeVar

import msgspec

from sidecar import text
from sidecar.record import Record

Reply = TypeVar("Reply", bound=Record)

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)


class BadReply(Exception):
    """The engine answered, and the answer cannot be used."""


def strict_schema(shape: type[Record]) -> dict[str, Any]:
    """Servers differ in what they take, and all take this: no references, and no keys but the listed ones."""
    whole = msgspec.json.schema(shape)

    def inlined(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        if "properties" in node:
            fields = {name: inlined(field) for name, field in node["properties"].items()}
            return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
        return {"type": "string"} | {key: inlined(value) for key, value in node.items()}

    schema: dict[str, Any] = inlined(whole)
    return schema


def validated(body: bytes, shape: type[Reply]) -> Reply:
    try:
        choice = json.loads(body)["choices"][0]
        content = _THOUGHTS.sub("", choice["message"]["content"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BadReply("the reply is not a chat completion") from None
    if choice.get("finish_reason") == "length":
        raise BadReply("the reply was cut off at the token limit")
    try:
        # The first object, whatever fence or chatter surrounds it.
        value = json.JSONDecoder(strict=False).raw_decode(content, content.index("{"))[0]
        return msgspec.json.decode(text.whole(json.dumps(value, ensure_ascii=False)), type=shape, strict=False)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        cause = error if isinstance(error, msgspec.ValidationError) else "it holds no JSON object"
        raise BadReply(f"the reply does not fit: {cause!s:.200}") from None
