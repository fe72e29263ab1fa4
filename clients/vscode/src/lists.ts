// The views of what was delivered, and of the notes in doubt.

import { EventEmitter, ThemeIcon, window, type Disposable, type TreeItem, type TreeView } from "vscode";
import type { Doubt, Receipt, Received } from "../../typescript/src/protocol";
import { placeOf, type Folder } from "./folders";
import { described, unlinked } from "./messages";
import type { Note } from "./notes";
import type { Server } from "./server";
import { shortRef } from "./view";

const MOST_RECEIPTS = 50;
const ACTION_HOOK = "action_inject";

/** `context` is what the `when` clauses in package.json match, to offer only the buttons that apply. */
type Row = Note & { key: string; at: string; icon: string; description: string; context: string };
type Source = (server: Server, folder: Folder) => Promise<Row[]>;

/** Why a note came, in words and as an icon. */
function causeOf({ hook, terms }: Receipt, { guard }: Received): { cause: string; icon: string } {
  if (guard) {
    return { cause: `guard: ${guard}`, icon: "shield" };
  }
  if (hook === ACTION_HOOK) {
    return { cause: "at a tool call", icon: "terminal" };
  }
  return { cause: terms.join(" ") || "pinned", icon: "comment" };
}

function receivedRow(receipt: Receipt, received: Received, folder: Folder): Row {
  const { id, at, hook, terms } = receipt;
  const { ref, movedTo } = received;
  const time = new Date(at).toLocaleString(undefined, { weekday: "short", hour: "2-digit", minute: "2-digit" });
  const { cause, icon } = causeOf(receipt, received);
  const isPrompted = terms.length > 0 && hook !== ACTION_HOOK;
  return {
    ref: movedTo ?? ref,
    folder,
    receiptId: id,
    key: `${id} ${hook} ${ref}`,
    at,
    icon,
    description: `${time} · ${cause}`,
    context: isPrompted ? "note prompted" : "note",
  };
}

function asLead(row: Row): Row {
  return { ...row, key: `${row.key} lead`, icon: "link", description: `lead · ${row.description}` };
}

function doubtRow({ ref, path, complaints, changedSources }: Doubt, folder: Folder): Row {
  const causes = [
    ...complaints.map((complaint) => `disputed: ${complaint}`),
    ...changedSources.map((source) => `${source} changed`),
  ];
  return {
    ref,
    folder,
    // A bundle that folders share can be stale in one of them alone.
    key: [path, ...changedSources].join(" "),
    at: "",
    icon: complaints.length ? "warning" : "history",
    description: causes.join(" · "),
    context: ["note", complaints.length && "disputed", changedSources.length && "stale"].filter(Boolean).join(" "),
  };
}

export const deliveries: Source = async (server, folder) => {
  const { receipts } = await server.call("context/receipts", { limit: MOST_RECEIPTS }, folder);
  return receipts.flatMap((receipt) => [
    ...receipt.delivered.map((note) => receivedRow(receipt, note, folder)),
    ...(receipt.leads ?? []).map((note) => asLead(receivedRow(receipt, note, folder))),
  ]);
};

export const doubts: Source = async (server, folder) => {
  const { notes } = await server.call("knowledge/doubts", {}, folder);
  return notes.map((doubt) => doubtRow(doubt, folder));
};

function itemOf(row: Row): TreeItem {
  const description = `${placeOf(row.ref, row.folder)} · ${row.description}`;
  return {
    id: row.key,
    label: shortRef(row.ref),
    description,
    tooltip: `${row.ref}\n${description}`,
    iconPath: new ThemeIcon(row.icon),
    contextValue: row.context,
    command: { command: "knowledgeSidecar.openNote", title: "Open Note", arguments: [row] },
  };
}

/** One view of notes. It is redrawn only when its rows differ, since a click during a redraw is lost. */
export class NoteList implements Disposable {
  private readonly changed = new EventEmitter<void>();
  private readonly view: TreeView<Row>;
  private rows?: Row[];
  private reading?: Promise<Row[]>;

  constructor(
    id: string,
    private readonly server: Server,
    private readonly source: Source,
  ) {
    const getChildren = async () => this.rows ?? (await this.read());
    this.view = window.createTreeView(id, {
      treeDataProvider: { onDidChangeTreeData: this.changed.event, getChildren, getTreeItem: itemOf },
    });
    this.view.onDidChangeVisibility(() => this.refresh());
  }

  /** A view that is out of sight asks for nothing until it is shown. */
  async refresh(): Promise<void> {
    if (!this.view.visible) {
      return;
    }
    const reading = this.read();
    this.reading = reading;
    const rows = await reading;
    const isOvertaken = this.reading !== reading;
    if (isOvertaken || JSON.stringify(rows) === JSON.stringify(this.rows)) {
      return;
    }
    this.rows = rows;
    this.changed.fire();
  }

  dispose(): void {
    this.view.dispose();
  }

  private async read(): Promise<Row[]> {
    try {
      const rows = await this.server.gather(
        (folder) => this.source(this.server, folder),
        ({ key }) => key,
      );
      this.view.message = undefined;
      return rows.sort((a, b) => b.at.localeCompare(a.at));
    } catch (error) {
      this.view.message = unlinked(described(error));
      return [];
    }
  }
}
