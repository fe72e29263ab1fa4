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
    draft: bool
    overHash: str | None


class _AddParamsRequired(TypedDict):
    name: str
    schedule: str
    method: Literal['improve/run', 'index/sync', 'proposal/drain', 'session/learn']


class AddParams(_AddParamsRequired, total=False):
    params: dict[str, Any]


class AdoptParams(TypedDict, total=False):
    paths: list[str]
    dryRun: bool
    bundle: str | None
    maxEngineCalls: int | None
    brief: bool
    lessons: list[Any] | None


class _AdoptedRequired(TypedDict):
    proposals: list[str]
    skipped: list[Unused]
    guards: list[AdoptedGuard]
    files: list[str]
    warnings: list[str]


class Adopted(_AdoptedRequired, total=False):
    brief: str | None


class AdoptedGuard(TypedDict):
    """A guard that was proposed, or that a dry run would propose, with the words that it came from."""
    ref: str
    path: str
    line: int
    quote: str
    guard: Literal['ask', 'deny']
    commands: list[str]
    paths: list[str]


class AgentCost(TypedDict):
    agent: str
    chars: int
    approximateTokens: int


class Allowed(TypedDict):
    """What the person allows for this repository's past sessions."""
    read: bool
    readPaths: list[str]
    keep: bool
    sendTo: list[str]


class AwaitedTrust(TypedDict):
    """A workspace's file that is not trusted as it stands."""
    file: str
    hash: str
    grants: list[str]


class Block(TypedDict):
    hook: str
    text: str


class _BriefRequired(TypedDict):
    proposal: Proposal
    facts: list[Fact]
    before: str
    after: str


class Brief(_BriefRequired, total=False):
    presentHash: str | None


class _BriefParamsRequired(TypedDict):
    id: str


class BriefParams(_BriefParamsRequired, total=False):
    replay: bool


class BundleStatus(TypedDict):
    name: str
    path: str
    writable: bool
    delivery: Literal['auto', 'explicit']
    trusted: bool
    notes: int


class Candidate(TypedDict):
    text: str
    evidence: list[Quote]


class CasesParams(TypedDict, total=False):
    base: str | None
    junit: str | None


class Census(TypedDict):
    files: int
    unreadable: list[str]
    deliveries: dict[str, int]


class CensusParams(TypedDict):
    paths: list[str]


class Changed(TypedDict):
    """A note that a person changed directly."""
    ref: str
    proposalId: str
    linkedFrom: list[str]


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
    cues: list[str]
    genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None
    provenance: bool
    commands: list[str]
    paths: list[str]
    guard: Literal['ask', 'deny'] | None


class _CueRunRequired(TypedDict):
    planned: list[str]
    proposals: list[str]
    skipped: list[Skipped]
    warnings: list[str]


class CueRun(_CueRunRequired, total=False):
    batch: list[Excerpt]
    brief: str | None


class CuesProposed(TypedDict):
    proposals: list[str]
    skipped: list[Skipped]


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


class DeleteParams(TypedDict):
    id: str


class _DeliveredRequired(TypedDict):
    ref: str
    hash: str
    score: float


class Delivered(_DeliveredRequired, total=False):
    """A note that was delivered."""
    section: str | None
    changedSources: list[str]
    disputed: bool
    guard: Literal['ask', 'deny'] | None


class _DiffRequired(TypedDict):
    id: str
    ref: str
    text: str
    unified: str
    before: str
    after: str
    related: list[Related]


class Diff(_DiffRequired, total=False):
    op: Literal['delete'] | None
    note: str | None
    retirement: Retirement | None
    linkedFrom: list[str]
    warnings: list[str]


class _DifferenceRequired(TypedDict):
    source: str
    turn: int
    text: str
    refs: list[str]


class Difference(_DifferenceRequired, total=False):
    isAction: bool
    guard: str | None


class _DoubtRequired(TypedDict):
    ref: str
    path: str
    title: str
    complaints: list[str]
    changedSources: list[str]


class Doubt(_DoubtRequired, total=False):
    lostQuotes: dict[str, str] | None


class Doubts(TypedDict):
    notes: list[Doubt]


class DoubtsParams(TypedDict, total=False):
    bundle: str | None


class _DraftParamsRequired(TypedDict):
    id: str


class DraftParams(_DraftParamsRequired, total=False):
    content: str | None
    discard: bool


class DrainParams(TypedDict, total=False):
    bundle: str | None
    generator: str | None
    olderThan: str | None
    dryRun: bool


