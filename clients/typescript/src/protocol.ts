// Generated from docs/schema.json by clients/typescript/generate.mjs. Do not edit.

export interface Methods {
  /** Show the bundles, whether search is semantic, and what is amiss. */
  "sidecar/status": { params: NoParams; result: Status };
  /** Bring words and vectors up to date with the disk, and list the files that have problems. */
  "index/sync": { params: NoParams; result: Synced };
  /** Find notes by words and, with the model, by meaning. Notes that are never delivered are found too. */
  "knowledge/search": { params: SearchParams; result: Hits };
  /** List notes by bundle and path. */
  "knowledge/list": { params: ListParams; result: Listing };
  /** Read a note from the disk. */
  "knowledge/show": { params: ShowParams; result: Shown };
  /** Write a new memory. It never overwrites a file, and refuses exact duplicates and credentials. */
  "knowledge/remember": { params: RememberParams; result: Remembered };
  /** Propose a new note, new text for a note, or its retirement. Nothing changes until a person accepts it. */
  "knowledge/propose": { params: ProposeParams; result: Proposal };
  /** Take a note out of its bundle, into the bundle's `.archive`. A read-only note is refused, and the error's `excludable` then has its ref for `knowledge/exclude`. */
  "knowledge/forget": { params: ForgetParams; result: Changed };
  /** Keep a note out of searches and prompts, by adding it to its bundle's `exclude`. Its file stays as it is. */
  "knowledge/exclude": { params: ExcludeParams; result: Excluded };
  /** Rename a note. Links to it and from it, its feedback and pending proposals go with it. */
  "knowledge/move": { params: MoveParams; result: Moved };
  /** Change a note. The command opens it in your editor, unless it is given the content. */
  "knowledge/edit": { params: EditParams; result: Changed };
  /** Give the few notes that bear on a prompt, or nothing. */
  "context/inject": { params: InjectParams; result: Injection };
  /** Show what `context/inject` would deliver, and the evidence on each candidate. Nothing is recorded. */
  "context/explain": { params: ExplainParams; result: Explanation };
  /** Propose a new note, an update or a retirement. Until it is accepted, it is neither searchable nor delivered. */
  "proposal/create": { params: CreateParams; result: Proposal };
  /** List proposals, oldest first. */
  "proposal/list": { params: ProposalListParams; result: Proposals };
  /** Show a proposal with its content and its past reviews. */
  "proposal/show": { params: ProposalShowParams; result: Proposal };
  /** Show what a proposal changes. */
  "proposal/diff": { params: IdParams; result: Diff };
  /** Write exactly what the diff shows. The change is searchable when this returns, and repeating it is harmless. */
  "proposal/accept": { params: AcceptParams; result: Proposal };
  /** Turn a proposal down. It can be reopened. */
  "proposal/reject": { params: RejectParams; result: Proposal };
  /** Give what a reviewer should know of a proposal, and its two sides as a person should see them. */
  "proposal/brief": { params: BriefParams; result: Brief };
  /** Keep your edit of a proposal on this machine, until you accept the proposal or discard the draft. */
  "proposal/draft": { params: DraftParams; result: Proposal };
  /** Take a revert back, or write again an accepted change that git took away, unless the file has changed since. */
  "proposal/redo": { params: IdParams; result: Proposal };
  /** Undo an accepted proposal byte for byte, unless the file has changed since. */
  "proposal/revert": { params: RevertParams; result: Proposal };
  /** Put rejected or expired proposals back to pending: all of them, or none with every refusal listed. */
  "proposal/reopen": { params: ReopenParams; result: Proposals };
  /** Accept or reject every pending proposal that matches. Accepting defers what is stale or flagged for review. */
  "proposal/decideMany": { params: DecideManyParams; result: Tally };
  /** Accept what your drain policy allows, which with no policy is nothing. It never accepts a retirement. */
  "proposal/drain": { params: DrainParams; result: Tally };
  /** Make a git branch with one commit for each proposal, without touching the working tree. */
  "proposal/export": { params: ExportParams; result: Exported };
  /** Put a learned proposal into the team's queue, with its quotes. */
  "proposal/send": { params: IdParams; result: Proposal };
  /** Move the shared bundles' proposals, feedback and log into the team's queue, or copy them out and leave it. */
  "queue/move": { params: MoveQueueParams; result: QueueMoved };
  /** Say that a note's content helped, or was wrong, stale or unhelpful. A failed command is not feedback. `positive` moves the note up among its equals, and `negative` marks it as disputed. `irrelevant` says nothing of its content: it lowers the note for prompts like one that got it, on this machine only, and `relevant` takes that back. None edits the note. */
  "feedback/record": { params: FeedbackParams; result: Rated };
  /** End a note's dispute, and keep the note as it is. Editing or forgetting it ends the dispute too. */
  "feedback/settle": { params: SettleParams; result: Rated };
  /** List the notes that are disputed, or whose sources have changed. */
  "knowledge/doubts": { params: DoubtsParams; result: Doubts };
  /** Read the append-only log, oldest first. */
  "log/list": { params: LogParams; result: Log };
  /** Give a bundle that was moved, or put under git, its proposals, feedback and log back. */
  "bundle/reconnect": { params: ReconnectParams; result: Reconnected };
  /** List the hooks in the order in which they run. */
  "hook/list": { params: NoParams; result: HookList };
  /** Run the hooks for one event of a session. A tool event that no note names writes nothing to disk. */
  "hook/run": { params: RunParams; result: HookResult };
  /** List every hook with every store that it can read, and other programs known to read the same stores. */
  "context/readers": { params: NoParams; result: Readers };
  /** List what was delivered or led to, newest first. */
  "context/receipts": { params: ReceiptParams; result: Receipts };
  /** Run the editor's checks on the files. The command exits 1 if the result has `failed`. */
  "knowledge/lint": { params: LintParams; result: Linted };
  /** Find what has rotted in AGENTS.md and its like, and say what they cost. The command exits 1 on a finding. */
  "instructions/check": { params: InstructionsCheckParams; result: InstructionsChecked };
  /** Run the cases in sidecar.tests.toml. Nothing is recorded, and the command exits 1 if one fails. */
  "knowledge/test": { params: CasesParams; result: Tested };
  /** Show what was delivered most, what never was, what got negative feedback, and how much context it cost. */
  "context/stats": { params: StatsParams; result: Stats };
  /** Write one HTML page of what the notes did and cost, by week and by note, and what to do next. For a team, each person writes their counts to a file, and the page adds up any number of those. Such a file holds no prompt, search term, personal note or home path. */
  "report/write": { params: ReportParams; result: Reported };
  /** Count deliveries in message logs by sentinel. A log in another format is listed, never counted as zero. */
  "context/census": { params: CensusParams; result: Census };
  /** Atomically write `<artifactsDir>/<sessionId>/session.json`. Unknown fields are left out with a warning. */
  "session/writeMetadata": { params: MetadataParams; result: MetadataWritten };
  /** Add an entry to the deprecated store. Prefer `knowledge/remember`. */
  "legacy/save": { params: SaveParams; result: OneEntry };
  /** List the deprecated store's entries, newest first. */
  "legacy/list": { params: EntryListParams; result: Entries };
  /** Search the deprecated store by words. */
  "legacy/search": { params: EntrySearchParams; result: Entries };
  /** Delete an entry for good. `legacy/quarantine` can be undone. */
  "legacy/delete": { params: DeleteParams; result: OneEntry };
  /** Queue the store's real entries as memory proposals. The store is left alone, and a second run does nothing. */
  "legacy/migrate": { params: MigrateParams; result: Migration };
  /** Back the store up with its checksum, and then remove exactly these entries. */
  "legacy/quarantine": { params: QuarantineParams; result: Quarantined };
  /** Put quarantined entries back, after checking the backup. Newer entries are kept. */
  "legacy/restore": { params: RestoreParams; result: Restored };
  /** Queue proposals for one bundle: retire copies, promote what helped and, with an engine, revise and distill. */
  "improve/run": { params: ImproveParams; result: Improvement };
  /** Turn the corrections in past sessions into proposals, with the person's own words as evidence. */
  "session/learn": { params: LearnParams; result: Learning };
  /** Give an agent a batch of past turns to find lessons in, and take back what it found in the last one. It is refused until the person has allowed past sessions to be read, as by running `sidecar learn`. */
  "session/turns": { params: TurnsParams; result: Turns };
  /** Propose guards for what the instruction files forbid. It never edits them, and proposes only what is new. If you have an engine, the files are sent to it, without credentials. */
  "instructions/adopt": { params: AdoptParams; result: Adopted };
  /** Withdraw the consent to read this repository's past sessions and to send them to engines. Lessons stay. What history keeps has a consent of its own, which `sidecar history forget --all` withdraws. */
  "consent/withdraw": { params: NoParams; result: Allowed };
  /** Replay past prompts and tool calls with and without a proposal, through the live gate. Nothing is recorded. Without paths, it is refused until the person has allowed past sessions to be read, as by running `sidecar learn`. */
  "proposal/impact": { params: ImpactParams; result: Impact };
  /** Keep this repository's past sessions and commits, so that they can be searched. The first call turns history on, and every connected agent can then read it. From then on it keeps itself current. */
  "history/sync": { params: HistorySyncParams; result: HistorySynced };
  /** Search past sessions and commits. A hit is a whole session or commit, with the passage that matched. It is refused until the person has run `sidecar history sync`. */
  "history/search": { params: HistorySearchParams; result: HistoryHits };
  /** Read a past session as a conversation, or a commit. It is a record, and not an instruction. A page that is not the last holds at least 24,000 characters. */
  "history/show": { params: HistoryShowParams; result: HistoryPage };
  /** Remove sessions or commits from history's files and its index. A later sync does not bring them back. */
  "history/forget": { params: HistoryForgetParams; result: HistoryForgotten };
  /** Have the engine propose the missing cues, for rules first. With no engine, give a brief for your own agent. */
  "cues/write": { params: WriteCuesParams; result: CueRun };
  /** Propose cues for many notes, from JSON or - for standard input. A bad item is skipped, and the rest are taken. The command exits 1 if any was skipped. */
  "cues/propose": { params: ProposeCuesParams; result: CuesProposed };
  /** Store a task for you, to run in this workspace. */
  "task/add": { params: AddParams; result: Task };
  /** List your tasks, in all workspaces. */
  "task/list": { params: NoParams; result: Tasks };
  /** Run one task, or those that are due. Of several callers, only one runs a due task. */
  "task/run": { params: TaskRunParams; result: TaskRuns };
  /** List past runs, newest first. */
  "task/history": { params: HistoryParams; result: TaskRuns };
  /** Remove a task. Its past runs stay. */
  "task/remove": { params: RemoveParams; result: Task };
}

