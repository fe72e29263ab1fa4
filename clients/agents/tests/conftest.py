"""Each agent in an isolated home, with a scripted model, and with telemetry and update checks off."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_model import ScriptedModel

from tests.conftest import home, teammate, word_weights  # noqa: F401
from tests.home import write

PROGRAMS = Path(__file__).parents[1] / "node_modules/.bin"
_KEPT = ("HOME", "XDG_", "HF_", "LANG")


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="Write the README's story again.")


def claude(home, url):  # noqa: F811
    home.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "made-up"}
    for what in ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"):
        home.env[what] = "1"
    return ["--allowedTools", "Bash", "-p"]


def program_of(name):
    """Claude Code's program is taken from the package for this platform, which needs no install script."""
    if name == "claude-code":
        return next(PROGRAMS.parent.glob("@anthropic-ai/claude-code-*/claude"))
    return PROGRAMS / name


def codex(home, url):  # noqa: F811
    write(
        home.root / ".codex/config.toml",
        f"""model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
""",
    )
    # A person trusts hooks in the interface. This flag is Codex's own way to do so where there is none.
    return ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]


def gemini(home, url):  # noqa: F811
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {"name": "gemini-2.5-flash"},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(home.root / ".gemini/settings.json", json.dumps(settings))
    home.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    home.env["GEMINI_CLI_NO_RELAUNCH"] = "true"
    return ["--model", "gemini-2.5-flash", "--yolo", "--prompt"]


def opencode(home, url):  # noqa: F811
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"mock": {}}}
    settings = {"provider": {"mock": provider}, "model": "mock/mock", "autoupdate": False, "share": "disabled"}
    write(home.root / "config/opencode/opencode.json", json.dumps(settings))
    for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
        home.env[f"OPENCODE_DISABLE_{what}"] = "true"
    home.env["npm_config_offline"] = "true"  # it would fetch type definitions for plugins
    return ["run"]


class Agent:
    def __init__(self, name, home, model):  # noqa: F811
        self.name = name
        self.home = home
        self.model = model
        self.program = program_of(name)
        own_programs = home.root / "bin"  # first on PATH, so that no other copy of the agent is run
        own_programs.mkdir()
        (own_programs / self.program.name).symlink_to(self.program)
        path = os.pathsep.join([str(own_programs), str(Path(sys.executable).parent), home.env["PATH"]])
        home.env = {key: value for key, value in home.env.items() if key.startswith(_KEPT)} | {"PATH": path}
        home.git("init")
        set_up = {"claude-code": claude, "codex": codex, "gemini": gemini, "opencode": opencode}[name]
        self.arguments = set_up(home, self.model.url)

    def run(self, *arguments, input=""):
        how = {"cwd": self.home.cwd, "env": self.home.env, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run([self.program, *arguments], input=input, **how)
        assert done.returncode == 0, done.stdout + done.stderr

    def ask(self, prompt, command=None):
        """One session, in which the model asks for `command`. Gives each request that the model got, as text."""
        self.model.command, self.model.requests = command, []
        self.run(*self.arguments, prompt)
        assert len(self.model.requests) == (2 if command else 1)
        return [json.dumps(each) for each in self.model.requests]


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture(params=["claude-code", "codex", "gemini", "opencode"])
def agent(request, home, model):  # noqa: F811
    agent = Agent(request.param, home, model)
    yield agent
    agent.model.shutdown()
