// Whether each folder is set up and trusted, and the two commands that make it so.

import { homedir } from "node:os";
import { dirname } from "node:path";
import { commands, ProcessExecution, ProgressLocation, Task, tasks, TaskScope, Uri, window } from "vscode";
import type { Status } from "../../typescript/src/protocol";
import { oneOf, type Folder } from "./folders";
import type { Server } from "./server";

type Found = Status & { folder: Folder };

const pathOf = (folder: Folder): string => (folder ? Uri.parse(folder).fsPath : homedir());

/** The command that some folder needs next, or false if all are ready. */
function nextStep(folders: Found[]): "trust" | "setUp" | false {
  if (folders.some(({ awaitsTrust }) => awaitsTrust)) {
    return "trust";
  }
  if (folders.some(({ bundles }) => !bundles.length)) {
    return "setUp";
  }
  return false;
}

export class Setup {
  constructor(private readonly server: Server) {}

  /** Sets what the views' `when` clauses match. Where the status cannot be read, the review view says why. */
  async refresh(): Promise<void> {
    const all = await this.statuses().catch(() => []);
    const lacksWorkspace = all.some(({ workspace }) => !workspace);
    await commands.executeCommand("setContext", "knowledgeSidecar.needs", nextStep(all));
    await commands.executeCommand("setContext", "knowledgeSidecar.lacksWorkspace", lacksWorkspace);
  }

  /** In a terminal, since it asks before it adds a folder, fetches the model or reads past sessions. */
  async setUp(): Promise<void> {
    const all = await this.statuses();
    const bare = all.filter(({ workspace, bundles }) => !workspace || !bundles.length);
    if (!bare.length) {
      throw new Error("Every folder is set up.");
    }
    const chosen = await oneOf(bare);
    if (!chosen) {
      return;
    }
    if (!chosen.folder) {
      throw new Error("Open your project's folder first.");
    }
    const init = new ProcessExecution(this.server.program, ["init"], { cwd: pathOf(chosen.folder) });
    const task = new Task({ type: "process" }, TaskScope.Workspace, "Set up", "Sidecar", init, []);
    task.presentationOptions = { focus: true };
    await tasks.executeTask(task);
  }

  async trust(): Promise<void> {
    const all = await this.statuses();
    const waiting = all.filter(({ awaitsTrust }) => awaitsTrust);
    if (!waiting.length) {
      throw new Error("Nothing waits for your trust.");
    }
    const awaited = (await oneOf(waiting))?.awaitsTrust;
    if (!awaited) {
      return;
    }
    const detail = awaited.grants.join("\n\n");
    const answer = await window.showWarningMessage(
      `Trust ${awaited.file}?`,
      { modal: true, detail },
      "Trust",
      "Open the File",
    );
    if (answer === "Open the File") {
      await window.showTextDocument(Uri.file(awaited.file));
    }
    if (answer !== "Trust") {
      return;
    }
    await window.withProgress({ location: ProgressLocation.Window, title: "Trusting the workspace" }, () =>
      this.server.run(["trust", "--yes", "--hash", awaited.hash], dirname(awaited.file)),
    );
  }

  private statuses(): Promise<Found[]> {
    const list = async (folder: Folder) => [{ ...(await this.server.call("sidecar/status", {}, folder)), folder }];
    return this.server.gather(list, ({ workspace, folder }) => workspace ?? `${folder}`);
  }
}
