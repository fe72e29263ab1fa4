// The views of what was delivered and of the notes in doubt, and what one step can do to a note in them.

import { Disposable, EventEmitter, ThemeIcon, Uri, window, type TreeItem } from "vscode";
import { MessageType } from "vscode-languageclient/node";
import { described, tell, unlinked } from "./messages";
import type { Folder, Server } from "./server";
import { shortRef } from "./view";

const MOST_RECEIPTS = 50;

export type Note = { ref: string; folder: Folder; receiptId?: string };
type Row = Note & { key: string; at: string; icon: string; description: string; context: string };

async function deliveries(server: Server, folder: Folder): Promise<Row[]> {
  const { receipts } = await server.call("context/receipts", { limit: MOST_RECEIPTS }, folder);
  return receipts.flatMap(({ id, at, hook, terms, delivered }) =>
    delivered.map(({ ref, movedTo, guard }) => {
      const time = new Date(at).toLocaleString(undefined, { weekday: "short", hour: "2-digit", minute: "2-digit" });
      const isAction = hook === "action_inject";
      const cause = guard ? `guard: ${guard}` : isAction ? "at a tool call" : terms.join(" ") || "pinned";
      const icon = guard ? "shield" : isAction ? "terminal" : "comment";
      const context = terms.length && !isAction ? "note prompted" : "note";
      return { ref: movedTo ?? ref, folder, receiptId: id, key: `${id} ${ref}`, at, icon, description: `${time} · ${cause}`, context };
    }),
  );
}

async function doubts(server: Server, folder: Folder): Promise<Row[]> {
  const { notes } = await server.call("knowledge/doubts", {}, folder);
  return notes.map(({ ref, path, complaints, changedSources }) => ({
    ref,
    folder,
    key: path,
    at: "",
    icon: complaints.length ? "warning" : "history",
    description: [...complaints.map((each) => `disputed: ${each}`), ...changedSources.map((each) => `${each} changed`)].join(" · "),
    context: complaints.length ? "note disputed" : "note",
  }));
}

function itemOf(row: Row): TreeItem {
  const { ref, description, icon, context } = row;
  const command = { command: "knowledgeSidecar.openNote", title: "Open Note", arguments: [row] };
  return { label: shortRef(ref), description, tooltip: `${ref}\n${description}`, iconPath: new ThemeIcon(icon), contextValue: context, command };
}

export class Notes {
  private readonly changed = new EventEmitter<void>();

  constructor(private readonly server: Server) {}

  register(): Disposable {
    return Disposable.from(this.createView("knowledgeSidecar.deliveries", deliveries), this.createView("knowledgeSidecar.doubts", doubts));
  }

  /** A view that is out of sight asks for nothing until it is shown. */
  refresh(): void {
    this.changed.fire();
  }

  async open({ ref, folder }: Note): Promise<void> {
    await window.showTextDocument(Uri.file((await this.server.call("knowledge/show", { ref }, folder)).path));
  }

  async markWrong({ ref, folder }: Note): Promise<void> {
    const reason = await window.showInputBox({ prompt: unlinked(`What is wrong with ${ref}?`), ignoreFocusOut: true });
    if (reason) await this.server.call("feedback/record", { ref, signal: "negative", reason }, folder);
  }

  async markIrrelevant({ ref, folder, receiptId }: Note): Promise<void> {
    const { warnings = [] } = await this.server.call("feedback/record", { ref, signal: "irrelevant", receiptId }, folder);
    if (await tell(MessageType.Info, [`${ref} is now less likely at such prompts.`, ...warnings].join(" "), "Undo")) {
      await this.server.call("feedback/record", { ref, signal: "relevant", receiptId }, folder);
    }
  }

  async settle({ ref, folder }: Note): Promise<void> {
    await this.server.call("feedback/settle", { ref }, folder);
  }

  async forget({ ref, folder }: Note): Promise<void> {
    const { proposalId, linkedFrom } = await this.server.call("knowledge/forget", { ref }, folder);
    const links = linkedFrom.length ? ` These link to it: ${linkedFrom.join(", ")}` : "";
    if (await tell(MessageType.Info, `${ref} is archived.${links}`, "Undo")) await this.server.call("proposal/revert", { id: proposalId }, folder);
  }

  private createView(id: string, list: (server: Server, folder: Folder) => Promise<Row[]>): Disposable {
    const getChildren = async (): Promise<Row[]> => {
      try {
        const rows = await this.server.gather((folder) => list(this.server, folder), ({ key }) => key);
        view.message = undefined;
        return rows.sort((a, b) => b.at.localeCompare(a.at));
      } catch (error) {
        view.message = unlinked(described(error));
        return [];
      }
    };
    const view = window.createTreeView(id, { treeDataProvider: { onDidChangeTreeData: this.changed.event, getChildren, getTreeItem: itemOf } });
    return view;
  }
}
