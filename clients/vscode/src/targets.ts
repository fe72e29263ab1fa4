// Which proposals a verb is about. That is settled when it is given, by what is on the screen at that moment.

import { Uri, window } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { activeUri, proposalIn } from "./diffs";
import { placeOf } from "./folders";
import { oneLine } from "./messages";
import type { Queue } from "./queue";
import type { Server } from "./server";
import { shortRef, summary, type ReviewView } from "./view";

/** What a key in the list passes. */
export const ROWS = "selected rows";

export type Status = Proposal["status"];

export class Targets {
  constructor(
    private readonly server: Server,
    private readonly queue: Queue,
    private readonly view: ReviewView,
  ) {}

  /**
   * The ids that a command's arguments name. A lens passes an id, an editor's button its URI, a key ROWS and the
   * palette nothing. A menu passes the row that was clicked, and then all the selected ones if it is among them.
   */
  idsIn(args: unknown[]): string[] {
    const [first, rows] = args;
    const selected = this.view.selected.map(({ id }) => id);
    // VS Code reports no selection while the list is being redrawn. A key then means the proposal in view.
    if (first === ROWS) {
      return selected.length ? selected : this.idsIn([]);
    }
    if (typeof first === "string") {
      return [first];
    }
    if (!args.length || first instanceof Uri) {
      const shown = proposalIn((first as Uri | undefined) ?? activeUri());
      return shown && (first || selected.length < 2) ? [shown] : selected;
    }
    const clicked = Array.isArray(rows) ? rows : [rowIn(args)];
    return clicked.filter((row) => "id" in row).map(({ id }) => id);
  }

  /** A proposal as the list has it. A lens can name one that is not listed. */
  async proposal(id: string): Promise<Proposal> {
    return this.queue.get(id) ?? this.server.about("proposal/show", { id });
  }

  /** Those of the proposals that have one of these statuses. A single one that has not is an error. */
  async having(ids: string[], statuses: Status[]): Promise<Proposal[]> {
    const named = await Promise.all(ids.map((id) => this.proposal(id)));
    const fitting = named.filter(({ status }) => statuses.includes(status));
    if (named[0] && !fitting.length) {
      throw new Error(`The proposal for ${named[0].ref} is ${named[0].status}, not ${statuses.join(" or ")}.`);
    }
    return fitting;
  }

  async pick(statuses: Status[]): Promise<Proposal | undefined> {
    await this.server.requireRunning();
    const items = this.queue.all
      .filter(({ status }) => statuses.includes(status))
      .map((proposal) => ({
        proposal,
        label: oneLine(shortRef(proposal.ref)),
        description: oneLine(`${placeOf(proposal.ref, this.server.owners.get(proposal.id))} · ${summary(proposal)}`),
        detail: oneLine(proposal.reason ?? ""),
      }));
    const question = statuses.includes("pending") ? "Which proposal do you want to read?" : "Which proposal?";
    const none = this.queue.failure ?? `No proposal is ${statuses.join(" or ")}`;
    return (await window.showQuickPick(items, { placeHolder: items.length ? question : none }))?.proposal;
  }
}

/** The row that a menu passed. VS Code passes none while a list is being redrawn, and no other may stand in for it. */
export function rowIn<T>([row]: unknown[]): T {
  if (!row) {
    throw new Error("The list changed as you clicked, so nothing was done. Click again.");
  }
  return row as T;
}