class _EditParamsRequired(TypedDict):
    ref: str
    content: str


class EditParams(_EditParamsRequired, total=False):
    baseHash: str | None
    reason: str | None
    bundle: str | None


class Entries(TypedDict):
    entries: list[dict[str, Any]]
    warnings: list[str]


class EntryListParams(TypedDict, total=False):
    limit: int
    tags: list[str]


class _EntrySearchParamsRequired(TypedDict):
    query: str


class EntrySearchParams(_EntrySearchParamsRequired, total=False):
    tags: list[str]
    limit: int


class _EvidenceRequired(TypedDict):
    rule: Literal['command', 'identifier', 'meaning', 'path', 'runner_up', 'title', 'trigger', 'words']
    score: float
    threshold: float
    matched: list[str]


class Evidence(_EvidenceRequired, total=False):
    sentence: str | None
    cosine: float | None
    chance: float | None
    factors: list[Factor]


class _ExcerptRequired(TypedDict):
    ref: str
    title: str
    text: str


class Excerpt(_ExcerptRequired, total=False):
    """A note as the writer of its cues sees it."""
    laterHeadings: list[str]


class _ExcludeParamsRequired(TypedDict):
    ref: str


class ExcludeParams(_ExcludeParamsRequired, total=False):
    bundle: str | None


class Excluded(TypedDict):
    """A note that its bundle leaves out from now on."""
    ref: str
    pattern: str
    file: str


class ExplainParams(TypedDict, total=False):
    prompt: str
    sessionId: str | None
    limit: int
    budgetChars: int
    files: list[str]
    bundle: str | None
    reply: str
    leads: int
    command: str | None


class _ExplainedRequired(TypedDict):
    ref: str
    hook: str
    delivered: bool


class Explained(_ExplainedRequired, total=False):
    """One candidate, with what became of it and why."""
    reason: str | None
    section: str | None
    evidence: Evidence | None
    guard: Literal['ask', 'deny'] | None
    lead: bool


class _ExplanationRequired(TypedDict):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    leads: list[Lead]
    withheld: list[Withheld]
    warnings: list[str]
    candidates: list[Explained]


class Explanation(_ExplanationRequired, total=False):
    receiptId: str | None
    notices: list[Notice]


class ExportParams(TypedDict, total=False):
    ids: list[str]
    bundle: str | None
    branch: str | None
    quotes: bool


class Exported(TypedDict):
    repository: str
    branch: str
    exported: list[str]
    skipped: list[Deferred]
    push: list[str]


class _FactRequired(TypedDict):
    label: str
    text: str


class Fact(_FactRequired, total=False):
    warning: bool
    ref: str | None


class Factor(TypedDict):
    """One thing that raised or lowered a note's chance."""
    name: str
    effect: float
    text: str


class _FeedbackParamsRequired(TypedDict):
    ref: str
    signal: Literal['irrelevant', 'negative', 'positive', 'relevant']


class FeedbackParams(_FeedbackParamsRequired, total=False):
    reason: str | None
    bundle: str | None
    prompt: str | None
    receiptId: str | None


class _ForgetParamsRequired(TypedDict):
    ref: str


class ForgetParams(_ForgetParamsRequired, total=False):
    reason: str | None
    bundle: str | None


class HistoryForgetParams(TypedDict, total=False):
    ids: list[str]
    all: bool


class HistoryForgotten(TypedDict):
    forgotten: int


class _HistoryHitRequired(TypedDict):
    id: str
    kind: Literal['commit', 'session']
    at: str
    title: str
    snippet: str
    source: str
    score: float


class HistoryHit(_HistoryHitRequired, total=False):
    turn: int | None


class HistoryHits(TypedDict):
    hits: list[HistoryHit]


class _HistoryPageRequired(TypedDict):
    id: str
    kind: Literal['commit', 'session']
    at: str
    source: str
    text: str


class HistoryPage(_HistoryPageRequired, total=False):
    cursor: str | None


class HistoryParams(TypedDict, total=False):
    name: str | None
    limit: int


class _HistorySearchParamsRequired(TypedDict):
    query: str


class HistorySearchParams(_HistorySearchParamsRequired, total=False):
    kind: Literal['commit', 'session'] | None
    file: str | None
    since: str | None
    limit: int


class _HistoryShowParamsRequired(TypedDict):
    id: str


class HistoryShowParams(_HistoryShowParamsRequired, total=False):
    turn: int | None
    cursor: str | None


class HistorySyncParams(TypedDict, total=False):
    paths: list[str]


