"""Which hooks exist and which are on: the built-in ones, and the plugins that other packages add."""

from functools import cached_property
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from sidecar.caller import run_with_timeout
from sidecar.config.load import suggestion
from sidecar.config.settings import Hooks, Places
from sidecar.hooks.built_in import BUILT_IN
from sidecar.hooks.hook import (
    NOTES_SENTINEL,
    Answer,
    Context,
    Event,
    EventName,
    Hook,
)
from sidecar.problems import Problem
from sidecar.state import faults

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "sidecar.hooks"

_BUILT_IN_NAMES = frozenset(hook.name for hook in BUILT_IN)


class Registry:
    """The hooks that one configuration knows and enables. A plugin is imported only once the allowlist names it."""

    def __init__(self, settings: Hooks, places: Places) -> None:
        self._settings = settings
        self._places = places
        self._load_faults: list[str] = []
        names = [hook.name for hook in BUILT_IN if hook.default] if settings.allowlist is None else settings.allowlist
        self.listed = list(dict.fromkeys(name.strip() for name in names if name.strip()))
        """The names in the allowlist, or those of the default hooks. A name may be that of no hook."""

    @property
    def lists_a_plugin(self) -> bool:
        """Whether the allowlist has a name that is not that of a built-in hook."""
        return not _BUILT_IN_NAMES.issuperset(self.listed)

    @cached_property
    def enabled(self) -> list[Hook]:
        """The hooks that are on, in the order in which they run."""
        plugin_names = sorted(set(self.listed) - _BUILT_IN_NAMES)
        plugins = [self._load(self._installed[name]) for name in plugin_names if name in self._installed]
        return [hook for hook in BUILT_IN if hook.name in self.listed] + plugins

    @property
    def known(self) -> list[Hook]:
        """All hooks, on or off. A plugin that is off is not imported, so only its name is known."""
        loaded = {hook.name: hook for hook in self.enabled}
        plugins = [loaded.get(name) or _failing_hook(name, (), "it is off") for name in sorted(self._installed)]
        return [*BUILT_IN, *plugins]

    @cached_property
    def problems(self) -> list[Problem]:
        """What is wrong with the allowlist, or with the plugins that it names."""
        enabled_names = {hook.name for hook in self.enabled}
        found = [self.not_a_hook(name) for name in self.listed if name not in enabled_names]
        if not any(hook.confirms for hook in self.enabled):
            found.append("The hook allowlist has no confirmation hook, such as cli_confirm, so every tool gets `ask`.")
        return [Problem("settings", message) for message in found + self._load_faults]

    def not_a_hook(self, name: str) -> str:
        """Return the message for a name that no hook has."""
        return f"There is no hook `{name}`.{suggestion(name, [hook.name for hook in self.known])}"

    def for_event(self, name: EventName) -> list[Hook]:
        """Return the enabled hooks that answer an event."""
        return [hook for hook in self.enabled if name in hook.events]

    def plugins_for_event(self, name: EventName) -> list[Hook]:
        """Return the enabled hooks of other packages that answer an event."""
        return [hook for hook in self.for_event(name) if hook.name not in _BUILT_IN_NAMES]

    @cached_property
    def _installed(self) -> dict[str, "EntryPoint"]:
        """The entry points of the installed plugins, by name. None can take the name of a built-in hook."""
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=ENTRY_POINTS) if point.name not in _BUILT_IN_NAMES}

    def _load(self, entry_point: "EntryPoint") -> Hook:
        """Return a plugin's hook, or a stand-in if it cannot be imported in time."""
        try:
            hook = run_with_timeout(self._settings.deadline_ms / 1000, entry_point.load)
            if not isinstance(hook, Hook):
                raise TypeError(f"{entry_point.value} is not a Hook")
        except Exception as error:
            self._load_faults.append(f"The hook {entry_point.name} cannot be loaded: {error}")
            faults.record(self._places, f"hook {entry_point.name}", self._load_faults[-1], error)
            # It may have been a guard, so it must fail on every event and not just be absent.
            return _failing_hook(entry_point.name, get_args(EventName), "it is not loaded")
        return replace(hook, name=entry_point.name, default=False, sentinel=NOTES_SENTINEL, applies=None)


def _failing_hook(name: str, events: tuple[EventName, ...], why: str) -> Hook:
    """Return a stand-in for a plugin that cannot run, which fails whenever it is asked."""

    def run(event: Event, context: Context) -> Answer:
        raise RuntimeError(why)

    return Hook(name=name, events=events, run=run)
