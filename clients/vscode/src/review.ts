// The reviewer's verbs. After each, the next proposal opens and its row has the keyboard.
//
// Verbs take turns, so none is lost while another is under way. A verb moves the keyboard before it does any work and
// never after, since by then the reviewer may have opened the palette or clicked elsewhere.

import { window } from "vscode";
import { MessageType } from "vscode-languageclient/node";
import type { Proposal } from "../../typescript/src/protocol";
import type { Diffs } from "./diffs";
import { confirm, described, tell, unlinked } from "./messages";
import type { Queue } from "./queue";
import type { Server } from "./server";
import type { Status, Targets } from "./targets";
import type { Done, Step, Trail } from "./trail";
import type { ReviewView } from "./view";

const MOST_FAILURES = 5;

/** Makes a decision and gives the way to undo it, or nothing if the reviewer thinks better of it. */
type Act = (proposal: Proposal) => Promise<Done["undo"] | undefined>;

export class Review {
  isOpeningDraft = false;
  private lastReason = "Not worth keeping.";
  private turns: Promise<unknown> = Promise.resolve();
  /** The id of the proposal that the reviewer was last taken to. It opens once the work under way is done. */
  private wanted?: string;

  constructor(
    private readonly server: Server,
    private readonly queue: Queue,
    private readonly diffs: Diffs,
    private readonly view: ReviewView,
    private readonly targets: Targets,
    private readonly trail: Trail,
  ) {}

  async start(): Promise<void> {
    await this.server.requireRunning();
    if (!this.queue.pending.length) {
      await this.queue.refresh();
    }
    const [oldest] = this.queue.pending;
    if (oldest) {
      await this.open(oldest.id);
    } else if (this.queue.failure) {
      throw new Error(this.queue.failure);
    } else {
      void tell(MessageType.Info, "No proposal is pending.");
    }
  }

  async showDiff([id]: string[]): Promise<void> {
    if (!id) {
      await this.choose([], ["pending"]);
      return;
    }
    // A click with Ctrl or Shift adds to a selection, which must stay.
    if (!this.view.isSelected(id)) {
      return this.open(id);
    }
    this.wanted = id;
    await this.inTurn(() => this.showWanted());
  }

  /** Go down or up the list. VS Code's own keys would move the focus and show nothing. */
  async step(by: number): Promise<void> {
    const { all } = this.queue;
    const from = this.view.selected.at(by < 0 ? 0 : -1)?.id ?? this.wanted;
    const at = all.findIndex(({ id }) => id === from);
    const next = all[Math.max(0, Math.min(at + by, all.length - 1))];
    if (next) {
      await this.open(next.id);
    }
  }

  async skip(ids: string[]): Promise<void> {
    const chosen = await this.choose(ids, ["pending"]);
    const next = this.after(chosen);
    if (chosen.length && next) {
      await this.open(next.id);
    }
  }

  async edit(ids: string[]): Promise<void> {
    const [proposal] = await this.choose(ids, ["pending"]);
    if (!proposal) {
      return;
    }
    this.wanted = undefined;
    this.isOpeningDraft = true;
    const message = window.setStatusBarMessage("Opening the draft…");
    try {
      await this.inTurn(() => this.diffs.edit(proposal));
    } finally {
      this.isOpeningDraft = false;
      message.dispose();
    }
  }

  async discardDraft(ids: string[]): Promise<void> {
    const [proposal] = await this.choose(ids, ["pending"]);
    if (!proposal) {
      return;
    }
    if (!(await confirm("Discard your draft?", "The proposal goes back to its own text.", "Discard"))) {
      return;
    }
    const { id } = proposal;
    await this.goTo(id);
    await this.inTurn(async () => {
      await this.diffs.saveDraft(id);
      await this.server.about("proposal/draft", { id, discard: true });
      await this.diffs.close(id);
      await this.showOutcome();
    });
  }

  async accept(ids: string[]): Promise<void> {
    const chosen = await this.choose(ids, ["pending"]);
    await this.decide(chosen, async (proposal) => {
      const { id } = proposal;
      if (chosen.length > 1) {
        await this.acceptUnread(id);
      } else if (!(await this.acceptShown(proposal))) {
        return undefined;
      }
      return () => this.server.about("proposal/revert", { id, reopen: true });
    });
  }

  async reject(ids: string[], given?: string): Promise<void> {
    const chosen = await this.choose(ids, ["pending"]);
    if (!chosen[0]) {
      return;
    }
    const subject = chosen.length > 1 ? `these ${chosen.length}` : `this change to ${chosen[0].ref}`;
    const reason = given || (await this.askWhyToReject(subject));
    if (!reason) {
      return;
    }
    this.lastReason = reason;
    await this.decide(chosen, async ({ id }) => {
      await this.diffs.saveDraft(id);
      await this.server.about("proposal/reject", { id, reason });
      return () => this.reopenOne(id);
    });
  }

  async reopen(ids: string[]): Promise<void> {
    await this.decide(await this.choose(ids, ["rejected", "expired"]), async ({ id, review }) => {
      await this.reopenOne(id);
      return () => this.server.about("proposal/reject", { id, reason: review?.reason || this.lastReason });
    });
  }

  async revert(ids: string[]): Promise<void> {
    await this.decide(await this.choose(ids, ["accepted"]), async ({ id }) => {
      await this.server.about("proposal/revert", { id });
      return () => this.server.about("proposal/redo", { id });
    });
  }

  async redo(ids: string[]): Promise<void> {
    await this.decide(await this.choose(ids, ["reverted"]), async ({ id }) => {
      await this.server.about("proposal/redo", { id });
      return () => this.server.about("proposal/revert", { id });
    });
  }

