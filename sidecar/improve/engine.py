"""Asking a language model: an OpenAI-compatible endpoint or a command, and the cache that a run asks through.

No reply is trusted until it has been validated.
"""

import json
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib import resources
from typing import Any, TypeVar

import msgspec

from sidecar import files, text
from sidecar.caller import Caller, run_with_timeout
from sidecar.config.settings import EngineSettings, Settings
from sidecar.errors import Refusal
from sidecar.improve import command
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.state.ledger import LedgerRow
from sidecar.state.queue import StoredEvent

Reply = TypeVar("Reply", bound=Record)

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)


_MOST_BYTES = 2 * 1024 * 1024
_RETRIES = 3
_LONGEST_WAIT = 60
_ONCE_CACHED = ("the reply is not a chat completion", "the reply was cut off at the token limit")
"""Passing failures that release 0.1.0 kept in the ledger as bad replies."""
_BUSY = (429, 503)


_MOST_FAILURES = 2
"""In a row. After that the engine counts as down, so that a run does not wait out one timeout for each note."""


class Skip(Exception):
    """A job ends without a proposal."""

    def __init__(self, reason: str, detail: str | None = None, *, warn: bool = False) -> None:
        self.reason, self.detail, self.warn = reason, detail, warn


class _Echo(Record):
    word: str


class BadReply(Exception):
    """The engine answered, and the answer cannot be used."""


class NoReply(BadReply):
    """The answer holds nothing whole of the model's. That may pass, so it is never cached."""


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