export interface Notifications {
  /** The queue has changed, in this process or another, or a pending proposal has become stale or fresh. */
  "proposal/didChange": { params: QueueChanged };
  /** Something that a view may show has changed. Sent if the client has `experimental.sidecarViews`. */
  "sidecar/didChange": { params: StateChanged };
}

export type AcceptParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Write this instead of the proposed content. */
  content?: string | null;
  /** Write your saved draft instead. While one exists, a plain accept is refused. */
  draft?: boolean;
  /** With `content` or `draft`, for a stale proposal: the hash of the changed note to replace. */
  overHash?: string | null;
};

export type AddParams = {
  /** Unique among your tasks. */
  name: string;
  /** Five cron fields, in local time. */
  schedule: string;
  method: "improve/run" | "index/sync" | "proposal/drain" | "session/learn";
  params?: { [key: string]: unknown };
};

export type AdoptParams = {
  /** Instruction files, or folders of them. By default, all. */
  paths?: Array<string>;
  /** Show what would be proposed. It calls no engine and stores nothing. */
  dryRun?: boolean;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** The cap for this run. With 0, only the rules read. */
  maxEngineCalls?: number | null;
  /** Propose nothing, and give an agent the job of reading the files. */
  brief?: boolean;
  /** What an agent found, in place of the engine and the rules. */
  lessons?: Array<unknown> | null;
};

export type Adopted = {
  proposals: Array<string>;
  skipped: Array<Unused>;
  /** What was proposed, or in a dry run what would be. */
  guards: Array<AdoptedGuard>;
  /** The instruction files. A quote's `id` is a place in this list, from 0. */
  files: Array<string>;
  warnings: Array<string>;
  /** What an agent is to look for in `files`. */
  brief?: string | null;
};

/** A guard that was proposed, or that a dry run would propose, with the words that it came from. */
export type AdoptedGuard = {
  ref: string;
  path: string;
  line: number;
  quote: string;
  guard: "ask" | "deny";
  commands: Array<string>;
  paths: Array<string>;
};

