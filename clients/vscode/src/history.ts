// Past sessions and commits among the results of a search, and as read-only pages of plain text.

import { Disposable, Uri, window, workspace } from "vscode";
import { nameOf, type Folder } from "./folders";
import { oneLine } from "./messages";
import type { Item } from "./search";
import type { Server } from "./server";

const SCHEME = "sidecar-history";
const MOST_HITS = 10;
const LABELS = { session: "past session", commit: "commit" };

export class History {
  private readonly records = new Map<string, string>();

  constructor(private readonly server: Server) {}

  register(): Disposable {
    return Disposable.from(
      workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: ({ query }) => this.records.get(query) ?? "Search again to see this record.",
      }),
      workspace.onDidCloseTextDocument(({ uri }) => {
        if (uri.scheme === SCHEME) {
          this.records.delete(uri.query);
        }
      }),
    );
  }

  /** There are none while history is off. Nor does a history that is broken cost the search its notes. */
  async items(query: string, folder: Folder): Promise<Item[]> {
    const found = await this.server.call("history/search", { query, limit: MOST_HITS }, folder).catch(() => undefined);
    return (found?.hits ?? []).map(({ id, kind, at, title, snippet }) => ({
      key: id,
      open: () => this.open(id, kind, folder),
      label: `$(history) ${oneLine(title)}`,
      description: oneLine([nameOf(folder), `${LABELS[kind]}, ${at.slice(0, 10)}`].filter(Boolean).join(" · ")),
      detail: oneLine(snippet),
      alwaysShow: true,
    }));
  }

  private async open(id: string, kind: string, folder: Folder): Promise<void> {
    const pages: string[] = [];
    let cursor: string | null | undefined;
    do {
      const page = await this.server.call("history/show", { id, cursor }, folder);
      pages.push(page.text);
      cursor = page.cursor;
    } while (cursor);
    // VS Code caches a document by its URI, and a session can grow.
    const query = String(Date.now());
    this.records.set(query, pages.join("\n\n"));
    await window.showTextDocument(Uri.from({ scheme: SCHEME, path: `/${kind} ${id}.txt`, query }));
  }
}
