# Generated from docs/schema.json by clients/python/generate.py. Do not edit.
# ruff: noqa
# fmt: off
"""The objects on the wire. Their keys are camelCase."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict


class _AcceptParamsRequired(TypedDict):
    id: str


class AcceptParams(_AcceptParamsRequired, total=False):
    content: str | None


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


class _CreateParamsRequired(TypedDict):
    kind: Literal['create', 'retire', 'update']
    ref: str


class CreateParams(_CreateParamsRequired, total=False):
    content: str | None
    successorRef: str | None
    reason: str | None
    generator: str
    baseHash: str | None
    bundle: str | None


class _DecideManyParamsRequired(TypedDict):
    outcome: Literal['accepted', 'rejected']


class DecideManyParams(_DecideManyParamsRequired, total=False):
    bundle: str | None
    generator: str | None
    olderThan: str | None
    dryRun: bool
    reason: str | None
    ids: list[str] | None


class Deferred(TypedDict):
    id: str
    reason: str


class _DeliveredRequired(TypedDict):
    ref: str
    hash: str
    score: float


class Delivered(_DeliveredRequired, total=False):
    section: str | None


class _DiffRequired(TypedDict):
    id: str
    ref: str
    text: str
    unified: str
    before: str
    after: str


class Diff(_DiffRequired, total=False):
    op: Literal['delete'] | None
    note: str | None
    retirement: Retirement | None


class DrainParams(TypedDict, total=False):
    bundle: str | None
    generator: str | None
    olderThan: str | None
    dryRun: bool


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


class _FeedbackParamsRequired(TypedDict):
    ref: str
    signal: Literal['negative', 'positive']


class FeedbackParams(_FeedbackParamsRequired, total=False):
    reason: str | None
    bundle: str | None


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


class IdParams(TypedDict):
    id: str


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


class Log(TypedDict):
    events: list[LoggedEvent]
    cursor: str


class LogParams(TypedDict, total=False):
    type: str | None
    ref: str | None
    since: str | None
    limit: int
    cursor: str | None
    bundle: str | None


class _LoggedEventRequired(TypedDict):
    type: str
    at: str


class LoggedEvent(_LoggedEventRequired, total=False):
    ref: str | None
    proposalId: str | None
    generator: str | None
    signal: str | None
    reason: str | None


class NoParams(TypedDict):
    pass


class _PastReviewRequired(TypedDict):
    outcome: Literal['accepted', 'expired', 'pending', 'rejected', 'reverted']
    reason: str
    decidedAt: str
    reopenedAt: str


class PastReview(_PastReviewRequired, total=False):
    reopenReason: str | None


class Problem(TypedDict):
    path: str
    message: str


class _ProposalRequired(TypedDict):
    id: str
    kind: Literal['create', 'retire', 'update']
    ref: str
    status: Literal['accepted', 'expired', 'pending', 'rejected', 'reverted']
    generator: str
    createdAt: str
    stale: bool
    reviewHistory: list[PastReview]


class Proposal(_ProposalRequired, total=False):
    review: Review | None
    quality: Quality | None
    reason: str | None
    successorRef: str | None
    content: str | None


class ProposalListParams(TypedDict, total=False):
    status: Literal['accepted', 'all', 'expired', 'pending', 'rejected', 'reverted']
    generator: str | None
    ref: str | None
    bundle: str | None
    olderThan: str | None
    limit: int
    cursor: str | None


class _ProposalsRequired(TypedDict):
    proposals: list[Proposal]


class Proposals(_ProposalsRequired, total=False):
    cursor: str | None


class Quality(TypedDict):
    outcome: Literal['passed', 'review_needed']
    scores: dict[str, int]


class QueueChanged(TypedDict):
    """The queue has changed, in this process or another."""
    pending: int


class Rated(TypedDict):
    ref: str


class _ReconnectParamsRequired(TypedDict):
    oldPath: str


class ReconnectParams(_ReconnectParamsRequired, total=False):
    bundle: str | None


class Reconnected(TypedDict):
    bundle: str


class RejectParams(TypedDict):
    id: str
    reason: str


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


class _ReopenParamsRequired(TypedDict):
    ids: list[str]


class ReopenParams(_ReopenParamsRequired, total=False):
    reason: str | None


class _RetirementRequired(TypedDict):
    retiredRef: str
    successorRef: str
    judgeLabel: str | None
    judgeReason: str
    cosine: float | None


class Retirement(_RetirementRequired, total=False):
    continuityRisk: bool


class Review(TypedDict):
    outcome: Literal['accepted', 'expired', 'pending', 'rejected', 'reverted']
    reason: str
    decidedAt: str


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


class Tally(TypedDict):
    accepted: list[str]
    rejected: list[str]
    deferred: list[Deferred]


class Withheld(TypedDict):
    ref: str
    reason: str