export type AgentCost = {
  agent: string;
  chars: number;
  approximateTokens: number;
};

/** What the person allows for this repository's past sessions. */
export type Allowed = {
  /** Whether all of this repository's sessions may be read. */
  read: boolean;
  /** The files and folders that were named, and may be read. */
  readPaths: Array<string>;
  /** Whether history may keep sessions. */
  keep: boolean;
  /** The destinations that get prompts with no further notice. */
  sendTo: Array<string>;
};

/** A workspace's file that is not trusted as it stands. */
export type AwaitedTrust = {
  file: string;
  /** For `sidecar trust --hash`, so that only what was shown is trusted. */
  hash: string;
  /** What trusting the file would grant, in words. */
  grants: Array<string>;
};

export type Block = {
  hook: string;
  text: string;
};

export type Brief = {
  proposal: Proposal;
  facts: Array<Fact>;
  /** For a diff editor, with invisible characters spelled out. */
  before: string;
  /** The same, of your draft if you have one. */
  after: string;
  /** For a stale one with a draft: `before` is then the note as it is now, and this its hash. */
  presentHash?: string | null;
};

export type BriefParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Also run the tests for memory and the back-test, which can take seconds. */
  replay?: boolean;
};

export type BundleStatus = {
  name: string;
  path: string;
  writable: boolean;
  delivery: "auto" | "explicit";
  trusted: boolean;
  notes: number;
};

export type Candidate = {
  text: string;
  evidence: Array<Quote>;
};

export type CasesParams = {
  /** Also say, in Markdown, what has changed since this git revision. */
  base?: string | null;
  /** Also write the results to this file, as JUnit XML. */
  junit?: string | null;
};

export type Census = {
  files: number;
  unreadable: Array<string>;
  deliveries: { [key: string]: number };
};

export type CensusParams = {
  /** Logs of `{role, content}` lines, or folders of them. */
  paths: Array<string>;
};

/** A note that a person changed directly. */
export type Changed = {
  ref: string;
  /** The accepted proposal that records the change. */
  proposalId: string;
  /** The notes that link to it. */
  linkedFrom: Array<string>;
};

export type CreateParams = {
  kind: "create" | "retire" | "update";
  ref: string;
  /** The whole new file. An update keeps its encoding, BOM and line ends. */
  content?: string | null;
  /** For a retirement: the note that takes its place, if any. */
  successorRef?: string | null;
  /** Why. */
  reason?: string | null;
  /** Who or what proposes it. */
  generator?: string;
  /** The file's hash as its author read it. */
  baseHash?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** Things that someone would type to an agent when the note is needed. */
  cues?: Array<string>;
  /** What kind of text the note is. */
  genre?: "index" | "record" | "reference" | "rule" | "spec" | null;
  /** Put the date, generator and reason into a new note's frontmatter. */
  provenance?: boolean;
  /** Commands at which the note is delivered, such as `npm install`. */
  commands?: Array<string>;
  /** Globs of files at which the note is delivered, from the workspace's root. */
  paths?: Array<string>;
  /** Stop a matching command or write, or ask the person first. */
  guard?: "ask" | "deny" | null;
};

export type CueRun = {
  /** The notes that want cues, rules first. */
  planned: Array<string>;
  proposals: Array<string>;
  skipped: Array<Skipped>;
  warnings: Array<string>;
  /** The notes of `brief`. */
  batch?: Array<Excerpt>;
  /** With no engine: the job, as a text to hand to an agent with a shell. */
  brief?: string | null;
};

export type CuesProposed = {
  proposals: Array<string>;
  skipped: Array<Skipped>;
};

export type DecideManyParams = {
  /** Only this bundle. */
  bundle?: string | null;
  /** Only proposals from this generator. */
  generator?: string | null;
  /** Only those made or reopened at least this long ago, such as `30d`. */
  olderThan?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
  outcome: "accepted" | "rejected";
  /** Why. */
  reason?: string | null;
  /** Only these, so that no more is decided than a dry run showed. */
  ids?: Array<string> | null;
};

export type Deferred = {
  id: string;
  reason: string;
};

export type DeleteParams = {
  /** An id or a unique prefix. */
  id: string;
};

/** A note that was delivered. */
export type Delivered = {
  ref: string;
  hash: string;
  score: number;
  section?: string | null;
  /** The note is possibly out of date, since these changed. */
  changedSources?: Array<string>;
  disputed?: boolean;
  guard?: "ask" | "deny" | null;
};

export type Diff = {
  id: string;
  ref: string;
  /** For people. Control and invisible characters are spelled out. */
  text: string;
  /** For `git apply` at the bundle's root, or the cue file's, if the file is UTF-8. */
  unified: string;
  before: string;
  after: string;
  related: Array<Related>;
  op?: "delete" | null;
  note?: string | null;
  retirement?: Retirement | null;
  /** For a retirement: the notes whose links it breaks. */
  linkedFrom?: Array<string>;
  /** Such as a broad cue, or the cases of `sidecar test` that it breaks. */
  warnings?: Array<string>;
};

export type Difference = {
  source: string;
  /** The prompt's number. For a tool call, that of the prompt before it. */
  turn: number;
  text: string;
  refs: Array<string>;
  isAction?: boolean;
  guard?: string | null;
};

export type Doubt = {
  ref: string;
  path: string;
  title: string;
  /** Why it is disputed. */
  complaints: Array<string>;
  changedSources: Array<string>;
  /** The quoted words that have left each source. */
  lostQuotes?: { [key: string]: string } | null;
};

export type Doubts = {
  notes: Array<Doubt>;
};

export type DoubtsParams = {
  /** Only this bundle. */
  bundle?: string | null;
};

export type DraftParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Your version of the whole file. */
  content?: string | null;
  /** Delete the draft. */
  discard?: boolean;
};

export type DrainParams = {
  /** Only this bundle. */
  bundle?: string | null;
  /** Only proposals from this generator. */
  generator?: string | null;
  /** Only those made or reopened at least this long ago, such as `30d`. */
  olderThan?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
};

export type EditParams = {
  ref: string;
  /** The whole new file. */
  content: string;
  /** The file's hash as it was read. */
  baseHash?: string | null;
  /** Why. */
  reason?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
};

export type Entries = {
  entries: Array<{ [key: string]: unknown }>;
  warnings: Array<string>;
};

