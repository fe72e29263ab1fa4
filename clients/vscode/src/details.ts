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
        view.onDidDispose(() => (this.view = undefined));
        void this.refresh();
      },
    });
  }

  /** The quick facts come first, and the back-test follows. */
  async refresh(): Promise<void> {
    this.asking?.cancel();
    const { token } = (this.asking = new CancellationTokenSource());
    const id = proposalIn(activeUri());
    const show = (body: string) => this.view && !token.isCancellationRequested && (this.view.webview.html = HEAD + body);
    if (!id || !this.view) return void show("<p>Open a proposal to see its reason, evidence and impact.</p>");
    const page = ({ facts }: Brief) => `<p class="keys">${KEYS}</p>${facts.map((fact) => line(fact, this.server.owners.get(id))).join("")}`;
    try {
      const quick = await this.diffs.brief(id);
      const brief = JSON.stringify(quick);
      if (this.known?.brief !== brief) {
        show(page(quick));
        this.known = { brief, page: page(await this.server.about("proposal/brief", { id, replay: true }, token)) };
      }
      show(this.known.page);
    } catch (error) {
      show(`<p class="warning">${escaped(described(error))}</p>`);
    }
  }
}
