// What a prompt would inject, and why, as a read-only page of plain text.

import { Uri, window, workspace, type Disposable } from "vscode";
import type { Explained, Explanation } from "../../typescript/src/protocol";
import type { Server } from "./server";

const SCHEME = "sidecar-explanation";

function verdict({ ref, section, delivered, reason, evidence }: Explained): string {
  const lines = [`${delivered ? "Delivered" : `Withheld (${reason})`}: ${section ? `${ref}#${section}` : ref}`];
  if (evidence) {
    const { rule, score, threshold, matched, sentence, factors } = evidence;
    lines.push(`rule: ${rule}, chance ${score.toFixed(2)}, threshold ${threshold.toFixed(2)}`);
    if (matched.length) lines.push(`matched: ${matched.join(", ")}`);
    if (sentence) lines.push(`sentence: ${sentence}`);
    for (const { effect, text } of factors ?? []) lines.push(`${effect > 0 ? "raised" : "lowered"}: ${text}`);
  }
  return lines.join("\n    ");
}

function page(prompt: string, { text, candidates, warnings }: Explanation): string {
  return [
    `Prompt: ${prompt}`,
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(candidates.length ? candidates.map(verdict) : ["No note matches."]),
    text ? `The agent would get:\n\n${text}\n` : "Nothing would be injected.\n",
  ].join("\n\n");
}

export class Explanations {
  private readonly pages = new Map<string, string>();

  constructor(private readonly server: Server) {}

  register(): Disposable {
    return workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: ({ query }) => this.pages.get(query) ?? "Run the command again to see this page.",
    });
  }

  async ask(): Promise<void> {
    const editor = window.activeTextEditor;
    const value = editor?.document.getText(editor.selection);
    const prompt = await window.showInputBox({ prompt: "A prompt, as you would give it to an agent", value });
    if (!prompt) return;
    // VS Code caches a document by its URI, and the same prompt can have a new answer.
    const query = String(Date.now());
    this.pages.set(query, page(prompt, await this.server.call("context/explain", { prompt }, this.server.activeFolder)));
    await window.showTextDocument(Uri.from({ scheme: SCHEME, path: "/prompt.explanation", query }));
  }
}
