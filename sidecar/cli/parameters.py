"""A method's params as the arguments and options of its command."""

import sys
from typing import Any

import click
import msgspec
from msgspec import inspect

from sidecar import text
from sidecar.api.table import Method
from sidecar.errors import InvalidParams

_PROSE = ("query", "prompt", "text")
"""As the last argument, these take all remaining words, or standard input."""

_DETAIL_LEVELS = ("normal", "full")


class MethodCommand(click.Command):
    """A method's command. Its flag `--detail` may be followed by a level, which changes nothing."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(param.name == "detail" for param in self.params):
            args = _without_detail_levels(args)
        return super().parse_args(ctx, args)


def _without_detail_levels(args: list[str]) -> list[str]:
    """Return the arguments with a bare `--detail`. An option with an optional value would swallow an id after it."""
    kept: list[str] = []
    for word in args:
        flag, _, level = word.partition("=")
        follows_the_flag = kept[-1:] == ["--detail"]
        if flag == "--detail" and level in _DETAIL_LEVELS:
            kept.append(flag)
        elif not (follows_the_flag and word in _DETAIL_LEVELS):
            kept.append(word)
    return kept


class _Json(click.ParamType[Any]):
    """A value written as JSON, or `-` for JSON on standard input."""

    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        written = read_text("-") if value == "-" else _as_text(value)
        try:
            return msgspec.json.decode(written)
        except (msgspec.DecodeError, RecursionError) as error:
            self.fail(str(error), param, ctx)


def parameters(method: Method) -> list[click.Parameter]:
    """Return the arguments and options of a method's command."""
    shape = inspect.type_info(method.params)
    assert isinstance(shape, inspect.StructType)
    fields = {field.name: field for field in shape.fields}
    positional = [word.lower() for word in method.command.split() if word.isupper()]
    arguments = [_argument(fields.pop(name)) for name in positional]
    options = list(map(_option, fields.values()))
    if "content" in fields:
        options.append(
            click.Option(["--content-file"], help="Read the content from this file, or - for standard input.")
        )
    return [*arguments, *options]


def params_from(method: Method, given: dict[str, Any]) -> Any:
    """Return a method's params, made from the values that click parsed."""
    if file := given.get("content_file"):
        given = given | {"content": read_text(file)}
    has_another_subject = given.get("command") or given.get("files") or given.get("retire")
    values = {}
    for field in msgspec.structs.fields(method.params):
        value = given.get(field.name)
        needs_no_prose = has_another_subject and not field.required and value == ()
        if field.name in _PROSE and isinstance(value, tuple) and not needs_no_prose:
            value = _prose(field.name, value)
        if value not in (None, ()):
            values[field.encode_name] = _as_text(value)
    try:
        return msgspec.convert(values, method.params)
    except msgspec.ValidationError as error:
        raise InvalidParams(str(error).replace("$.", "")) from None


def _prose(name: str, words: tuple[str, ...]) -> str:
    """Return the words as one text. With no words, or only `-`, return standard input."""
    if not words and sys.stdin.isatty():
        raise click.UsageError(f"Missing argument '{name.upper()}'.")
    return read_text("-") if words in ((), ("-",)) else " ".join(words)


def read_text(file: str) -> str:
    """Return the text of a file, or of standard input for `-`."""
    with click.open_file(file, "rb") as stream:
        return text.decode(stream.read())


def _as_text(value: Any) -> Any:
    """Return a value with its strings as valid text, since a shell can pass bytes that are not UTF-8."""
    if isinstance(value, tuple):
        return tuple(map(_as_text, value))
    return text.decode(value.encode(errors="surrogateescape")) if isinstance(value, str) else value


def _argument(field: inspect.Field) -> click.Argument:
    kind, _ = _unwrap(field.type)
    if field.name in _PROSE:
        return click.Argument([field.name], nargs=-1, metavar=field.name.upper())
    if isinstance(kind, inspect.CollectionType):
        return click.Argument([field.name], nargs=-1, required=field.required)
    metavar = "|".join(map(str, kind.values)) if isinstance(kind, inspect.LiteralType) else field.name.upper()
    if not field.required:
        metavar = f"[{metavar}]"
    return click.Argument([field.name], type=_click_type(kind), required=field.required, metavar=metavar)


def _option(field: inspect.Field) -> click.Option:
    kind, description = _unwrap(field.type)
    flag = "--" + field.name.replace("_", "-")
    if field.name == "bundle":
        description += " A name, or a folder of notes."
    if isinstance(kind, inspect.BoolType):
        aliases = ["--plan"] if field.name == "dry_run" else []
        return click.Option([flag, *aliases, field.name], is_flag=True, help=description)
    if isinstance(kind, inspect.CollectionType):
        singular_and_plural = dict.fromkeys([flag.removesuffix("s"), flag])
        flags = [*singular_and_plural, field.name]
        item_type = _Json() if isinstance(kind.item_type, inspect.AnyType) else None
        description += " Repeatable."
        return click.Option(flags, multiple=True, type=item_type, required=field.required, help=description)
    if field.default not in (None, "", msgspec.NODEFAULT):
        description += f" [default: {field.default}]"
    return click.Option([flag], type=_click_type(kind), required=field.required, help=description)


def _unwrap(kind: inspect.Type) -> tuple[inspect.Type, str]:
    """Return a field's type without its `| None`, and its description."""
    description = ""
    while True:
        if isinstance(kind, inspect.Metadata):
            schema = kind.extra_json_schema or {}
            description = description or schema.get("description", "")
            kind = kind.type
        elif isinstance(kind, inspect.UnionType):
            kind = next(member for member in kind.types if not isinstance(member, inspect.NoneType))
        else:
            return kind, description


def _click_type(kind: inspect.Type) -> Any:
    if isinstance(kind, inspect.LiteralType):
        return click.Choice(kind.values, case_sensitive=False)
    if isinstance(kind, inspect.IntType):
        return click.INT
    return click.STRING if isinstance(kind, inspect.StrType) else _Json()
