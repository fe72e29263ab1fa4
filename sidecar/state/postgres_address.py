"""A team's `queue.url`, read as the options of a connection. It may be a URL that was written for another tool."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

_CONNECT_SECONDS = 3
_DEFAULTS = {"tcp_user_timeout": 10_000, "keepalives_idle": 20, "fallback_application_name": "sidecar"}
_URL = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://(?P<place>(?:[^@/]*@)?[^?]*)\??(?P<query>.*)", re.DOTALL)
_SCHEMA_PARAMETERS = ("schema", "currentSchema", "search_path")
_POOL_PARAMETERS = ("pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size")
"""These tune another tool's pool, and say nothing of where the database is."""


class Address(NamedTuple):
    """Where a team's database is."""

    options: dict[str, Any]
    """For libpq."""
    schema: str | None
    """The schema that the URL names, if any."""


def parse(url: str) -> Address:
    """Return the address in a URL or a libpq connection string, or raise a ValueError that says what is wrong."""
    schema = None
    if parts := _URL.fullmatch(url.strip()):
        for_libpq = []
        for parameter in filter(None, parts["query"].split("&")):
            name, _, value = parameter.partition("=")
            if name in _SCHEMA_PARAMETERS:
                schema = unquote(value).partition(",")[0]
            elif name not in _POOL_PARAMETERS:
                for_libpq.append(parameter)
        url = f"postgresql://{parts['place']}?{'&'.join(for_libpq)}"
    elif re.match(r"[\w+:]+://", url):
        raise ValueError("`queue.url` must begin with postgresql://")
    given = _options_in(url)
    fixed = {"client_encoding": "UTF8", "connect_timeout": _connect_seconds(given)}
    return Address(options=_DEFAULTS | given | fixed, schema=schema or None)


def describe(error: Exception, url: str) -> str:
    """Return the first line of an error's message, without the URL's password."""
    message = str(error).strip().partition("\n")[0].rstrip(".")
    for piece in _password_pieces(url):
        message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "[password]", message)
    return message[:300]


def _options_in(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url)
    except (psycopg.Error, ValueError) as error:  # its message may quote the whole URL
        if unknown := re.search(r'invalid (?:URI query parameter:|connection option) "(\w+)"', str(error)):
            raise ValueError(f"`queue.url` has the parameter `{unknown[1]}`, which PostgreSQL does not know") from None
        raise ValueError("`queue.url` is not a PostgreSQL URL. Percent-encode any odd character in it") from None


def _connect_seconds(options: dict[str, Any]) -> int:
    """Return how long connecting may take. To libpq 0 means for ever, which is never allowed here."""
    given = options.get("connect_timeout") or os.environ.get("PGCONNECT_TIMEOUT") or "0"
    try:
        seconds = int(float(given))
    except (ValueError, OverflowError):
        raise ValueError(f"`connect_timeout` or PGCONNECT_TIMEOUT is {given!r}, and no number of seconds") from None
    return seconds if seconds > 0 else _CONNECT_SECONDS


def _password_pieces(url: str) -> Iterator[str]:
    """Yield the pieces of a URL's password. One with a bare @ or / is read as a host, so an error may quote a part."""
    for before_host, in_option in re.findall(r"://[^:/]*:(.*)@|password\s*=\s*'?([^&\s']+)", url):
        password = before_host or in_option
        for spelling in (password, unquote(password)):
            yield from filter(None, re.split(r"[@/:?&=]", spelling))
