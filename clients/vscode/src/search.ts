// Search as you type, and open the note, the past session or the commit.

import { Range, window, workspace, type QuickPickItem } from "vscode";
import type { Hit } from "../../typescript/src/protocol";
import type { History } from "./history";
import { described, oneLine, reportingFailure } from "./messages";
import type { Folder, Server } from "./server";

export type Item = QuickPickItem & { open?: () => Promise<void> };

const itemOf = (server: Server, hit: Hit, folder: Folder): Item => ({
  open: () => open(server, hit, folder),
  label: oneLine(hit.title),
  description: oneLine(hit.mark ? `${hit.ref} (${hit.mark})` : hit.ref),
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

export function search(server: Server, history: History): void {
  const picker = window.createQuickPick<Item>();
  const folder = server.activeFolder;
  picker.placeholder = "Search notes";
  picker.onDidChangeValue(async (query) => {
    picker.busy = true;
    let items: Item[] = [];
    try {
      if (query.trim()) items = (await Promise.all([noteItems(server, query, folder), history.items(query, folder)])).flat();
    } catch (error) {
      items = [{ label: oneLine(described(error)), alwaysShow: true }];
    }
    if (query === picker.value) [picker.items, picker.busy] = [items, false];
  });
  picker.onDidAccept(() => {
    const openItem = picker.selectedItems[0]?.open;
    if (!openItem) return;
    picker.hide();
    void reportingFailure(openItem);
  });
  picker.onDidHide(() => picker.dispose());
  picker.show();
}
