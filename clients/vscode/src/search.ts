// Search as you type, and open the note.

import { Range, window, workspace, type QuickPickItem } from "vscode";
import type { Hit } from "../../typescript/src/protocol";
import { described, oneLine, reportingFailure } from "./messages";
import type { Folder, Server } from "./server";

type Item = QuickPickItem & { hit?: Hit };

const itemOf = (hit: Hit): Item => ({
  hit,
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

export function search(server: Server): void {
  const picker = window.createQuickPick<Item>();
  const folder = server.activeFolder;
  picker.placeholder = "Search notes";
  picker.onDidChangeValue(async (query) => {
    picker.busy = true;
    let items: Item[] = [];
    try {
      if (query.trim()) items = (await server.call("knowledge/search", { query, plain: true }, folder)).hits.map(itemOf);
    } catch (error) {
      items = [{ label: oneLine(described(error)), alwaysShow: true }];
    }
    if (query === picker.value) [picker.items, picker.busy] = [items, false];
  });
  picker.onDidAccept(() => {
    const hit = picker.selectedItems[0]?.hit;
    if (!hit) return;
    picker.hide();
    void reportingFailure(() => open(server, hit, folder));
  });
  picker.onDidHide(() => picker.dispose());
  picker.show();
}
