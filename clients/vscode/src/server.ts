// The server's process, and typed calls to it.

import { execFile, spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { homedir } from "node:os";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import {
  commands,
  EventEmitter,
  window,
  workspace,
  type CancellationToken,
  type Position,
  type Range,
  type TextDocument,
} from "vscode";
import {
  CloseAction,
  ExecuteCommandRequest,
  LanguageClient,
  MessageType,
  PrepareRenameRequest,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
  State,
  type InitializeParams,
  type Middleware,
} from "vscode-languageclient/node";
import type { Methods, StateChanged } from "../../typescript/src/protocol";
import { allFolders, type Folder } from "./folders";
import { described, isRefusal, tell } from "./messages";
import { findProgram } from "./program";
import { DRAFT } from "./uris";

export const PATH_SETTING = "knowledgeSidecar.serverPath";
const NAME = "Knowledge Sidecar";
const MOST_STDERR_CHARS = 4000;
const MOST_STDERR_LINES = 3;

/** Something that a view shows, and that can change. */
export type Subject = StateChanged["changed"][number] | "proposals";
/** Every view rests on the settings. */
export const EVERYTHING: Subject[] = ["settings"];

type Params<M extends keyof Methods> = Methods[M]["params"];
type Result<M extends keyof Methods> = Promise<Methods[M]["result"]>;

class Client extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { sidecarViews: true };
  }

  /** Of a failed start the library knows only symptoms, such as EPIPE. Those go to the output alone. */
  override error(message: string, data?: unknown, notify?: boolean | "force"): void {
    super.error(message, data, this.state === State.Running && notify);
  }
}

/** When a process has ended, report the last lines of its stderr, or else its exit status. */
function onceEnded(child: ChildProcessWithoutNullStreams, report: (lastWords: string) => void): void {
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr = (stderr + chunk).slice(-MOST_STDERR_CHARS);
  });
  child.on("error", (error) => {
    stderr += error.message;
  });
  child.on("close", (status) => {
    const lastLines = stderr.trim().split("\n").slice(-MOST_STDERR_LINES);
    report(lastLines.join("\n") || `It exited with status ${status}.`);
  });
}

export class Server {
  private readonly changed = new EventEmitter<Subject[]>();
  /** Says what has changed. When the server comes or goes, everything has. */
  readonly onDidChange = this.changed.event;
  readonly output = window.createOutputChannel(NAME);
  /** The path of the program that was last started. */
  program = "sidecar";
  /** The folder in which each proposal was found. */
  readonly owners = new Map<string, Folder>();
  private client?: Client;
  private settled = Promise.resolve();
  /** What the newest client's first process wrote to stderr, once it has ended. */
  private lastWords = Promise.resolve("");

  constructor(private readonly middleware: Middleware) {}

  get running(): boolean {
    return this.client?.state === State.Running;
  }

  /** Throws an error that says why the server is not running, if it is not. */
  async requireRunning(): Promise<void> {
    await this.connected();
  }

  async call<M extends keyof Methods>(
    method: M,
    params: Params<M>,
    folder?: Folder,
    token?: CancellationToken,
  ): Result<M> {
    const client = await this.connected();
    const all = { ...params, workspaceFolder: folder };
    return token ? client.sendRequest(method, all, token) : client.sendRequest(method, all);
  }

  /** A call about one proposal, in whichever folder has it. */
  async about<M extends keyof Methods>(
    method: M,
    params: Params<M> & { id: string },
    token?: CancellationToken,
  ): Result<M> {
    const folders = this.owners.has(params.id) ? [this.owners.get(params.id)] : allFolders();
    for (const folder of folders.slice(0, -1)) {
      try {
        return await this.call(method, params, folder, token);
      } catch (error) {
        if (!(isRefusal(error) && error.data?.kind === "not_found")) {
          throw error;
        }
      }
    }
    return this.call(method, params, folders.at(-1), token);
  }

  /** What each folder lists, with that folder. Folders share the user's own bundles, so `key` tells repeats. */
  async gather<T>(
    list: (folder: Folder) => Promise<T[]>,
    key: (item: T) => string,
  ): Promise<(T & { folder: Folder })[]> {
    const found = new Map<string, T & { folder: Folder }>();
    for (const folder of allFolders()) {
      for (const item of await list(folder)) {
        if (!found.has(key(item))) {
          found.set(key(item), { ...item, folder });
        }
      }
    }
    return [...found.values()];
  }

  async execute(command: string, args: unknown[]): Promise<unknown> {
    return (await this.connected()).sendRequest(ExecuteCommandRequest.type, { command, arguments: args });
  }

