"""One simple command, read by the table of programs: its options, what else it runs, and the files that it uses."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from sidecar.actions import programs

_RUNNER_ARGUMENT = r"\w+=|[\d.]+[smhd]?$"
"""A variable's setting or a duration, either of which may stand between a runner and its command."""
_ENDS_OF_EXEC = (";", "+")
"""The words that end the command of `find -exec`."""
_LONGEST_GROUP = len("-xzvf")
"""To a program that the table lacks, a longer word such as `-config` is one option."""


class Command:
    """A program and its arguments, run in a folder that is absolute or starts where the line does."""

    def __init__(self, words: Sequence[str], folder: str = "") -> None:
        self.name = programs.name_of(words[0])
        self.program = programs.named(self.name)
        self.arguments = list(words[1:])
        self.folder = folder
        self.options: list[tuple[int, str, str]] = []
        """The place, the name and the value, if any, of each option. `-rf` is two of them."""
        self.operands: list[int] = []
        """The places of the arguments that are neither options nor known to be their values."""
        self._sort_arguments()

    def _sort_arguments(self) -> None:
        pending = enumerate(self.arguments)
        for place, word in pending:
            if word == "--":
                self.operands += [later for later, _ in pending]
            elif is_option(word) or word.partition("=")[0] in self.program.output:
                *flags, (name, value) = self._options_in(word)
                if name in self.program.valued and not value and "=" not in word:
                    _, value = next(pending, (place, ""))
                self.options += [(place, flag, "") for flag, _ in flags]
                self.options.append((place, name, value))
            elif not word.startswith("+") or not self.program.subcommands or self.operands:  # not `cargo +nightly`
                self.operands.append(place)

    def _options_in(self, word: str) -> list[tuple[str, str]]:
        """Return the options in one word, each with the value that is attached to it."""
        letters = re.match(r"-([A-Za-z0-9]+)", word)
        is_likely_one_name = not self.program.names and len(word) > _LONGEST_GROUP
        if not letters or not self.program.has_flag_groups or is_likely_one_name:
            name, _, value = word.partition("=")
            return [(name, value)]
        options: list[tuple[str, str]] = []
        for end, letter in enumerate(letters[1], start=2):
            if f"-{letter}" in self.program.valued:
                return [*options, (f"-{letter}", word[end:])]
            options.append((f"-{letter}", ""))
        return options

    def has_option(self, names: Sequence[str], start: int = 0) -> bool:
        """Whether one of these options is given under any of its spellings, at the place `start` or later."""
        spellings = {spelling for name in names for spelling in self.program.spellings(name)}
        return any(name in spellings and place >= start for place, name, _ in self.options)

    def follows_option(self, place: int) -> bool:
        """Whether an operand could be the value of an option that the table does not know."""
        before = self.arguments[place - 1] if place else ""
        return is_option(before) and "=" not in before and before != "--"

    def is_subcommand(self, word: str) -> bool:
        """Whether the table knows a word as one of the program's subcommands."""
        return any(spelling in self.program.subcommands for spelling in self.program.spellings(word))

    def subcommand_places(self, start: int = 0) -> Iterator[int]:
        """Yield where the next subcommand may be: at the first operand, or later if that may be an option's value."""
        for place in self.operands:
            if place >= start:
                yield place
                if not self.follows_option(place) or self.is_subcommand(self.arguments[place]):
                    return

    def end_of(self, phrase: Sequence[str], start: int = 0) -> int | None:
        """Return the place behind these subcommands, or None if the command has others. `*` is any subcommand."""
        for word in phrase:
            spellings = self.program.spellings(word)
            places = [at for at in self.subcommand_places(start) if word == "*" or self.arguments[at] in spellings]
            if not places:
                return None
            start = places[0] + 1
        return start

    def inner(self) -> "Command | None":
        """Return the command that this one runs, as `sudo`, `uv run` and `python -m` do."""
        if self.program.stands_for:
            return Command([*self.program.stands_for, *self.arguments], self.folder)
        start = self._inner_start()
        if start is None or start >= len(self.arguments):
            return None
        if any(name in self.program.runs_unless and place < start for place, name, _ in self.options):
            return None
        program = re.sub(r"(?<=\w)@[\w.^~-]+$", "", self.arguments[start])  # `npx jest@29`
        arguments = takewhile(lambda word: word not in _ENDS_OF_EXEC, self.arguments[start + 1 :])
        return Command([program, *arguments], self._folder_before(start))

    def _inner_start(self) -> int | None:
        for place, name, _ in self.options:
            is_for_a_script = name == "-m" and any(self.arguments[at].endswith(".py") for at in self.operands[:1])
            if name in self.program.runs_after and not (is_for_a_script and self.operands[0] < place):
                return place + 1
        for phrase in self.program.runs:
            is_direct = phrase == ["."]
            end = 0 if is_direct else self.end_of(phrase)
            if end is None:
                continue
            for place in self.operands:
                word = self.arguments[place]
                if place >= end and not re.match(_RUNNER_ARGUMENT, word):
                    return None if is_direct and self.is_subcommand(word) else place
        return None

    def _folder_before(self, end: int) -> str:
        folders = [value for place, name, value in self.options if name in self.program.folder and place < end]
        return os.path.join(self.folder, *folders)

    def script(self, standard_input: str) -> str:
        """Return the shell script that the command runs, or an empty string."""
        if self.program.script == "arguments":
            return " ".join(self.arguments)
        if self.program.script == "rest":
            starts = [at for at, word in enumerate(self.arguments, 1) if word.lower() in ("-command", "-c", "/c")]
            return " ".join(self.arguments[starts[0] :]) if starts else ""
        if self.program.script != "option":
            return ""
        if self.has_option(["-c"]):
            return self._operand_words[0] if self.operands else ""
        reads_its_input = self._operand_words in ([], ["-"]) or self.has_option(["-s"])
        return standard_input if reads_its_input else ""

    def read_files(self) -> list[str]:
        """Return the files that a plain reader, such as `cat`, is given."""
        return self._in_folder(self._files) if self.program.files == "reads" else []

    def written_files(self) -> list[str]:
        """Return the files that the command makes, changes or removes, as far as its arguments say."""
        program = self.program
        if self.has_option(program.writes_unless):
            return []
        written = self._values(program.output)
        has_writing_subcommand = any(self.end_of([word]) for word in program.writes_with if not is_option(word))
        if program.files == "writes" or has_writing_subcommand or self.has_option(program.writes_with):
            written += self._files
        elif program.files == "writes first":
            written += self._files[:1]
        elif program.files in ("copies", "moves"):
            written += self._copied_or_moved()
        return self._in_folder(written)

    def _copied_or_moved(self) -> list[str]:
        files = [*self._files, *self._values(self.program.target)]
        if len(files) < 2:
            return []
        *sources, target = [file.replace("\\", "/") for file in files]
        written = [target]
        may_be_folder = len(sources) > 1 or "." not in os.path.basename(target).rstrip(".")
        if may_be_folder:
            written += [os.path.join(target, os.path.basename(source)) for source in sources]
        if self.program.files == "moves":
            written += sources
        return written

    @cached_property
    def _operand_words(self) -> list[str]:
        return [self.arguments[place] for place in self.operands if self.arguments[place]]

    @cached_property
    def _files(self) -> list[str]:
        """The operands without a subcommand, and without the text of a program such as `s/a/b/`."""
        starts_with_code = self.program.code and not self.has_option(self.program.code)
        return self._operand_words[1:] if starts_with_code or self.program.subcommands else self._operand_words

    def _values(self, names: Sequence[str]) -> list[str]:
        return [value for _, name, value in self.options if name in names and value not in ("", "-")]

    def _in_folder(self, files: Sequence[str]) -> list[str]:
        folder = self._folder_before(len(self.arguments))
        return [path_in(folder, file) for file in files]


def is_option(word: str) -> bool:
    """Whether a word looks like an option. `-` alone names the standard input."""
    return word.startswith("-") and word != "-"


def path_in(folder: str, word: str) -> str:
    """Return the path that a word names for a shell in this folder, with `~`, `$HOME` and `$PWD` filled in."""
    path = re.sub(r"^\$(?:PWD\b|\{PWD\}|\(pwd\))", ".", word)
    path = re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", path)
    if path.partition("/")[0] == "~":
        path = os.path.expanduser("~") + path[1:]
    return os.path.join(folder, path)
