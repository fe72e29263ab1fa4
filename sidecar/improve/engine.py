"""A client for any OpenAI-compatible chat endpoint. No reply is trusted until it has been validated."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib import resources

from sidecar.caller import Caller
from sidecar.config.settings import EngineSettings, Settings
from sidecar.errors import Refusal
from sidecar.improve.replies import BadReply, Reply, strict_schema, validated
from sidecar.record import Record

_MOST_BYTES = 2 * 1024 * 1024
_RETRIES = 3
_LONGEST_WAIT = 60
_BUSY = (429, 503)


class _Response(Record):
    status: int
    retry_after: str
    body: bytes


class Engine:
    def __init__(self, name: str, settings: EngineSettings, environ: Mapping[str, str]) -> None:
        self.name, self.settings = name, settings
        self._key = environ.get(settings.api_key_env or "", "").strip()
        self._has_structured_output = True
        if not settings.url.startswith(("http://", "https://")) or not settings.model:
            raise self._unavailable("it needs a `model`, and a `url` that starts with http:// or https://")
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
            raise Refusal("engine_unavailable", f"`defaultEngine` must name one of the engines, which are: {known}.")
        return cls(name, settings.engines[name], environ)

    def probe(self, caller: Caller) -> None:
        """Costs no tokens. A server that has no list of models is still there."""
        response = self._send("models", None, caller)
        if response.status in (401, 403, 500, 502, 503, 504):
            raise self._failed(response)

    def ask(self, prompt: str, data: Mapping[str, object], shape: type[Reply], caller: Caller) -> Reply:
        schema = strict_schema(shape)
        request: dict[str, object] = {
            "model": self.settings.model,
            "messages": [
                {"role": "system", "content": f"{instructions(prompt)}It must fit this schema: {json.dumps(schema)}"},
                {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
            ],
            "max_tokens": self.settings.max_tokens,
        }
        form = {"type": "json_schema", "json_schema": {"name": prompt, "strict": True, "schema": schema}}
        structured = {"temperature": 0, "response_format": form} if self._has_structured_output else {}
        response = self._send_patiently(request | structured, caller)
        if structured and response.status in (400, 415, 422, 500, 501):
            response = self._send_patiently(request, caller)
            self._has_structured_output = response.status != 200
        if response.status in (400, 413, 422):  # such as a note too long for the model, which says nothing of the next
            raise Refusal("refused", self._failed(response).message)
        if response.status != 200:
            raise self._failed(response)
        return validated(response.body, shape)

    def _send_patiently(self, request: object, caller: Caller) -> _Response:
        for attempt in range(_RETRIES + 1):
            response = self._send("chat/completions", request, caller)
            wait = _seconds(response.retry_after, default=2**attempt)
            if response.status not in _BUSY or attempt == _RETRIES or wait > _LONGEST_WAIT:
                break
            caller.within(wait + 1, partial(time.sleep, wait), caller)
        return response

    def _send(self, path: str, request: object, caller: Caller) -> _Response:
        import httpx2

        try:
            return caller.within(self.settings.timeout_seconds, partial(self._exchange, path, request), caller)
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
    return "\n".join((folder / f"{name}.txt").read_text("utf-8") for name in [prompt, *["rules"] * with_rules])


def _seconds(retry_after: str, default: float) -> float:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return default
