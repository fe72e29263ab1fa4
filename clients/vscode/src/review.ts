// The reviewer's verbs. After each, the next proposal opens and its row has the keyboard.

import { Uri, window } from "vscode";
import { MessageType } from "vscode-languageclient/node";
import type { Proposal } from "../../typescript/src/protocol";
import { activeUri, proposalIn, type Diffs } from "./diffs";
import { described, oneLine, tell, unlinked } from "./messages";
import type { Queue } from "./queue";
import type { Server } from "./server";
import { summary, type ReviewView } from "./view";

/** A lens passes an id, a menu its rows, an editor's button its URI, a key in the list ROWS, and the palette nothing. */
export type Target = string | Proposal[] | Uri | undefined;
const ROWS = "selected rows";

type Done = { id: string; undo: () => Promise<unknown> };

export class Review {
  /** Each entry is one step of the reviewer's, which may have decided many. */
  private readonly trail: Done[][] = [];
  private lastReason = "Not worth keeping.";
  private isBusy = false;

  constructor(
    private readonly server: Server,
    private readonly queue: Queue,
    private readonly diffs: Diffs,
    private readonly view: ReviewView,
  ) {}

  /** A verb is dropped while another is under way, so that a double press cannot decide what was never shown. */
  async alone(verb: () => Promise<void>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    await verb().finally(() => (this.isBusy = false));
  }

  async start(): Promise<void> {
    await this.queue.refresh();
    const [oldest] = this.queue.pending;
    if (oldest) await this.open(oldest);
    else void tell(MessageType.Info, "No proposal is pending.");
  }

  async showDiff(target: Target): Promise<void> {
    const [proposal] = target ? await this.find(target, []) : await this.pick(["pending"]);
    // A click with Ctrl or Shift adds to a selection, which must stay.
    if (proposal) await (this.view.selected.some(({ id }) => id === proposal.id) ? this.diffs.show(proposal) : this.open(proposal));
  }

  /** Go down or up the list. VS Code's own keys would move the focus and show nothing. */
  async step(by: number): Promise<void> {
    const { all } = this.queue;
    const at = all.findIndex(({ id }) => id === this.view.selected.at(by < 0 ? 0 : -1)?.id);
    const next = all[Math.max(0, Math.min(at + by, all.length - 1))];
    if (next) await this.open(next);
  }

  async skip(target: Target): Promise<void> {
    const next = this.after(await this.find(target, ["pending"]));
    if (next) await this.open(next);
  }

  async edit(target: Target): Promise<void> {
    const [proposal] = await this.find(target, ["pending"]);
    if (proposal) await this.diffs.edit(proposal);
  }

  async discardDraft(target: Target): Promise<void> {
    const [proposal] = await this.find(target, ["pending"]);
    if (!proposal || !(await window.showWarningMessage("Discard your draft?", { modal: true }, "Discard"))) return;
    await this.diffs.saveDraft(proposal.id);
    await this.server.about("proposal/draft", { id: proposal.id, discard: true });
    await this.diffs.close(proposal.id);
    await this.moveTo(proposal);
  }

  async accept(target: Target): Promise<void> {
    const chosen = await this.find(target, ["pending"]);
    await this.decide(chosen, async ({ id }) => {
      if (chosen.length > 1) await this.acceptUnread(id);
      else if (!(await this.acceptShown(id))) return undefined;
      return () => this.server.about("proposal/revert", { id, reopen: true });
    });
  }

  async reject(target: Target, given?: string): Promise<void> {
    const chosen = await this.find(target, ["pending"]);
    if (!chosen[0]) return;
    const reason =
      given ||
      (await window.showInputBox({
        prompt: unlinked(`Why reject ${chosen.length > 1 ? `these ${chosen.length}` : `this change to ${chosen[0].ref}`}?`),
        value: this.lastReason,
        ignoreFocusOut: true,
        validateInput: (text) => (text.trim() ? undefined : "A rejection needs a reason."),
      }));
    if (!reason) return;
    this.lastReason = reason;
    await this.decide(chosen, async ({ id }) => {
      await this.server.about("proposal/reject", { id, reason });
      return () => this.reopenOne(id);
    });
  }

  async reopen(target: Target): Promise<void> {
    await this.decide(await this.find(target, ["rejected", "expired"]), async ({ id, review }) => {
      await this.reopenOne(id);
      return () => this.server.about("proposal/reject", { id, reason: review?.reason || this.lastReason });
    });
  }

  async revert(target: Target): Promise<void> {
    await this.decide(await this.find(target, ["accepted"]), async ({ id }) => {
      await this.server.about("proposal/revert", { id });
      return () => this.server.about("proposal/redo", { id });
    });
  }

  async redo(target: Target): Promise<void> {
    await this.decide(await this.find(target, ["reverted"]), async ({ id }) => {
      await this.server.about("proposal/redo", { id });
      return () => this.server.about("proposal/revert", { id });
    });
  }