  /** The link at a place and its note's name, or nothing where there is no link to a note. */
  async prepareRename(
    document: TextDocument,
    at: Position,
  ): Promise<{ range: Range; placeholder: string } | undefined> {
    const client = await this.connected();
    const place = client.code2ProtocolConverter.asTextDocumentPositionParams(document, at);
    const found = await client.sendRequest(PrepareRenameRequest.type, place);
    if (!found || !("placeholder" in found)) {
      return undefined;
    }
    return { ...found, range: client.protocol2CodeConverter.asRange(found.range) };
  }

  /** Run one of the program's commands, for what no method may do. */
  async run(args: string[], cwd: string): Promise<void> {
    await promisify(execFile)(this.program, args, { cwd }).catch((error) => {
      throw new Error(error.stderr || described(error));
    });
  }

  /** Restarts take turns, since two clients cannot both register the server's commands. */
  restart(): Promise<void> {
    this.settled = this.stop().then(() => this.start());
    return this.settled;
  }

  async stop(): Promise<void> {
    await this.settled;
    await this.dropClient();
  }

  private async dropClient(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // A client whose server has crashed or never started refuses to stop, and has nothing left to stop.
    await client?.dispose().catch(() => undefined);
  }

  private async connected(): Promise<LanguageClient> {
    await this.settled;
    if (this.client && this.running) {
      return this.client;
    }
    if (!workspace.isTrusted) {
      throw new Error("The server starts once you trust this workspace.");
    }
    throw new Error(`The server is not running. Check the setting ${PATH_SETTING}, or run "Sidecar: Restart Server".`);
  }

  private async start(): Promise<void> {
    if (workspace.isTrusted) {
      await this.launch();
    }
    this.announce();
  }

  private async launch(): Promise<void> {
    const setting = workspace.getConfiguration().get<string>(PATH_SETTING) || "sidecar";
    const cwd = workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
    const command = findProgram(setting, cwd);
    if (!command) {
      void this.offerSetting(`${NAME} cannot find its server, "${setting}". Install it, or set its path.`);
      return;
    }
    this.program = command;
    this.client = this.clientFor(command, cwd);
    const starting = this.client.start();
    // When the program has gone, the library may wait for ever, or even report success.
    const failure = await Promise.race([starting.then(() => "It closed the connection.", described), this.lastWords]);
    if (this.running) {
      return;
    }
    const cause = (await Promise.race([this.lastWords, pause(1000)])) || failure;
    await this.dropClient();
    void this.offerSetting(`${NAME} could not start "${command}": ${cause}`);
  }

  private clientFor(command: string, cwd: string): Client {
    let hasRun = false;
    let ended: (words: string) => void;
    this.lastWords = new Promise((resolve) => {
      ended = resolve;
    });
    const startProcess = async () => {
      const child = spawn(command, ["serve"], { cwd });
      onceEnded(child, ended);
      return child;
    };
    const client: Client = new Client("knowledgeSidecar", NAME, startProcess, {
      // Source files get lenses too, and only the server knows which files are notes.
      documentSelector: [{ scheme: "file" }, { scheme: DRAFT }],
      middleware: this.middleware,
      outputChannel: this.output,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: (...args) => usual.error(...args),
        closed: () => (hasRun ? usual.closed() : { action: CloseAction.DoNotRestart, handled: true }),
      },
    });
    const usual = client.createDefaultErrorHandler();
    client.onDidChangeState(({ newState }) => {
      hasRun ||= newState === State.Running;
      if (newState !== State.Starting) {
        this.announce();
      }
    });
    client.onNotification("proposal/didChange", () => this.changed.fire(["proposals"]));
    // An older server does not say what has changed.
    client.onNotification("sidecar/didChange", ({ changed }: StateChanged) => this.changed.fire(changed ?? EVERYTHING));
    // The library's own handlers would make links of a note's words.
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => void tell(type, message, "Dismiss"));
    client.onRequest(ShowMessageRequest.type, async ({ type, message, actions = [] }) => {
      const chosen = await tell(type, message, ...actions.map(({ title }) => title));
      return actions.find(({ title }) => title === chosen) ?? null;
    });
    return client;
  }

  private announce(): void {
    const idleState = workspace.isTrusted ? "stopped" : "untrusted";
    const state = this.running ? "running" : idleState;
    void commands.executeCommand("setContext", "knowledgeSidecar.state", state);
    this.changed.fire(EVERYTHING);
  }

  private async offerSetting(message: string): Promise<void> {
    this.output.appendLine(message);
    if (await tell(MessageType.Error, message, "Open Settings")) {
      await commands.executeCommand("workbench.action.openSettings", PATH_SETTING);
    }
  }
}
