"""Finds the passages that one agent loads twice."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import Finding, line_at
from sidecar.instructions.mentions import Passage, Reading
from sidecar.notes import copies
from sidecar.record import Record

_FEWEST_CHARS = 100
"""A short line under two headings is often meant for each, as a label or an entry in a list is."""
_FEWEST_CHARS_OF_A_SENTENCE = 40
"""For a whole sentence that another file has too."""


class _Statement(Record):
    """A passage, with the place where an agent first reads its words."""

    passage: Passage
    original: Passage
    repeated_from: InstructionFile | None
    """The file that holds `original`, or None if the passage is itself the first."""


def repeats(file: InstructionFile, reading: Reading, files: list[InstructionFile]) -> Iterator[Finding]:
    """Yield a finding for each run of passages that an agent has already loaded, from this file or an earlier one."""
    agents_in_use = {other.loads[0].agent for other in files if other.loads}
    earlier_files = takewhile(lambda other: other.path != file.path, files)
    loaded_before = [other for other in earlier_files if _common_agents(other, file, agents_in_use)]
    statements = _with_originals(file, reading, loaded_before)
    for source, group in groupby(statements, key=lambda statement: statement.repeated_from):
        run = list(group)
        passages = [statement.passage for statement in run]
        is_from_another_file = source is not file
        if source is None or not _is_long_enough(passages, is_from_another_file):
            continue
        agent = _common_agents(source, file, agents_in_use)[0] if is_from_another_file else "An agent"
        line = line_at(source.text, run[0].original.start)
        yield Finding(
            code="repeated",
            text=f"{agent} loads this passage twice: it is also at {source.path}:{line}.",
            start=passages[0].start,
            end=passages[-1].start + len(passages[-1].text.rstrip()),
        )


def _with_originals(
    file: InstructionFile, reading: Reading, loaded_before: list[InstructionFile]
) -> Iterator[_Statement]:
    """Yield each statement of a file, with the first passage that has the same words."""
    first_seen: dict[str, tuple[InstructionFile, Passage]] = {}
    for other in loaded_before:
        for passage in _statements(Reading(other.text)):
            first_seen.setdefault(copies.words_of(passage.text), (other, passage))
    for passage in _statements(reading):
        source, original = first_seen.setdefault(copies.words_of(passage.text), (file, passage))
        yield _Statement(passage=passage, original=original, repeated_from=None if original is passage else source)


def _is_long_enough(passages: list[Passage], is_from_another_file: bool) -> bool:
    """Whether a run of repeated passages is too long to be a label that is meant for both places."""
    ends_a_sentence = passages[-1].text.rstrip("*_\r ").endswith((".", "!", "。"))
    fewest = _FEWEST_CHARS_OF_A_SENTENCE if ends_a_sentence and is_from_another_file else _FEWEST_CHARS
    return sum(len(passage.text) for passage in passages) >= fewest


def _statements(reading: Reading) -> list[Passage]:
    """Return the passages but for headings, tables and the words that lead into a list or a block of code."""
    return [
        passage
        for passage in reading.passages
        if not passage.text.lstrip().startswith(("#", "|", "@")) and not passage.text.rstrip().endswith(":")
    ]


def _common_agents(outer: InstructionFile, inner: InstructionFile, in_use: set[str]) -> list[str]:
    """Return the agents that have `outer` whenever they load `inner`, of those that the repository has a file for."""
    return [
        load.agent
        for load in inner.loads
        for other in outer.loads
        if load.agent in in_use
        and other.agent == load.agent
        and other.always
        and (not other.folder or f"{load.folder}/".startswith(f"{other.folder}/"))
    ]
