"""To and from YAML, for values in which every scalar is text."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import TypeAlias

from sidecar.errors import Refusal

MAX_DEPTH = 32
MAX_NODES = 10_000
_MOST_OPEN = 200
"""Brackets left open. Far above the depth limit, since those in a text do not nest."""

Value: TypeAlias = "str | list[Value] | dict[str, Value]"


class Reader:
    """Builds values from YAML's events, where depth and alias expansion can be bounded as they grow."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Value, int]] = {}
        self._nodes = 0

    def read(self, source: str) -> "Value | None":
        """The value of a one-key mapping, or None if the source is not one."""
        import yaml

        if source.count("[") + source.count("{") > _MOST_OPEN and _nesting(source) > _MOST_OPEN:
            raise _too_deep()  # before YAML's scanner, which is quadratic in it
        events = yaml.parse(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            next(events), next(events)  # the starts of the stream and of the document
            document = self._value(events, 0)
            next(events)
        except (yaml.YAMLError, KeyError, StopIteration):
            return None
        return next(iter(document.values()), None) if isinstance(document, dict) else None

    def _value(self, events: Iterator[object], depth: int) -> "Value | None":
        import yaml

        event, nodes_before = next(events), self._nodes
        if depth > MAX_DEPTH:
            raise _too_deep()
        value: Value
        if isinstance(event, yaml.AliasEvent):
            value, size = self._anchors[event.anchor or ""]
            self._count(size)
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.CollectionStartEvent):
            value = []
            while (item := self._value(events, depth + 1)) is not None:
                value.append(item)
            if isinstance(event, yaml.MappingStartEvent):
                value = {key: item for key, item in zip(value[::2], value[1::2], strict=True) if isinstance(key, str)}
        else:
            return None
        self._count(1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - nodes_before
        return value

    def _count(self, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise Refusal("too_large", f"its frontmatter expands to more than {MAX_NODES:,} values")


def render(key: str, value: Value) -> str:
    """One key with its value, as lines."""
    if isinstance(value, dict) and value:
        return f"{key}:\n" + "".join(f"  {_flow(name)}: {_flow(item)}\n" for name, item in value.items())
    return f"{key}: {_flow(value)}\n"


def _flow(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if is_plain and str(value).lower() not in ("y", "n", "yes", "no", "on", "off", "true", "false", "null"):
        return str(value)
    # JSON is YAML, once the characters that YAML takes for line breaks or controls are escaped too.
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", quoted)


def _nesting(source: str) -> int:
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[\[\]{}]", source)))


def _too_deep() -> Refusal:
    return Refusal("too_large", f"its frontmatter is nested more than {MAX_DEPTH} deep")
