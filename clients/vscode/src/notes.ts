// What one step can do to a note that a list shows.

import { Uri, window } from "vscode";
import { MessageType } from "vscode-languageclient/node";
import type { Folder } from "./folders";
import { confirm, isRefusal, tell, unlinked } from "./messages";
import type { Server } from "./server";
import type { Trail } from "./trail";

export type Note = { ref: string; folder: Folder; receiptId?: string };

export class Notes {
  constructor(
    private readonly server: Server,
    private readonly trail: Trail,
  ) {}

  async openNote(note: Note): Promise<void> {
    await window.showTextDocument(await this.fileOf(note));
  }

  async markWrong({ ref, folder }: Note): Promise<void> {
    const reason = await window.showInputBox({ prompt: unlinked(`What is wrong with ${ref}?`), ignoreFocusOut: true });
    if (reason) {
      await this.server.call("feedback/record", { ref, signal: "negative", reason }, folder);
    }
  }

  async markIrrelevant({ ref, folder, receiptId }: Note): Promise<void> {
    const { warnings = [] } = await this.server.call(
      "feedback/record",
      { ref, signal: "irrelevant", receiptId },
      folder,
    );
    const message = [`${ref} is now less likely at such prompts.`, ...warnings].join(" ");
    if (await tell(MessageType.Info, message, "Undo")) {
      await this.server.call("feedback/record", { ref, signal: "relevant", receiptId }, folder);
    }
  }

  async settle({ ref, folder }: Note): Promise<void> {
    await this.server.call("feedback/settle", { ref }, folder);
  }

  /** The server asks about each source that is gone. */
  async stillTrue(note: Note): Promise<void> {
    const file = await this.fileOf(note);
    const changed = await this.server.execute("sidecar.stillTrue", [file.toString(), note.folder].filter(Boolean));
    if (changed) {
      const { proposalId } = changed as { proposalId: string };
      await this.offerUndo(`${note.ref} is recorded as still true.`, proposalId, note.folder);
    }
  }

  async forget(note: Note): Promise<void> {
    const { ref, folder } = note;
    try {
      const { proposalId, linkedFrom } = await this.server.call("knowledge/forget", { ref }, folder);
      const links = linkedFrom.length ? ` These link to it: ${linkedFrom.join(", ")}` : "";
      await this.offerUndo(`${ref} is archived.${links}`, proposalId, folder);
    } catch (error) {
      if (!(isRefusal(error) && error.data?.excludable)) {
        throw error;
      }
      await this.offerToExclude(note, error.message);
    }
  }

  private async offerToExclude({ ref, folder }: Note, refusal: string): Promise<void> {
    const detail = "Excluding it keeps it out of searches and prompts, and leaves its file alone.";
    if (!(await confirm(refusal, detail, "Exclude It"))) {
      return;
    }
    const { pattern, file } = await this.server.call("knowledge/exclude", { ref }, folder);
    const message = `${ref} is excluded. To have it back, take ${pattern} out of its bundle's exclude in ${file}.`;
    if (await tell(MessageType.Info, message, "Open the File")) {
      await window.showTextDocument(Uri.file(file));
    }
  }

  /** A direct change is an accepted proposal, so Undo takes it back like any other decision. */
  private async offerUndo(message: string, id: string, folder: Folder): Promise<void> {
    const step = [{ id, undo: () => this.server.call("proposal/revert", { id }, folder) }];
    this.trail.add(step);
    if (await tell(MessageType.Info, message, "Undo")) {
      await this.trail.undo(step);
    }
  }

  private async fileOf({ ref, folder }: Note): Promise<Uri> {
    return Uri.file((await this.server.call("knowledge/show", { ref }, folder)).path);
  }
}
