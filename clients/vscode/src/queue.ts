// The proposals, kept in step with the server.

import { EventEmitter } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { described } from "./messages";
import type { Server } from "./server";

const RECENT = 30;

export const decidedAt = (proposal: Proposal): string => proposal.review?.decidedAt ?? proposal.createdAt;

/** What the `when` clauses in package.json match, to offer only the verbs that apply. */
export const contextOf = ({ status, kind }: Proposal): string => `${status} ${kind}`;

export class Queue {
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  all: Proposal[] = [];
  /** Why the list could not be read. */
  failure?: string;
  private newestRead = 0;

  constructor(private readonly server: Server) {}

  get pending(): Proposal[] {
    return this.all.filter(({ status }) => status === "pending");
  }

  get recentlyDecided(): Proposal[] {
    const decided = this.all.filter(({ status }) => status !== "pending").reverse();
    return decided.sort((a, b) => decidedAt(b).localeCompare(decidedAt(a))).slice(0, RECENT);
  }

  async refresh(): Promise<void> {
    const read = ++this.newestRead;
    const all: Proposal[] = [];
    let failure: string | undefined;
    try {
      let cursor: string | null | undefined;
      while (this.server.running) {
        const page = await this.server.call("proposal/list", { status: "all", cursor });
        all.push(...page.proposals);
        if (!(cursor = page.cursor)) break;
      }
    } catch (error) {
      failure = described(error);
    }
    // Requests run side by side, so an older answer can arrive last.
    if (read !== this.newestRead) return;
    [this.all, this.failure] = [all, failure];
    this.changed.fire();
  }
}
