// The review view, and the count on its icon and in the status bar.

import { setTimeout as pause } from "node:timers/promises";
import { Disposable, ThemeIcon, TreeItem, TreeItemCollapsibleState, window, type TreeView } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { unlinked } from "./messages";
import { contextOf, type Queue } from "./queue";

type Group = { title: string; proposals: Proposal[] };
type Row = Group | Proposal;

const ICONS = { create: "diff-added", update: "diff-modified", retire: "archive" };

export const shortRef = (ref: string): string => ref.replace(/^.*?\/\//, "");

export function summary({ kind, status, stale, quality, generator, author, hasDraft }: Proposal): string {
  const flags = status === "pending" ? [stale && "stale", hasDraft && "draft", quality?.outcome === "review_needed" && "flagged"] : [status];
  return [...flags, kind, generator, author].filter(Boolean).join(" · ");
}

function groupItem({ title, proposals }: Group): TreeItem {
  return { id: title, label: title, description: String(proposals.length), collapsibleState: TreeItemCollapsibleState.Expanded };
}

function proposalItem(proposal: Proposal): TreeItem {
  const { id, ref, kind, status, reason, successorRef, review } = proposal;
  const details = [
    `${kind} ${ref} (${id.slice(0, 8)})`,
    successorRef && `Successor: ${successorRef}`,
    reason && `Reason: ${reason}`,
    review?.reason && `Review: ${review.reason}`,
  ];
  return {
    id: `${status} ${id}`,
    label: shortRef(ref),
    description: summary(proposal),
    // A string, unlike a MarkdownString, is shown as it is.
    tooltip: details.filter(Boolean).join("\n"),
    iconPath: new ThemeIcon(ICONS[kind]),
    contextValue: contextOf(proposal),
    command: { command: "knowledgeSidecar.showDiff", title: "Show Proposal", arguments: [id] },
  };
}

function groups(queue: Queue): Group[] {
  return [
    { title: "Pending", proposals: queue.pending },
    { title: "Recently decided", proposals: queue.recentlyDecided },
  ].filter(({ proposals }) => proposals.length);
}

export class ReviewView {
  private readonly tree: TreeView<Row>;

  constructor(private readonly queue: Queue) {
    this.tree = window.createTreeView<Row>("knowledgeSidecar.review", {
      canSelectMany: true,
      treeDataProvider: {
        onDidChangeTreeData: queue.onDidChange,
        getChildren: (row) => (!row ? groups(queue) : "proposals" in row ? row.proposals : []),
        getTreeItem: (row) => ("proposals" in row ? groupItem(row) : proposalItem(row)),
        getParent: (row) => ("id" in row ? groups(queue).find(({ proposals }) => proposals.some(({ id }) => id === row.id)) : undefined),
      },
    });
  }

  get selected(): Proposal[] {
    return this.tree.selection.filter((row) => "id" in row);
  }

  /** Select a proposal's row, and give it the keyboard. */
  async focus(id: string): Promise<void> {
    // A row cannot be found while the tree is being redrawn.
    for (let tries = 0; tries < 5; tries++) {
      const row = this.queue.all.find((each) => each.id === id);
      if (!row || (await this.tree.reveal(row, { focus: true }).then(() => this.selected[0]?.id === id, () => false))) return;
      await pause(100);
    }
  }

  register(): Disposable {
    const { queue, tree } = this;
    const status = window.createStatusBarItem("knowledgeSidecar.pending");
    status.name = "Pending proposals";
    status.command = "knowledgeSidecar.start";
    const following = queue.onDidChange(() => {
      const count = queue.pending.length;
      tree.badge = { value: count, tooltip: `${count} to review` };
      tree.message = queue.failure && unlinked(queue.failure);
      status.text = `$(book) ${count} to review`;
      if (count) status.show();
      else status.hide();
    });
    return Disposable.from(tree, status, following);
  }
}
