// The proposals, kept in step with the server.

import { EventEmitter } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { allFolders, type Folder } from "./folders";
import { described } from "./messages";
import type { Server } from "./server";

const RECENT = 30;
const DECISION_EVENT = /^proposal_(accepted|rejected|reverted|expired)/;

/** What the `when` clauses in package.json match, to offer only the verbs that apply. */
export const contextOf = ({ status, kind, hasDraft }: Proposal): string =>
  `${status} ${kind}${hasDraft ? " draft" : ""}`;

const decidedAt = (proposal: Proposal): string => proposal.review?.decidedAt ?? proposal.createdAt;

/** One folder's latest decisions. They come from the log, since a team's queue can be too long to list. */
class Decisions {
  private cursor?: string;
  /** By id, the oldest first. Undefined until it is fetched. */
  private readonly latest = new Map<string, Proposal | undefined>();

  constructor(
    private readonly server: Server,
    private readonly folder: Folder,
  ) {}

  async list(): Promise<Proposal[]> {
    for (let more = true; more; ) {
      const { events, cursor } = await this.server.call("log/list", { since: "30d", cursor: this.cursor }, this.folder);
      this.cursor = cursor;
      more = events.length > 0;
      for (const { type, proposalId } of events) {
        if (!proposalId) {
          continue;
        }
        this.latest.delete(proposalId);
        if (DECISION_EVENT.test(type)) {
          this.latest.set(proposalId, undefined);
        }
      }
    }
    for (const id of [...this.latest.keys()].slice(0, -RECENT)) {
      this.latest.delete(id);
    }
    for (const [id, known] of this.latest) {
      if (known) {
        continue;
      }
      // Its bundle may have left the settings since.
      const proposal = await this.server.call("proposal/show", { id }, this.folder).catch(() => undefined);
      this.latest.set(id, proposal);
    }
    return [...this.latest.values()].filter((proposal) => proposal !== undefined).reverse();
  }
}

export class Queue {
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  /** The oldest first, and at most a thousand of each folder. */
  pending: Proposal[] = [];
  recentlyDecided: Proposal[] = [];
  /** Why the list could not be read, or is not whole. */
  failure?: string;
  private readonly decisions = new Map<Folder, Decisions>();
  /** All that the view was last drawn from. */
  private shown?: string;
  private reading = Promise.resolve();
  private waiting?: Promise<void>;

  constructor(private readonly server: Server) {}

  get all(): Proposal[] {
    return [...this.pending, ...this.recentlyDecided];
  }

  get(id: string | undefined): Proposal | undefined {
    return this.all.find((proposal) => proposal.id === id);
  }

  /** Reads take turns, and all who ask during one share the next. */
  refresh(): Promise<void> {
    if (!this.waiting) {
      this.reading = this.reading.then(() => {
        this.waiting = undefined;
        return this.read();
      });
      this.waiting = this.reading;
    }
    return this.waiting;
  }

  private async read(): Promise<void> {
    const before = this.shown;
    const warnings = new Set<string>();
    try {
      const all = await this.server.gather(
        (folder) => this.readFolder(folder, warnings),
        ({ id }) => id,
      );
      for (const { id, folder } of all) {
        this.server.owners.set(id, folder);
      }
      this.pending = all.filter(({ status }) => status === "pending");
      this.pending.sort((a, b) => Number(a.verdict === "too broad") - Number(b.verdict === "too broad"));
      this.recentlyDecided = all.filter(({ status }) => status !== "pending");
      this.recentlyDecided.sort((a, b) => decidedAt(b).localeCompare(decidedAt(a)));
    } catch (error) {
      this.pending = [];
      this.recentlyDecided = [];
      // Of a server that is not running the view tells by itself, with buttons.
      if (this.server.running) {
        warnings.add(described(error));
      }
    }
    this.failure = [...warnings].join(" ") || undefined;
    this.shown = JSON.stringify([this.all, this.failure, allFolders()]);
    if (this.shown !== before) {
      this.changed.fire();
    }
  }

  /** Return one folder's pending and recently decided proposals, and add what the reviewer must know to `warnings`. */
  private async readFolder(folder: Folder, warnings: Set<string>): Promise<Proposal[]> {
    const page = await this.server.call("proposal/list", {}, folder);
    for (const warning of page.warnings ?? []) {
      warnings.add(warning);
    }
    if (page.cursor) {
      warnings.add(`These are the oldest ${page.proposals.length}. More come as you decide them.`);
    }
    const decisions = this.decisions.get(folder) ?? new Decisions(this.server, folder);
    this.decisions.set(folder, decisions);
    return [...page.proposals, ...(await decisions.list())];
  }
}
