// The review view, and the count on its icon and in the status bar.

import { setTimeout as pause } from "node:timers/promises";
import { Disposable, ThemeIcon, TreeItem, TreeItemCollapsibleState, window, type TreeView } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { placeOf, type Folder } from "./folders";
import { unlinked } from "./messages";
import { contextOf, type Queue } from "./queue";
import type { Server } from "./server";

type Group = { title: string; list: "pending" | "recentlyDecided" };
type Row = Group | Proposal;

/** VS Code knows a row by its object. Given a new one for a group, it rereads the tree and can lose the selection. */
const GROUPS: Group[] = [
  { title: "Pending", list: "pending" },
  { title: "Recently decided", list: "recentlyDecided" },
];
const ICONS = { create: "diff-added", update: "diff-modified", retire: "archive" };

export const shortRef = (ref: string): string => ref.replace(/^.*?\/\//, "");

export function summary({ kind, status, stale, quality, generator, author, hasDraft }: Proposal): string {
  const flags =
    status === "pending"
      ? [stale && "stale", hasDraft && "draft", quality?.outcome === "review_needed" && "flagged"]
      : [status];
  return [...flags, kind, generator, author].filter(Boolean).join(" · ");
}

function groupItem(title: string, proposals: Proposal[]): TreeItem {
  return {
    id: title,
    label: title,
    description: String(proposals.length),
    collapsibleState: TreeItemCollapsibleState.Expanded,
  };
}

function proposalItem(proposal: Proposal, folder: Folder): TreeItem {
  const { id, ref, kind, reason, successorRef, review } = proposal;
  const details = [
    `${kind} ${ref} (${id.slice(0, 8)})`,
    successorRef && `Successor: ${successorRef}`,
    reason && `Reason: ${reason}`,
    review?.reason && `Review: ${review.reason}`,
  ];
  return {
    // The same in both groups, so that a row keeps the keyboard when it moves between them.
    id,
    label: shortRef(ref),
    description: `${placeOf(ref, folder)} · ${summary(proposal)}`,
    // A string, unlike a MarkdownString, is shown as it is.
    tooltip: details.filter(Boolean).join("\n"),
    iconPath: new ThemeIcon(ICONS[kind]),
    contextValue: contextOf(proposal),
    command: { command: "knowledgeSidecar.showDiff", title: "Show Proposal", arguments: [id] },
  };
}

export class ReviewView {
  private readonly tree: TreeView<Row>;

  constructor(
    private readonly queue: Queue,
    server: Server,
  ) {
    this.tree = window.createTreeView<Row>("knowledgeSidecar.review", {
      canSelectMany: true,
      treeDataProvider: {
        onDidChangeTreeData: queue.onDidChange,
        getChildren(row) {
          if (!row) {
            return GROUPS.filter(({ list }) => queue[list].length);
          }
          return "list" in row ? queue[row.list] : [];
        },
        getTreeItem: (row) =>
          "list" in row ? groupItem(row.title, queue[row.list]) : proposalItem(row, server.owners.get(row.id)),
        getParent: (row) =>
          "id" in row ? GROUPS.find(({ list }) => queue[list].some(({ id }) => id === row.id)) : undefined,
      },
    });
  }

  get selected(): Proposal[] {
    return this.tree.selection.filter((row) => "id" in row);
  }

  isSelected(id: string): boolean {
    return this.selected.some((row) => row.id === id);
  }

  /** Select a proposal's row, and give it the keyboard. */
  focus(id: string): Promise<void> {
    return this.reveal(id, true);
  }

  /** Select a proposal's row if the list is in sight, and leave the keyboard where it is. */
  async select(id: string): Promise<void> {
    if (this.tree.visible) {
      await this.reveal(id, false);
    }
  }

  private async reveal(id: string, focus: boolean): Promise<void> {
    // A row cannot be found while the tree is being redrawn.
    for (let tries = 0; tries < 5; tries++) {
      const row = this.queue.get(id);
      if (!row) {
        return;
      }
      try {
        return await this.tree.reveal(row, { focus });
      } catch {
        await pause(100);
      }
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
      if (count) {
        status.show();
      } else {
        status.hide();
      }
    });
    return Disposable.from(tree, status, following);
  }
}
