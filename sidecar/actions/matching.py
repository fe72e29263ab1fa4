"""Whether a tool call is one that a note names, by its `commands` or `paths`.

Every tool call of an agent comes through here, so this module imports little, and the shell parser only when a
command holds all the words of some trigger. The hook's quick exit and the full lookup both ask `Action.match`.
"""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from sidecar.actions import programs
from sidecar.notes import globs

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.actions.shell_line import ShellLine

_EVERYDAY_PROGRAMS = ("cd", "ls", "cat", "echo", "grep", "rg", "git")
_LEAST_CHARS_AFTER_STAR = 4
_QUOTING = str.maketrans("", "", "\"'\\")

FileUse = tuple[str, bool]
"""A file's path from the root, and whether the call writes it."""


class Action:
    """One tool call, to be matched against notes. Globs start from `root`.

    The command and `files` start from `cwd`, or from `folder` within it if the tool was told where to work.
    """

    def __init__(self, command: str, files: Sequence[str], writes: bool, cwd: str, root: str, folder: str = "") -> None:
        self._line = command
        self._cwd = os.path.join(cwd, folder) if folder else cwd
        self._root = root
        self._given_files = self._uses(files, writes)
        self._unquoted_line = command.translate(_QUOTING)
        self._all_text = "\n".join([*(path for path, _ in self._given_files), self._unquoted_line, self._cwd])

    def match(self, commands: Sequence[str], paths: Sequence[str]) -> tuple[str, bool] | None:
        """Return the entry or the file that matches and whether a guard applies, or None if nothing matches.

        A guard does not apply to a file that is only read.
        """
        for entry in commands:
            if self._line and any(map(self._runs, _readings(entry))):
                return entry, True
        if not any(map(self._may_touch, paths)):
            return None
        uses = [*self._given_files, *self._files_in_line]
        matching = [(path, writes) for path, writes in uses if globs.matches(paths, path)]
        written = [(path, writes) for path, writes in matching if writes]
        return next(iter(written or matching), None)

    def _runs(self, words: Sequence[str]) -> bool:
        """Whether the line runs what the words of a `commands` entry name."""
        if not (words and self._may_run(words)):
            return False
        from sidecar.actions import entries

        return any(entries.fits(words, command) for command in self._parsed_line.commands)

    def _may_run(self, words: Sequence[str]) -> bool:
        """Whether the line holds each word in some spelling, which rules most entries out without parsing."""
        name = programs.name_of(words[0])
        if not any(self._holds(usual_name) for usual_name in programs.names_for(name)):
            return False
        program = programs.named(name)
        return all(self._holds_argument(word, program) for word in words[1:])

    def _holds_argument(self, word: str, program: programs.Program) -> bool:
        if any(map(self._holds, program.spellings(word))):
            return True
        if not word.startswith("-"):
            return False
        flags = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
        return all(any(map(self._holds_flag, program.spellings(flag))) for flag in flags)

    def _holds_flag(self, flag: str) -> bool:
        return flag[1:] in self._flag_letters if len(flag) == len("-f") else self._holds(flag)

    def _holds(self, word: str) -> bool:
        return all(part in self._lowercase_line for part in word.lower().replace("=", "*").split("*"))

    @cached_property
    def _lowercase_line(self) -> str:
        return self._unquoted_line.lower()

    @cached_property
    def _flag_letters(self) -> str:
        return "".join(word for word in self._unquoted_line.split() if word.startswith("-"))

    def _may_touch(self, glob: str) -> bool:
        """Whether the call holds every literal part of a glob, which rules most out without parsing."""
        return all(map(self._all_text.__contains__, globs.literals(glob)))

    @cached_property
    def _parsed_line(self) -> "ShellLine":
        from sidecar.actions.shell_line import ShellLine

        return ShellLine(self._line)

    @cached_property
    def _files_in_line(self) -> list[FileUse]:
        """The files that the shell line plainly reads or writes."""
        if not self._line:
            return []
        parsed = self._parsed_line
        return self._uses(parsed.read_files(), writes=False) + self._uses(parsed.written_files(), writes=True)

    def _uses(self, files: Sequence[str], writes: bool) -> list[FileUse]:
        return [(path, writes) for file in files for path in self._spellings(file)]

    def _spellings(self, file: str) -> list[str]:
        """Return a file's paths from the root, as written and with links followed. One outside the root has none."""
        if "\0" in file:
            return []
        absolute = os.path.join(self._cwd, file.replace("\\", "/"))
        prefix = os.path.join(self._root, "")
        paths = dict.fromkeys([os.path.normpath(absolute), os.path.realpath(absolute)])
        return [path.removeprefix(prefix).replace(os.sep, "/") for path in paths if path.startswith(prefix)]


def is_too_broad(entry: str) -> bool:
    """Whether a `commands` entry would match much of what an agent runs."""
    written = _readings(entry)[-1]
    words = [word for word in written if word.strip("*")]
    if not words:
        return True
    is_shell = programs.named(words[0]).script in ("option", "rest")
    is_everyday_program = len(words) == 1 and (is_shell or words[0] in _EVERYDAY_PROGRAMS)
    is_short_word_of_any_program = written[0] == "*" and len(words[0]) < _LEAST_CHARS_AFTER_STAR
    return is_everyday_program or is_short_word_of_any_program


def matches_nothing(entry: str) -> bool:
    """Whether a `commands` entry fails to match even itself, as one with a pipe or `&&` does."""
    line = " ".join(_readings(entry)[-1]) if _permission_rule(entry) else entry
    return not Action(line, files=(), writes=False, cwd="", root="").match([entry], paths=())


def simple_commands(line: str) -> list[list[str]]:
    """Return the words of every command that a shell line runs. The program is given by its base name."""
    from sidecar.actions.shell_line import ShellLine

    return [[command.name, *command.arguments] for command in ShellLine(line).commands]


def _readings(entry: str) -> list[list[str]]:
    """Return the lists of words that an entry may mean, the widest last.

    In Claude Code's permissions a last `:*` stands for any further arguments, but `npm run test:*` is also a wildcard.
    """
    rule = _permission_rule(entry)
    text = (rule[1].removesuffix(" *") if rule else entry).translate(_QUOTING).strip()
    if text.endswith(":*"):
        return [text.split(), text.removesuffix(":*").split()]
    return [text.split()]


def _permission_rule(entry: str) -> "re.Match[str] | None":
    """Match an entry like `Bash(npm install *)`. The first group is its command."""
    return re.fullmatch(r"(?:Bash|PowerShell|Shell)\((.*)\)", entry) if entry.endswith(")") else None
