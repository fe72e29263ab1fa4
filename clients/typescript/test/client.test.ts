import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { CallTimeout, Client, InvalidParams, Refusal, ServerGone, type ClientOptions } from "../src";

const FACT = "The staging database is only reachable through the WireGuard tunnel wg-staging.";
const SCRATCH = realpathSync(mkdtempSync(join(tmpdir(), "sidecar-")));
after(() => rmSync(SCRATCH, { recursive: true }));

/** A client with a home and a bundle of its own. Only the cache is shared, as it takes a second to fill. */
function connect(t: TestContext, given: ClientOptions = {}): Client {
  const home = mkdtempSync(join(SCRATCH, "home-"));
  const [root, path] = [join(home, "work"), join(home, "main")];
  for (const folder of [root, path]) mkdirSync(folder);
  const client = new Client({
    root,
    options: { bundles: { main: { path } }, defaultBundle: "main", defaultWriteTarget: "main" },
    env: { PATH: process.env.PATH, HOME: home, XDG_CACHE_HOME: join(SCRATCH, "cache"), HF_HUB_OFFLINE: "1" },
    ...given,
  });
  t.after(() => client.close());
  return client;
}

/** A stand-in for the server: `index/sync` never ends, and the version counts the cancellations. */
const STALLING = [
  process.execPath,
  "-e",
  `const rpc = require(${JSON.stringify(require.resolve("vscode-jsonrpc/node"))});
   const peer = rpc.createMessageConnection(process.stdin, process.stdout);
   let cancelled = 0;
   peer.onRequest("initialize", () => ({}));
   peer.onRequest("sidecar/status", () => ({ version: String(cancelled) }));
   peer.onRequest("index/sync", (_, token) => new Promise(() => token.onCancellationRequested(() => cancelled++)));
   peer.listen();`,
];

test("a remembered note comes for a related prompt only, and once a session", async (t) => {
  const client = connect(t);
  const { ref } = await client.call("knowledge/remember", { text: FACT });
  const inject = async (prompt: string) =>
    (await client.call("context/inject", { prompt, sessionId: "chat" })).delivered.map((each) => each.ref);
  const related = "Why is the staging database not reachable without the WireGuard tunnel?";
  assert.deepEqual(await inject("Rename this variable."), []);
  assert.deepEqual(await inject(related), [ref]);
  assert.deepEqual(await inject(related), []);
});

test("a refusal has a kind and a hint", async (t) => {
  await assert.rejects(connect(t).call("knowledge/show", { ref: "memories/nothing" }), (error) => {
    assert.ok(error instanceof Refusal);
    assert.equal(error.kind, "not_found");
    assert.match(error.hint ?? "", /sidecar/);
    return true;
  });
});

test("the kinds of refusal are the server's", () => {
  const kinds = (file: string, list: RegExp) =>
    readFileSync(join(__dirname, "../..", file), "utf8").match(list)![0].match(/"\w+"/g);
  assert.deepEqual(kinds("src/errors.ts", /RefusalKind =[^;]+/), kinds("../../sidecar/errors.py", /Kind = [^\]]+/));
});

test("the compiler and the server both reject a wrong call", async (t) => {
  const client = connect(t);
  // @ts-expect-error: the query is required
  await assert.rejects(client.call("knowledge/search"), InvalidParams);
  // @ts-expect-error: the query is a string
  await assert.rejects(client.call("knowledge/search", { query: 1 }), InvalidParams);
  // @ts-expect-error: there is no such method
  await assert.rejects(client.call("knowledge/guess", {}), { name: "RpcError", code: -32601 });
});

test("a new proposal is announced", { timeout: 60_000 }, async (t) => {
  const client = connect(t);
  const announced = new Promise((resolve) => client.on("proposal/didChange", ({ pending }) => pending && resolve(pending)));
  await client.call("proposal/create", { kind: "create", ref: "memories/tunnel", content: FACT });
  assert.equal(await announced, 1);
});

test("a call given up before it was sent writes nothing", async (t) => {
  const client = connect(t);
  await assert.rejects(client.call("knowledge/remember", { text: FACT }, { timeoutMs: 1 }), CallTimeout);
  const signal = AbortSignal.abort();
  await assert.rejects(client.call("knowledge/remember", { text: FACT }, { signal }), { name: "AbortError" });
  await client.call("index/sync", {}, { timeoutMs: Infinity });
  assert.deepEqual((await client.call("knowledge/list")).notes, []);
});

test("a timeout and an abort each ask the server to cancel", async (t) => {
  const client = connect(t, { command: STALLING });
  const cancelled = async () => Number((await client.call("sidecar/status")).version);
  assert.equal(await cancelled(), 0);
  const controller = new AbortController();
  const aborted = assert.rejects(client.call("index/sync", {}, { signal: controller.signal }), { name: "AbortError" });
  await assert.rejects(client.call("index/sync", {}, { timeoutMs: 1000 }), CallTimeout);
  controller.abort();
  await aborted;
  assert.equal(await cancelled(), 2);
});

test("a crash fails the call under way, and the next call starts a new server", async (t) => {
  const client = connect(t);
  await client.call("sidecar/status");
  process.kill(client.pid!, "SIGKILL");
  await assert.rejects(client.call("sidecar/status"), { name: "ServerGone", message: /SIGKILL/ });
  assert.equal((await client.call("sidecar/status")).defaultBundle, "main");
});

test("a missing server is named, with what to do", async (t) => {
  const client = connect(t, { command: [join(SCRATCH, "absent")] });
  await assert.rejects(client.call("sidecar/status"), { name: "ServerGone", message: /absent.*Install knowledge-sidecar/ });
});

test("a server that fails to start is quoted", async (t) => {
  const client = connect(t, { command: ["sidecar", "serve", "--no-such-flag"] });
  await assert.rejects(client.call("sidecar/status"), { name: "ServerGone", message: /no-such-flag/ });
});

test("closing ends even a server that hangs, and starts no other", async (t) => {
  const client = connect(t, { command: ["sleep", "300"], timeoutMs: 10 });
  await assert.rejects(client.call("sidecar/status"), CallTimeout);
  const pid = client.pid!;
  await client.close();
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
  await assert.rejects(client.call("sidecar/status"), ServerGone);
});