  undo(): Promise<void> {
    return this.inTurn(async () => {
      const step = this.trail.last;
      if (!step?.[0]) {
        throw new Error("There is nothing to undo.");
      }
      await this.goTo(step[0].id);
      if (await this.trail.undo(step)) {
        await this.showOutcome();
      }
    });
  }

  private askWhyToReject(subject: string): Thenable<string | undefined> {
    return window.showInputBox({
      prompt: unlinked(`Why reject ${subject}?`),
      value: this.lastReason,
      ignoreFocusOut: true,
      validateInput: (text) => (text.trim() ? undefined : "A rejection needs a reason."),
    });
  }

  /** Write a proposal or its draft. Where that text is not the one on the screen, show it and ask first. */
  private async acceptShown({ id, kind }: Proposal): Promise<boolean> {
    const seen = await this.diffs.saveAndReadScreen(id);
    const brief = await this.server.about("proposal/brief", { id });
    const { proposal, presentHash } = brief;
    const isUnseen = kind !== "retire" && (seen ? !seen.shows(brief) : proposal.hasDraft);
    if (isUnseen) {
      this.diffs.refresh();
      await this.diffs.show(proposal);
      const question = proposal.hasDraft ? "Accept your draft?" : "Accept the proposal as it is now?";
      const detail = "It was not on the screen. It is now the right side of the diff.";
      if (!(await confirm(question, detail, "Accept It"))) {
        return false;
      }
    }
    if (presentHash) {
      const detail = "Your draft would replace the note as it is now, which is the left side of the diff.";
      if (!(await confirm("The note has changed since this was proposed.", detail, "Replace It"))) {
        return false;
      }
    }
    await this.server.about("proposal/accept", { id, content: proposal.draft, overHash: presentHash });
    return true;
  }

  /** As any accept in bulk, it leaves what needs a person's eye. */
  private async acceptUnread(id: string): Promise<void> {
    await this.diffs.saveDraft(id);
    const folder = this.server.owners.get(id);
    const { deferred } = await this.server.call("proposal/decideMany", { outcome: "accepted", ids: [id] }, folder);
    if (deferred[0]) {
      throw new Error(`${deferred[0].reason.replaceAll("_", " ")}.`);
    }
  }

  private reopenOne(id: string): Promise<unknown> {
    return this.server.call("proposal/reopen", { ids: [id] }, this.server.owners.get(id));
  }

  private decide(chosen: Proposal[], act: Act): Promise<void> {
    return this.inTurn(async () => {
      // A verb that was given twice finds its proposal decided.
      const undecided = chosen.filter(({ id, status }) => (this.queue.get(id)?.status ?? status) === status);
      const [first] = undecided;
      if (!first) {
        return;
      }
      const isPending = first.status === "pending";
      const next = isPending ? this.after(undecided) : first;
      await this.goTo((next ?? first).id);
      if (!next) {
        // The last one's row keeps the keyboard, for an undo.
        this.wanted = undefined;
      }
      const { step, failures } = await actOnEach(undecided, act);
      if (step.length) {
        this.trail.add(step);
        if (isPending) {
          for (const { id } of step) {
            await this.diffs.close(id);
          }
        }
        await this.showOutcome();
      } else {
        await this.view.select(first.id);
        await this.diffs.returnToDraft(first.id);
      }
      const tally = undecided.length > 1 ? `${failures.length} left undecided. ` : "";
      if (failures.length) {
        throw new Error(tally + failures.slice(0, MOST_FAILURES).join(" "));
      }
    });
  }

  /** The next pending one below these, or else the first that was skipped. */
  private after(chosen: Proposal[]): Proposal | undefined {
    const { pending } = this.queue;
    const isChosen = ({ id }: Proposal) => chosen.some((proposal) => proposal.id === id);
    const at = pending.findIndex(isChosen);
    return [...pending.slice(at + 1), ...pending].find((proposal) => !isChosen(proposal));
  }

  /** The proposals to act on. With none named it asks, and then only shows a pending one, which nobody has read. */
  private async choose(ids: string[], statuses: Status[]): Promise<Proposal[]> {
    if (ids.length) {
      return this.targets.having(ids, statuses);
    }
    const picked = await this.targets.pick(statuses);
    if (picked?.status !== "pending") {
      return picked ? [picked] : [];
    }
    await this.open(picked.id);
    return [];
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.turns.then(work);
    this.turns = done.catch(() => undefined);
    return done;
  }

  private async open(id: string): Promise<void> {
    await this.goTo(id);
    await this.inTurn(() => this.showWanted());
  }

  private async goTo(id: string): Promise<void> {
    this.wanted = id;
    await this.view.focus(id);
  }

  private async showOutcome(): Promise<void> {
    this.diffs.refresh();
    await this.queue.refresh();
    await this.showWanted();
  }

  private async showWanted(): Promise<void> {
    const id = this.wanted;
    if (!id) {
      return;
    }
    if (!this.view.isSelected(id)) {
      await this.view.select(id);
    }
    await this.diffs.show(await this.targets.proposal(id));
  }
}

/** Decide on each proposal. One failure does not stop the others. */
async function actOnEach(proposals: Proposal[], act: Act): Promise<{ step: Step; failures: string[] }> {
  const step: Step = [];
  const failures: string[] = [];
  for (const proposal of proposals) {
    try {
      const undo = await act(proposal);
      if (undo) {
        step.push({ id: proposal.id, undo });
      }
    } catch (error) {
      failures.push(proposals.length > 1 ? `${proposal.ref}: ${described(error)}` : described(error));
    }
  }
  return { step, failures };
}
