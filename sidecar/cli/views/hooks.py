"""Hooks and their results."""

from sidecar.api import hooks
from sidecar.cli.terminal import say, say_json
from sidecar.cli.views.layout import show, table


@show.register
def _hooks(result: hooks.HookList) -> None:
    table([[h.name, "on" if h.enabled else "off", "default" * h.default, ", ".join(h.events)] for h in result.hooks])


@show.register
def _hook_result(result: hooks.HookResult) -> None:
    for line in filter(None, (result.text, result.decision)):
        say(line)
    if result.observation:
        say_json(result.observation)
