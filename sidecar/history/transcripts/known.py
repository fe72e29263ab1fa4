"""The parsers, and which of them knows a file."""

from itertools import islice
from pathlib import Path

from sidecar.history.transcripts import (
    aider,
    claude,
    codex,
    copilot,
    cursor,
    gemini,
    gptme,
    opencode,
    specstory,
    streams,
    vscode,
)
from sidecar.history.transcripts.parser import Clue, NotATranscript, Parser, Source

PARSERS: tuple[Parser, ...] = (
    claude.PARSER,
    codex.PARSER,
    gemini.PARSER,
    opencode.PARSER,
    cursor.PARSER,
    copilot.PARSER,
    vscode.PARSER,
    gptme.PARSER,
    aider.PARSER,
    specstory.PARSER,
)

_MOST_CLUES = 200


def parser_of(source: Source) -> Parser:
    """Return the parser of a source. Raise `NotATranscript` if there is none, and `OSError` if it cannot be read."""
    if source.path.exists() and not source.path.is_file() and not source.path.is_dir():
        raise NotATranscript  # reading a pipe would never end
    for parser in PARSERS:
        if parser.name == source.agent:
            return parser
    return _by_content(source.path)


def _by_content(path: Path) -> Parser:
    size = 0
    for line in islice(streams.texts_of(path), _MOST_CLUES):
        clue = Clue(path=path, line=line, entry=streams.decoded(line))
        for parser in PARSERS:
            if parser.recognises(clue):
                return parser
        size += len(line)
        if clue.is_database or size > streams.LONGEST_LINE:
            break
    raise NotATranscript
