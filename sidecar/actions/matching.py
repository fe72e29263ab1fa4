"""Whether a tool call is one that a note names, by its `commands` or `paths`.

Every tool call of an agent comes through here, so this module imports little, and the shell parser only when a
command holds all the words of some trigger.
"""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from sidecar.notes import globs

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd")
_WRAPPERS = {
    "sudo": ("-u", "-g"),
    "env": ("-u", "-C"),
    "nice": ("-n",),
    "timeout": ("-k", "-s"),
    "xargs": ("-n", "-I", "-P"),
    "time": (),
    "nohup": (),
    "exec": (),
    "command": (),
}
"""Programs that run their arguments, each with its options that take a value."""
_READERS = ("cat", "head", "tail", "sed", "nl", "less")
"""Programs whose arguments count as files that are read. Some agents have no other way to read a file."""
_EVERYDAY_PROGRAMS = (*_SHELLS, "cd", "ls", "cat", "echo", "grep", "rg", "git")
_DEEPEST = 5
"""How many scripts within scripts, as of `bash -c`, are read."""
_LEAST_CHARS_AFTER_STAR = 4
_MOST_CHARS = 200_000
_QUOTING = str.maketrans("", "", "\"'\\")
_WRAPPER_ARGUMENT = r"-|\w+=|[\d.]+[smh]?$"
"""An option, a variable's setting or a duration, any of which may stand between a wrapper and its command."""
_SCRIPT_OPTION = r"-[a-z]{0,4}c[a-z]{0,4}"
"""A POSIX shell's `-c`, alone or among other letters."""

Command = list[str]
"""A program and its arguments."""
FileUse = tuple[str, bool]
"""A file's path from the root, and whether the call writes it."""


class Action:
    """One tool call, to be matched against notes. `files` start from `cwd`, and globs from `root`."""

    def __init__(self, command: str, files: Sequence[str], writes: bool, cwd: str, root: str) -> None:
        self._line = command[:_MOST_CHARS]
        self._cwd = cwd
        self._root = root
        self._given_files = self._uses(files, writes)
        self._unquoted_line = self._line.translate(_QUOTING)
        self._all_text = "\n".join([*(path for path, _ in self._given_files), self._unquoted_line, cwd])

    def match(self, commands: Sequence[str], paths: Sequence[str]) -> tuple[str, bool] | None:
        """Return the entry or the file that matches and whether a guard applies, or None if nothing matches.

        A guard does not apply to a file that is only read.
        """
        for entry in commands:
            if self._runs(entry):
                return entry, True
        if not any(map(self._may_touch, paths)):
            return None
        uses = [*self._given_files, *self._files_in_line]
        matching = [(path, writes) for path, writes in uses if globs.matches(paths, path)]
        written = [(path, writes) for path, writes in matching if writes]
        return next(iter(written or matching), None)

    def _runs(self, entry: str) -> bool:
        """Whether the line runs what a `commands` entry names. It is parsed only if it holds all the entry's words."""
        words = entry.translate(_QUOTING).split()
        may_match = words and all(part in self._unquoted_line for word in words for part in word.split("*"))
        if not may_match:
            return False
        return any(_fits(words, command) for command in self._parsed_line.commands)

    def _may_touch(self, glob: str) -> bool:
        """Whether the call holds every literal part of a glob, which rules most out without parsing."""
        return all(map(self._all_text.__contains__, globs.literals(glob)))

    @cached_property
    def _parsed_line(self) -> "_ShellLine":
        return _ShellLine(self._line)

    @cached_property
    def _files_in_line(self) -> list[FileUse]:
        """The files that the shell line plainly reads or writes."""
        if not self._line:
            return []
        parsed = self._parsed_line
        return self._uses(parsed.read_files(), writes=False) + self._uses(parsed.written_files, writes=True)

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
    words = [word for word in entry.split() if word.strip("*")]
    if not words:
        return True
    is_everyday_program = len(words) == 1 and words[0] in _EVERYDAY_PROGRAMS
    is_short_word_of_any_program = entry.split()[0] == "*" and len(words[0]) < _LEAST_CHARS_AFTER_STAR
    return is_everyday_program or is_short_word_of_any_program