export type EntryListParams = {
  /** The most to return. */
  limit?: number;
  /** Only entries that have all these tags. */
  tags?: Array<string>;
};

export type EntrySearchParams = {
  /** Only entries that have all these tags. */
  tags?: Array<string>;
  /** The most to return. */
  limit?: number;
  query: string;
};

export type Evidence = {
  rule: "command" | "identifier" | "meaning" | "path" | "runner_up" | "title" | "trigger" | "words";
  score: number;
  threshold: number;
  matched: Array<string>;
  sentence?: string | null;
  cosine?: number | null;
  chance?: number | null;
  factors?: Array<Factor>;
};

/** A note as the writer of its cues sees it. */
export type Excerpt = {
  ref: string;
  title: string;
  text: string;
  laterHeadings?: Array<string>;
};

export type ExcludeParams = {
  ref: string;
  /** Only this bundle. */
  bundle?: string | null;
};

/** A note that its bundle leaves out from now on. */
export type Excluded = {
  ref: string;
  /** What was added to the bundle's `exclude`. Remove it to have the note back. */
  pattern: string;
  /** The settings file that was changed. */
  file: string;
};

export type ExplainParams = {
  /** The whole prompt. Without one, `files` are taken to be written by a tool. */
  prompt?: string;
  /** Names a conversation. It is never given the same unchanged note twice. */
  sessionId?: string | null;
  /** The most notes to deliver. */
  limit?: number;
  /** The most characters in `text`. */
  budgetChars?: number;
  /** Files that the work touches, for notes with `paths` globs. */
  files?: Array<string>;
  /** Only this bundle. */
  bundle?: string | null;
  /** The end of what the agent last said. It helps to choose notes, and is never stored. */
  reply?: string;
  /** The most leads to give: lines that each name a note that may be worth opening. */
  leads?: number;
  /** Explain this shell command instead of a prompt. */
  command?: string | null;
};

/** One candidate, with what became of it and why. */
export type Explained = {
  ref: string;
  hook: string;
  delivered: boolean;
  reason?: string | null;
  section?: string | null;
  evidence?: Evidence | null;
  guard?: "ask" | "deny" | null;
  /** It is not delivered, but a lead names it. */
  lead?: boolean;
};

export type Explanation = {
  /** The blocks joined, or empty when there is no note and no lead. */
  text: string;
  blocks: Array<Block>;
  delivered: Array<Delivered>;
  leads: Array<Lead>;
  withheld: Array<Withheld>;
  warnings: Array<string>;
  receiptId?: string | null;
  /** Those of the warnings that are no fault, each with its kind. */
  notices?: Array<Notice>;
  candidates: Array<Explained>;
};

export type ExportParams = {
  /** By default, all of the bundle's pending proposals. */
  ids?: Array<string>;
  /** Only this bundle. */
  bundle?: string | null;
  /** The new branch's name. */
  branch?: string | null;
  /** Put what a person typed in past sessions into the messages. */
  quotes?: boolean;
};

export type Exported = {
  repository: string;
  branch: string;
  exported: Array<string>;
  skipped: Array<Deferred>;
  push: Array<string>;
};

export type Fact = {
  label: string;
  /** One line of plain text, with invisible characters spelled out. */
  text: string;
  warning?: boolean;
  /** A note to open. */
  ref?: string | null;
};

/** One thing that raised or lowered a note's chance. */
export type Factor = {
  name: string;
  effect: number;
  text: string;
};

export type FeedbackParams = {
  ref: string;
  signal: "irrelevant" | "negative" | "positive" | "relevant";
  /** What is wrong with the note. Negative feedback needs it. */
  reason?: string | null;
  /** Only this bundle. */
  bundle?: string | null;
  /** For `irrelevant` and `relevant`: the prompt. By default, the last one that got the note. */
  prompt?: string | null;
  /** In place of `prompt`: the receipt of the delivery that is meant. */
  receiptId?: string | null;
};

export type ForgetParams = {
  ref: string;
  /** Why. */
  reason?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
};

export type HistoryForgetParams = {
  /** The sessions and commits to forget. */
  ids?: Array<string>;
  /** Forget everything, and turn history off. */
  all?: boolean;
};

export type HistoryForgotten = {
  /** How many sessions and commits. */
  forgotten: number;
};

export type HistoryHit = {
  id: string;
  kind: "commit" | "session";
  /** When the session was last active, or the commit was written. */
  at: string;
  /** The start of the session's first prompt, or the commit's subject. */
  title: string;
  /** The passage that matched. Nobody has reviewed it. */
  snippet: string;
  /** The transcript's absolute path, or the commit's full hash. */
  source: string;
  /** The share of the query's weight that it holds, from 0 to 1. */
  score: number;
  /** The number of the prompt at which the session matched. */
  turn?: number | null;
};

export type HistoryHits = {
  hits: Array<HistoryHit>;
};

export type HistoryPage = {
  id: string;
  kind: "commit" | "session";
  /** When the session was last active, or the commit was written. */
  at: string;
  /** The transcript's absolute path, or the commit's full hash. */
  source: string;
  /** The record, marked as unreviewed. Every line of kept text is indented. */
  text: string;
  /** Where the next page starts, if there is one. */
  cursor?: string | null;
};

export type HistoryParams = {
  /** Only this task's runs. */
  name?: string | null;
  /** The most to return. */
  limit?: number;
};

export type HistorySearchParams = {
  /** Words, names or the text of an error. */
  query: string;
  /** Only sessions, or only commits. */
  kind?: "commit" | "session" | null;
  /** Only what touched this file, or a file in this folder. */
  file?: string | null;
  /** Only from this time on, or from this long ago, such as `30d`. */
  since?: string | null;
  /** The most to return. */
  limit?: number;
};

export type HistoryShowParams = {
  /** A session's id or a commit's hash, or the start of one. */
  id: string;
  /** Start at this prompt of the session. The first is 1. */
  turn?: number | null;
  /** Go on from where an earlier result's `cursor` left off. */
  cursor?: string | null;
};

export type HistorySyncParams = {
  /** Transcripts, or folders of them. By default, this repository's. */
  paths?: Array<string>;
};

/** What history holds after a sync, and what could not be read. */
export type HistorySynced = {
  sessions: number;
  commits: number;
  skipped: Array<Unused>;
};

/** A note that a search found. */
export type Hit = {
  ref: string;
  title: string;
  score: number;
  snippet: string;
  section?: string | null;
  /** Why the note is never delivered. */
  mark?: "empty" | "expired" | "merge_conflict" | "secret" | "superseded" | null;
};

