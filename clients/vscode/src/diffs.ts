// Shows proposals in editors. A document's URI names its proposal, so a tab outlives a reload of the window.

import { commands, Disposable, TabInputText, TabInputTextDiff, Uri, ViewColumn, window, workspace } from "vscode";
import type { Tab } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { Drafts } from "./drafts";
import { described } from "./messages";
import type { Server } from "./server";
import { shortRef } from "./view";

const READ_ONLY = "sidecar-proposal";
export const DRAFT = "sidecar-draft";

type Part = "before" | "after" | "text" | "successor";

function uriOf({ id, ref, successorRef }: Proposal, part: Part, scheme = READ_ONLY): Uri {
  const name = (of: string) => shortRef(of).split("/").at(-1);
  const titles: Partial<Record<Part, string>> = {
    text: `${name(ref)}.retirement`,
    successor: `Successor ${name(successorRef ?? "")}.md`,
  };
  return Uri.from({ scheme, path: `/${titles[part] ?? `${shortRef(ref)}.md`}`, query: `${id}/${part}` });
}

export function proposalIn(uri: Uri | undefined): string | undefined {
  return uri && [READ_ONLY, DRAFT].includes(uri.scheme) ? uri.query.split("/")[0] : undefined;
}

export function shownIn(tab: Tab | undefined): Uri | undefined {
  const input = tab?.input;
  return input instanceof TabInputTextDiff ? input.modified : input instanceof TabInputText ? input.uri : undefined;
}

export class Diffs {
  private readonly drafts = new Drafts((uri) => this.read(uri));

  constructor(private readonly server: Server) {}

  register(): Disposable {
    return Disposable.from(
      workspace.registerTextDocumentContentProvider(READ_ONLY, { provideTextDocumentContent: (uri) => this.read(uri) }),
      workspace.registerFileSystemProvider(DRAFT, this.drafts, { isCaseSensitive: true }),
    );
  }

  async show(proposal: Proposal): Promise<void> {
    if (proposal.kind !== "retire") return this.compare(proposal, uriOf(proposal, "after"), proposal.kind);
    // Side by side with nothing, a retirement would read as the loss of a note that is only archived.
    await window.showTextDocument(uriOf(proposal, "text"), { viewColumn: ViewColumn.One });
    await window.showTextDocument(uriOf(proposal, "successor"), { viewColumn: ViewColumn.Two, preserveFocus: true });
  }

  async edit(proposal: Proposal): Promise<void> {
    if (proposal.kind === "retire") throw new Error("A retirement has no content to edit. Accept or reject it.");
    await this.compare(proposal, uriOf(proposal, "after", DRAFT), "your edit");
  }

  /** The draft's text, saved or not, if it differs from what was proposed. */
  async edited(proposal: Proposal): Promise<string | undefined> {
    const uri = uriOf(proposal, "after", DRAFT);
    const open = workspace.textDocuments.some((document) => document.uri.toString() === uri.toString());
    if (!open && !this.drafts.isSaved(uri)) return undefined;
    const text = (await workspace.openTextDocument(uri)).getText();
    return text === (await this.read(uri)) ? undefined : text;
  }

  async close({ id }: Proposal): Promise<void> {
    // Saving a draft only keeps it in memory, and spares the question on closing its tab.
    for (const document of workspace.textDocuments) {
      if (document.isDirty && proposalIn(document.uri) === id) await document.save();
    }
    const tabs = window.tabGroups.all.flatMap((group) => group.tabs);
    await window.tabGroups.close(tabs.filter((tab) => proposalIn(shownIn(tab)) === id));
  }

  private async compare(proposal: Proposal, right: Uri, label: string): Promise<void> {
    await commands.executeCommand("vscode.diff", uriOf(proposal, "before"), right, `${shortRef(proposal.ref)} (${label})`);
  }

  private async read(uri: Uri): Promise<string> {
    const [id, part] = uri.query.split("/") as [string, Part];
    const diff = await this.server.call("proposal/diff", { id });
    if (part !== "successor") return diff[part];
    const ref = diff.retirement?.successorRef ?? "";
    return this.server.call("knowledge/show", { ref }).then(({ content }) => content, described);
  }
}
