"""From a frame's bytes to a JSON-RPC message whose params are not yet decoded."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from sidecar.errors import Refusal
from sidecar.lsp.failures import INVALID_REQUEST, PARSE_ERROR, RpcError

MAX_DEPTH = 100

Id = int | str


class Envelope(msgspec.Struct, frozen=True):
    """Loosely typed, so that a faulty request can still be answered under its own id."""

    jsonrpc: Any = None
    id: Any = UNSET
    method: Any = UNSET
    params: Raw = Raw()
    result: Any = UNSET
    error: Any = UNSET

    @property
    def reply_id(self) -> Id | None:
        return self.id if type(self.id) in (int, str) else None

    def check_call(self) -> None:
        """Raise unless this is a well-formed request or notification."""
        if self.jsonrpc != "2.0":
            raise RpcError(INVALID_REQUEST, 'A message needs "jsonrpc": "2.0".')
        if not isinstance(self.method, str):
            raise RpcError(INVALID_REQUEST, "A request needs a method, as a string.")
        if self.id is not UNSET and self.reply_id is None:
            raise RpcError(INVALID_REQUEST, "An id must be an integer or a string.")


_decode = msgspec.json.Decoder(Envelope).decode


def open_envelope(body: bytes) -> Envelope:
    if _is_too_deep(body):
        raise Refusal("too_large", f"The message is nested more than {MAX_DEPTH} levels deep.")
    body = _without_lone_surrogates(body)
    try:
        if not body.isascii():
            body.decode()  # msgspec does not check the text that it skips
        try:
            return _decode(body)
        except msgspec.ValidationError:
            msgspec.json.decode(body, type=Raw)  # bad syntax further on is the graver fault
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RpcError(PARSE_ERROR, f"The message is not JSON in UTF-8: {error}") from None
    raise RpcError(INVALID_REQUEST, "A message must be one JSON-RPC object. Batches are not supported.")


_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    rb"\\\\ | \\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | (?P<lone>\\ud[89a-f][0-9a-f]{2})",
    re.IGNORECASE | re.VERBOSE,
)


def _without_lone_surrogates(body: bytes) -> bytes:
    """JavaScript makes one by slicing an emoji, which should not cost the caller its whole request."""
    if not _SURROGATE.search(body):
        return body
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["lone"] else escape[0], body)


_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1 as signed bytes
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))


def _is_too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return False
    marks = body.replace(rb"\\", b"").replace(rb"\"", b"").translate(_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return any(depth > MAX_DEPTH for depth in accumulate(memoryview(outside_strings).cast("b")))


_EDGE = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]*")\s*'
_TEXT_MEMBER = rb'"\w+"\s*:\s*"[^"\\]*"\s*'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:%b,\s*)*%b," % (_TEXT_MEMBER, _ID))
_ID_LAST = re.compile(rb"[,{]\s*%b(?:,\s*%b)*\}\s*\Z" % (_ID, _TEXT_MEMBER))


def skim_id(chunks: Iterable[bytes]) -> Id | None:
    """The id of a message that will not be parsed. It stands before the params or after them."""
    head = tail = b""
    for chunk in chunks:
        head += chunk[: _EDGE - len(head)]
        tail = (tail + chunk[-_EDGE:])[-_EDGE:]
        if found := _ID_FIRST.match(head):
            break
    else:
        found = _ID_LAST.search(tail)
    if found is None:
        return None
    return found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])
