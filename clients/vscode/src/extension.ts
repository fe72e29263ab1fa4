// Connects the parts to VS Code's commands and events.

import { commands, window, workspace, type ExtensionContext } from "vscode";
import { Diffs, proposalIn } from "./diffs";
import { Explanations } from "./explain";
import { reportingFailure } from "./messages";
import { contextOf, Queue } from "./queue";
import { activeUri, Review, type Target } from "./review";
import { search } from "./search";
import { PATH_SETTING, Server } from "./server";
import { createView } from "./view";

let server: Server;

export function activate({ subscriptions }: ExtensionContext): void {
  server = new Server({
    // The library's own way to run a command would report a refusal without its hint.
    executeCommand: (command, args) =>
      reportingFailure((): Promise<unknown> => {
        if (command === "sidecar.showDiff") return review.showDiff(args[0]);
        if (command === "sidecar.accept") return review.accept(args[0]);
        if (command === "sidecar.reject") return review.reject(args[0], args[1]);
        return server.execute(command, args);
      }),
  });
  const queue = new Queue(server);
  const diffs = new Diffs(server);
  const review = new Review(server, queue, diffs);
  const explanations = new Explanations(server);

  const actions: Record<string, (target: Target) => unknown> = {
    showDiff: (target) => review.showDiff(target),
    accept: (target) => review.accept(target),
    edit: (target) => review.edit(target),
    reject: (target) => review.reject(target),
    reopen: (target) => review.reopen(target),
    revert: (target) => review.revert(target),
    search: () => search(server),
    explain: () => explanations.ask(),
    refresh: () => queue.refresh(),
    restart: () => server.restart(),
  };

  function offerButtons(): void {
    const id = proposalIn(activeUri());
    const shown = queue.all.find((proposal) => proposal.id === id);
    void commands.executeCommand("setContext", "knowledgeSidecar.shown", shown && contextOf(shown));
  }

  subscriptions.push(
    createView(queue),
    diffs.register(),
    explanations.register(),
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`knowledgeSidecar.${name}`, (target: Target) => reportingFailure(() => action(target))),
    ),
    server.onDidChange(() => queue.refresh()),
    // Saving a note can make a proposal stale, which is no change to the queue.
    workspace.onDidSaveTextDocument(({ languageId }) => languageId === "markdown" && queue.refresh()),
    queue.onDidChange(offerButtons),
    window.tabGroups.onDidChangeTabs(offerButtons),
    window.tabGroups.onDidChangeTabGroups(offerButtons),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(PATH_SETTING) && server.restart()),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}
