"""What is installed into: one agent's settings, in one scope."""

import json
from pathlib import Path

from sidecar.agents import known
from sidecar.agents.known.agent import Agent, SettingsPaths
from sidecar.agents.permissions import Scope
from sidecar.config.load import Config
from sidecar.record import Record


class Target(Record):
    """An agent's files for one scope."""

    agent: Agent
    scope: Scope
    paths: SettingsPaths

    @property
    def install_command(self) -> str:
        flag = "" if self.scope == self.agent.scopes[0] else f" --scope {self.scope}"
        return f"sidecar install {self.agent.name}{flag}"

    def plugin_text(self, program: str) -> str:
        """Return the agent's plugin, set to run the hook as `program`."""
        assert self.agent.plugin
        source = Path(known.__file__).with_name(self.agent.plugin).read_text("utf-8")
        return source.replace('"sidecar-hook"', json.dumps(program))


def target(config: Config, agent: Agent, scope: Scope) -> Target:
    """Return where an agent keeps the settings of one scope."""
    return Target(agent=agent, scope=scope, paths=agent.settings_paths(config, scope))