class HistorySynced(TypedDict):
    """What history holds after a sync, and what could not be read."""
    sessions: int
    commits: int
    skipped: list[Unused]


class _HitRequired(TypedDict):
    ref: str
    title: str
    score: float
    snippet: str


class Hit(_HitRequired, total=False):
    """A note that a search found."""
    section: str | None
    mark: Literal['empty', 'expired', 'merge_conflict', 'secret', 'superseded'] | None


class _HitsRequired(TypedDict):
    hits: list[Hit]


class Hits(_HitsRequired, total=False):
    warnings: list[str]
    notices: list[Notice]


class HookList(TypedDict):
    hooks: list[ListedHook]
    warnings: list[str]
    leads: int


class _HookResultRequired(TypedDict):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    leads: list[Lead]
    withheld: list[Withheld]
    warnings: list[str]
    meta: RunMeta


class HookResult(_HookResultRequired, total=False):
    decision: Literal['allow', 'ask', 'deny'] | None
    observation: Observation | None
    receiptId: str | None
    notices: list[Notice]


class IdParams(TypedDict):
    id: str


class Impact(TypedDict):
    prompts: int
    actions: int
    gains: list[Difference]
    losses: list[Difference]
    summary: str
    skipped: list[Unused]
    verdict: Literal['fine', 'too broad', 'too few prompts to tell', 'would be missed', 'would never have arrived']


class _ImpactParamsRequired(TypedDict):
    id: str


class ImpactParams(_ImpactParamsRequired, total=False):
    paths: list[str]
    limit: int
    ifLearned: bool


class ImproveParams(TypedDict, total=False):
    refs: list[str]
    bundle: str | None
    dryRun: bool
    skipIfLocked: bool
    requireEngines: bool
    maxEngineCalls: int | None


class Improvement(TypedDict):
    bundle: str
    planned: list[str]
    proposals: list[str]
    skipped: list[Skipped]
    warnings: list[str]
    wouldPropose: list[Planned]


class _InjectParamsRequired(TypedDict):
    prompt: str


class InjectParams(_InjectParamsRequired, total=False):
    sessionId: str | None
    limit: int
    budgetChars: int
    files: list[str]
    bundle: str | None
    reply: str
    leads: int


class _InjectionRequired(TypedDict):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    leads: list[Lead]
    withheld: list[Withheld]
    warnings: list[str]


class Injection(_InjectionRequired, total=False):
    """The context for one prompt, and what was held back."""
    receiptId: str | None
    notices: list[Notice]


class InstructionFileCost(TypedDict):
    path: str
    chars: int
    atStart: list[str]


class _InstructionFindingRequired(TypedDict):
    path: str
    line: int
    code: Literal['dead-command', 'dead-path', 'repeated']
    text: str


class InstructionFinding(_InstructionFindingRequired, total=False):
    replacement: str | None


class InstructionsCheckParams(TypedDict, total=False):
    paths: list[str]


class InstructionsChecked(TypedDict):
    files: list[InstructionFileCost]
    agents: list[AgentCost]
    findings: list[InstructionFinding]


class _LeadRequired(TypedDict):
    ref: str
    text: str


class Lead(_LeadRequired, total=False):
    """One line that names something the agent may want to open."""
    source: str | None


class LearnParams(TypedDict, total=False):
    paths: list[str]
    since: str | None
    bundle: str | None
    limit: int
    dryRun: bool
    maxEngineCalls: int | None


class LearnedNote(TypedDict):
    ref: str
    typedBefore: int
    typedSince: int
    guarded: int


class Learning(TypedDict):
    sessions: int
    prompts: int
    candidates: list[Candidate]
    proposals: list[str]
    skipped: list[Unused]
    warnings: list[str]
    unread: int


class LintParams(TypedDict, total=False):
    refs: list[str]
    bundle: str | None
    ignore: list[str]
    failOn: Literal['error', 'information', 'never', 'warning']


class LintProblem(TypedDict):
    path: str
    line: int
    column: int
    severity: Literal['error', 'information', 'warning']
    code: str
    message: str


class Linted(TypedDict):
    notes: int
    problems: list[LintProblem]
    failed: bool


class ListParams(TypedDict, total=False):
    bundle: str | None
    type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None
    limit: int
    cursor: str | None


class _ListedRequired(TypedDict):
    ref: str
    title: str


class Listed(_ListedRequired, total=False):
    """One note in a listing."""
    mark: Literal['empty', 'expired', 'merge_conflict', 'secret', 'superseded'] | None


