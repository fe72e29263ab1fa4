// Shows proposals in editors. A document's URI names its proposal and the part that it shows.

import {
  commands,
  Disposable,
  EventEmitter,
  TabInputText,
  TabInputTextDiff,
  Uri,
  ViewColumn,
  window,
  workspace,
} from "vscode";
import type { Tab, TextDocument } from "vscode";
import type { Brief, Proposal } from "../../typescript/src/protocol";
import { Drafts } from "./drafts";
import { nameOf } from "./folders";
import { described } from "./messages";
import type { Server } from "./server";
import { DRAFT, idIn } from "./uris";
import { shortRef } from "./view";

const READ_ONLY = "sidecar-proposal";

type Part = "before" | "after" | "text" | "successor";

/** The text of a proposal that was on the screen at one moment. */
type Seen = { shows: (brief: Brief) => boolean };

/** An editor drops a byte order mark, and gives every line the same end. */
const asEdited = (text: string): string => text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");

function uriOf({ id, ref, successorRef }: Proposal, part: Part, scheme = READ_ONLY): Uri {
  const name = (of: string) => shortRef(of).split("/").at(-1);
  const titles: Partial<Record<Part, string>> = {
    text: `${name(ref)}.retirement`,
    successor: `Successor ${name(successorRef ?? "")}.md`,
  };
  return Uri.from({ scheme, path: `/${titles[part] ?? `${shortRef(ref)}.md`}`, query: `${id}/${part}` });
}

export function proposalIn(uri: Uri | undefined): string | undefined {
  return uri && [READ_ONLY, DRAFT].includes(uri.scheme) ? idIn(uri) : undefined;
}

function shownIn(tab: Tab | undefined): Uri | undefined {
  const input = tab?.input;
  if (input instanceof TabInputTextDiff) {
    return input.modified;
  }
  return input instanceof TabInputText ? input.uri : undefined;
}

export const activeUri = (): Uri | undefined => shownIn(window.tabGroups.activeTabGroup.activeTab);

export class Diffs {
  private readonly outdated = new EventEmitter<Uri>();
  private readonly briefs = new Map<string, Promise<Brief>>();

  constructor(private readonly server: Server) {}

  register(draftSaved: () => void): Disposable {
    return Disposable.from(
      workspace.registerTextDocumentContentProvider(READ_ONLY, {
        onDidChange: this.outdated.event,
        provideTextDocumentContent: (uri) => this.read(uri),
      }),
      workspace.registerFileSystemProvider(DRAFT, new Drafts(this.server, draftSaved), { isCaseSensitive: true }),
    );
  }

  /** The proposal as it is on the screen. Both sides and the details come from this one answer. */
  brief(id: string): Promise<Brief> {
    const brief = this.briefs.get(id) ?? this.server.about("proposal/brief", { id });
    this.briefs.set(id, brief);
    return brief;
  }

  refresh(): void {
    this.briefs.clear();
    for (const { uri } of workspace.textDocuments) {
      if (uri.scheme === READ_ONLY && this.tabs().some((tab) => proposalIn(shownIn(tab)) === idIn(uri))) {
        this.outdated.fire(uri);
      }
    }
  }

  /** Show a proposal, or its draft if that has unsaved edits. The keyboard's focus stays where it is. */
  async show(proposal: Proposal): Promise<void> {
    const options = { viewColumn: ViewColumn.One, preserveFocus: true };
    if (proposal.kind === "retire") {
      // Side by side with nothing, a retirement would read as the loss of a note that is only archived.
      await window.showTextDocument(uriOf(proposal, "text"), options);
      if (proposal.successorRef) {
        await window.showTextDocument(uriOf(proposal, "successor"), { ...options, viewColumn: ViewColumn.Two });
      }
    } else if (this.unsavedDraft(proposal.id)) {
      await this.compare(proposal, uriOf(proposal, "after", DRAFT), "your edit", { ...options, preview: false });
    } else {
      await this.compare(proposal, uriOf(proposal, "after"), proposal.hasDraft ? "your edit" : proposal.kind, options);
    }
    await this.closeTabs((uri) => uri.scheme === READ_ONLY && idIn(uri) !== proposal.id);
    this.refreshIfKept(proposal);
  }

