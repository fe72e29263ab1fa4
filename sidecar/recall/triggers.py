"""What a note itself says it is for: trigger phrases, and globs over the files that it concerns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.terms import OTHER_SCRIPT, is_gram, runs, spaced, terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import globs
from sidecar.record import Record
from sidecar.text import essence, fold

_RARE_WORD = 2.6
"""A phrase of one word needs this weight: `docker` and `terraform` have it, `deploy` and `database` do not."""

_MOST_WILDCARDS = 3
"""Each one multiplies the time that a pattern can take."""
_MOST_PATHS = 200
_LONGEST_PATH = 300
_MOST_TRIGGERED = 100
_PATH_IN_TEXT = re.compile(r"(?<![\w@+~./\\-])(?:[\w@+~./\\$-]|(?<=/)(?:\[{1,2}[\w.-]+\]{1,2}|\(\w[\w-]*\))){3,300}+")
"""A word that may be a path. It allows the folders of web frameworks, such as `[slug]` and `(shop)`."""
_EXTENSION_BEFORE_WORD = rf"\.[A-Za-z0-9]{{1,10}}(?={OTHER_SCRIPT})"
_LONGEST_FOLDER = 8
"""The longest name of a path's first folder, in characters of a script without spaces."""
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class Trigger(Record):
    """What made a note's own phrase or glob match a prompt."""

    rule: Literal["trigger", "path"]
    matched: str
    """The phrase, or the file that a glob matched."""


class Triggers:
    """The phrases and globs of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._by_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """Each note's path and phrase, under the phrase's longest whole word in ASCII, or else under an empty one."""
        self._globs = {path: facts.paths for path, facts in snapshot.facts.items() if facts.paths}
        for path, facts in snapshot.facts.items():
            for phrase in map(essence, map(fold, facts.triggers)):
                whole = [word for word in re.findall(r"[\w*]+", spaced(phrase)) if word.isascii() and "*" not in word]
                self._by_word[max(whole, key=len, default="")].append((path, phrase))

    def matching(self, prompt: str, files: Iterable[str], weights: Weights, root: Path) -> dict[str, Trigger]:
        """Return the trigger of each note whose own phrase or glob matches, by the note's path."""
        found = {path: Trigger("path", file) for path, file in self.globs_over(prompt, files, root).items()}
        found |= {path: Trigger("trigger", phrase) for path, phrase in self.phrases_in(prompt, weights).items()}
        return dict(sorted(found.items())[:_MOST_TRIGGERED])

    def phrases_in(self, prompt: str, weights: Weights) -> dict[str, str]:
        """Return the phrase that the prompt holds, by the path of each note that has one."""
        if not self._by_word:
            return {}
        prompt = spaced(essence(fold(prompt)))
        return {
            path: phrase
            for word in {"", *re.findall(r"[a-z0-9_]+", prompt)} & self._by_word.keys()
            for path, phrase in self._by_word[word]
            if _holds(prompt, spaced(phrase)) and is_specific(phrase, weights)
        }

    def globs_over(self, prompt: str, files: Iterable[str], root: Path) -> dict[str, str]:
        """Return the file that a note's globs match, by the path of each such note."""
        if not self._globs:
            return {}
        given = [*files, *_paths_in(prompt)]
        distinct = list(dict.fromkeys(given))[:_MOST_PATHS]
        spellings = [(spelling, file) for file in distinct for spelling in _spellings(file, root)]
        if not spellings:
            return {}
        all_spellings = "\n".join(spelling for spelling, _ in spellings)
        found: dict[str, str] = {}
        for path, literals in self._literals:
            if len(found) >= _MOST_TRIGGERED:
                break
            may_match = path not in found and all(map(all_spellings.__contains__, literals))
            if may_match:
                fitting = (file for spelling, file in spellings if globs.matches(self._globs[path], spelling))
                if file := next(fitting, None):
                    found[path] = file
        return found

    @cached_property
    def _literals(self) -> list[tuple[str, list[str]]]:
        """For each glob, its note's path and the strings that a file's path must hold to have any chance of a match."""
        return [
            (path, globs.literals(glob))
            for path, patterns in self._globs.items()
            for glob in patterns
            if glob[0] != "!"
        ]


_of_snapshot: WeakKeyDictionary[Snapshot, Triggers] = WeakKeyDictionary()


def of(snapshot: Snapshot) -> Triggers:
    """Return a snapshot's triggers, which are kept for as long as it lives."""
    return _of_snapshot.get(snapshot) or _of_snapshot.setdefault(snapshot, Triggers(snapshot))


def is_specific(phrase: str, weights: Weights) -> bool:
    """Whether a phrase says enough to be a trigger.

    One rare word will do, or two words of substance of which one is not programming's small talk.
    """
    if sum(map(weights.of_word, runs(phrase))) >= _RARE_WORD:
        return True
    words = vocabulary.substance(terms(phrase.replace("*", " ")), weights)
    telling = vocabulary.telling(words, weights)
    return bool(telling) and (len(words) > 1 or weights[min(telling)] >= _RARE_WORD)


def _holds(prompt: str, phrase: str) -> bool:
    """Whether a prompt holds a phrase as whole words.

    `*` stands for word characters, and between two words also for the gap between them.
    """
    parts = re.split(r"\*+", phrase)
    if len(parts) > _MOST_WILDCARDS + 1 or not all(part in prompt for part in parts):
        return False
    pattern = re.escape(parts[0])
    for part in parts[1:]:
        wildcard = r"\w{0,40}?[ -]?" if part[:1].isalnum() else r"\w{0,40}"
        pattern += wildcard + re.escape(part)
    # A script without spaces does not show where a word begins or ends.
    start = "" if is_gram(phrase[0]) else r"(?<!\w)"
    end = "" if is_gram(phrase[-1]) else r"(?!\w)"
    return re.search(start + pattern + end, prompt) is not None


def _paths_in(prompt: str) -> list[str]:
    """Return the words of a prompt that look like paths."""
    if prompt.isascii():
        words = _PATH_IN_TEXT.findall(prompt)
    else:
        parted = re.sub(_EXTENSION_BEFORE_WORD, r"\g<0> ", prompt.translate(_HALF_WIDTH))
        words = [reading for word in _PATH_IN_TEXT.findall(parted) for reading in _readings(word.rstrip("."))]
    trimmed = (word.rstrip(".") for word in words)
    return [word for word in trimmed if re.search(r"[/\\]|\w\.\w|^[A-Z]\w+file$", word)]


def _readings(word: str) -> Iterator[str]:
    """Yield each way to read a path out of text without spaces, where the words that touch it may be part of it."""
    yield from spaced(word).split()
    opening = re.match(f"{OTHER_SCRIPT}*", word)
    end = opening.end() if opening else 0
    if end < len(word):
        yield from (word[start:] for start in range(end, max(end - _LONGEST_FOLDER, 0) - 1, -1))


def _spellings(file: str, root: Path) -> Iterator[str]:
    """Yield each way in which a glob could name a path.

    One from another machine, as in a stack trace, may start at any of its folders.
    """
    file = file.removeprefix("file://").replace("\\", "/").removeprefix("./")[-_LONGEST_PATH:]
    relative = file.removeprefix(root.as_posix() + "/")
    is_outside_root = relative == file and re.match(r"(?:[A-Za-z]:)?/", file)
    if is_outside_root:
        yield from (file[slash.end() :] for slash in re.finditer("/", file))
    else:
        yield relative