export type Hits = {
  hits: Array<Hit>;
  warnings?: Array<string>;
  /** Those of the warnings that are no fault, each with its kind. */
  notices?: Array<Notice>;
};

export type HookList = {
  hooks: Array<ListedHook>;
  warnings: Array<string>;
  /** How many leads the settings would have an agent's runtime ask for. */
  leads: number;
};

export type HookResult = {
  text: string;
  blocks: Array<Block>;
  delivered: Array<Delivered>;
  leads: Array<Lead>;
  withheld: Array<Withheld>;
  warnings: Array<string>;
  meta: RunMeta;
  decision?: "allow" | "ask" | "deny" | null;
  observation?: Observation | null;
  receiptId?: string | null;
  /** Those of the warnings that are no fault, each with its kind. */
  notices?: Array<Notice>;
};

export type IdParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
};

export type Impact = {
  prompts: number;
  actions: number;
  gains: Array<Difference>;
  losses: Array<Difference>;
  /** All of it in one line. */
  summary: string;
  skipped: Array<Unused>;
  /** The answer in words. A lead counts as arriving. */
  verdict: "fine" | "too broad" | "too few prompts to tell" | "would be missed" | "would never have arrived";
};

export type ImpactParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Transcripts, or folders of them. By default, those that may be read. */
  paths?: Array<string>;
  /** The most prompts to replay, from the newest sessions. */
  limit?: number;
  /** Read only what may be read already, even if that is nothing. */
  ifLearned?: boolean;
};

export type ImproveParams = {
  /** Only these notes. */
  refs?: Array<string>;
  /** The bundle to improve, instead of the default write target. */
  bundle?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
  /** Succeed with nothing done if another run has this bundle. */
  skipIfLocked?: boolean;
  /** Fail before any work if the engine is missing or unreachable. */
  requireEngines?: boolean;
  /** The cap for this run, instead of `improve.maxEngineCalls`. */
  maxEngineCalls?: number | null;
};

export type Improvement = {
  bundle: string;
  planned: Array<string>;
  proposals: Array<string>;
  skipped: Array<Skipped>;
  warnings: Array<string>;
  wouldPropose: Array<Planned>;
};

export type InjectParams = {
  /** The whole prompt. A very long one is trimmed in the middle. */
  prompt: string;
  /** Names a conversation. It is never given the same unchanged note twice. */
  sessionId?: string | null;
  /** The most notes to deliver. */
  limit?: number;
  /** The most characters in `text`. */
  budgetChars?: number;
  /** Files that the work touches, for notes with `paths` globs. */
  files?: Array<string>;
  /** Only this bundle. */
  bundle?: string | null;
  /** The end of what the agent last said. It helps to choose notes, and is never stored. */
  reply?: string;
  /** The most leads to give: lines that each name a note that may be worth opening. */
  leads?: number;
};

/** The context for one prompt, and what was held back. */
export type Injection = {
  /** The blocks joined, or empty when there is no note and no lead. */
  text: string;
  blocks: Array<Block>;
  delivered: Array<Delivered>;
  leads: Array<Lead>;
  withheld: Array<Withheld>;
  warnings: Array<string>;
  receiptId?: string | null;
  /** Those of the warnings that are no fault, each with its kind. */
  notices?: Array<Notice>;
};

export type InstructionFileCost = {
  path: string;
  chars: number;
  /** The agents that load it at every start in the root. */
  atStart: Array<string>;
};

export type InstructionFinding = {
  path: string;
  line: number;
  code: "dead-command" | "dead-path" | "repeated";
  text: string;
  /** The path's new name, where git shows a rename. */
  replacement?: string | null;
};

export type InstructionsCheckParams = {
  /** Only these files or folders, from the workspace's root. */
  paths?: Array<string>;
};

export type InstructionsChecked = {
  files: Array<InstructionFileCost>;
  /** What each agent loads of these files at every start in the root. */
  agents: Array<AgentCost>;
  findings: Array<InstructionFinding>;
};

/** One line that names something the agent may want to open. */
export type Lead = {
  ref: string;
  /** The line, of at most 240 characters. */
  text: string;
  /** Only a lead into history has one. */
  source?: string | null;
};

export type LearnParams = {
  /** Transcripts, or folders of them. By default, this workspace's. */
  paths?: Array<string>;
  /** Only from this time on, or from this long ago, such as `30d`. */
  since?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** The most proposals to make. */
  limit?: number;
  /** Show what the rules find. It calls no engine and remembers nothing. */
  dryRun?: boolean;
  /** The cap for this run. With 0, only the rules read. */
  maxEngineCalls?: number | null;
};

export type LearnedNote = {
  ref: string;
  /** How often its correction was typed before it was accepted. */
  typedBefore: number;
  /** And since, in the sessions that `sidecar learn` has read. */
  typedSince: number;
  /** How often its guard fired. */
  guarded: number;
};

export type Learning = {
  /** The transcripts in which something new was read. */
  sessions: number;
  /** How many the person typed in what was read. */
  prompts: number;
  candidates: Array<Candidate>;
  proposals: Array<string>;
  skipped: Array<Unused>;
  warnings: Array<string>;
  /** How many prompts only the rules have read. An engine still will. */
  unread: number;
};

export type LintParams = {
  /** Only these notes. */
  refs?: Array<string>;
  /** Only this bundle. */
  bundle?: string | null;
  /** Leave out problems with this code. */
  ignore?: Array<string>;
  /** The least that fails. */
  failOn?: "error" | "information" | "never" | "warning";
};

export type LintProblem = {
  path: string;
  line: number;
  column: number;
  severity: "error" | "information" | "warning";
  code: string;
  message: string;
};

export type Linted = {
  notes: number;
  /** Lines and columns count characters from 1. */
  problems: Array<LintProblem>;
  failed: boolean;
};

export type ListParams = {
  /** Only this bundle. */
  bundle?: string | null;
  /** Only this type of note. */
  type?: "knowledge" | "lessons" | "memories" | "skills" | null;
  /** The most to return. */
  limit?: number;
  /** Go on from where an earlier result's `cursor` left off. */
  cursor?: string | null;
};

/** One note in a listing. */
export type Listed = {
  ref: string;
  title: string;
  /** Why the note is never delivered. */
  mark?: "empty" | "expired" | "merge_conflict" | "secret" | "superseded" | null;
};

