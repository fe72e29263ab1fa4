"""What an agent's tool call does, whatever that agent calls its tools. The hook loads this, so it imports little."""

import json
import re

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from typing import Any

_SHELL_TOOL = re.compile(r"(?i)bash|shell|powershell|run_shell_command|run_?in_?terminal|exec_command|shell_command")
_READING_TOOL = re.compile(r"(?i)read|view|read_?file|read_many_files")
_WRITING_TOOL = re.compile(
    r"(?i)(?:multi|notebook|str_?replace_?)?edit(?:or|_files?)?|write(?:_file)?|create(?:_?file)?|delete|(?:str)?replace"
    r"|(?:apply_)?patch|(?:multi_)?replace_string_in_file|insert_edit_into_file"
)
_PATCHED = r"(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)\s*$"


def action_of(tool: str, given: "Any") -> "dict[str, Any]":
    """Its `command`, its `files`, and whether it `writes` them."""
    if isinstance(given, str):
        given = json.loads(given) if given.lstrip().startswith("{") else {"command": given}
    given = given if isinstance(given, dict) else {}
    command = next((given[key] for key in ("command", "cmd", "patchText", "patch", "input") if given.get(key)), "")
    if isinstance(command, list):
        import shlex

        command = shlex.join(map(str, command))
    command, is_shell = str(command), _SHELL_TOOL.fullmatch(tool)
    patched = re.findall(_PATCHED, command) if "*** Begin Patch" in command or "patch" in tool else []
    if is_shell:
        return {"command": command, "files": patched, "writes": True}
    holders = [given, *(each for each in given.get("replacements") or () if isinstance(each, dict))]
    named = [each.get(key) for each in holders for key in ("file_path", "filePath", "path", "notebook_path")]
    is_about_files = _WRITING_TOOL.fullmatch(tool) or _READING_TOOL.fullmatch(tool)
    files = [each for each in [*named, *patched] if isinstance(each, str)] if is_about_files else []
    return {"command": "", "files": files, "writes": bool(_WRITING_TOOL.fullmatch(tool))}