  async undo(): Promise<void> {
    const step = this.trail.pop();
    if (!step) throw new Error("There is nothing to undo.");
    const failures: string[] = [];
    for (const { undo } of [...step].reverse()) await undo().catch((error) => failures.push(described(error)));
    await this.moveTo(step[0]);
    if (failures.length) throw new Error(failures.slice(0, 3).join(" "));
  }

  /** Writes the draft, if there is one. False if the reviewer thinks better of it. */
  private async acceptShown(id: string): Promise<boolean> {
    const { proposal, presentHash } = await this.diffs.brief(id);
    if (presentHash) {
      const detail = "Your draft would replace the note as it is now, which is the left side of the diff.";
      if (!(await window.showWarningMessage("The note has changed since this was proposed.", { modal: true, detail }, "Replace It"))) return false;
    }
    await this.server.about("proposal/accept", { id, draft: proposal.hasDraft, overHash: presentHash });
    return true;
  }

  /** As any accept in bulk, it leaves what needs a person's eye. */
  private async acceptUnread(id: string): Promise<void> {
    const { deferred } = await this.server.call("proposal/decideMany", { outcome: "accepted", ids: [id] }, this.server.owners.get(id));
    if (deferred[0]) throw new Error(`${deferred[0].reason.replaceAll("_", " ")}.`);
  }

  private reopenOne(id: string): Promise<unknown> {
    return this.server.call("proposal/reopen", { ids: [id] }, this.server.owners.get(id));
  }

  /** `act` gives the way to undo what it did. One failure does not stop the others. */
  private async decide(chosen: Proposal[], act: (proposal: Proposal) => Promise<Done["undo"] | undefined>): Promise<void> {
    const wasPending = chosen[0]?.status === "pending";
    const next = wasPending ? this.after(chosen) : chosen[0];
    const [step, failures]: [Done[], string[]] = [[], []];
    for (const proposal of chosen) {
      try {
        await this.diffs.saveDraft(proposal.id);
        const undo = await act(proposal);
        if (undo) step.push({ id: proposal.id, undo });
      } catch (error) {
        failures.push(chosen.length > 1 ? `${proposal.ref}: ${described(error)}` : described(error));
      }
    }
    if (step.length) {
      this.trail.push(step);
      if (wasPending) for (const { id } of step) await this.diffs.close(id);
      await this.moveTo(next, step[0]);
    }
    if (failures.length) throw new Error((chosen.length > 1 ? `${failures.length} left undecided. ` : "") + failures.slice(0, 5).join(" "));
  }

  /** The next pending one below these, or else the first that was skipped. */
  private after(chosen: Proposal[]): Proposal | undefined {
    const { pending } = this.queue;
    const isOther = ({ id }: Proposal) => !chosen.some((each) => each.id === id);
    return pending.slice(pending.findIndex((each) => !isOther(each)) + 1).find(isOther) ?? pending.find(isOther);
  }

  /** With none left to open, the row of the `last` one decided keeps the keyboard, for an undo. */
  private async moveTo(next: { id: string } | undefined, last?: { id: string }): Promise<void> {
    this.diffs.refresh();
    await this.queue.refresh();
    const proposal = this.queue.all.find(({ id }) => id === next?.id);
    if (proposal) await this.open(proposal);
    else if (last) await this.view.focus(last.id);
  }

  private async open(proposal: Proposal): Promise<void> {
    await this.view.focus(proposal.id);
    await this.diffs.show(proposal);
  }

  private async find(target: Target, statuses: Proposal["status"][]): Promise<Proposal[]> {
    const { selected } = this.view;
    target ??= selected.length < 2 && proposalIn(activeUri()) ? activeUri() : selected.length ? selected : undefined;
    if (target === ROWS && !selected.length) return this.start().then(() => []);
    if (target === ROWS) target = selected;
    if (Array.isArray(target) && target.length > 1) return target.filter(({ status }) => statuses.includes(status));
    const id = target instanceof Uri ? proposalIn(target) : typeof target === "string" ? target : target?.[0]?.id;
    return id ? [await this.server.about("proposal/show", { id })] : this.pick(statuses);
  }

  /** A pending proposal that is picked here is only shown, since nobody has read it yet. */
  private async pick(statuses: Proposal["status"][]): Promise<Proposal[]> {
    const items = this.queue.all
      .filter(({ status }) => statuses.includes(status))
      .map((proposal) => ({
        proposal,
        label: oneLine(proposal.ref),
        description: oneLine(summary(proposal)),
        detail: oneLine(proposal.reason ?? ""),
      }));
    const question = statuses.includes("pending") ? "Which proposal do you want to read?" : "Which proposal?";
    const picked = await window.showQuickPick(items, { placeHolder: items.length ? question : `No proposal is ${statuses.join(" or ")}` });
    if (picked?.proposal.status === "pending") return this.open(picked.proposal).then(() => []);
    return picked ? [picked.proposal] : [];
  }
}
