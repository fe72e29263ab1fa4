import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import * as rpc from "vscode-jsonrpc/node";
import { fromWire, ServerGone } from "./errors";

const EXIT_WAIT_MS = 3000; // the server promises 2 s
const LAST_WORDS = 2000; // characters of stderr to quote when the server ends

/** vscode-jsonrpc turns a failed write into an unhandled rejection. The end of the process reports it instead. */
class QuietWriter extends rpc.StreamMessageWriter {
  override write(message: rpc.Message): Promise<void> {
    return super.write(message).catch(() => {});
  }
}

/** One server process and the JSON-RPC conversation with it. */
export class ServerProcess {
  readonly connection: rpc.MessageConnection;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #ended: Promise<ServerGone>;
  #gone = false;

  constructor([program, ...args]: readonly string[], cwd: string, env?: NodeJS.ProcessEnv) {
    const child = spawn(program, args, { cwd, env, windowsHide: true });
    this.#child = child;
    const reader = new rpc.StreamMessageReader(child.stdout);
    reader.partialMessageTimeout = 0; // its timer would hold Node open for good after a frame that is cut short
    this.connection = rpc.createMessageConnection(reader, new QuietWriter(child.stdin));
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text) => {
      stderr = (stderr + text).slice(-LAST_WORDS);
    });
    this.#ended = new Promise<string>((resolve) => {
      child.on("error", ({ message }) =>
        resolve(`Could not start ${program} in ${cwd}: ${message}. Install knowledge-sidecar, or pass \`command\`.`),
      );
      child.on("close", (status, signal) =>
        resolve(`The server exited with ${signal ?? `status ${status}`}.\n${stderr}`),
      );
    }).then((epitaph) => {
      this.#gone = true;
      this.connection.dispose();
      return new ServerGone(epitaph.trim());
    });
    this.connection.listen();
  }

  get pid(): number | undefined {
    return this.#gone ? undefined : this.#child.pid;
  }

  async request(method: string, params: object, token = rpc.CancellationToken.None): Promise<unknown> {
    try {
      return await this.connection.sendRequest(method, params, token);
    } catch (error) {
      if (this.#gone || error instanceof rpc.ConnectionError) throw await this.#ended;
      throw error instanceof rpc.ResponseError ? fromWire(error) : error;
    }
  }

  /** Resolves once the process has ended, by force if it hangs. */
  async stop(): Promise<void> {
    const force = setTimeout(() => {
      this.#child.kill("SIGKILL");
      // A wrapper's own child may still hold the pipes.
      this.#child.stdout.destroy();
      this.#child.stderr.destroy();
    }, EXIT_WAIT_MS);
    this.#child.stdin.end();
    await this.#ended;
    clearTimeout(force);
  }
}
