"""Whether a command is the one that an entry of `commands` names."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from sidecar.actions.command import Command, is_option


def fits(words: Sequence[str], command: Command) -> bool:
    """Whether the command has the entry's program, its subcommand, and its other words among its arguments."""
    entry = Command(words)
    if not _has_program(entry, command):
        return False
    subcommands = _subcommands_of(entry)
    end = _end_of_subcommands([entry.arguments[place] for place in subcommands], command)
    if end is None:
        return False
    # Operands keep their order, since `cp a b` is not `cp b a`. Options and their values may stand anywhere.
    in_order = iter(command.arguments[end:])
    for place, word in enumerate(entry.arguments):
        if place in subcommands:
            continue
        is_behind_subcommand = bool(subcommands) and place > subcommands[0]
        start = end if is_behind_subcommand and command.program.has_own_options_first else 0
        if is_option(word):
            is_there = _has_option(entry, place, command, start)
        elif place in entry.operands and not entry.follows_option(place):
            is_there = any(_is_word(argument, word) for argument in in_order)
        else:
            values = [value for _, _, value in command.options if value]
            is_there = any(_is_word(argument, word) for argument in (*command.arguments, *values))
        if not is_there:
            return False
    return True


def _has_program(entry: Command, command: Command) -> bool:
    has_usual_name = entry.name.lower() in command.program.names
    return has_usual_name or _is_word(command.name, entry.name)


def _subcommands_of(entry: Command) -> list[int]:
    """Return the places of the entry's subcommands. A word that the table does not know as one is a plain operand."""
    for place in entry.subcommand_places():
        word = entry.arguments[place].rstrip("*")
        if word in entry.program.subcommands or entry.is_subcommand(entry.arguments[place]):
            is_group = any(spelling in entry.program.groups for spelling in entry.program.spellings(word))
            has_second = is_group and place + 1 in entry.operands and entry.arguments[place + 1] != "*"
            return [place, place + 1] if has_second else [place]
    return []


def _end_of_subcommands(patterns: Sequence[str], command: Command) -> int | None:
    """Return the place behind the command's subcommands if they are these, in their short or their long form."""
    if not patterns:
        return 0
    long_forms = [phrase for phrase in command.program.long_forms if phrase[-1] in ("*", patterns[0])]
    for front in ([], *(phrase[:-1] for phrase in long_forms)):
        end = command.end_of(front)
        for pattern in patterns:
            end = None if end is None else _end_of_subcommand(pattern, command, end)
        if end is not None:
            return end
    return None


def _end_of_subcommand(pattern: str, command: Command, start: int) -> int | None:
    for place in command.subcommand_places(start):
        word = command.arguments[place]
        if word in command.program.spellings(pattern) or _is_word(word, pattern):
            return place + 1
    return None


def _has_option(entry: Command, place: int, command: Command, start: int) -> bool:
    """Whether the command has the entry's option as it is written, or has each of its flags in some spelling."""
    word = entry.arguments[place]
    if any(_is_word(argument, word) for argument in command.arguments[start:]):
        return True
    name, equals, value = word.partition("=")
    if equals:
        pairs = zip(command.arguments, command.arguments[1:], strict=False)
        return any(first == name and _is_word(second, value) for first, second in pairs)
    flags = [flag for at, flag, _ in entry.options if at == place]
    is_only_flags = flags == [word] or "".join(flag[1:] for flag in flags) == word[1:]
    if not (flags and is_only_flags):
        return False
    return all(command.has_option([flag], start) for flag in flags)


def _is_word(word: str, pattern: str) -> bool:
    """Whether a word matches a pattern in which only `*` is special."""
    if word == pattern:
        return True
    return "*" in pattern and fnmatchcase(word, re.sub(r"[\[?]", r"[\g<0>]", pattern))
