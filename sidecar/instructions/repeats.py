"""Finds the passages that one agent loads twice."""

from collections.abc import Iterator
from itertools import groupby

from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import Finding, line_at
from sidecar.instructions.mentions import Passage, Reading
from sidecar.notes import copies

_FEWEST_CHARS = 100
"""A short line under two headings is often meant for each, as a label or an entry in a list is."""
_FEWEST_CHARS_OF_A_SENTENCE = 40
"""For a whole sentence that another file has too."""


def repeats(file: InstructionFile, reading: Reading, files: list[InstructionFile]) -> Iterator[Finding]:
    """Yield a finding for each run of passages that an agent has already loaded, from this file or an earlier one."""
    agents_in_use = {other.loads[0].agent for other in files if other.loads}
    first_seen: dict[str, tuple[InstructionFile, Passage]] = {}
    for other in files:
        if other.path == file.path:
            break
        if _common_agents(other, file, agents_in_use):
            for passage in _statements(Reading(other.text)):
                first_seen.setdefault(copies.words_of(passage.text), (other, passage))
    pairs = []
    for passage in _statements(reading):
        source, original = first_seen.setdefault(copies.words_of(passage.text), (file, passage))
        pairs.append((None if original is passage else source, original, passage))
    for repeated, run in groupby(pairs, key=lambda pair: pair[0]):
        _, originals, passages = zip(*run, strict=True)
        is_a_sentence = passages[-1].text.rstrip("*_\r ").endswith((".", "!", "。"))
        fewest = _FEWEST_CHARS_OF_A_SENTENCE if is_a_sentence and repeated is not file else _FEWEST_CHARS
        if repeated is None or sum(len(passage.text) for passage in passages) < fewest:
            continue
        line = line_at(repeated.text, originals[0].start)
        agents = _common_agents(repeated, file, agents_in_use)
        who = agents[0] if agents and repeated is not file else "An agent"
        yield Finding(
            code="repeated",
            text=f"{who} loads this passage twice: it is also at {repeated.path}:{line}.",
            start=passages[0].start,
            end=passages[-1].start + len(passages[-1].text.rstrip()),
        )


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
