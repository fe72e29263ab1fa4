"""Which hooks exist, in which order they run, and which are on."""

from sidecar.config.layers import suggestion
from sidecar.config.settings import Hooks
from sidecar.hooks.hook import EventName, Hook
from sidecar.hooks.memory import MEMORY_INJECT

BUILT_IN = (MEMORY_INJECT,)


class Registry:
    def __init__(self, settings: Hooks) -> None:
        known = {hook.name: hook for hook in BUILT_IN}
        listed = [hook.name for hook in BUILT_IN if hook.default] if settings.allowlist is None else settings.allowlist
        names = [name for name in map(str.strip, listed) if name]
        self.enabled = [hook for hook in BUILT_IN if hook.name in names]
        self.warnings = [
            f"The hook allowlist names `{name}`, which is not a hook.{suggestion(name, known)}"
            for name in names
            if name not in known
        ]

    def for_event(self, name: EventName) -> list[Hook]:
        return [hook for hook in self.enabled if name in hook.events]
