# Generated from docs/schema.json by clients/python/generate.py. Do not edit.
# ruff: noqa
# fmt: off
"""The objects on the wire. Their keys are camelCase."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict


class Block(TypedDict):
    hook: str
    text: str


class BundleStatus(TypedDict):
    name: str
    path: str
    writable: bool
    delivery: Literal['auto', 'explicit']
    trusted: bool
    notes: int


class _DeliveredRequired(TypedDict):
    ref: str
    hash: str
    score: float


class Delivered(_DeliveredRequired, total=False):
    section: str | None


class _EvidenceRequired(TypedDict):
    rule: Literal['identifier', 'meaning', 'path', 'runner_up', 'trigger', 'words']
    score: float
    threshold: float
    matched: list[str]


class Evidence(_EvidenceRequired, total=False):
    sentence: str | None
    cosine: float | None


class _ExplainedRequired(TypedDict):
    ref: str
    hook: str
    delivered: bool


class Explained(_ExplainedRequired, total=False):
    reason: str | None
    section: str | None
    evidence: Evidence | None


class Explanation(TypedDict):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    withheld: list[Withheld]
    warnings: list[str]
    candidates: list[Explained]


class _HitRequired(TypedDict):
    ref: str
    title: str
    score: float
    snippet: str


class Hit(_HitRequired, total=False):
    section: str | None
    mark: Literal['empty', 'expired', 'merge_conflict', 'secret', 'superseded'] | None


class Hits(TypedDict):
    hits: list[Hit]


class _InjectParamsRequired(TypedDict):
    prompt: str


class InjectParams(_InjectParamsRequired, total=False):
    sessionId: str | None
    limit: int
    budgetChars: int
    files: list[str]
    bundle: str | None


class Injection(TypedDict):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    withheld: list[Withheld]
    warnings: list[str]


class ListParams(TypedDict, total=False):
    bundle: str | None
    type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None
    limit: int
    cursor: str | None


class _ListedRequired(TypedDict):
    ref: str
    title: str


class Listed(_ListedRequired, total=False):
    mark: Literal['empty', 'expired', 'merge_conflict', 'secret', 'superseded'] | None


class _ListingRequired(TypedDict):
    notes: list[Listed]


class Listing(_ListingRequired, total=False):
    cursor: str | None


class NoParams(TypedDict):
    pass


class Problem(TypedDict):
    path: str
    message: str


class _RememberParamsRequired(TypedDict):
    text: str


class RememberParams(_RememberParamsRequired, total=False):
    name: str | None
    bundle: str | None
    tags: list[str]
    sources: list[str]


class Remembered(TypedDict):
    ref: str
    path: str
    proposalId: str


class _SearchParamsRequired(TypedDict):
    query: str


class SearchParams(_SearchParamsRequired, total=False):
    limit: int
    bundle: str | None
    type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None


class _ShowParamsRequired(TypedDict):
    ref: str


class ShowParams(_ShowParamsRequired, total=False):
    bundle: str | None


class _ShownRequired(TypedDict):
    ref: str
    path: str
    hash: str
    content: str


class Shown(_ShownRequired, total=False):
    section: str | None


class _StatusRequired(TypedDict):
    version: str
    bundles: list[BundleStatus]
    semantic: bool
    warnings: list[str]


class Status(_StatusRequired, total=False):
    unembedded: int | None
    workspace: str | None
    defaultBundle: str | None
    writeTarget: str | None


class Synced(TypedDict):
    notes: int
    semantic: bool
    problems: list[Problem]


class Withheld(TypedDict):
    ref: str
    reason: str
