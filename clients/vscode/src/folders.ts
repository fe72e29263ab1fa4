// The window's folders, each of which has its own settings and bundles, and their names in what is shown.

import { Uri, window, workspace } from "vscode";
import { oneLine } from "./messages";

/** A workspace folder's URI. A window with no folder has only `undefined`. */
export type Folder = string | undefined;

export function allFolders(): Folder[] {
  const local = workspace.workspaceFolders?.filter(({ uri }) => uri.scheme === "file") ?? [];
  return local.length ? local.map(({ uri }) => uri.toString()) : [undefined];
}

/** The folder of the file in view, if it lies in one. */
export function activeFolder(): Folder {
  const uri = window.activeTextEditor?.document.uri;
  return uri && workspace.getWorkspaceFolder(uri)?.uri.toString();
}

/** A folder's name, where the window has several to tell apart. */
export function nameOf(folder: Folder): string | undefined {
  return folder && allFolders().length > 1 ? workspace.getWorkspaceFolder(Uri.parse(folder))?.name : undefined;
}

/** Where a note is: its bundle, after its folder if the window has several. */
export function placeOf(ref: string, folder: Folder): string {
  const [bundle] = ref.split("//");
  return [nameOf(folder), bundle].filter(Boolean).join(" · ");
}

/** One of these things, asked for by its folder if there are several. */
export async function oneOf<T extends { folder: Folder }>(things: T[]): Promise<T | undefined> {
  if (things.length < 2) {
    return things[0];
  }
  const items = things.map((thing) => ({ thing, label: oneLine(nameOf(thing.folder) ?? "") }));
  return (await window.showQuickPick(items, { placeHolder: "Which folder?" }))?.thing;
}
