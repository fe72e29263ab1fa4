// The reviewer's verbs.

import { Uri, window } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { DRAFT, proposalIn, shownIn, type Diffs } from "./diffs";
import { oneLine, unlinked } from "./messages";
import type { Queue } from "./queue";
import type { Server } from "./server";
import { summary } from "./view";

/** A lens passes an id, a row its proposal, an editor's button its URI, and the palette nothing. */
export type Target = string | Proposal | Uri | undefined;

export const activeUri = (): Uri | undefined => shownIn(window.tabGroups.activeTabGroup.activeTab);

export class Review {
  constructor(
    private readonly server: Server,
    private readonly queue: Queue,
    private readonly diffs: Diffs,
  ) {}

  async showDiff(target: Target): Promise<void> {
    const proposal = target ? await this.find(target, []) : await this.pick(["pending"]);
    if (proposal) await this.diffs.show(proposal);
  }

  async edit(target: Target): Promise<void> {
    const proposal = await this.find(target, ["pending"]);
    if (proposal) await this.diffs.edit(proposal);
  }

  async accept(target: Target): Promise<void> {
    const proposal = await this.find(target, ["pending"]);
    if (!proposal) return;
    let content = await this.diffs.edited(proposal);
    const inView = activeUri();
    if (content !== undefined && !(inView?.scheme === DRAFT && proposalIn(inView) === proposal.id)) {
      const versions = [
        { label: "Accept my edit", content },
        { label: "Accept it as proposed", content: undefined },
      ];
      const chosen = await window.showQuickPick(versions, { placeHolder: "You have edited this proposal" });
      if (!chosen) return;
      content = chosen.content;
    }
    await this.diffs.close(await this.server.call("proposal/accept", { id: proposal.id, content }));
  }

  async reject(target: Target, given?: string): Promise<void> {
    const proposal = await this.find(target, ["pending"]);
    if (!proposal) return;
    const reason =
      given ||
      (await window.showInputBox({
        prompt: unlinked(`Why reject this change to ${proposal.ref}?`),
        ignoreFocusOut: true,
        validateInput: (text) => (text.trim() ? undefined : "A rejection needs a reason."),
      }));
    if (reason) await this.diffs.close(await this.server.call("proposal/reject", { id: proposal.id, reason }));
  }

  async reopen(target: Target): Promise<void> {
    const proposal = await this.find(target, ["rejected", "expired"]);
    if (proposal) await this.server.call("proposal/reopen", { ids: [proposal.id] });
  }

  async revert(target: Target): Promise<void> {
    const proposal = await this.find(target, ["accepted"]);
    if (proposal) await this.server.call("proposal/revert", { id: proposal.id });
  }

  private async find(target: Target = activeUri(), statuses: Proposal["status"][]): Promise<Proposal | undefined> {
    const id = target instanceof Uri ? proposalIn(target) : typeof target === "string" ? target : target?.id;
    return id ? this.server.call("proposal/show", { id }) : this.pick(statuses);
  }

  private async pick(statuses: Proposal["status"][]): Promise<Proposal | undefined> {
    const items = this.queue.all
      .filter(({ status }) => statuses.includes(status))
      .reverse()
      .map((proposal) => ({
        proposal,
        label: oneLine(proposal.ref),
        description: oneLine(summary(proposal)),
        detail: oneLine(proposal.reason ?? ""),
      }));
    const placeHolder = items.length ? "Which proposal?" : `No proposal is ${statuses.join(" or ")}`;
    return (await window.showQuickPick(items, { placeHolder }))?.proposal;
  }
}
