// Connects the parts to VS Code's commands and events.

import { commands, window, workspace, type ExtensionContext } from "vscode";
import { Details } from "./details";
import { activeUri, Diffs, proposalIn } from "./diffs";
import { Explanations } from "./explain";
import { History } from "./history";
import { deliveries, doubts, NoteList } from "./lists";
import { reportingFailure } from "./messages";
import { Notes } from "./notes";
import { Presses } from "./presses";
import { contextOf, Queue } from "./queue";
import { renaming } from "./rename";
import { Review } from "./review";
import { search } from "./search";
import { EVERYTHING, PATH_SETTING, Server, type Subject } from "./server";
import { Setup } from "./setup";
import { rowIn, ROWS, Targets } from "./targets";
import { Trail } from "./trail";
import { ReviewView } from "./view";

const PROPOSAL_VERBS = [
  "showDiff",
  "accept",
  "reject",
  "edit",
  "skip",
  "discardDraft",
  "reopen",
  "revert",
  "redo",
] as const;
const NOTE_VERBS = ["openNote", "markWrong", "markIrrelevant", "settle", "stillTrue", "forget"] as const;

let server: Server;

export function activate({ subscriptions }: ExtensionContext): void {
  server = new Server({
    ...renaming(() => server),
    // The library's own way to run a command would report a refusal without its hint.
    executeCommand: (command, args) =>
      reportingFailure((): Promise<unknown> => {
        if (command === "sidecar.showDiff") {
          return review.showDiff([args[0]]);
        }
        if (command === "sidecar.accept") {
          return review.accept([args[0]]);
        }
        if (command === "sidecar.reject") {
          return review.reject([args[0]], args[1]);
        }
        return server.execute(command, args);
      }),
  });
  const queue = new Queue(server);
  const diffs = new Diffs(server);
  const view = new ReviewView(queue, server);
  const targets = new Targets(server, queue, view);
  const trail = new Trail();
  const presses = new Presses();
  const review = new Review(server, queue, diffs, view, targets, trail);
  const details = new Details(server, diffs);
  const explanations = new Explanations(server);
  const history = new History(server);
  const notes = new Notes(server, trail);
  const deliveryList = new NoteList("knowledgeSidecar.deliveries", server, deliveries);
  const doubtList = new NoteList("knowledgeSidecar.doubts", server, doubts);
  const setup = new Setup(server);

  const actions: Record<string, (...args: any[]) => unknown> = {
    start: () => review.start(),
    step: (by: number) => review.step(by),
    undo,
    setUp: () => setup.setUp(),
    trust: () => setup.trust(),
    search: () => search(server, history),
    explain: () => explanations.ask(),
    refresh: () => refresh(EVERYTHING),
    restart: () => server.restart(),
    showOutput: () => server.output.show(),
  };
  for (const verb of PROPOSAL_VERBS) {
    actions[verb] = (...args) => give(verb, args);
  }
  for (const verb of NOTE_VERBS) {
    actions[verb] = (...args) => notes[verb](rowIn(args));
  }

  async function give(verb: (typeof PROPOSAL_VERBS)[number], args: unknown[]): Promise<void> {
    const ids = targets.idsIn(args);
    if (args[0] !== ROWS) {
      const isDoubleAccept = verb === "accept" && !presses.isSingleClick();
      if (!isDoubleAccept) {
        await review[verb](ids);
      }
      return;
    }
    const isUnread = verb === "accept" && ids.length === 1 && !diffs.isOnScreen(ids[0]);
    if (!(await isMeant(verb))) {
      return;
    }
    if (!ids.length) {
      return review.start();
    }
    if (isUnread) {
      return review.showDiff(ids);
    }
    return review[verb](ids);
  }

  async function undo(source?: unknown): Promise<void> {
    if (source !== ROWS || (await isMeant("undo"))) {
      await review.undo();
    }
  }

  /** Whether a key in the list is a verb. While a draft opens, it is the start of what is being typed there. */
  async function isMeant(verb: string): Promise<boolean> {
    if (!review.isOpeningDraft) {
      return presses.isSingleKey(verb);
    }
    window.setStatusBarMessage("The draft is not open yet.", 3000);
    return false;
  }

  /** Read again whatever shows one of these subjects, and nothing else. */
  function refresh(changed: Subject[]): void {
    const touches = (...subjects: Subject[]) => subjects.some((subject) => changed.includes(subject));
    if (touches("settings")) {
      void setup.refresh();
    }
    if (touches("settings", "proposals", "notes")) {
      void queue.refresh();
    }
    if (touches("settings", "proposals", "notes", "feedback")) {
      diffs.refresh();
      void details.refresh();
    }
    if (touches("settings", "notes", "deliveries")) {
      void deliveryList.refresh();
    }
    if (touches("settings", "notes", "sources", "feedback")) {
      void doubtList.refresh();
    }
  }

  function followTab(): void {
    const shown = queue.get(proposalIn(activeUri()));
    void commands.executeCommand("setContext", "knowledgeSidecar.shown", shown && contextOf(shown));
    void details.refresh();
  }

  subscriptions.push(
    view.register(),
    diffs.register(() => refresh(["proposals"])),
    details.register(),
    deliveryList,
    doubtList,
    explanations.register(),
    history.register(),
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`knowledgeSidecar.${name}`, (...args) => reportingFailure(() => action(...args))),
    ),
    server.onDidChange(refresh),
    workspace.onDidChangeWorkspaceFolders(() => {
      server.owners.clear();
      setTimeout(() => refresh(EVERYTHING), 500); // the server must hear of it first
    }),
    queue.onDidChange(followTab),
    window.tabGroups.onDidChangeTabs(followTab),
    window.tabGroups.onDidChangeTabGroups(followTab),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(PATH_SETTING)) {
        void server.restart();
      }
    }),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}
