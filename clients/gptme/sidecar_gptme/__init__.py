"""A gptme plugin that delivers notes from Knowledge Sidecar."""

from gptme.hooks import HookType, register_hook
from gptme.plugins import GptmePlugin

from sidecar_gptme.turn import deliver


def _register() -> None:
    register_hook("sidecar.deliver", HookType.TURN_PRE, deliver)


plugin = GptmePlugin(name="sidecar", register_hooks=_register)