class ListedHook(TypedDict):
    name: str
    events: list[Literal['compact', 'prompt', 'session.end', 'session.start', 'tool.post', 'tool.pre']]
    enabled: bool
    default: bool


class _ListingRequired(TypedDict):
    notes: list[Listed]


class Listing(_ListingRequired, total=False):
    cursor: str | None


class _LogRequired(TypedDict):
    events: list[LoggedEvent]
    cursor: str


class Log(_LogRequired, total=False):
    warnings: list[str]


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
    outcome: str | None
    reason: str | None
    author: str | None


class MetadataParams(TypedDict):
    artifactsDir: str
    metadata: dict[str, Any]


class MetadataWritten(TypedDict):
    path: str
    warnings: list[str]


class MigrateParams(TypedDict, total=False):
    ids: list[str] | None
    bundle: str | None
    dryRun: bool


class _MigratedRequired(TypedDict):
    id: str
    ref: str


class Migrated(_MigratedRequired, total=False):
    """A legacy entry that was proposed as a memory."""
    proposalId: str | None


class Migration(TypedDict):
    migrated: list[Migrated]
    skipped: list[SkippedRow]
    warnings: list[str]


class _MoveParamsRequired(TypedDict):
    ref: str
    to: str


class MoveParams(_MoveParamsRequired, total=False):
    bundle: str | None
    dryRun: bool


class _MoveQueueParamsRequired(TypedDict):
    direction: Literal['in', 'out']


class MoveQueueParams(_MoveQueueParamsRequired, total=False):
    bundle: str | None


class _MovedRequired(TypedDict):
    ref: str
    relinked: list[str]
    proposals: list[str]
    warnings: list[str]


class Moved(_MovedRequired, total=False):
    """A note at its new ref, and what went with it."""
    proposalId: str | None


class NoParams(TypedDict):
    pass


class NodeDiff(TypedDict):
    added: list[str | int]
    removed: list[str | int]
    unchanged: int


class Notice(TypedDict):
    """A warning about something that is not broken."""
    kind: Literal['indexing', 'not_recorded', 'pins_left_out', 'private_index', 'trust']
    message: str


class _ObservationRequired(TypedDict):
    nodes: list[dict[str, Any]]


class Observation(_ObservationRequired, total=False):
    """Each node has a `ref`. With a `diff`, `nodes` holds only those that are new or changed."""
    state: Any
    diff: NodeDiff | None


class OneEntry(TypedDict):
    entry: dict[str, Any]
    warnings: list[str]


class Outcome(TypedDict):
    name: str
    delivered: list[str]
    failures: list[str]


class OutsideReader(TypedDict):
    """The sidecar's settings do not stop it."""
    program: str
    store: str
    path: str
    how: str


class _PastReviewRequired(TypedDict):
    outcome: Literal['accepted', 'expired', 'pending', 'rejected', 'reverted']
    reason: str
    decidedAt: str
    reopenedAt: str


class PastReview(_PastReviewRequired, total=False):
    """A decision that was set aside when its proposal was reopened."""
    reopenReason: str | None


class _PlannedRequired(TypedDict):
    stage: str
    kind: str
    ref: str


class Planned(_PlannedRequired, total=False):
    """A proposal that a live run would make without an engine."""
    successorRef: str | None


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
    warnings: list[str]
    diff: Diff | None
    evidence: list[Quote]
    suggestedGuard: str | None
    author: str | None
    hasDraft: bool
    draft: str | None
    verdict: Literal['fine', 'too broad', 'too few prompts to tell', 'would be missed', 'would never have arrived'] | None


class ProposalListParams(TypedDict, total=False):
    status: Literal['accepted', 'all', 'expired', 'pending', 'rejected', 'reverted']
    generator: str | None
    ref: str | None
    bundle: str | None
    olderThan: str | None
    limit: int
    cursor: str | None
    detail: bool


class _ProposalShowParamsRequired(TypedDict):
    id: str


class ProposalShowParams(_ProposalShowParamsRequired, total=False):
    detail: bool


class _ProposalsRequired(TypedDict):
    proposals: list[Proposal]


class Proposals(_ProposalsRequired, total=False):
    cursor: str | None
    warnings: list[str]


class _ProposeCuesParamsRequired(TypedDict):
    notes: dict[str, Any]


class ProposeCuesParams(_ProposeCuesParamsRequired, total=False):
    bundle: str | None


