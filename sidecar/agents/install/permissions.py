"""Permission rules that make an agent ask before it does what is a person's to decide."""

import json
import re
import sys
from pathlib import Path, PurePath

from sidecar.agents.install.targets import Scope
from sidecar.config.load import Config

GUARDED = (
    "proposal accept",
    "proposal decide-many",
    "proposal drain",
    "proposal revert",
    "proposal redo",
    "proposal draft",  # the reviewer would take it for their own
    "review",
    "remember",
    "forget",
    "edit",
    "move",
    "settle",
    "bundle add",
    "bundle update",
    "bundle remove",
    "queue move",
    "proposal send",
    "legacy migrate",
    "task add",  # a task can drain
    "learn",  # it reads past sessions
    "trust",
    "init",  # it trusts the workspace
    "secret allow",
    "uninstall",
)
_SLASH_IN_JSON = r"[/\\]+"
# A user's rule must outrank the rules that "always allow" saves. The most is 999.
_GEMINI_PRIORITY = 990


def for_claude(config: Config, scope: Scope) -> list[str]:
    """The leading `*` also catches a full path and `uv run`. In a path, `/` is the project and `//` the root."""
    folders = [re.sub(r"[*?\[\]\\]", r"\\\g<0>", posix_path(folder)) for folder in _folders(config, scope)]
    edits = ["Edit(/**/*.md)" if folder == "." else f"Edit(/{folder}/**)" for folder in folders]
    shells = ("Bash", "PowerShell") if sys.platform == "win32" or scope == "team" else ("Bash",)
    return [f"{shell}(*sidecar {words}*)" for shell in shells for words in GUARDED] + edits


def posix_path(folder: PurePath) -> str:
    """Claude Code matches `C:\\notes` as `/c/notes`."""
    return re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", folder.as_posix())


def for_codex(programs: list[str]) -> list[str]:
    """Codex has rules for commands, and none for edits."""
    patterns = (json.dumps([programs, *words.split()], ensure_ascii=False) for words in GUARDED)
    return ["\n".join(f'prefix_rule(pattern = {pattern}, decision = "prompt")' for pattern in patterns)]


def for_gemini(config: Config, scope: Scope) -> list[str]:
    """Its patterns are matched against a call's arguments as JSON, where a path may be relative."""

    def rule(tools: object, key: str, pattern: str) -> str:
        fields = {"toolName": tools, key: pattern, "decision": "ask_user", "priority": _GEMINI_PRIORITY}
        return "\n".join(["[[rule]]", *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items())])

    rules = [rule("run_shell_command", "commandRegex", f".*sidecar ({'|'.join(GUARDED)})")]
    for folder in _folders(config, scope):
        is_inside = config.root in folder.parents
        name = re.escape((folder.relative_to(config.root) if is_inside else folder).as_posix())
        pattern = r'[^"]*\.md"' if name == r"\." else f'[^"]*{name}/'.replace("/", _SLASH_IN_JSON)
        rules.append(rule(["write_file", "replace"], "argsPattern", f'"file_path":"{pattern}'))
    return rules


def _folders(config: Config, scope: Scope) -> list[Path]:
    """Writable bundles only: a read-only one is usually the project's docs, which an agent is meant to edit."""
    folders = [Path(bundle.path) for bundle in config.settings.bundles.values() if bundle.writable]
    if scope == "team":
        return [folder.relative_to(config.root) for folder in folders if folder.is_relative_to(config.root)]
    return folders
