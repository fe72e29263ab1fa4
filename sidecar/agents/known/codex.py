"""Codex CLI."""

import json

from sidecar.agents.known.agent import Agent, Headless, InstructionFiles, SettingsPaths, file_names, folder_named_by
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.agents.known.agent import Json, ReadSettings
    from sidecar.agents.permissions import Permissions, Scope
    from sidecar.config.load import Config

_MOST_INSTRUCTION_BYTES = 32 * 1024
"""Codex drops what a project's instructions hold beyond this, unless its settings say otherwise."""
_PASSED_ON = (
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "HF_HOME",
    "HF_HUB_CACHE",
    "SIDECAR_BUNDLE_DIR",
    "SIDECAR_HOOK_ALLOWLIST",
    "SIDECAR_QUEUE_URL",
    "SIDECAR_QUEUE_IDS",
)
"""Codex starts a server with few variables. Without these, it would see other settings than the hook does."""
_KEPT_IN_AN_ENGINE = (
    "model",
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "cli_auth_credentials_store",
    "check_for_update_on_startup",
    "analytics",
    "feedback",
)
"""The user's settings that say which model answers, how to log in, and what Codex may report."""
_MAY_HOLD_A_KEY = ("experimental_bearer_token", "http_headers")
"""A provider's settings that must not stand on a command line."""
_FEATURES_WITH_TOOLS = (
    "apps",
    "browser_use",
    "code_mode",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unified_exec",
    "view_image",
)
_NO_TOOLS = {
    "features": dict.fromkeys(_FEATURES_WITH_TOOLS, False),
    "web_search": "disabled",
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "tools.update_plan.enabled": False,
}
_MODEL_WITHOUT_TOOLS: "Json" = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
    "shell_type": "disabled",
    "supports_search_tool": False,
    "tool_mode": None,
    "model_messages": None,
    "base_instructions": "Answer in the form that is asked for.",
}
"""What to change in a model's entry in the catalog, which brings tools whatever the features say."""


class Codex(Agent):
    name = "codex"
    dialect = "codex"
    loader = loaders.CODEX
    program = "codex"

    context_kinds = ("start", "subagent", "prompt", "before", "after")
    most_context_bytes = 7_000  # it takes about 2,500 tokens

    events = {"UserPromptSubmit": "", "SessionStart": "", "PreToolUse": "Bash|apply_patch", "SubagentStart": ""}
    next_step = "Restart Codex and trust the hooks under /hooks. Until then it skips them."

    home = ".codex"
    home_variable = "CODEX_HOME"
    user_instructions = ("AGENTS.override.md", "AGENTS.md")
    skill_folders = (".agents/skills", ".codex/skills")

    def headless(self, config: "Config") -> Headless:
        """Return a run without the user's settings, since no flag turns off the MCP servers in them."""
        import tomlkit

        path = self.settings_paths(config, "user").servers
        try:
            users = tomlkit.parse(path.read_text("utf-8-sig")).unwrap() if path.is_file() else {}
        except ValueError as error:
            raise OSError(f"{path} is not valid TOML: {error}") from None
        settings = {key: users[key] for key in _KEPT_IN_AN_ENGINE if key in users}
        provider_name = users.get("model_provider")
        if provider := users.get("model_providers", {}).get(provider_name):
            public = {key: value for key, value in provider.items() if key not in _MAY_HOLD_A_KEY}
            settings["model_providers"] = {provider_name: public}
        files = {}
        if model := self._catalog_entry(settings.get("model"), config):
            settings |= {"model": model["slug"], "model_catalog_json": "models.json"}
            files["models.json"] = json.dumps({"models": [model | _MODEL_WITHOUT_TOOLS]})
        arguments = ["exec", "--ignore-user-config", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
        for key, value in (settings | _NO_TOOLS).items():
            arguments += ["-c", f"{key}={_inline_toml(value)}"]
        return Headless(arguments=[*arguments, "-"], files=files)

    def _catalog_entry(self, chosen: str | None, config: "Config") -> "Json | None":
        """Return what Codex's catalog says of the chosen or default model, or None if it lists no such model."""
        import subprocess

        from sidecar.files import find_program

        program = find_program(self.program, config.environ.get("PATH")) or self.program
        try:
            listing = subprocess.run(
                [program, "debug", "models"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=config.places.home,
                env=config.environ,
                timeout=60,
            )
            models = json.loads(listing.stdout)["models"]
        except subprocess.TimeoutExpired:
            raise OSError("Codex did not list its models within a minute.") from None
        except (ValueError, KeyError, TypeError):  # a version that has no catalog
            return None
        if chosen:
            fitting = [model for model in models if chosen.rpartition("/")[2].startswith(model["slug"])]
            longest = max(fitting, key=lambda model: len(model["slug"]), default=None)
            return longest and longest | {"slug": chosen}
        listed = [model for model in models if model["visibility"] == "list"]
        return min(listed, key=lambda model: model["priority"], default=None)

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        if scope == "team":
            folder = config.root / ".codex"
        else:
            folder = folder_named_by(self.home_variable, config) or config.places.home / self.home
        return SettingsPaths(
            hooks=folder / "hooks.json",
            servers=folder / "config.toml",
            server_keys=("mcp_servers", "sidecar"),
            rules=folder / "rules/sidecar.rules",
        )

    def server_entry(self, program: str) -> "Json":
        return super().server_entry(program) | {"env_vars": list(_PASSED_ON)}

    def rule_blocks(self, permissions: "Permissions") -> dict[str, str]:
        """Return rules for commands. Codex has none for edits or options, and goes by an MCP tool's read-only hint."""
        return {
            'decision = "prompt"': _prefix_rules(permissions.programs, permissions.asked_commands, "prompt"),
            'decision = "allow"': _prefix_rules(permissions.programs, permissions.allowed_with_any_option, "allow"),
        }

    def configured_instructions(self, home: str, cwd: str, read_settings: "ReadSettings") -> InstructionFiles:
        settings = read_settings(f"{home}/config.toml")
        most_bytes = settings.get("project_doc_max_bytes")
        return InstructionFiles(
            project=self.loader.names + file_names(settings.get("project_doc_fallback_filenames")),
            user=self.user_instructions,
            most_bytes=most_bytes if isinstance(most_bytes, int) else _MOST_INSTRUCTION_BYTES,
        )


def _inline_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)}={_inline_toml(inner)}" for key, inner in value.items()]
        return f"{{{','.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)


def _prefix_rules(programs: tuple[str, ...], commands: tuple[str, ...], decision: str) -> str:
    patterns = [json.dumps([programs, *words.split()], ensure_ascii=False) for words in commands]
    return "\n".join(f'prefix_rule(pattern = {pattern}, decision = "{decision}")' for pattern in patterns)


AGENT = Codex()
