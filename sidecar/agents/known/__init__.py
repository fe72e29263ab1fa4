"""The agents that the sidecar knows. Each is one file here, named for its dialect, which defines `AGENT`.

The hook imports one of these files at every prompt and tool call, so they import next to nothing.
"""

import os

from sidecar.agents.known.agent import Agent


def dialects() -> list[str]:
    """Return the words that `sidecar-hook` takes, without importing any agent's file."""
    modules = [name.removesuffix(".py") for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py")]
    return sorted(module for module in modules if module.isidentifier() and module not in ("__init__", "agent"))


def by_dialect(dialect: str) -> Agent:
    """Return the agent that runs `sidecar-hook DIALECT`."""
    module = __import__(f"{__name__}.{dialect}", fromlist=["AGENT"])  # `importlib` would be one more import
    agent: Agent = module.AGENT
    return agent


def by_name() -> dict[str, Agent]:
    """Return every agent, by the name that `sidecar install` takes."""
    agents = [by_dialect(dialect) for dialect in dialects()]
    return {agent.name: agent for agent in agents}