class ProposeParams(TypedDict, total=False):
    text: str
    ref: str | None
    retire: bool
    successorRef: str | None
    reason: str | None
    baseHash: str | None
    bundle: str | None
    cues: list[str]
    genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None
    commands: list[str]
    paths: list[str]
    guard: Literal['ask', 'deny'] | None


class Quality(TypedDict):
    """What the check of a generated proposal found."""
    outcome: Literal['passed', 'review_needed']
    scores: dict[str, int]


class QuarantineParams(TypedDict):
    ids: list[str]


class Quarantined(TypedDict):
    backupPath: str
    sha256: str
    removed: list[str]


class _QueueChangedRequired(TypedDict):
    pending: int


class QueueChanged(_QueueChangedRequired, total=False):
    """The queue has changed, in this process or another, or a pending proposal has become stale or
    fresh.
    """
    workspaceFolder: str | None


class QueueMoved(TypedDict):
    proposals: int
    feedback: int
    events: int
    warnings: list[str]


class _QuoteRequired(TypedDict):
    source: str
    turn: int
    quote: str


class Quote(_QuoteRequired, total=False):
    """Words that a person typed to an agent."""
    at: str


class _RatedRequired(TypedDict):
    ref: str


class Rated(_RatedRequired, total=False):
    terms: list[str]
    warnings: list[str]


class _ReaderRequired(TypedDict):
    hook: str
    store: str
    enabled: bool
    notes: int | None


class Reader(_ReaderRequired, total=False):
    path: str | None


class Readers(TypedDict):
    readers: list[Reader]
    outside: list[OutsideReader]


class _ReceiptRequired(TypedDict):
    id: str
    at: str
    hook: str
    delivered: list[Received]
    terms: list[str]


class Receipt(_ReceiptRequired, total=False):
    """One hook's part in one call."""
    sessionId: str | None
    leads: list[Received]


class ReceiptParams(TypedDict, total=False):
    sessionId: str | None
    ref: str | None
    limit: int


class Receipts(TypedDict):
    receipts: list[Receipt]


class _ReceivedRequired(TypedDict):
    ref: str
    hash: str


class Received(_ReceivedRequired, total=False):
    """A note as one receipt records it."""
    section: str | None
    guard: str | None
    movedTo: str | None


class _ReconnectParamsRequired(TypedDict):
    oldPath: str


class ReconnectParams(_ReconnectParamsRequired, total=False):
    bundle: str | None


class Reconnected(TypedDict):
    bundle: str


class RejectParams(TypedDict):
    id: str
    reason: str


class _RelatedRequired(TypedDict):
    ref: str
    title: str


class Related(_RelatedRequired, total=False):
    opposed: str | None
    proposalId: str | None


class _RememberParamsRequired(TypedDict):
    text: str


class RememberParams(_RememberParamsRequired, total=False):
    name: str | None
    bundle: str | None
    tags: list[str]
    sources: list[str]
    cues: list[str]
    genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None
    reason: str | None
    commands: list[str]
    paths: list[str]
    guard: Literal['ask', 'deny'] | None


class _RememberedRequired(TypedDict):
    ref: str
    path: str
    proposalId: str


class Remembered(_RememberedRequired, total=False):
    """The memory that was written."""
    warnings: list[str]


class RemoveParams(TypedDict):
    name: str


class _ReopenParamsRequired(TypedDict):
    ids: list[str]


class ReopenParams(_ReopenParamsRequired, total=False):
    reason: str | None


class ReportParams(TypedDict, total=False):
    out: str | None
    counts: str | None
    countFiles: list[str]


class _ReportedRequired(TypedDict):
    path: str
    summary: list[str]


class Reported(_ReportedRequired, total=False):
    warnings: list[str]


class RestoreParams(TypedDict):
    backupPath: str


class Restored(TypedDict):
    restored: list[str]


class _RetirementRequired(TypedDict):
    retiredRef: str
    successorRef: str | None
    judgeLabel: str | None
    judgeReason: str
    cosine: float | None


class Retirement(_RetirementRequired, total=False):
    continuityRisk: bool


class _RevertParamsRequired(TypedDict):
    id: str


class RevertParams(_RevertParamsRequired, total=False):
    reopen: bool


class Review(TypedDict):
    """The decision on a proposal."""
    outcome: Literal['accepted', 'expired', 'pending', 'rejected', 'reverted']
    reason: str
    decidedAt: str


class RunMeta(TypedDict):
    timing: Timing


