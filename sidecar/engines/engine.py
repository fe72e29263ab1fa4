"""An engine from the settings: choosing it, checking it, and asking it a question by HTTP or by its command."""

import json
import re
from collections.abc import Mapping

from sidecar import files
from sidecar.caller import Caller
from sidecar.config.settings import EngineSettings, Settings
from sidecar.engines import command
from sidecar.engines.http import Endpoint, RequestRefused
from sidecar.engines.instructions import instructions
from sidecar.engines.replies import BadReply, NoReply, Reply, strict_schema, validated
from sidecar.errors import Refusal
from sidecar.record import Record

_CREDENTIALS_IN_URL = re.compile(r"(?<=//)[^/]*@|[?#].*")
"""The user and password, the query and the fragment."""


class _Echo(Record):
    word: str


class Engine:
    """One engine from the settings. Making it raises a `Refusal` if those settings cannot work."""

    def __init__(self, name: str, settings: EngineSettings, environ: Mapping[str, str]) -> None:
        self.name = name
        self.settings = settings
        self._environ = environ
        self._key = environ.get(settings.api_key_env or "", "").strip()
        self._endpoint = Endpoint(settings, self._key)
        self._check_settings()

    @classmethod
    def chosen(cls, settings: Settings, environ: Mapping[str, str]) -> "Engine | None":
        """Return the default engine, or else the only one. Return None if the settings name no engine."""
        if not settings.engines and not settings.default_engine:
            return None
        name = settings.default_engine or ""
        if not name and len(settings.engines) == 1:
            [name] = settings.engines
        if name not in settings.engines:
            known = ", ".join(settings.engines) or "none"
            raise Refusal(
                "engine_unavailable", f"The setting `defaultEngine` must name one of the engines, which are: {known}."
            )
        return cls(name, settings.engines[name], environ)

    @property
    def destination(self) -> str:
        """The program or URL to which questions are sent, without any credential."""
        if self.settings.command:
            return f"the program {self.settings.command[0]}"
        return _CREDENTIALS_IN_URL.sub("", self.settings.url)

    @property
    def identity(self) -> str:
        """The destination as a person agrees to it. A program's arguments may hold a key, so they count as a hash."""
        arguments = (self.settings.command or ())[1:]
        if not arguments:
            return self.destination
        return f"{self.destination} (arguments {files.folder_name(repr(list(arguments)))[:8]})"

    def probe(self, caller: Caller) -> None:
        """Raise a `Refusal` if the engine's server is down or its program fails. Only a program costs a small call."""
        if self.settings.command:
            self.rehearse(caller)
            return
        try:
            self._endpoint.probe(caller)
        except OSError as error:
            raise self._unavailable(str(error)) from None

    def rehearse(self, caller: Caller) -> None:
        """Make the same kind of call as a run does, on a question that costs a few tokens."""
        try:
            self.ask("check", {"word": "ready"}, _Echo, caller)
        except NoReply as error:
            raise self._unavailable(str(error)) from None
        except BadReply:
            pass  # the call works, and a run will judge each reply

    def ask(self, prompt: str, data: Mapping[str, object], shape: type[Reply], caller: Caller) -> Reply:
        """Return the model's reply, as a `shape`, to the prompt named `prompt` about `data`.

        Raises `BadReply` for an answer that cannot be used, and a `Refusal` if there is no answer.
        """
        schema = strict_schema(shape)
        system = f"{instructions(prompt)}It must fit this schema: {json.dumps(schema)}"
        user = json.dumps(data, ensure_ascii=False)
        try:
            if self.settings.command:
                inert = user.replace("@", "\\u0040")  # or an agent would attach the file that `@path` names
                content = command.run(self.settings, f"{system}\n\n{inert}", self._environ, caller)
            else:
                content = self._endpoint.complete(system, user, prompt, schema, caller)
        except RequestRefused as error:
            raise Refusal("refused", self._unavailable(str(error)).message) from None
        except OSError as error:
            raise self._unavailable(str(error)) from None
        return validated(content, shape)

    def _check_settings(self) -> None:
        settings = self.settings
        if settings.command and settings.url:
            raise self._unavailable("it has both a `command` and a `url`")
        has_endpoint = settings.model and settings.url.startswith(("http://", "https://"))
        if not settings.command and not has_endpoint:
            raise self._unavailable(
                "it needs a `model` and a `url` that starts with http:// or https://, or a `command`"
            )
        key_fits_in_header = self._key and self._key.isascii() and self._key.isprintable()
        if settings.api_key_env and not key_fits_in_header:
            raise self._unavailable(f"the variable {settings.api_key_env} does not hold its key")

    def _unavailable(self, cause: str) -> Refusal:
        if self._key:
            cause = cause.replace(self._key, "[key]")
        return Refusal("engine_unavailable", f"The engine {self.name} cannot be used: {cause[:600]}.")
