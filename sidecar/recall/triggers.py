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
_MOST_TRIGGERED = 100
_PATH_IN_TEXT = re.compile(r"(?<![\w@+~./\\-])(?:[\w@+~./\\$-]|(?<=/)(?:\[{1,2}[\w.-]+\]{1,2}|\(\w[\w-]*\))){3,300}+")
"""With the folders of web frameworks, such as `[slug]` and `(shop)`."""
_EXTENSION_BEFORE_WORD = rf"\.[A-Za-z0-9]{{1,10}}(?={OTHER_SCRIPT})"
_LONGEST_FOLDER = 8
"""In characters of a script without spaces."""
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class Trigger(Record):
    rule: Literal["trigger", "path"]
    matched: str
    """The phrase, or the file that a glob matched."""


class Triggers:
    """The phrases and globs of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._by_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._globs = {path: facts.paths for path, facts in snapshot.facts.items() if facts.paths}
        for path, facts in snapshot.facts.items():
            for phrase in map(essence, map(fold, facts.triggers)):
                whole = [word for word in re.findall(r"[\w*]+", spaced(phrase)) if word.isascii() and "*" not in word]
                self._by_word[max(whole, key=len, default="")].append((path, phrase))

    def matching(self, prompt: str, files: Iterable[str], weights: Weights, root: Path) -> dict[str, Trigger]:
        """By the path of each note whose own phrase or glob matches."""
        found = {path: Trigger("path", file) for path, file in self.globs_over(prompt, files, root).items()}
        found |= {path: Trigger("trigger", phrase) for path, phrase in self.phrases_in(prompt, weights).items()}
        return dict(sorted(found.items())[:_MOST_TRIGGERED])

    def phrases_in(self, prompt: str, weights: Weights) -> dict[str, str]:
        """The phrase that the prompt holds, by the path of each note that has one."""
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
        """The file that a note's globs match, by the path of each such note."""
        if not self._globs:
            return {}
        given = [*files, *_paths_in(prompt)]
        distinct = list(dict.fromkeys(given))[:_MOST_PATHS]
        spellings = [(each, file) for file in distinct for each in _spellings(file, root)]
        all_files, found = "\n".join(each for each, _ in spellings), dict[str, str]()
        for path, needed in self._literals if spellings else ():
            if path not in found and len(found) < _MOST_TRIGGERED and all(map(all_files.__contains__, needed)):
                fitting = (file for each, file in spellings if globs.matches(self._globs[path], each))
                if file := next(fitting, None):
                    found[path] = file
        return found

    @cached_property
    def _literals(self) -> list[tuple[str, list[str]]]:
        """For each glob, its note's path and what a file's path must hold."""
        return [(path, globs.literals(each)) for path, own in self._globs.items() for each in own if each[0] != "!"]


_of_snapshot: WeakKeyDictionary[Snapshot, Triggers] = WeakKeyDictionary()


def of(snapshot: Snapshot) -> Triggers:
    return _of_snapshot.get(snapshot) or _of_snapshot.setdefault(snapshot, Triggers(snapshot))


def is_specific(phrase: str, weights: Weights) -> bool:
    """One rare word will do, or two words of substance of which one is not programming's small talk."""
    if sum(map(weights.of_word, runs(phrase))) >= _RARE_WORD:
        return True
    words = vocabulary.substance(terms(phrase.replace("*", " ")), weights)
    telling = vocabulary.telling(words, weights)
    return bool(telling) and (len(words) > 1 or weights[min(telling)] >= _RARE_WORD)


def _holds(prompt: str, phrase: str) -> bool:
    """`*` stands for word characters, and between two words also for the gap between them."""
    parts = re.split(r"\*+", phrase)
    if len(parts) > _MOST_WILDCARDS + 1 or not all(part in prompt for part in parts):
        return False
    pattern = re.escape(parts[0]) + "".join(
        (r"\w{0,40}?[ -]?" if part[:1].isalnum() else r"\w{0,40}") + re.escape(part) for part in parts[1:]
    )
    start, end = ("" if is_gram(edge) else guard for edge, guard in ((phrase[0], r"(?<!\w)"), (phrase[-1], r"(?!\w)")))
    return re.search(start + pattern + end, prompt) is not None


def _paths_in(prompt: str) -> list[str]:
    """The words of a prompt that look like paths."""
    if prompt.isascii():
        words = _PATH_IN_TEXT.findall(prompt)
    else:
        parted = re.sub(_EXTENSION_BEFORE_WORD, r"\g<0> ", prompt.translate(_HALF_WIDTH))
        words = [reading for word in _PATH_IN_TEXT.findall(parted) for reading in _readings(word.rstrip("."))]
    trimmed = (word.rstrip(".") for word in words)
    return [word for word in trimmed if re.search(r"[/\\]|\w\.\w|^[A-Z]\w+file$", word)]


def _readings(word: str) -> Iterator[str]:
    """Where a path may begin and end in text without spaces. The words that touch it may also be part of its name."""
    yield from spaced(word).split()
    opening = re.match(f"{OTHER_SCRIPT}*", word)
    end = opening.end() if opening else 0
    if end < len(word):
        yield from (word[start:] for start in range(end, max(end - _LONGEST_FOLDER, 0) - 1, -1))


def _spellings(file: str, root: Path) -> Iterator[str]:
    """A path as a glob could name it. One from another machine, as in a stack trace, may start at any folder."""
    file = file.removeprefix("file://").replace("\\", "/").removeprefix("./")[-300:]
    if (inside := file.removeprefix(root.as_posix() + "/")) != file or not re.match(r"(?:[A-Za-z]:)?/", file):
        yield inside
    else:
        yield from (file[slash.end() :] for slash in re.finditer("/", file))
