"""Decoding of params, with allowance for how Lua and JavaScript spell "nothing"."""

from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, inspect

from sidecar.errors import InvalidParams

T = TypeVar("T")


def decode_params(raw: Raw, shape: type[T]) -> T:
    try:
        return _decoder(shape).decode(raw or b"{}")  # type: ignore[no-any-return,arg-type]
    except msgspec.ValidationError:
        pass
    try:
        return msgspec.convert(mend(plain_params(raw), shape), shape)
    except msgspec.ValidationError as error:
        raise InvalidParams(str(error)) from None


def plain_params(raw: Raw) -> dict[str, Any]:
    """Params as builtins. Absent, null and Lua's empty table all mean that there are none."""
    try:
        params = msgspec.json.decode(raw or b"{}")
    except msgspec.ValidationError as error:
        raise InvalidParams(str(error)) from None
    if params is None or params == []:
        return {}
    if not isinstance(params, dict):
        raise InvalidParams("Params must be an object.")
    return params


def mend(value: object, shape: type) -> object:
    """Read `[]` as `{}` where `shape` wants an object, and null as absent where a field has a default."""
    return _mend(value, inspect.type_info(shape))


@cache
def _decoder(shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def _mend(value: object, wanted: inspect.Type) -> object:
    match wanted, value:
        case inspect.Metadata(type=inner), _:
            return _mend(value, inner)
        case inspect.UnionType(types=choices), _:
            real = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
            return _mend(value, real[0]) if len(real) == 1 else value
        case inspect.StructType() | inspect.DictType(), []:
            return {}
        case inspect.StructType(fields=fields), dict(members):
            known = {field.encode_name: field for field in fields}
            return {
                key: _mend(member, known[key].type) if key in known else member
                for key, member in members.items()
                if member is not None or key not in known or known[key].required
            }
        case inspect.DictType(value_type=inner), dict(members):
            return {key: _mend(member, inner) for key, member in members.items()}
        case inspect.CollectionType(item_type=inner), list(items):
            return [_mend(item, inner) for item in items]
    return value
