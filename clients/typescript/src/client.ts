import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { CancellationTokenSource } from "vscode-jsonrpc/node";
import { CallTimeout, ServerGone } from "./errors";
import { ServerProcess } from "./process";
import type { Methods, Notifications } from "./protocol";

const LONGEST_TIMER_MS = 2 ** 31 - 1; // Node fires a longer one at once

export interface ClientOptions {
  /** The workspace; by default the working directory. */
  root?: string;
  /** Settings, which override the settings files. */
  options?: Record<string, unknown>;
  /** By default `sidecar serve --stdio`. */
  command?: readonly string[];
  env?: NodeJS.ProcessEnv;
  /** For calls that name none: 30,000 by default, `Infinity` for no limit. */
  timeoutMs?: number;
}

export interface CallOptions {
  /** Includes starting the server. */
  timeoutMs?: number;
  /** Aborting asks the server to cancel, and rejects the call with the signal's reason. */
  signal?: AbortSignal;
}

type Arguments<Params> = {} extends Params ? [params?: Params, how?: CallOptions] : [params: Params, how?: CallOptions];

/**
 * A connection to `sidecar serve`. The server starts at the first call, and again at the first call after a crash.
 * A call that was cut off is never sent again, as it may have written.
 */
export class Client {
  readonly #given: ClientOptions;
  readonly #root: string;
  readonly #listeners = new Set<{ method: string; listener: (params: never) => void }>();
  #current?: { server: ServerProcess; ready: Promise<void> };
  #closed = false;

  constructor(given: ClientOptions = {}) {
    this.#given = given;
    this.#root = resolve(given.root ?? ".");
  }

  /** The server's process id, while one is running. */
  get pid(): number | undefined {
    return this.#current?.server.pid;
  }

  async call<M extends keyof Methods>(
    method: M,
    ...[params, how]: Arguments<Methods[M]["params"]>
  ): Promise<Methods[M]["result"]> {
    const { signal, timeoutMs = this.#given.timeoutMs ?? 30_000 } = how ?? {};
    signal?.throwIfAborted();
    if (this.#closed) throw new ServerGone("The client is closed.");
    if (this.#current?.server.pid === undefined) this.#current = this.#start();
    const { server, ready } = this.#current;
    const source = new CancellationTokenSource();
    const { token } = source;

    let giveUp: (reason: unknown) => void;
    const givenUp = new Promise<never>((_, reject) => {
      giveUp = (reason) => {
        reject(reason);
        source.cancel();
      };
    });
    const abort = () => giveUp(signal?.reason);
    const expire = () => giveUp(new CallTimeout(`The server did not answer ${method} in time.`));
    const timer = setTimeout(expire, Math.min(timeoutMs, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", abort);
    try {
      await Promise.race([givenUp, ready]);
      return (await Promise.race([givenUp, server.request(method, params ?? {}, token)])) as Methods[M]["result"];
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  /** Listens to this server and to any that replaces it. Returns a function that stops listening. */
  on<N extends keyof Notifications>(method: N, listener: (params: Notifications[N]["params"]) => void): () => void {
    const entry = { method, listener };
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  /** Stops the server, by force if it hangs. Until then it keeps Node running. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#current?.server.stop();
  }

  #start() {
    const { command = ["sidecar", "serve", "--stdio"], env, options } = this.#given;
    const server = new ServerProcess(command, this.#root, env);
    server.connection.onNotification((method: string, params: unknown) => {
      for (const entry of this.#listeners) if (entry.method === method) entry.listener(params as never);
    });
    const ready = server
      .request("initialize", {
        processId: process.pid,
        rootUri: pathToFileURL(this.#root).href,
        capabilities: {},
        initializationOptions: options,
      })
      .then(() => server.connection.sendNotification("initialized", {}));
    return { server, ready };
  }
}