  async edit(proposal: Proposal): Promise<void> {
    if (proposal.kind === "retire") {
      throw new Error("A retirement has no content to edit. Accept or reject it.");
    }
    await this.compare(proposal, uriOf(proposal, "after", DRAFT), "your edit", {
      viewColumn: ViewColumn.One,
      preview: false,
    });
  }

  async saveDraft(id: string): Promise<void> {
    const draft = this.unsavedDraft(id);
    if (draft && !(await draft.save())) {
      throw new Error("Your draft could not be saved, so nothing was decided.");
    }
  }

  isOnScreen(id: string): boolean {
    return this.uriOnScreen(id) !== undefined;
  }

  /** Save a proposal's draft, and return what was on the screen of the proposal, if anything was. */
  async saveAndReadScreen(id: string): Promise<Seen | undefined> {
    const address = this.uriOnScreen(id)?.toString();
    const document = workspace.textDocuments.find(({ uri }) => uri.toString() === address);
    // Saving a draft that is out of sight puts its text into the read-only diff, where nobody has read it.
    const beforeSaving = asEdited(document?.getText() ?? "");
    await this.saveDraft(id);
    if (!document) {
      return undefined;
    }
    if (document.uri.scheme === READ_ONLY) {
      return { shows: ({ after }) => asEdited(after) === beforeSaving };
    }
    const saved = asEdited(document.getText());
    return { shows: ({ proposal }) => asEdited(proposal.draft ?? proposal.content ?? "") === saved };
  }

  /** Give the keyboard back to a draft that is in view, so that typing goes on there and not in the list. */
  async returnToDraft(id: string): Promise<void> {
    const uri = activeUri();
    if (uri?.scheme === DRAFT && idIn(uri) === id) {
      await commands.executeCommand("workbench.action.focusActiveEditorGroup");
    }
  }

  close(id: string): Promise<void> {
    return this.closeTabs((uri) => proposalIn(uri) === id);
  }

  /** VS Code keeps a document for a while after its tab has gone, with the text that it had then. */
  private refreshIfKept({ id }: Proposal): void {
    for (const { uri } of workspace.textDocuments) {
      if (uri.scheme === READ_ONLY && idIn(uri) === id) {
        this.outdated.fire(uri);
      }
    }
  }

  private unsavedDraft(id: string): TextDocument | undefined {
    return workspace.textDocuments.find(({ isDirty, uri }) => isDirty && proposalIn(uri) === id);
  }

  private uriOnScreen(id: string): Uri | undefined {
    const inFront = window.tabGroups.all.map((group) => shownIn(group.activeTab));
    return [activeUri(), ...inFront].find((uri) => proposalIn(uri) === id);
  }

  private tabs(): Tab[] {
    return window.tabGroups.all.flatMap((group) => group.tabs);
  }

  private async closeTabs(isMeant: (uri: Uri) => boolean): Promise<void> {
    const tabs = this.tabs().filter((tab) => {
      const uri = shownIn(tab);
      return uri && isMeant(uri);
    });
    if (tabs.length) {
      // A tab may have gone meanwhile.
      await window.tabGroups.close(tabs, true).then(undefined, () => undefined);
    }
  }

  private async compare(proposal: Proposal, right: Uri, label: string, options: object): Promise<void> {
    const folder = nameOf(this.server.owners.get(proposal.id));
    const title = `${shortRef(proposal.ref)} (${label}${folder ? `, in ${folder}` : ""})`;
    await commands.executeCommand("vscode.diff", uriOf(proposal, "before"), right, title, options);
  }

  private async read(uri: Uri): Promise<string> {
    const [id, part] = uri.query.split("/") as [string, Part];
    const brief = await this.brief(id);
    if (part === "text") {
      return brief.proposal.diff?.text ?? "";
    }
    if (part !== "successor") {
      return brief[part];
    }
    const ref = brief.proposal.successorRef ?? "";
    return this.server
      .call("knowledge/show", { ref }, this.server.owners.get(id))
      .then(({ content }) => content, described);
  }
}
