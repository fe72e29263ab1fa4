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
_COMMAND_KEYS = ("command", "cmd", "patchText", "patch", "input")
_FILE_KEYS = ("file_path", "filePath", "path", "notebook_path")
_FOLDER_KEYS = ("workdir", "dir_path", "working_directory", "directory", "cwd")


def action_of(tool: str, tool_input: "Any") -> "dict[str, Any]":
    """Return a call's `tool`, its shell `command`, its `files`, whether it `writes` them, and its own `folder`."""
    arguments = _as_arguments(tool_input)
    command = _command_in(arguments)
    is_patch = "*** Begin Patch" in command or "patch" in tool
    patched_files = re.findall(_PATCHED, command) if is_patch else []
    if _SHELL_TOOL.fullmatch(tool):
        folder = _folder_in(arguments)
        return {"tool": tool, "command": command, "files": patched_files, "writes": True, "folder": folder}
    is_editor = bool(_WRITING_TOOL.fullmatch(tool))
    writes = is_editor and command != "view"  # Copilot's editor also shows files
    is_about_files = is_editor or _READING_TOOL.fullmatch(tool)
    files = [*_files_in(arguments), *patched_files] if is_about_files else []
    return {"tool": tool, "command": "", "files": files, "writes": writes, "folder": ""}


def _as_arguments(tool_input: "Any") -> "dict[str, Any]":
    """Return a tool's input as a dictionary. Agents send an object, the JSON of one, or a bare command."""
    if isinstance(tool_input, dict):
        return tool_input
    if not isinstance(tool_input, str):
        return {}
    if tool_input.lstrip().startswith("{"):
        return dict(json.loads(tool_input))
    return {"command": tool_input}


def _command_in(arguments: "dict[str, Any]") -> str:
    """Return the shell line or the patch among the arguments, or an empty string."""
    command = next((arguments[key] for key in _COMMAND_KEYS if arguments.get(key)), "")
    if isinstance(command, list):
        import shlex

        return shlex.join(map(str, command))
    return str(command)


def _folder_in(arguments: "dict[str, Any]") -> str:
    """Return the folder in which a shell tool is told to work, or an empty string."""
    values = [arguments.get(key) for key in _FOLDER_KEYS]
    return next((value for value in values if isinstance(value, str) and value and "\0" not in value), "")


def _files_in(arguments: "dict[str, Any]") -> list[str]:
    """Return the files that the arguments name, also within a list of `replacements`."""
    replacements = [edit for edit in arguments.get("replacements") or () if isinstance(edit, dict)]
    values = [holder.get(key) for holder in (arguments, *replacements) for key in _FILE_KEYS]
    return [value for value in values if isinstance(value, str)]