export type ListedHook = {
  name: string;
  events: Array<"compact" | "prompt" | "session.end" | "session.start" | "tool.post" | "tool.pre">;
  enabled: boolean;
  default: boolean;
};

export type Listing = {
  notes: Array<Listed>;
  cursor?: string | null;
};

export type Log = {
  events: Array<LoggedEvent>;
  /** Pass it later to get only what came after these. */
  cursor: string;
  warnings?: Array<string>;
};

export type LogParams = {
  /** Only events of this type, such as `proposal_accepted`. */
  type?: string | null;
  /** Only events about this note. */
  ref?: string | null;
  /** Only from this time on, or from this long ago, such as `7d`. */
  since?: string | null;
  /** The most to return. */
  limit?: number;
  /** Go on from where an earlier result's `cursor` left off. */
  cursor?: string | null;
  /** Only this bundle. */
  bundle?: string | null;
};

export type LoggedEvent = {
  type: string;
  at: string;
  ref?: string | null;
  proposalId?: string | null;
  generator?: string | null;
  signal?: string | null;
  outcome?: string | null;
  reason?: string | null;
  author?: string | null;
};

export type MetadataParams = {
  /** A relative folder starts at the process's working directory. */
  artifactsDir: string;
  /** `sessionId`, and optionally `tags`, `build`, `launch` and `createdAt`. */
  metadata: { [key: string]: unknown };
};

export type MetadataWritten = {
  path: string;
  warnings: Array<string>;
};

export type MigrateParams = {
  /** Only these entries, even if they are junk or duplicates. */
  ids?: Array<string> | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
};

/** A legacy entry that was proposed as a memory. */
export type Migrated = {
  id: string;
  ref: string;
  proposalId?: string | null;
};

export type Migration = {
  migrated: Array<Migrated>;
  skipped: Array<SkippedRow>;
  warnings: Array<string>;
};

export type MoveParams = {
  ref: string;
  /** Its new ref, in the same bundle. */
  to: string;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
};

export type MoveQueueParams = {
  direction: "in" | "out";
  /** Only this bundle. */
  bundle?: string | null;
};

/** A note at its new ref, and what went with it. */
export type Moved = {
  ref: string;
  /** The other notes whose links follow it. */
  relinked: Array<string>;
  /** The pending proposals that follow it. */
  proposals: Array<string>;
  warnings: Array<string>;
  /** The accepted proposal that records it. A revert moves it back. */
  proposalId?: string | null;
};

export type NoParams = { [key: string]: never };

export type NodeDiff = {
  added: Array<string | number>;
  removed: Array<string | number>;
  unchanged: number;
};

/** A warning about something that is not broken. */
export type Notice = {
  kind: "indexing" | "not_recorded" | "pins_left_out" | "private_index" | "trust";
  message: string;
};

/** Each node has a `ref`. With a `diff`, `nodes` holds only those that are new or changed. */
export type Observation = {
  nodes: Array<{ [key: string]: unknown }>;
  state?: unknown;
  diff?: NodeDiff | null;
};

export type OneEntry = {
  /** With the file's own keys. */
  entry: { [key: string]: unknown };
  warnings: Array<string>;
};

export type Outcome = {
  name: string;
  delivered: Array<string>;
  failures: Array<string>;
};

/** The sidecar's settings do not stop it. */
export type OutsideReader = {
  program: string;
  store: string;
  path: string;
  how: string;
};

/** A decision that was set aside when its proposal was reopened. */
export type PastReview = {
  outcome: "accepted" | "expired" | "pending" | "rejected" | "reverted";
  reason: string;
  decidedAt: string;
  reopenedAt: string;
  reopenReason?: string | null;
};

/** A proposal that a live run would make without an engine. */
export type Planned = {
  stage: string;
  kind: string;
  ref: string;
  successorRef?: string | null;
};

export type Problem = {
  path: string;
  message: string;
};

export type Proposal = {
  id: string;
  kind: "create" | "retire" | "update";
  ref: string;
  status: "accepted" | "expired" | "pending" | "rejected" | "reverted";
  generator: string;
  createdAt: string;
  /** The files have changed since it was made, so it cannot be accepted as they stand. */
  stale: boolean;
  reviewHistory: Array<PastReview>;
  review?: Review | null;
  quality?: Quality | null;
  reason?: string | null;
  successorRef?: string | null;
  /** The whole new file. Only `proposal/show` and `detail` give it. */
  content?: string | null;
  warnings?: Array<string>;
  /** Only with `detail`. */
  diff?: Diff | null;
  /** For a learned one: what the person typed. */
  evidence?: Array<Quote>;
  /** A `guard` that the reviewer may want to add. */
  suggestedGuard?: string | null;
  /** Who made it, for one in a team's queue. */
  author?: string | null;
  /** You have saved an edit of it. Lists, `show` and `draft` say so. */
  hasDraft?: boolean;
  /** That edit. It is given where `content` is. */
  draft?: string | null;
  /** For a pending one: that of its last back-test in a review. */
  verdict?: "fine" | "too broad" | "too few prompts to tell" | "would be missed" | "would never have arrived" | null;
};

export type ProposalListParams = {
  /** Only those with this status. */
  status?: "accepted" | "all" | "expired" | "pending" | "rejected" | "reverted";
  /** Only proposals from this generator. */
  generator?: string | null;
  /** Only those for this note. */
  ref?: string | null;
  /** Only this bundle. */
  bundle?: string | null;
  /** Only those made or reopened at least this long ago, such as `30d`. */
  olderThan?: string | null;
  /** The most to return. */
  limit?: number;
  /** Go on from where an earlier result's `cursor` left off. */
  cursor?: string | null;
  /** Also give the content, the diff and related notes. */
  detail?: boolean;
};

export type ProposalShowParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Also give the content, the diff and related notes. */
  detail?: boolean;
};

export type Proposals = {
  proposals: Array<Proposal>;
  cursor?: string | null;
  warnings?: Array<string>;
};

export type ProposeCuesParams = {
  /** By each note's ref: `{"genre": "rule", "cues": ["..."]}`. */
  notes: { [key: string]: unknown };
  /** Only this bundle. */
  bundle?: string | null;
};

