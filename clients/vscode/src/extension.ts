// Connects the parts to VS Code's commands and events.

import { commands, Uri, window, workspace, type ExtensionContext } from "vscode";
import type { Proposal } from "../../typescript/src/protocol";
import { Details } from "./details";
import { activeUri, Diffs, proposalIn } from "./diffs";
import { Explanations } from "./explain";
import { History } from "./history";
import { reportingFailure } from "./messages";
import { Notes, type Note } from "./notes";
import { contextOf, Queue } from "./queue";
import { Review, type Target } from "./review";
import { search } from "./search";
import { PATH_SETTING, Server } from "./server";
import { Setup } from "./setup";
import { ReviewView } from "./view";

const VERBS = ["accept", "reject", "edit", "skip", "discardDraft", "reopen", "revert", "redo", "undo"] as const;

let server: Server;

/** A menu passes the row that was clicked, and then all the selected ones if it is among them. */
function targetOf(first?: string | Uri | Proposal, rows?: unknown): Target {
  if (first === undefined || typeof first === "string" || first instanceof Uri) return first;
  return (Array.isArray(rows) ? rows : [first]).filter((row) => "id" in row);
}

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
  const view = new ReviewView(queue);
  const review = new Review(server, queue, diffs, view);
  const details = new Details(server, diffs);
  const explanations = new Explanations(server);
  const history = new History(server);
  const notes = new Notes(server);
  const setup = new Setup(server);

  const actions: Record<string, (...args: any[]) => unknown> = {
    start: () => review.start(),
    showDiff: (first) => review.showDiff(targetOf(first)),
    step: (by: number) => review.step(by),
    openNote: (note: Note) => notes.open(note),
    markWrong: (note: Note) => notes.markWrong(note),
    markIrrelevant: (note: Note) => notes.markIrrelevant(note),
    settle: (note: Note) => notes.settle(note),
    forget: (note: Note) => notes.forget(note),
    setUp: () => setup.setUp(),
    trust: () => setup.trust(),
    search: () => search(server, history),
    explain: () => explanations.ask(),
    refresh,
    restart: () => server.restart(),
    showOutput: () => server.output.show(),
  };
  for (const verb of VERBS) actions[verb] = (first, rows) => review.alone(() => review[verb](targetOf(first, rows)));

  function refresh(): void {
    diffs.refresh();
    notes.refresh();
    void Promise.all([queue.refresh(), details.refresh(), setup.refresh()]);
  }

  function followTab(): void {
    const id = proposalIn(activeUri());
    const shown = queue.all.find((proposal) => proposal.id === id);
    void commands.executeCommand("setContext", "knowledgeSidecar.shown", shown && contextOf(shown));
    void details.refresh();
  }

  subscriptions.push(
    view.register(),
    diffs.register(refresh),
    details.register(),
    notes.register(),
    explanations.register(),
    history.register(),
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`knowledgeSidecar.${name}`, (...args) => reportingFailure(() => action(...args))),
    ),
    server.onDidChange(refresh),
    // The server does not watch source files, whose change puts a note in doubt.
    workspace.onDidSaveTextDocument(() => notes.refresh()),
    window.onDidChangeWindowState(({ focused }) => focused && notes.refresh()),
    workspace.onDidChangeWorkspaceFolders(() => {
      server.owners.clear();
      setTimeout(refresh, 500); // the server must hear of it first
    }),
    queue.onDidChange(followTab),
    window.tabGroups.onDidChangeTabs(followTab),
    window.tabGroups.onDidChangeTabGroups(followTab),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(PATH_SETTING) && server.restart()),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}
