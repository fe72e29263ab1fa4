// The server's process, and typed calls to it.

import { homedir } from "node:os";
import { commands, EventEmitter, window, workspace } from "vscode";
import {
  ExecuteCommandRequest,
  LanguageClient,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
  State,
  type Middleware,
} from "vscode-languageclient/node";
import type { Methods, Notifications } from "../../typescript/src/protocol";
import { described, tell } from "./messages";
import { findProgram } from "./program";

export const PATH_SETTING = "knowledgeSidecar.serverPath";
const NAME = "Knowledge Sidecar";
const QUEUE_CHANGED: keyof Notifications = "proposal/didChange";

export class Server {
  private readonly changed = new EventEmitter<void>();
  /** The queue has changed, or the server has come or gone. */
  readonly onDidChange = this.changed.event;
  private readonly output = window.createOutputChannel(NAME);
  private client?: LanguageClient;
  private settled = Promise.resolve();

  constructor(private readonly middleware: Middleware) {}

  get running(): boolean {
    return this.client?.state === State.Running;
  }

  async call<M extends keyof Methods>(method: M, params: Methods[M]["params"]): Promise<Methods[M]["result"]> {
    return (await this.connected()).sendRequest(method, params);
  }

  async execute(command: string, args: unknown[]): Promise<unknown> {
    return (await this.connected()).sendRequest(ExecuteCommandRequest.type, { command, arguments: args });
  }

  /** Restarts take turns, since two clients cannot both register the server's commands. */
  restart(): Promise<void> {
    return (this.settled = this.stop().then(() => this.start()));
  }

  async stop(): Promise<void> {
    await this.settled;
    const client = this.client;
    this.client = undefined;
    // A client whose server has crashed or never started refuses to stop, and has nothing left to stop.
    await client?.dispose().catch(() => undefined);
  }

  private async connected(): Promise<LanguageClient> {
    await this.settled;
    if (this.client && this.running) return this.client;
    if (!workspace.isTrusted) throw new Error(`${NAME} starts once you trust this workspace.`);
    throw new Error(`${NAME} is not running. Check the setting ${PATH_SETTING}, or run "Sidecar: Restart Server".`);
  }

  private async start(): Promise<void> {
    if (workspace.isTrusted) await this.launch();
    this.announce();
  }

  private async launch(): Promise<void> {
    const setting = workspace.getConfiguration().get<string>(PATH_SETTING) || "sidecar";
    const cwd = workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
    const command = findProgram(setting, cwd);
    if (!command) return void this.offerSetting(`${NAME} cannot find its server, "${setting}". Install it, or set its path.`);
    this.client = this.clientFor(command, cwd);
    try {
      await this.client.start();
    } catch (error) {
      void this.offerSetting(`${NAME} could not start "${command}": ${described(error)}`);
    }
  }

  private clientFor(command: string, cwd: string): LanguageClient {
    const client = new LanguageClient(
      "knowledgeSidecar",
      NAME,
      { command, args: ["serve"], options: { cwd } },
      {
        // Source files get lenses too, and only the server knows which files are notes.
        documentSelector: [{ scheme: "file" }],
        middleware: this.middleware,
        outputChannel: this.output,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    client.onDidChangeState(({ newState }) => newState !== State.Starting && this.announce());
    client.onNotification(QUEUE_CHANGED, () => this.changed.fire());
    // The library's own handlers would make links of a note's words.
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => void tell(type, message));
    client.onRequest(ShowMessageRequest.type, async ({ type, message, actions = [] }) => {
      const chosen = await tell(type, message, ...actions.map(({ title }) => title));
      return actions.find(({ title }) => title === chosen) ?? null;
    });
    return client;
  }

  private announce(): void {
    const state = this.running ? "running" : workspace.isTrusted ? "stopped" : "untrusted";
    void commands.executeCommand("setContext", "knowledgeSidecar.state", state);
    this.changed.fire();
  }

  private async offerSetting(message: string): Promise<void> {
    if (await tell(MessageType.Error, message, "Open Settings")) {
      await commands.executeCommand("workbench.action.openSettings", PATH_SETTING);
    }
  }
}
