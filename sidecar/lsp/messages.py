"""JSON-RPC messages: from a frame's bytes to a call with typed params, and from an exception to an error reply."""

import logging
import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw, inspect

from sidecar.errors import Cancelled, InvalidParams, Refusal
from sidecar.patterns import lazy_pattern

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
NOT_INITIALIZED = -32002
CANCELLED = -32800
REFUSED = -32803

logger = logging.getLogger(__name__)


MAX_DEPTH = 100

Id = int | str


_SURROGATE = lazy_pattern(rb"\\u[dD][89a-fA-F]")
_ESCAPE = lazy_pattern(
    rb"\\\\ | \\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | (?P<lone>\\ud[89a-f][0-9a-f]{2})",
    re.IGNORECASE | re.VERBOSE,
)


_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1 as signed bytes
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))


_EDGE = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]*")\s*'
_TEXT_MEMBER = rb'"\w+"\s*:\s*"[^"\\]*"\s*'
_ID_FIRST = lazy_pattern(rb"\s*\{\s*(?:%b,\s*)*%b," % (_TEXT_MEMBER, _ID))
_ID_LAST = lazy_pattern(rb"[,{]\s*%b(?:,\s*%b)*\}\s*\Z" % (_ID, _TEXT_MEMBER))


T = TypeVar("T")


class RpcError(Exception):
    """A fault in the use of the protocol itself."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def error_object(error: BaseException) -> dict[str, object]:
    """Return the `error` of a JSON-RPC reply for an exception."""
    match error:
        case Refusal():
            return {"code": REFUSED, "message": error.message, "data": error.data}
        case InvalidParams():
            return {"code": INVALID_PARAMS, "message": str(error)}
        case Cancelled():
            return {"code": CANCELLED, "message": "The request was cancelled."}
        case RpcError():
            return {"code": error.code, "message": str(error)}
    # Even an exception's own text can hold a path or a note's content, so only the log gets it.
    logger.error("A request failed", exc_info=error)
    message = f"Internal error ({type(error).__name__}). The server's log has the details."
    return {"code": INTERNAL_ERROR, "message": message}


class Envelope(msgspec.Struct, frozen=True):
    """One JSON-RPC message. It is loosely typed, so that a faulty request can still be answered under its own id."""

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
    """Return the message in a frame, with its params still unparsed."""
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


def _without_lone_surrogates(body: bytes) -> bytes:
    """Return JSON with each lone surrogate replaced. JavaScript makes one whenever it slices an emoji."""
    if not _SURROGATE.search(body):
        return body
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["lone"] else escape[0], body)


def _is_too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return False
    unescaped = body.replace(rb"\\", b"").replace(rb"\"", b"")
    marks = unescaped.translate(_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return any(depth > MAX_DEPTH for depth in accumulate(memoryview(outside_strings).cast("b")))


def skim_id(chunks: Iterable[bytes]) -> Id | None:
    """Return the id of a message that will not be parsed, which stands before the params or after them."""
    head = b""
    tail = b""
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


def decode_params(raw: Raw, shape: type[T]) -> T:
    """Return params as a record. The lenient reading is slower, so it is tried only if the strict one fails."""
    try:
        return _decoder(shape).decode(raw or b"{}")  # type: ignore[no-any-return,arg-type]
    except msgspec.ValidationError:
        pass
    try:
        return msgspec.convert(normalized(plain_params(raw), shape), shape)
    except msgspec.ValidationError as error:
        raise InvalidParams(str(error)) from None


def plain_params(raw: Raw) -> dict[str, Any]:
    """Return params as builtins. Absent, null and Lua's empty table all mean that there are none."""
    try:
        params = msgspec.json.decode(raw or b"{}")
    except msgspec.ValidationError as error:
        raise InvalidParams(str(error)) from None
    if params is None or params == []:
        return {}
    if not isinstance(params, dict):
        raise InvalidParams("Params must be an object.")
    return params


def normalized(value: object, shape: type) -> object:
    """Read `[]` as `{}` where `shape` wants an object, and null as absent where a field has a default."""
    return _normalized(value, inspect.type_info(shape))


@cache
def _decoder(shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def _normalized(value: object, wanted: inspect.Type) -> object:
    match wanted, value:
        case inspect.Metadata(type=inner), _:
            return _normalized(value, inner)
        case inspect.UnionType(types=choices), _:
            real = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
            return _normalized(value, real[0]) if len(real) == 1 else value
        case inspect.StructType() | inspect.DictType(), []:
            return {}
        case inspect.StructType(fields=fields), dict(members):
            known = {field.encode_name: field for field in fields}
            return {
                key: _normalized(member, known[key].type) if key in known else member
                for key, member in members.items()
                if member is not None or key not in known or known[key].required
            }
        case inspect.DictType(value_type=inner), dict(members):
            return {key: _normalized(member, inner) for key, member in members.items()}
        case inspect.CollectionType(item_type=inner), list(items):
            return [_normalized(item, inner) for item in items]
    return value
