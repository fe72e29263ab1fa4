"""Which hooks exist, in which order they run, and which are on."""

from functools import cached_property
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from sidecar.caller import run_with_timeout
from sidecar.config.load import suggestion
from sidecar.config.settings import Hooks
from sidecar.hooks import builtin
from sidecar.hooks.hook import NOTES_SENTINEL, Answer, Context, Event, EventName, Hook

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "sidecar.hooks"

BUILT_IN = (
    builtin.MEMORY_INJECT,
    builtin.PINNED_INJECT,
    builtin.KNOWLEDGE_INJECT,
    builtin.OBSERVE,
    builtin.CLI_CONFIRM,
    builtin.SERVER_CONFIRM,
    builtin.AUTO_CONFIRM,
)
"""In the order in which they run. Other packages' hooks follow, by name."""


class Registry:
    """The hooks that one configuration knows and enables. A plugin is imported only once the allowlist names it."""

    def __init__(self, settings: Hooks) -> None:
        self._settings = settings
        listed = [hook.name for hook in BUILT_IN if hook.default] if settings.allowlist is None else settings.allowlist
        self.listed = list(dict.fromkeys(filter(None, map(str.strip, listed))))
        self._load_faults: list[str] = []

    @cached_property
    def enabled(self) -> list[Hook]:
        foreign = sorted(set(self.listed) - {hook.name for hook in BUILT_IN})
        plugins = [self._load(self._installed[name]) for name in foreign if name in self._installed]
        return [hook for hook in BUILT_IN if hook.name in self.listed] + plugins

    @property
    def known(self) -> list[Hook]:
        """A package's hook is not even imported until it is listed, so until then only its name is known."""
        loaded = {hook.name: hook for hook in self.enabled}
        return [*BUILT_IN, *(loaded.get(name) or _failing(name, (), "it is off") for name in sorted(self._installed))]

    @cached_property
    def warnings(self) -> list[str]:
        found = [self.not_a_hook(name) for name in self.listed if all(hook.name != name for hook in self.enabled)]
        if not any(hook.confirms for hook in self.enabled):
            found.append("The hook allowlist has no confirmation hook, such as cli_confirm, so every tool gets `ask`.")
        return found + self._load_faults

    def not_a_hook(self, name: str) -> str:
        return f"There is no hook `{name}`.{suggestion(name, [hook.name for hook in self.known])}"

    def for_event(self, name: EventName) -> list[Hook]:
        return [hook for hook in self.enabled if name in hook.events]

    @cached_property
    def _installed(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points

        taken = {hook.name for hook in BUILT_IN}
        return {each.name: each for each in entry_points(group=ENTRY_POINTS) if each.name not in taken}

    def _load(self, entry_point: "EntryPoint") -> Hook:
        try:
            hook = run_with_timeout(self._settings.deadline_ms / 1000, entry_point.load)
            if not isinstance(hook, Hook):
                raise TypeError(f"{entry_point.value} is not a Hook")
        except Exception as error:
            self._load_faults.append(f"The hook {entry_point.name} cannot be loaded: {error}")
            # It may have been a guard, so it must fail on every event and not just be absent.
            return _failing(entry_point.name, get_args(EventName), "it is not loaded")
        return replace(hook, name=entry_point.name, default=False, sentinel=NOTES_SENTINEL)


def _failing(name: str, events: tuple[EventName, ...], why: str) -> Hook:
    def run(event: Event, context: Context) -> Answer:
        raise RuntimeError(why)

    return Hook(name, events, run)