def _content(body: bytes) -> str:
    """What the model said. Raises ValueError for an error that the server reports."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    match reply:
        case {"error": error} if error:
            raise ValueError(f"it answered with an error: {json.dumps(error, ensure_ascii=False)}")
        case {"choices": [{"finish_reason": "length"}, *_]}:
            raise NoReply("its reply was cut off at the token limit. Raise the engine's `maxTokens`")
        case {"choices": [{"message": {"content": str(content)}}, *_]}:
            return content
        case {"choices": [{"message": {"content": list(parts)}}, *_]} if content := "".join(map(_text_of, parts)):
            return content
        case {"choices": [{"message": dict()}, *_]}:
            raise NoReply("its reply has no text")
    raise NoReply("its reply is not a chat completion")


def _text_of(part: object) -> str:
    match part:
        case str(said) | {"type": "text" | "output_text", "text": str(said)}:
            return said
    return ""


def validated(content: str, shape: type[Reply]) -> Reply:
    content = _THOUGHTS.sub("", content)
    try:
        # The first object, whatever fence or chatter surrounds it.
        value = json.JSONDecoder(strict=False).raw_decode(content, content.index("{"))[0]
        return msgspec.json.decode(text.whole(json.dumps(value, ensure_ascii=False)), type=shape, strict=False)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        cause = error if isinstance(error, msgspec.ValidationError) else "it holds no JSON object"
        raise BadReply(f"the reply does not fit: {cause!s:.200}") from None


class _Response(Record):
    status: int
    retry_after: str
    body: bytes


class Engine:
    """One endpoint from the settings. A call gives a reply in the wanted shape, or raises `BadReply` or `Refusal`."""

    def __init__(self, name: str, settings: EngineSettings, environ: Mapping[str, str]) -> None:
        self.name, self.settings = name, settings
        self._key = environ.get(settings.api_key_env or "", "").strip()
        self._refused: set[str] = set()
        self._environ = environ
        if settings.command and settings.url:
            raise self._unavailable("it has both a `command` and a `url`")
        if not (settings.command or (settings.url.startswith(("http://", "https://")) and settings.model)):
            raise self._unavailable(
                "it needs a `model` and a `url` that starts with http:// or https://, or a `command`"
            )
        if settings.api_key_env and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise self._unavailable(f"the variable {settings.api_key_env} does not hold its key")

    @classmethod
    def chosen(cls, settings: Settings, environ: Mapping[str, str]) -> "Engine | None":
        """The default engine, or else the only one."""
        if not settings.engines and not settings.default_engine:
            return None
        name = settings.default_engine or (next(iter(settings.engines)) if len(settings.engines) == 1 else "")
        if name not in settings.engines:
            known = ", ".join(settings.engines) or "none"
            raise Refusal(
                "engine_unavailable", f"The setting `defaultEngine` must name one of the engines, which are: {known}."
            )
        return cls(name, settings.engines[name], environ)

    @property
    def destination(self) -> str:
        """Where what is sent goes, without any credential."""
        url = re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.settings.url)
        return f"the program {self.settings.command[0]}" if self.settings.command else url

    def probe(self, caller: Caller) -> None:
        """Costs no tokens. A server that has no list of models is still there."""
        if self.settings.command:
            if not shutil.which(self.settings.command[0], path=self._environ.get("PATH")):
                raise self._unavailable(f"there is no program {self.settings.command[0]}")
            return
        response = self._send("models", None, caller)
        if response.status in (401, 403, 500, 502, 503, 504):
            raise self._failed(response)

    def rehearse(self, caller: Caller) -> None:
        """Make the same kind of call as a run does, on a question that costs a few tokens."""
        try:
            self.ask("check", {"word": "ready"}, _Echo, caller)
        except NoReply as error:
            raise self._unavailable(str(error)) from None
        except BadReply:
            pass  # the call works, and a run will judge each reply

    def ask(self, prompt: str, data: Mapping[str, object], shape: type[Reply], caller: Caller) -> Reply:
        """Raises `BadReply` for an answer that cannot be used, and a `Refusal` if there is none."""
        schema = strict_schema(shape)
        messages = [
            {"role": "system", "content": f"{instructions(prompt)}It must fit this schema: {json.dumps(schema)}"},
            {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
        ]
        if self.settings.command:
            whole = "\n\n".join(each["content"] for each in messages)
            try:
                said = command.run(self.settings.command, whole, self._environ, self.settings.timeout_seconds, caller)
            except (OSError, ValueError) as error:
                raise self._unavailable(str(error)) from None
            if not said.strip():
                raise NoReply("it printed nothing")
            return validated(said, shape)
        options = {
            "max_tokens": self.settings.max_tokens,
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": prompt, "strict": True, "schema": schema},
            },
        }
        response = self._send_adapting({"model": self.settings.model, "messages": messages}, options, caller)
        if response.status in (400, 413, 422):  # such as a note too long for the model, which says nothing of the next
            raise Refusal("refused", self._failed(response).message)
        if response.status != 200:
            raise self._failed(response)
        try:
            content = _content(response.body)
        except ValueError as error:
            raise self._unavailable(str(error)) from None
        return validated(content, shape)

    def _send_adapting(self, request: dict[str, object], options: dict[str, object], caller: Caller) -> _Response:
        """Try again without the options that the server refuses, and remember which those are."""
        refused = set(self._refused)
        while True:
            sent = {name: value for name, value in options.items() if name not in refused}
            if "max_tokens" in refused:  # reasoning models take it under this name
                sent["max_completion_tokens"] = options["max_tokens"]
            response = self._send_with_retries(request | sent, caller)
            if response.status == 200:
                self._refused = refused
            named = {name for name in options.keys() - refused if name.encode() in response.body}
            more = named - {"response_format"} or {"temperature", "response_format"} - refused
            if response.status not in (400, 415, 422, 500, 501) or not more:
                return response
            refused |= more

    def _send_with_retries(self, request: object, caller: Caller) -> _Response:
        for attempt in range(_RETRIES + 1):
            response = self._send("chat/completions", request, caller)
            wait = _seconds(response.retry_after, default=2**attempt)
            if response.status not in _BUSY or attempt == _RETRIES or wait > _LONGEST_WAIT:
                break
            run_with_timeout(wait + 1, partial(time.sleep, wait), caller)
        return response

    def _send(self, path: str, request: object, caller: Caller) -> _Response:
        import httpx2

        try:
            return run_with_timeout(self.settings.timeout_seconds, partial(self._exchange, path, request), caller)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise self._unavailable(str(error) or type(error).__name__) from None

    def _exchange(self, path: str, request: object) -> _Response:
        import httpx2

        url = httpx2.URL(self.settings.url)
        with httpx2.stream(
            "POST" if request else "GET",
            url.copy_with(path=f"{url.path.rstrip('/')}/{path}"),
            json=request,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=self.settings.timeout_seconds + 1,
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # notes for a local model pass no proxy
        ) as response:
            body = b""
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > _MOST_BYTES:
                    raise BadReply("the reply is too large")
            return _Response(response.status_code, response.headers.get("retry-after", ""), body)

    def _failed(self, response: _Response) -> Refusal:
        # A refusal of the key tends to quote a part of it.
        said = "" if response.status in (401, 403) else " ".join(response.body.decode(errors="replace").split())
        return self._unavailable(f"it answered HTTP {response.status} {said}".strip())

    def _unavailable(self, cause: str) -> Refusal:
        cause = cause.replace(self._key, "[key]") if self._key else cause
        return Refusal("engine_unavailable", f"The engine {self.name} cannot be used: {cause[:300]}.")


def instructions(prompt: str, *, with_rules: bool = True) -> str:
    """The rules say how an engine gets its data and must reply."""
    folder = resources.files(__package__) / "prompts"
    names = [prompt, "rules"] if with_rules else [prompt]
    return "\n".join((folder / f"{name}.txt").read_text("utf-8") for name in names)


def _seconds(retry_after: str, default: float) -> float:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return default


class CachedEngine:
    """An engine as one run uses it: within a cap on calls, and never twice for one question."""

    def __init__(self, engine: Engine | None, queue: Queue, bundle: Bundle, cap: int, caller: Caller) -> None:
        self._engine, self._queue, self._bundle, self._cap, self._caller = engine, queue, bundle, cap, caller
        self.calls = self._failures = 0

    def ask(self, prompt: str, path: str, data: Mapping[str, object], shape: type[Reply]) -> Reply:
        """A bad reply is remembered too, since it was paid for. A call that failed is not."""
        if not self._engine:
            raise Skip("no_engine")
        settings = self._engine.settings
        key = files.digest(json.dumps([prompt, settings.model or settings.command, settings.max_tokens, data]).encode())
        row = self._queue.state.ledger.get(self._bundle.key, key)
        if not row or row.detail in _ONCE_CACHED:
            row = LedgerRow(key, prompt, path, *self._call(self._engine, prompt, data, shape), self._queue.timestamp())
            self._queue.state.ledger.put(self._bundle.key, row)
        if row.outcome == "invalid_reply":
            raise Skip(row.outcome, row.detail)
        return msgspec.json.decode(row.detail, type=shape)

    def conclude(self, stage: str, key: str, path: str, outcome: str, detail: str) -> None:
        """Record what came of an input, with a `STAGE_invoked` event the first time."""
        now, ledger, bundle = self._queue.timestamp(), self._queue.state.ledger, self._bundle.key
        if not ledger.get(bundle, key):
            ledger.put(bundle, LedgerRow(key, stage, path, outcome, detail, now))
            details = {"outcome": outcome, "reason": detail}
            self._queue.store.log(StoredEvent(f"{stage}_invoked", now, bundle, path, details))

    def _call(self, engine: Engine, prompt: str, data: Mapping[str, object], shape: type[Reply]) -> tuple[str, str]:
        if self._failures >= _MOST_FAILURES:
            raise Skip("engine_unavailable")
        if self.calls >= self._cap:
            raise Skip("engine_call_cap")
        self.calls += 1
        try:
            answer = "answered", msgspec.json.encode(engine.ask(prompt, data, shape, self._caller)).decode()
        except NoReply as error:
            raise Skip("invalid_reply", f"The engine {engine.name}: {error}.", warn=True) from None
        except BadReply as error:
            answer = "invalid_reply", str(error)
        except Refusal as refusal:
            self._failures += refusal.kind == "engine_unavailable"
            raise Skip(refusal.kind, refusal.message, warn=True) from None
        self._failures = 0
        return answer
