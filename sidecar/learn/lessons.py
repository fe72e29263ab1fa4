"""The lessons of one bundle: which of them say the same, and which reverse one another."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sidecar.index import vocabulary, wording
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.learn.findings import MOST_CUES
from sidecar.state.lessons import Lesson

_LEAST_SHARED = 0.7
"""Of the weight of the shorter rule."""
_MOST_EVIDENCE = 500
_MOST_COMPARED = 50
_REASON = re.compile(r"\b(?:because|since|otherwise|so that|it (?:\w+s|has|will))\b[^.;]*")
_CLAUSE = re.compile(r"[.;:!](?:\s|$)|\n|, (?:and |but )?| but |(?=\b(?:instead of|rather than|not|never)\b)")
_AGAINST = re.compile(r"\b(?:not|no|never|avoid|stop|without|instead of|rather than)\b|n['’]?t\b")
_MANNER = re.compile(
    r"\b(?:always|never|ever|don['’]?t|avoid|stop|instead|rather|prefer|us(?:e|es|ed|ing)|run|call|directly|must"
    r"|should|please|repo|repository|project|codebase|anymore|again|possible|much)\b"
)
_CHOICE = re.compile(r"\buse (\S+) (?:for|in|to|as) ([^.;,]+)")


class Stance:
    """What a rule asks for and what it forbids, as terms. Its reasons are left out."""

    def __init__(self, rule: str, weights: Weights) -> None:
        self._rule, self._weights = rule, weights
        self.wanted, self.forbidden = set[str](), list[set[str]]()
        for clause in _CLAUSE.split(_REASON.sub("", rule.lower().replace("do not", "don't"))):
            about = vocabulary.substance(terms(_MANNER.sub(" ", clause)), weights)
            if _AGAINST.search(clause):
                self.forbidden += [about] if about else []
            else:
                self.wanted |= about
        self.signed = {(term, True) for term in self.wanted} | {(t, False) for each in self.forbidden for t in each}
        self._choice = _CHOICE.search(rule.lower())

    def opposes(self, other: "Stance") -> bool:
        if self._forbids(other) or other._forbids(self):
            return True
        ours, theirs = self._choice, other._choice
        if ours and theirs and ours[1] != theirs[1] and terms(ours[2]) == terms(theirs[2]):
            return not (self.forbidden or other.forbidden) and not set(terms(ours[1])) <= other.wanted
        has_numbers = wording.numbers(self._rule) and wording.numbers(other._rule)
        return bool(has_numbers and wording.opposed(self._rule, other._rule, self._weights))

    def share_in(self, other: "Stance") -> float:
        """How much of this the other says too, from 0 to 1."""
        weight = {each: vocabulary.weight_in_prompts(each[0], self._weights) for each in self.signed}
        return sum(weight[each] for each in self.signed & other.signed) / (sum(weight.values()) or 1)

    def is_same_as(self, other: "Stance") -> bool:
        least, most = sorted((self.share_in(other), other.share_in(self)))
        return most >= _LEAST_SHARED and least >= _LEAST_SHARED / 3 and not self.opposes(other)

    def _forbids(self, other: "Stance") -> bool:
        """The other asks for all that one of its clauses forbids. Words on both of its own sides are the topic."""
        things = [each - self.wanted for each in self.forbidden]
        return any(each and each <= other.wanted and not any(each <= e for e in other.forbidden) for each in things)


class Lessons:
    """A run adds what it finds, in any order. A repeat joins its lesson, and of two that clash the later one stays."""

    def __init__(self, known: Iterable[Lesson], weights: Weights) -> None:
        self._weights = weights
        self.by_id = {each.id: each for each in known}
        self.touched: set[str] = set()
        """The ids of those that this run met."""
        self._stances: dict[str, Stance] = {}
        self._by_term: dict[str, list[str]] = defaultdict(list)
        self._aliases: dict[str, str] = {}
        for each in self.by_id.values():
            self._index(each)

    def add(self, new: Lesson, *, is_plain: bool = True) -> None:
        """One that is not plain counts once another session has the very same words, or if it repeats a lesson."""
        id = self._aliases.get(new.id, new.id)
        if id not in self._stances:
            stance = Stance(new.text, self._weights)
            id = self._aliases[new.id] = next(
                (e for e in self._near(stance) if stance.is_same_as(self._stances[e])), id
            )
        old = self.by_id.get(id)
        is_repeated = old and {each.source for each in old.evidence} - {each.source for each in new.evidence}
        if old:
            new = _joined(old, new)
        self.by_id[id] = new
        if id in self._stances or is_plain or is_repeated:
            self._index(new)
            self.touched.add(id)

    def reversed(self) -> list[Lesson]:
        """Those that a lesson which was said later goes against."""

        def is_reversed(id: str) -> bool:
            rivals = (each for each in self._near(self._stances[id]) if self._stances[id].opposes(self._stances[each]))
            return any(_when(self.by_id[each]) > _when(self.by_id[id]) for each in rivals if each != id)

        return [self.by_id[id] for id in self._stances if is_reversed(id)]

    def standing(self) -> list[Lesson]:
        """Those said most often first."""
        gone = {each.id for each in self.reversed()}
        found = sorted((self.by_id[id] for id in self._stances if id not in gone), key=_when, reverse=True)
        return sorted(found, key=lambda each: -len(each.evidence))

    def to_keep(self) -> Iterator[Lesson]:
        for id, each in self.by_id.items():
            unquoted = tuple(replace(quote, quote="") for quote in each.evidence[:3])
            yield each if id in self._stances else Lesson(id, "", unquoted)

    def _index(self, lesson: Lesson) -> None:
        if lesson.text and lesson.id not in self._stances:
            stance = self._stances[lesson.id] = Stance(lesson.text, self._weights)
            for term in {term for term, _ in stance.signed}:
                self._by_term[term].append(lesson.id)

    def _near(self, stance: Stance) -> list[str]:
        holders = sorted((self._by_term.get(term, []) for term, _ in sorted(stance.signed)), key=len)
        return list(dict.fromkeys(id for ids in holders for id in ids[-_MOST_COMPARED:]))[:_MOST_COMPARED]


def _when(lesson: Lesson) -> tuple[str, str, int]:
    return max((each.at, each.source, each.turn) for each in lesson.evidence)


def _joined(old: Lesson, new: Lesson) -> Lesson:
    """The fuller wording stays, until a proposal has been made of one."""
    if len(old.evidence) >= _MOST_EVIDENCE:
        return old
    evidence = {(each.source, each.turn): each for each in (*old.evidence, *new.evidence)}
    return replace(
        old,
        text=old.text if old.proposal else max(old.text, new.text, key=len),
        evidence=tuple(evidence.values()),
        cues=tuple(dict.fromkeys([*old.cues, *new.cues]))[-MOST_CUES:],
        commands=tuple(dict.fromkeys([*old.commands, *new.commands]))[:5],
        paths=tuple(dict.fromkeys([*old.paths, *new.paths]))[:5],
        guard=old.guard or new.guard,
    )