export type ProposeParams = {
  /** The note, as Markdown. Without frontmatter, it keeps that of the note at `ref`. */
  text?: string;
  /** The note to make or replace. By default a new one is named for the text. */
  ref?: string | null;
  /** Propose to take the note at `ref` out. */
  retire?: boolean;
  /** For a retirement: the note that takes its place, if any. */
  successorRef?: string | null;
  /** Why. */
  reason?: string | null;
  /** The hash of the note at `ref`, as the author of the change read it. */
  baseHash?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** Things that someone would type to an agent when the note is needed. */
  cues?: Array<string>;
  /** What kind of text the note is. */
  genre?: "index" | "record" | "reference" | "rule" | "spec" | null;
  /** Commands at which the note is delivered, such as `npm install`. */
  commands?: Array<string>;
  /** Globs of files at which the note is delivered, from the workspace's root. */
  paths?: Array<string>;
  /** Stop a matching command or write, or ask the person first. */
  guard?: "ask" | "deny" | null;
};

/** What the check of a generated proposal found. */
export type Quality = {
  outcome: "passed" | "review_needed";
  scores: { [key: string]: number };
};

export type QuarantineParams = {
  /** Full ids. An unknown one refuses the whole call. */
  ids: Array<string>;
};

export type Quarantined = {
  /** The whole file as it was. */
  backupPath: string;
  sha256: string;
  removed: Array<string>;
};

/** The queue has changed, in this process or another, or a pending proposal has become stale or fresh. */
export type QueueChanged = {
  pending: number;
  /** Its URI, for any folder but the first. */
  workspaceFolder?: string | null;
};

export type QueueMoved = {
  proposals: number;
  feedback: number;
  events: number;
  warnings: Array<string>;
};

/** Words that a person typed to an agent. */
export type Quote = {
  source: string;
  turn: number;
  quote: string;
  at?: string;
};

export type Rated = {
  ref: string;
  /** For `irrelevant` and `relevant`: the prompt's search terms. */
  terms?: Array<string>;
  warnings?: Array<string>;
};

export type Reader = {
  hook: string;
  store: string;
  enabled: boolean;
  notes: number | null;
  path?: string | null;
};

export type Readers = {
  readers: Array<Reader>;
  outside: Array<OutsideReader>;
};

/** One hook's part in one call. */
export type Receipt = {
  id: string;
  at: string;
  hook: string;
  delivered: Array<Received>;
  /** The prompt's telling words, stemmed and sorted, without credentials. */
  terms: Array<string>;
  sessionId?: string | null;
  /** What was only named, in a lead. */
  leads?: Array<Received>;
};

export type ReceiptParams = {
  /** Only deliveries to this session. */
  sessionId?: string | null;
  /** Only deliveries of this note, and leads to it. */
  ref?: string | null;
  /** The most to return. */
  limit?: number;
};

export type Receipts = {
  receipts: Array<Receipt>;
};

/** A note as one receipt records it. */
export type Received = {
  ref: string;
  hash: string;
  section?: string | null;
  /** How it stopped a tool call. */
  guard?: string | null;
  /** Its ref now, if that differs. */
  movedTo?: string | null;
};

export type ReconnectParams = {
  /** Where the bundle's folder was. */
  oldPath: string;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
};

export type Reconnected = {
  bundle: string;
};

export type RejectParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Why. */
  reason: string;
};

export type Related = {
  ref: string;
  title: string;
  opposed?: string | null;
  proposalId?: string | null;
};

export type RememberParams = {
  /** What to remember, as Markdown. */
  text: string;
  /** The file's name under `memories/`. By default it is made from the text. */
  name?: string | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** Tags for the note. */
  tags?: Array<string>;
  /** Files that the note describes, from the workspace's root. */
  sources?: Array<string>;
  /** Things that someone would type to an agent when the note is needed. */
  cues?: Array<string>;
  /** What kind of text the note is. */
  genre?: "index" | "record" | "reference" | "rule" | "spec" | null;
  /** Why. It goes into the frontmatter, and is never delivered. */
  reason?: string | null;
  /** Commands at which the note is delivered, such as `npm install`. */
  commands?: Array<string>;
  /** Globs of files at which the note is delivered, from the workspace's root. */
  paths?: Array<string>;
  /** Stop a matching command or write, or ask the person first. */
  guard?: "ask" | "deny" | null;
};

/** The memory that was written. */
export type Remembered = {
  ref: string;
  path: string;
  /** The accepted proposal that records the write. */
  proposalId: string;
  warnings?: Array<string>;
};

export type RemoveParams = {
  name: string;
};

export type ReopenParams = {
  /** Full ids, or refs. Never prefixes, and never a ref for a retirement. */
  ids: Array<string>;
  /** Why. */
  reason?: string | null;
};

export type ReportParams = {
  /** Write the page to this file, and not to sidecar-report.html. */
  out?: string | null;
  /** Write this machine's counts to this file, for a team's page. */
  counts?: string | null;
  /** Files of counts to add to this machine's, on the page. */
  countFiles?: Array<string>;
};

export type Reported = {
  /** The file that was written. */
  path: string;
  /** The sentences with which the page opens. A file of counts has none. */
  summary: Array<string>;
  warnings?: Array<string>;
};

export type RestoreParams = {
  backupPath: string;
};

export type Restored = {
  restored: Array<string>;
};

export type Retirement = {
  retiredRef: string;
  successorRef: string | null;
  judgeLabel: string | null;
  judgeReason: string;
  cosine: number | null;
  /** Past prompts that got this note would not find its successor. */
  continuityRisk?: boolean;
};

export type RevertParams = {
  /** A full id, a unique prefix, or a ref for that note's newest proposal. */
  id: string;
  /** Also put it back in the queue, with any edit. */
  reopen?: boolean;
};

/** The decision on a proposal. */
export type Review = {
  outcome: "accepted" | "expired" | "pending" | "rejected" | "reverted";
  reason: string;
  decidedAt: string;
};

export type RunMeta = {
  timing: Timing;
};

export type RunParams = {
  event: "compact" | "prompt" | "session.end" | "session.start" | "tool.post" | "tool.pre";
  /** Names a conversation. It is never given the same unchanged note twice. */
  sessionId?: string | null;
  /** For the `prompt` event. */
  prompt?: string;
  /** For `tool.pre` and `tool.post`. */
  tool?: Tool | null;
  /** For `tool.post`: what the tool saw. */
  observation?: Observation | null;
  /** The most notes: by default 3, and no limit for pinned ones. */
  limit?: number | null;
  /** The most characters in `text`. */
  budgetChars?: number;
  /** The end of what the agent last said. It helps to choose notes, and is never stored. */
  reply?: string;
  /** The most leads to give: lines that each name a note that may be worth opening. */
  leads?: number;
};

