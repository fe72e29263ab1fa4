// Search every folder as you type, and open the note, the past session or the commit.

import { Range, window, workspace, type QuickPickItem } from "vscode";
import type { Hit } from "../../typescript/src/protocol";
import { allFolders, nameOf, type Folder } from "./folders";
import type { History } from "./history";
import { described, oneLine, reportingFailure } from "./messages";
import type { Server } from "./server";

/** `key` is the same for a thing that two folders both find. */
export type Item = QuickPickItem & { key?: string; score?: number; open?: () => Promise<void> };

const itemOf = (server: Server, hit: Hit, folder: Folder): Item => ({
  key: `${hit.ref} ${hit.title} ${hit.snippet}`,
  score: hit.score,
  open: () => open(server, hit, folder),
  label: oneLine(hit.title),
  description: oneLine([nameOf(folder), hit.ref, hit.mark].filter(Boolean).join(" · ")),
  detail: oneLine(hit.snippet),
  // The picker's own filter would hide a note that matches by meaning alone.
  alwaysShow: true,
});

async function open(server: Server, { ref, section }: Hit, folder: Folder): Promise<void> {
  const { path, content } = await server.call("knowledge/show", { ref: section ? `${ref}#${section}` : ref }, folder);
  const document = await workspace.openTextDocument(path);
  const start = document.positionAt(Math.max(0, document.getText().indexOf(content)));
  await window.showTextDocument(document, { selection: new Range(start, start) });
}

async function noteItems(server: Server, query: string, folder: Folder): Promise<Item[]> {
  const { hits } = await server.call("knowledge/search", { query, plain: true }, folder);
  return hits.map((hit) => itemOf(server, hit, folder));
}

/** The notes of all folders, the best first, and then their history. */
async function itemsFor(server: Server, history: History, query: string): Promise<Item[]> {
  const keyOf = ({ key }: Item) => key ?? "";
  const [notes, records] = await Promise.all([
    server.gather((folder) => noteItems(server, query, folder), keyOf),
    server.gather((folder) => history.items(query, folder), keyOf),
  ]);
  if (allFolders().length > 1) {
    notes.sort((a, b) => (b.score ?? 0) - (a.score ?? 0));
  }
  return [...notes, ...records];
}

/** What was found, or else one row that says why nothing was. */
async function rowsFor(server: Server, history: History, query: string): Promise<Item[]> {
  if (!query.trim()) {
    return [];
  }
  try {
    const items = await itemsFor(server, history, query);
    return items.length ? items : [{ label: "No note matches.", alwaysShow: true }];
  } catch (error) {
    return [{ label: oneLine(described(error)), alwaysShow: true }];
  }
}

export function search(server: Server, history: History): void {
  const picker = window.createQuickPick<Item>();
  picker.placeholder = "Search notes";
  let searches = 0;

  async function fill(): Promise<void> {
    searches += 1;
    const turn = searches;
    picker.busy = true;
    const items = await rowsFor(server, history, picker.value);
    if (turn !== searches) {
      return;
    }
    // New rows would take the cursor back to the first.
    if (JSON.stringify(items) !== JSON.stringify(picker.items)) {
      picker.items = items;
    }
    picker.busy = false;
  }

  picker.onDidChangeValue(fill);
  // A note that was written a moment ago is found as soon as it is indexed.
  const following = server.onDidChange((changed) => {
    if (changed.includes("notes")) {
      void fill();
    }
  });
  picker.onDidAccept(() => {
    const openItem = picker.selectedItems[0]?.open;
    if (!openItem) {
      return;
    }
    picker.hide();
    void reportingFailure(openItem);
  });
  picker.onDidHide(() => {
    following.dispose();
    picker.dispose();
  });
  picker.show();
}
