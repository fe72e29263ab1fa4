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
"""Some agents have no other way to read a file."""
_EVERYDAY_PROGRAMS = (*_SHELLS, "cd", "ls", "cat", "echo", "grep", "rg", "git")
_DEEPEST = 5
_MOST_CHARS = 200_000
_QUOTING = str.maketrans("", "", "\"'\\")


class Action:
    """One tool call. `files` start from `cwd`, and globs from `root`."""

    def __init__(self, command: str, files: Sequence[str], writes: bool, cwd: str, root: str) -> None:
        self._command, self._cwd, self._root = command[:_MOST_CHARS], cwd, root
        self._files = [(each, writes) for file in files for each in self._spellings(file)]
        self._unquoted = self._command.translate(_QUOTING)
        self._all_text = "\n".join([*(file for file, _ in self._files), self._unquoted, cwd])

    def match(self, commands: Sequence[str], paths: Sequence[str]) -> tuple[str, bool] | None:
        """The entry or the file that matches, and whether a guard applies: it does not to reading a file."""
        for entry in commands:
            words = entry.translate(_QUOTING).split()
            may_match = words and all(part in self._unquoted for word in words for part in word.split("*"))
            if may_match and any(_fits(words, each) for each in self._parsed[0]):
                return entry, True
        if not any(all(map(self._all_text.__contains__, globs.literals(glob))) for glob in paths):
            return None
        files = [*self._files, *(self._parsed[1] if self._command else ())]
        return max((each for each in files if globs.matches(paths, each[0])), key=lambda each: each[1], default=None)

    @cached_property
    def _parsed(self) -> tuple[list[list[str]], list[tuple[str, bool]]]:
        """Every simple command that the line runs, and the files that it plainly reads or writes."""
        commands: list[list[str]] = []
        written: list[str] = []
        _read_line(self._command, commands, written, 0)
        read = [word for each in commands if _program(each[0]) in _READERS for word in each[1:] if word[:1] != "-"]
        files = [(file, False) for file in read] + [(file, True) for file in written]
        return commands, [(each, writes) for file, writes in files for each in self._spellings(file)]

    def _spellings(self, file: str) -> list[str]:
        """Its path from the root, as written and with links followed. None for a file outside the workspace."""
        if "\0" in file:
            return []
        whole, prefix = os.path.join(self._cwd, file.replace("\\", "/")), os.path.join(self._root, "")
        found = dict.fromkeys([os.path.normpath(whole), os.path.realpath(whole)])
        return [each[len(prefix) :].replace(os.sep, "/") for each in found if each.startswith(prefix)]


def is_too_broad(entry: str) -> bool:
    """Whether a `commands` entry would match much of what an agent runs."""
    words = [word for word in entry.split() if word.strip("*")]
    return (
        not words
        or (len(words) == 1 and words[0] in _EVERYDAY_PROGRAMS)
        or (entry.split()[0] == "*" and len(words[0]) < 4)
    )


def _fits(wanted: list[str], command: list[str]) -> bool:
    def is_word(word: str, pattern: str) -> bool:
        return word == pattern or ("*" in pattern and fnmatchcase(word, re.sub(r"[\[?]", r"[\g<0>]", pattern)))

    arguments = iter(command[1:])
    is_program = is_word(_program(command[0]), _program(wanted[0]))
    return is_program and all(any(is_word(word, pattern) for word in arguments) for pattern in wanted[1:])


def _program(word: str) -> str:
    return re.sub(r"(?i)\.(?:exe|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2])


def _read_line(line: str, commands: list[list[str]], written: list[str], depth: int) -> None:
    pending = [_parser().parse(line.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        pending += node.named_children
        if node.type == "file_redirect" and b">" in (node.text or b"")[:3]:
            written += map(_word, node.children_by_field_name("destination")[:1])
        elif node.type == "command" and (name := node.child_by_field_name("name")):
            words = [_word(each) for each in (name, *node.children_by_field_name("argument"), *_after_redirects(node))]
            for command in _unwrapped(words):
                commands.append(command)
                if depth < _DEEPEST and (script := _script_of(command)):
                    _read_line(script, commands, written, depth + 1)


def _after_redirects(command: "Node") -> Iterator["Node"]:
    """In `git push 2>&1 --force`, the grammar gives the last word to the redirect."""
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            yield from redirect.children_by_field_name("destination")[1:]


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command, and the one that it runs if it is such as `sudo`."""
    while words:
        yield words
        with_value, at = _WRAPPERS.get(_program(words[0])), 1
        if with_value is None or words[:2] == ["command", "-v"]:
            return
        while at < len(words) and re.match(r"-|\w+=|[\d.]+[smh]?$", words[at]):
            at += 2 if words[at] in with_value else 1
        words = words[at:]


def _script_of(command: list[str]) -> str | None:
    if command[0] == "eval":
        return " ".join(command[1:])
    for at, word in enumerate(command[:-1]) if _program(command[0]) in _SHELLS else ():
        if re.fullmatch(r"-[a-z]{0,4}c[a-z]{0,4}|(?i:-command|/c)", word):
            return command[at + 1] if word[0] == "-" and word.lower() != "-command" else " ".join(command[at + 1 :])
    return None


def _word(node: "Node") -> str:
    """Without its quoting. Variables stay as they are written."""
    import shlex

    written = (node.text or b"").decode(errors="replace")
    try:
        return " ".join(shlex.split(written))
    except ValueError:
        return written


def _parser() -> "Parser":
    """A new one each time, since threads may not share one."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def simple_commands(line: str) -> list[list[str]]:
    """Each that the line runs, as its words. The program is given by its base name."""
    commands: list[list[str]] = []
    _read_line(line[:_MOST_CHARS], commands, [], 0)
    return [[_program(program), *arguments] for program, *arguments in commands]