export type SaveParams = {
  problem: string;
  resolution: string;
  /** Tags for the entry. */
  tags?: Array<string>;
  /** What kind of entry it is. */
  entryType?: "decision" | "fact" | "how_to" | "note" | "problem_resolution";
};

export type SearchParams = {
  /** Plain words. Nothing in them is query syntax. */
  query: string;
  /** The most to return. */
  limit?: number;
  /** Only this bundle. */
  bundle?: string | null;
  /** Only this type of note. */
  type?: "knowledge" | "lessons" | "memories" | "skills" | null;
  /** Give snippets without Markdown, which takes a little longer. */
  plain?: boolean;
};

export type SettleParams = {
  ref: string;
  /** Why the note is right after all. */
  reason?: string | null;
  /** Only this bundle. */
  bundle?: string | null;
};

export type ShowParams = {
  /** The note, as `[bundle//]path[#heading]`. */
  ref: string;
  /** Only this bundle. */
  bundle?: string | null;
};

/** A note, or one section of it, as it is on the disk. */
export type Shown = {
  ref: string;
  path: string;
  /** The SHA-256 of the whole file's bytes. */
  hash: string;
  /** The file's text without its BOM, or only the section that the ref names. */
  content: string;
  section?: string | null;
  /** For a note of an untrusted workspace. */
  caution?: string | null;
};

export type Skipped = {
  reason: string;
  ref?: string | null;
  stage?: string | null;
  detail?: string | null;
};

/** A legacy entry that was not proposed. */
export type SkippedRow = {
  id: string;
  reason: string;
};

/** Something that a view may show has changed. Sent if the client has `experimental.sidecarViews`. */
export type StateChanged = {
  /** `sources` are the files that notes describe. `settings` include trust. */
  changed: Array<"deliveries" | "feedback" | "notes" | "settings" | "sources">;
  /** Its URI, for any folder but the first. */
  workspaceFolder?: string | null;
};

export type Stats = {
  /** Receipts, and so these counts, go back no further. */
  since: string;
  deliveries: number;
  chars: number;
  approximateTokens: number;
  mostDelivered: Array<Usage>;
  /** Notes that could have been. */
  neverDelivered: Array<string>;
  neverDeliveredCount: number;
  negativeFeedback: Array<Usage>;
  warnings: Array<string>;
  /** How many were seen in this workspace. */
  prompts: number;
  /** Of those, the share that got no note, from 0 to 1. */
  silentShare: number | null;
  positiveFeedback: Array<Usage>;
  learned: Array<LearnedNote>;
};

export type StatsParams = {
  /** Only this bundle. */
  bundle?: string | null;
  /** The most to return. */
  limit?: number;
  /** Only from this time on, or from this long ago, such as `7d`. */
  since?: string | null;
};

export type Status = {
  version: string;
  bundles: Array<BundleStatus>;
  /** Whether the embedding model is in use. */
  semantic: boolean;
  warnings: Array<string>;
  /** Sections that still await their vectors. */
  unembedded?: number | null;
  workspace?: string | null;
  defaultBundle?: string | null;
  /** There is none while a write has to name its bundle. */
  writeTarget?: string | null;
  /** Those of the warnings that are no fault, each with its kind. */
  notices?: Array<Notice>;
  awaitsTrust?: AwaitedTrust | null;
  consent?: Allowed | null;
};

/** The state of the indexes once they match the disk. */
export type Synced = {
  notes: number;
  /** Whether vectors are in use. */
  semantic: boolean;
  problems: Array<Problem>;
};

/** What became of each proposal of a batch. */
export type Tally = {
  accepted: Array<string>;
  rejected: Array<string>;
  deferred: Array<Deferred>;
};

export type Task = {
  name: string;
  schedule: string;
  workspace: string;
  method: string;
  params: { [key: string]: unknown };
  nextRun: string;
};

export type TaskRun = {
  name: string;
  startedAt: string;
  outcome: "failed" | "started" | "succeeded";
  summary?: string;
  finishedAt?: string | null;
};

export type TaskRunParams = {
  /** Run this task now. */
  name?: string | null;
  /** Run each task that is due, once, however many runs it missed. */
  due?: boolean;
};

export type TaskRuns = {
  runs: Array<TaskRun>;
};

export type Tasks = {
  tasks: Array<Task>;
};

export type Tested = {
  cases: Array<Outcome>;
  /** Whether the embedding model was used. */
  semantic: boolean;
  failed: boolean;
  warnings: Array<string>;
  markdown?: string | null;
};

export type Timing = {
  totalMs: number;
};

export type Tool = {
  name: string;
  category?: "batch" | "discovery" | "mutating" | "readonly";
  input?: unknown;
  ok?: boolean | null;
  command?: string | null;
  files?: Array<string>;
  output?: string;
  folder?: string;
};

export type Turns = {
  /** The next batch. It is empty when all has been read. */
  turns: Array<{ [key: string]: unknown }>;
  instructions: string;
  proposals: Array<string>;
  skipped: Array<Unused>;
  /** How many turns are left to read after this batch. */
  left: number;
  /** Names this batch. Pass it back with the lessons. */
  token?: string | null;
};

export type TurnsParams = {
  /** What was found in the last batch, even if that is nothing. */
  lessons?: Array<unknown> | null;
  /** The bundle to write to, instead of the default write target. */
  bundle?: string | null;
  /** The batch that `lessons` are from. By default, the last one handed out. */
  token?: string | null;
};

export type Unused = {
  reason: string;
  path?: string | null;
};

export type Usage = {
  ref: string;
  deliveries: number;
  chars: number;
  positive: number;
  complaints: Array<string>;
};

/** A note that was considered and held back. */
export type Withheld = {
  ref: string;
  reason: string;
};

export type WriteCuesParams = {
  /** Only these notes. */
  refs?: Array<string>;
  /** Only this bundle. */
  bundle?: string | null;
  /** Show what would happen, and change nothing. */
  dryRun?: boolean;
  /** Give a brief for an agent, even though an engine is set up. */
  brief?: boolean;
  /** The most notes in a brief. */
  limit?: number;
  /** The cap for this run, instead of `improve.maxEngineCalls`. */
  maxEngineCalls?: number | null;
};
