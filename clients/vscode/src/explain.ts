// What a prompt would inject, and why, as a read-only page of plain text.

import { Uri, window, workspace, type Disposable } from "vscode";
import type { Explained, Explanation } from "../../typescript/src/protocol";
import { activeUri, proposalIn } from "./diffs";
import { activeFolder, allFolders, nameOf, oneOf, type Folder } from "./folders";
import { unlinked } from "./messages";
import type { Server } from "./server";

const SCHEME = "sidecar-explanation";

function outcomeOf({ delivered, lead, reason }: Explained): string {
  if (delivered) {
    return "Delivered";
  }
  return lead ? `Lead (${reason})` : `Withheld (${reason})`;
}

function verdict(candidate: Explained): string {
  const { ref, section, evidence } = candidate;
  const lines = [`${outcomeOf(candidate)}: ${section ? `${ref}#${section}` : ref}`];
  if (evidence) {
    const { rule, score, threshold, matched, sentence, factors } = evidence;
    lines.push(`rule: ${rule}, chance ${score.toFixed(2)}, threshold ${threshold.toFixed(2)}`);
    if (matched.length) {
      lines.push(`matched: ${matched.join(", ")}`);
    }
    if (sentence) {
      lines.push(`sentence: ${sentence}`);
    }
    for (const { effect, text } of factors ?? []) {
      lines.push(`${effect > 0 ? "raised" : "lowered"}: ${text}`);
    }
  }
  return lines.join("\n    ");
}

function page(prompt: string, folderName: string | undefined, { text, candidates, warnings }: Explanation): string {
  return [
    ...(folderName ? [`Folder: ${folderName}`] : []),
    `Prompt: ${prompt}`,
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(candidates.length ? candidates.map(verdict) : ["No note matches."]),
    text ? `The agent would get:\n\n${text}\n` : "Nothing would be injected.\n",
  ].join("\n\n");
}

export class Explanations {
  private readonly pages = new Map<string, { text: string; folder: Folder }>();

  constructor(private readonly server: Server) {}

  register(): Disposable {
    return workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: ({ query }) =>
        this.pages.get(query)?.text ?? "Run the command again to see this page.",
    });
  }

  async ask(): Promise<void> {
    await this.server.requireRunning();
    const editor = window.activeTextEditor;
    const value = editor?.document.getText(editor.selection);
    const inView = this.folderInView();
    const chosen = inView ? { folder: inView } : await oneOf(allFolders().map((folder) => ({ folder })));
    if (!chosen) {
      return;
    }
    const { folder } = chosen;
    const name = nameOf(folder);
    const question = `A prompt, as you would give it to an agent${name ? ` in ${name}` : ""}`;
    const prompt = await window.showInputBox({ prompt: unlinked(question), value });
    if (!prompt) {
      return;
    }
    // The agents' hook asks for this many.
    const { leads } = await this.server.call("hook/list", {}, folder);
    const explanation = await this.server.call("context/explain", { prompt, leads }, folder);
    // VS Code caches a document by its URI, and the same prompt can have a new answer.
    const query = String(Date.now());
    this.pages.set(query, { text: page(prompt, name, explanation), folder });
    await window.showTextDocument(Uri.from({ scheme: SCHEME, path: "/prompt.explanation", query }));
  }

  /** The folder of the file, the proposal or the earlier explanation that is in view. */
  private folderInView(): Folder {
    const uri = activeUri();
    if (uri?.scheme === SCHEME) {
      return this.pages.get(uri.query)?.folder;
    }
    const proposal = proposalIn(uri);
    return proposal ? this.server.owners.get(proposal) : activeFolder();
  }
}