class _RunParamsRequired(TypedDict):
    event: Literal['compact', 'prompt', 'session.end', 'session.start', 'tool.post', 'tool.pre']


class RunParams(_RunParamsRequired, total=False):
    sessionId: str | None
    prompt: str
    tool: Tool | None
    observation: Observation | None
    limit: int | None
    budgetChars: int
    reply: str
    leads: int


class _SaveParamsRequired(TypedDict):
    problem: str
    resolution: str


class SaveParams(_SaveParamsRequired, total=False):
    tags: list[str]
    entryType: Literal['decision', 'fact', 'how_to', 'note', 'problem_resolution']


class _SearchParamsRequired(TypedDict):
    query: str


class SearchParams(_SearchParamsRequired, total=False):
    limit: int
    bundle: str | None
    type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None
    plain: bool


class _SettleParamsRequired(TypedDict):
    ref: str


class SettleParams(_SettleParamsRequired, total=False):
    reason: str | None
    bundle: str | None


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
    """A note, or one section of it, as it is on the disk."""
    section: str | None
    caution: str | None


class _SkippedRequired(TypedDict):
    reason: str


class Skipped(_SkippedRequired, total=False):
    ref: str | None
    stage: str | None
    detail: str | None


class SkippedRow(TypedDict):
    """A legacy entry that was not proposed."""
    id: str
    reason: str


class _StateChangedRequired(TypedDict):
    changed: list[Literal['deliveries', 'feedback', 'notes', 'settings', 'sources']]


class StateChanged(_StateChangedRequired, total=False):
    """Something that a view may show has changed. Sent if the client has `experimental.sidecarViews`."""
    workspaceFolder: str | None


class Stats(TypedDict):
    since: str
    deliveries: int
    chars: int
    approximateTokens: int
    mostDelivered: list[Usage]
    neverDelivered: list[str]
    neverDeliveredCount: int
    negativeFeedback: list[Usage]
    warnings: list[str]
    prompts: int
    silentShare: float | None
    positiveFeedback: list[Usage]
    learned: list[LearnedNote]


class StatsParams(TypedDict, total=False):
    bundle: str | None
    limit: int
    since: str | None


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
    notices: list[Notice]
    awaitsTrust: AwaitedTrust | None
    consent: Allowed | None


class Synced(TypedDict):
    """The state of the indexes once they match the disk."""
    notes: int
    semantic: bool
    problems: list[Problem]


class Tally(TypedDict):
    """What became of each proposal of a batch."""
    accepted: list[str]
    rejected: list[str]
    deferred: list[Deferred]


class Task(TypedDict):
    name: str
    schedule: str
    workspace: str
    method: str
    params: dict[str, Any]
    nextRun: str


class _TaskRunRequired(TypedDict):
    name: str
    startedAt: str
    outcome: Literal['failed', 'started', 'succeeded']


class TaskRun(_TaskRunRequired, total=False):
    summary: str
    finishedAt: str | None


class TaskRunParams(TypedDict, total=False):
    name: str | None
    due: bool


class TaskRuns(TypedDict):
    runs: list[TaskRun]


class Tasks(TypedDict):
    tasks: list[Task]


class _TestedRequired(TypedDict):
    cases: list[Outcome]
    semantic: bool
    failed: bool
    warnings: list[str]


class Tested(_TestedRequired, total=False):
    markdown: str | None


class Timing(TypedDict):
    totalMs: float


class _ToolRequired(TypedDict):
    name: str


class Tool(_ToolRequired, total=False):
    category: Literal['batch', 'discovery', 'mutating', 'readonly']
    input: Any
    ok: bool | None
    command: str | None
    files: list[str]
    output: str
    folder: str


class _TurnsRequired(TypedDict):
    turns: list[dict[str, Any]]
    instructions: str
    proposals: list[str]
    skipped: list[Unused]
    left: int


class Turns(_TurnsRequired, total=False):
    token: str | None


class TurnsParams(TypedDict, total=False):
    lessons: list[Any] | None
    bundle: str | None
    token: str | None


class _UnusedRequired(TypedDict):
    reason: str


class Unused(_UnusedRequired, total=False):
    path: str | None


class Usage(TypedDict):
    ref: str
    deliveries: int
    chars: int
    positive: int
    complaints: list[str]


class Withheld(TypedDict):
    """A note that was considered and held back."""
    ref: str
    reason: str


class WriteCuesParams(TypedDict, total=False):
    refs: list[str]
    bundle: str | None
    dryRun: bool
    brief: bool
    limit: int
    maxEngineCalls: int | None
