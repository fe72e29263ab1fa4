"""An engine that is a server with an OpenAI-compatible chat endpoint."""

import json
import time
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from sidecar.caller import Caller, run_with_timeout
from sidecar.config.settings import EngineSettings
from sidecar.engines.replies import MOST_BYTES, BadReply, NoReply
from sidecar.record import Record

_LONGEST_WAIT_SECONDS = 60
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")

# HTTP statuses, by what they tell us.
_RETRIES_BY_STATUS = {429: 3, 500: 1, 502: 3, 503: 3, 504: 3, 529: 3}
"""A 500 that comes twice is more likely the refusal of an option than a passing fault."""
_KEY_REFUSED = (401, 403)
_SERVER_DOWN = (500, 502, 503, 504, 529)
_REQUEST_REFUSED = (400, 413, 422)
_OPTION_PERHAPS_REFUSED = (400, 415, 422, 500, 501)


class RequestRefused(OSError):
    """The server refused one request, such as a note too long for the model. That says nothing of the next."""


class _Response(Record):
    status: int
    retry_after: str
    body: bytes


class Endpoint:
    """One server. Its methods raise OSError, with the cause, when the server cannot be used."""

    def __init__(self, settings: EngineSettings, key: str) -> None:
        self._settings = settings
        self._key = key
        self._refused_options: set[str] = set()

    def probe(self, caller: Caller) -> None:
        """Check that the server is up, at no cost in tokens. A server that has no list of models passes."""
        response = self._send("models", None, caller)
        if response.status in _KEY_REFUSED + _SERVER_DOWN:
            raise OSError(_failure(response))

    def complete(self, system: str, user: str, schema_name: str, schema: dict[str, Any], caller: Caller) -> str:
        """Return what the model says to a system message and a user message, when asked to follow `schema`."""
        request: dict[str, object] = {
            "model": self._settings.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        }
        options = {
            "max_tokens": self._settings.max_tokens,
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": schema_name, "strict": True, "schema": schema},
            },
        }
        response = self._send_adapting(request, options, caller)
        if response.status in _REQUEST_REFUSED:
            raise RequestRefused(_failure(response))
        if response.status != 200:
            raise OSError(_failure(response))
        return _content(response.body)

    def _send_adapting(self, request: dict[str, object], options: dict[str, object], caller: Caller) -> _Response:
        """Send the request, and again without the options that the server refuses. Remember which those are."""
        refused = set(self._refused_options)
        while True:
            sent = {name: value for name, value in options.items() if name not in refused}
            if "max_tokens" in refused:  # reasoning models take it under this name
                sent["max_completion_tokens"] = options["max_tokens"]
            response = self._send_with_retries(request | sent, caller)
            if response.status == 200:
                self._refused_options = refused
            suspects = _options_to_drop(options.keys() - refused, response)
            if not suspects:
                return response
            refused |= suspects

    def _send_with_retries(self, request: object, caller: Caller) -> _Response:
        for attempt in count():
            response = self._send("chat/completions", request, caller)
            wait = _seconds_to_wait(response.retry_after, default=2**attempt)
            is_worth_retrying = attempt < _RETRIES_BY_STATUS.get(response.status, 0) and wait <= _LONGEST_WAIT_SECONDS
            if not is_worth_retrying:
                break
            run_with_timeout(wait + 1, partial(time.sleep, wait), caller)  # so that the caller can cancel the wait
        return response

    def _send(self, path: str, request: object, caller: Caller) -> _Response:
        import httpx2

        try:
            return run_with_timeout(self._settings.timeout_seconds, partial(self._exchange, path, request), caller)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise OSError(str(error) or type(error).__name__) from None

    def _exchange(self, path: str, request: object) -> _Response:
        import httpx2

        url = httpx2.URL(self._settings.url)
        with httpx2.stream(
            "POST" if request else "GET",
            url.copy_with(path=f"{url.path.rstrip('/')}/{path}"),
            json=request,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=self._settings.timeout_seconds + 1,
            trust_env=url.host not in _LOCAL_HOSTS,  # notes for a local model pass no proxy
        ) as response:
            body = b""
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise BadReply("the reply is too large")
            retry_after = response.headers.get("retry-after", "")
            return _Response(status=response.status_code, retry_after=retry_after, body=body)


def _options_to_drop(sent: set[str], response: _Response) -> set[str]:
    """Return the options to leave out of the next try: those that the error names, or else the usual suspects."""
    if response.status not in _OPTION_PERHAPS_REFUSED:
        return set()
    named = {name for name in sent - {"response_format"} if name.encode() in response.body}
    return named or sent & {"temperature", "response_format"}


def _failure(response: _Response) -> str:
    """Return the words for a failed response. A refusal of the key tends to quote a part of it, so it is not quoted."""
    body = "" if response.status in _KEY_REFUSED else " ".join(response.body.decode(errors="replace").split())
    return f"it answered HTTP {response.status} {body}".strip()


def _seconds_to_wait(retry_after: str, default: float) -> float:
    """Return the wait that a Retry-After header asks for, as a number of seconds or as a date."""
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return default


def _content(body: bytes) -> str:
    """Return the model's text in a chat completion. Raises OSError for an error that the server reports in it."""
    try:
        completion = json.loads(body)
    except (ValueError, RecursionError):
        completion = None
    match completion:
        case {"error": error} if error:
            raise OSError(f"it answered with an error: {json.dumps(error, ensure_ascii=False)}")
        case {"choices": [{"finish_reason": "length"}, *_]}:
            raise NoReply("its reply was cut off at the token limit. Raise the engine's `maxTokens`")
        case {"choices": [{"message": {"content": str(content)}}, *_]} if content.strip():
            return content
        case {"choices": [{"message": {"content": list(parts)}}, *_]} if "".join(map(_text_of, parts)).strip():
            return "".join(map(_text_of, parts))
        case {"choices": [{"message": dict()}, *_]}:
            raise NoReply("its reply has no text")
    raise NoReply("its reply is not a chat completion")


def _text_of(part: object) -> str:
    match part:
        case str(words) | {"type": "text" | "output_text", "text": str(words)}:
            return words
    return ""