def simple_commands(line: str) -> list[Command]:
    """Return every command that a shell line runs. The program is given by its base name."""
    return [[_program(program), *arguments] for program, *arguments in _ShellLine(line[:_MOST_CHARS]).commands]


def _fits(patterns: list[str], command: Command) -> bool:
    """Whether the command has the first pattern as its program, and the others among its arguments in their order."""
    if not _is_word(_program(command[0]), _program(patterns[0])):
        return False
    arguments = iter(command[1:])  # each pattern goes on from where the last one matched
    return all(any(_is_word(word, pattern) for word in arguments) for pattern in patterns[1:])


def _is_word(word: str, pattern: str) -> bool:
    """Whether a word matches a pattern in which only `*` is special."""
    if word == pattern:
        return True
    return "*" in pattern and fnmatchcase(word, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def _program(word: str) -> str:
    """Return a program's name without its folder, and without the ending that it has on Windows."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return re.sub(r"(?i)\.(?:exe|cmd|bat)$", "", name)


class _ShellLine:
    """The commands that a shell line runs, and the files to which it redirects."""

    def __init__(self, line: str) -> None:
        self.commands: list[Command] = []
        self.written_files: list[str] = []
        self._add_script(line, depth=0)

    def read_files(self) -> list[str]:
        """Return the arguments of programs such as `cat`, without their options."""
        readers = [command for command in self.commands if _program(command[0]) in _READERS]
        return [word for command in readers for word in command[1:] if not word.startswith("-")]

    def _add_script(self, script: str, depth: int) -> None:
        pending = [_parser().parse(script.encode(errors="replace")).root_node]
        while pending:
            node = pending.pop()
            pending += node.named_children
            if _is_output_redirect(node):
                self.written_files += map(_word, node.children_by_field_name("destination")[:1])
            elif node.type == "command":
                self._add_command(_words_of(node), depth)

    def _add_command(self, words: Command, depth: int) -> None:
        for command in _unwrapped(words):
            self.commands.append(command)
            script = _script_of(command)
            if script and depth < _DEEPEST:
                self._add_script(script, depth + 1)


def _is_output_redirect(node: "Node") -> bool:
    return node.type == "file_redirect" and b">" in (node.text or b"")[:3]


def _words_of(command: "Node") -> Command:
    """Return a command's program and arguments, or nothing if it names no program."""
    name = command.child_by_field_name("name")
    if not name:
        return []
    return [_word(node) for node in (name, *command.children_by_field_name("argument"), *_after_redirects(command))]


def _after_redirects(command: "Node") -> Iterator["Node"]:
    """Yield the arguments that follow a redirect. In `git push 2>&1 --force`, the grammar gives it the last word."""
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            yield from redirect.children_by_field_name("destination")[1:]


def _unwrapped(words: Command) -> Iterator[Command]:
    """Yield the command, and then the one that it runs if it is a wrapper such as `sudo`."""
    while words:
        yield words
        options_with_value = _WRAPPERS.get(_program(words[0]))
        only_looks_up = words[:2] == ["command", "-v"]
        if options_with_value is None or only_looks_up:
            return
        start = 1
        while start < len(words) and re.match(_WRAPPER_ARGUMENT, words[start]):
            start += 2 if words[start] in options_with_value else 1
        words = words[start:]


def _script_of(command: Command) -> str | None:
    """Return the script that a command hands to `eval` or to a shell, if it does."""
    if command[0] == "eval":
        return " ".join(command[1:])
    if _program(command[0]) not in _SHELLS:
        return None
    for place, word in enumerate(command[:-1]):
        if word.lower() in ("-command", "/c"):  # PowerShell and cmd take all the remaining words
            return " ".join(command[place + 1 :])
        if re.fullmatch(_SCRIPT_OPTION, word):
            return command[place + 1]
    return None


def _word(node: "Node") -> str:
    """Return a word of the line without its quoting. Variables stay as they are written."""
    import shlex

    written = (node.text or b"").decode(errors="replace")
    if re.fullmatch(r"[\w.:~-]+(\\[\w.-]+)+", written):  # a path of Windows, whose backslashes escape nothing
        return written
    try:
        return " ".join(shlex.split(written))
    except ValueError:
        return written


def _parser() -> "Parser":
    """Return a new parser of shell scripts, since threads may not share one."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
