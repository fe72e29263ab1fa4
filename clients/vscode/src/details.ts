// What the reviewer should know of the proposal in view. The page has no script, and all of its words are escaped.

import { CancellationTokenSource, window, type Disposable, type WebviewView } from "vscode";
import type { Brief, Fact } from "../../typescript/src/protocol";
import { activeUri, proposalIn, type Diffs } from "./diffs";
import type { Folder } from "./folders";
import { described } from "./messages";
import type { Server } from "./server";

const OPEN_NOTE = "knowledgeSidecar.openNote";
const KEYS = "<kbd>a</kbd>ccept <kbd>e</kbd>dit <kbd>r</kbd>eject <kbd>s</kbd>kip <kbd>u</kbd>ndo";
const HEAD = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
  body { padding: 0 12px; overflow-wrap: anywhere; }
  p { margin: 4px 0; }
  b, .keys { color: var(--vscode-descriptionForeground); }
  .warning, .warning b { color: var(--vscode-editorWarning-foreground); }
  kbd { font: inherit; font-weight: bold; color: var(--vscode-foreground); background: none; border: 0; box-shadow: none; padding: 0; }
</style>`;

const escaped = (text: string): string => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

function line({ label, text, warning, ref }: Fact, folder: Folder): string {
  const target = `command:${OPEN_NOTE}?${encodeURIComponent(JSON.stringify([{ ref, folder }]))}`;
  const shown = ref ? `<a href="${escaped(target)}">${escaped(text)}</a>` : escaped(text);
  return `<p class="${warning ? "warning" : ""}"><b>${escaped(label)}</b> ${shown}</p>`;
}

function page({ facts }: Brief, folder: Folder): string {
  const lines = facts.map((fact) => line(fact, folder));
  return `<p class="keys">${KEYS}</p>${lines.join("")}`;
}

export class Details {
  private view?: WebviewView;
  private asking?: CancellationTokenSource;
  /** The brief that is shown, and the page with its slow facts. */
  private known?: { brief: string; page: string };

  constructor(
    private readonly server: Server,
    private readonly diffs: Diffs,
  ) {}

  register(): Disposable {
    return window.registerWebviewViewProvider("knowledgeSidecar.details", {
      resolveWebviewView: (view) => {
        this.view = view;
        view.webview.options = { enableCommandUris: [OPEN_NOTE] };
        view.onDidDispose(() => {
          this.view = undefined;
        });
        void this.refresh();
      },
    });
  }

  /** The quick facts come first, and the back-test follows. */
  async refresh(): Promise<void> {
    this.asking?.cancel();
    this.asking = new CancellationTokenSource();
    const { token } = this.asking;
    const id = proposalIn(activeUri());
    const show = (body: string) => {
      if (this.view && !token.isCancellationRequested) {
        this.view.webview.html = HEAD + body;
      }
    };
    if (!id || !this.view) {
      show("<p>Open a proposal to see its reason, evidence and impact.</p>");
      return;
    }
    try {
      const quick = await this.diffs.brief(id);
      const brief = JSON.stringify(quick);
      if (this.known?.brief !== brief) {
        show(page(quick, this.server.owners.get(id)));
        const whole = await this.server.about("proposal/brief", { id, replay: true }, token);
        this.known = { brief, page: page(whole, this.server.owners.get(id)) };
      }
      show(this.known.page);
    } catch (error) {
      show(`<p class="warning">${escaped(described(error))}</p>`);
    }
  }
}
