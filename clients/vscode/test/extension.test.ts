// One window serves all the tests, in order, since it takes longer to open than they take to run.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { Editor, PATIENCE_MS, program } from "./editor";

const note = (port: number, ...more: string[]) =>
  ["# Staging VPN", "", "Staging deploys need the WireGuard tunnel.", `It listens on UDP port ${port}.`, ...more, ""].join("\n");
const UPDATED = note(7412, "Start it with `wg-quick up wg-staging`.");
const LINK = "[click](command:workbench.action.closeWindow)";

const editor = new Editor();
const screenshots = mkdtempSync(join(tmpdir(), "sidecar-screenshots-"));
let page: Page;

const path = (name: string) => join(editor.workspace, "notes/memories", `${name}.md`);
const read = (name: string) => readFileSync(path(name), "utf8");
const propose = (kind: string, name: string, ...flags: string[]) =>
  editor.run("sidecar", "proposal", "create", kind, `memories/${name}`, ...flags);
const setServer = (to: string) => editor.write(".vscode/settings.json", JSON.stringify({ "knowledgeSidecar.serverPath": to }));

const find = (selector: string, hasText?: string | RegExp) => page.locator(selector, { hasText }).filter({ visible: true }).first();
const row = (name: string, state: string) => find(".sidebar .monaco-list-row", new RegExp(`memories/${name}\\s*${state}`));
/** Editors draw spaces as no-break spaces. */
const shows = (text: string, within = ".editor-instance") =>
  find(`${within} .view-lines`, new RegExp(text.replaceAll(" ", "\\s"))).waitFor();
const toast = (text: string | RegExp) => find(".notification-list-item", text);
const button = (label: string) => find(`.editor-actions [aria-label^="${label}"]`).click();
const count = (pending: number) => find(".activitybar .badge-content", new RegExp(`^${pending}$`)).waitFor();
const screenshot = (name: string) => page.screenshot({ path: join(screenshots, `${name.replace(/\W+/g, "-")}.png`) });

const details = (text: string | RegExp) =>
  page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("p", { hasText: text }).first();
const openViews = () => find('.activitybar .action-item:has(a[aria-label^="Knowledge Sidecar"])').click();
const header = (title: string) => find(".sidebar .pane-header", title).click();
const dialog = (label: string) => find(".monaco-dialog-box .monaco-button", new RegExp(`^${label}$`)).click();

async function eventually(check: () => boolean | Promise<boolean>): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS / 2; !(await check()); await page.waitForTimeout(100)) assert.ok(Date.now() < end, `${check}`);
}

/** Long enough after the last step for a person to have seen it, since a key is dropped while one is under way. */
async function press(...keys: string[]): Promise<void> {
  for (const key of keys) await page.waitForTimeout(500).then(() => page.keyboard.press(key));
}

/** A tooltip stays for as long as the pointer does, and can cover the next row. */
const pointAway = () => page.mouse.move(640, 0);

async function onRow(name: string, state: string, label: string): Promise<void> {
  await pointAway();
  await row(name, state).hover();
  await row(name, state).getByRole("button", { name: label }).click();
  await pointAway();
}

/** The palette closes when a proposal that was still opening takes the focus, so it is opened again if need be. */
async function command(title: string): Promise<void> {
  const entry = find(".quick-input-list .monaco-list-row", title);
  const briefly = { timeout: PATIENCE_MS / 10 };
  for (let triesLeft = 3; ; triesLeft--) {
    try {
      await page.keyboard.press("F1");
      await find(".quick-input-box input").fill(`>${title}`, briefly);
      await entry.waitFor(briefly);
      break;
    } catch (error) {
      if (!triesLeft) throw error;
    }
  }
  await entry.click();
}

async function answer(question: string, text: string): Promise<void> {
  await find(".quick-input-message", question).waitFor();
  await find(".quick-input-box input").fill(text);
  await page.keyboard.press("Enter");
}

async function openNote(query: string, title: string): Promise<void> {
  await command("Sidecar: Search Notes");
  await page.getByPlaceholder("Search notes").fill(query);
  await find(".quick-input-list .monaco-list-row", title).click();
  await shows(title);
}

function step(name: string, body: () => Promise<void>): void {
  test(name, async () => {
    try {
      await pointAway();
      await body();
    } catch (error) {
      // Later steps build on this one, and would each wait in vain for as long.
      page.setDefaultTimeout(PATIENCE_MS / 10);
      throw error;
    } finally {
      await screenshot(name);
    }
  });
}

before(async () => {
  editor.write("../.config/sidecar/config.toml", "semantic.enabled = false\n");
  editor.write(path("vpn"), note(51820));
  editor.write(path("old-tunnel"), "Connect the tunnel before a release.\n");
  editor.write(path("backups"), "# Nightly backups\n\nThe pgbackrest job runs at 02:00. See [[memories/nowhere]].\n");
  editor.write("server.sh", `#!/bin/sh\ntouch ran\nexec "${program("sidecar")}" "$@"\n`, 0o755);
  setServer("./server.sh");
  page = await editor.open();
  await openViews();
});

after(async () => {
  await editor.close();
  console.log(`Screenshots are in ${screenshots}`);
});

step("a workspace's own server runs only once the workspace is trusted", async () => {
  const ran = () => existsSync(join(editor.workspace, "ran"));
  await find(".sidebar", "starts once you trust").waitFor();
  assert.ok(!ran());
  await find(".sidebar .monaco-button", "Manage Workspace Trust").click();
  await find(".workspace-trust-editor .monaco-button", /^Trust/).click();
  await find(".sidebar", "No notes are set up").waitFor();
  assert.ok(ran());
  await command("View: Close All Editors");
});

step("Set Up runs init, which asks its questions in a terminal", async () => {
  await find(".sidebar .monaco-button", "Set Up").click();
  await find(".sidebar", "No proposals wait").waitFor();
  assert.ok(existsSync(join(editor.workspace, "sidecar.toml")));
  await find(".xterm-rows", /\[[yY]\/[nN]\]/).waitFor();
  await command("Terminal: Kill All Terminals");
});

step("a clone's notes wait for trust, which shows what it grants", async () => {
  editor.write("sidecar.toml", 'defaultBundle = "team"\n[bundles.team]\npath = "notes"\n');
  await editor.run("sidecar", "trust", "--revoke");
  await find(".sidebar .monaco-button", "Trust…").click();
  await find(".monaco-dialog-box", "(team) reach your agents' prompts").waitFor();
  await screenshot("what trust grants");
  await dialog("Trust");
  await find(".sidebar", "No proposals wait").waitFor();
  assert.equal(await toast("not trusted").count(), 0);
});

step("the view and its count follow another process's proposals", async () => {
  await propose("update", "vpn", "--content", UPDATED, "--reason", "The port moved", "--generator", "reflect");
  await row("vpn", "update").waitFor();
  await count(1);
  await propose("create", "flags", "--content", "Feature flags live in flags.yml.\n", "--reason", LINK);
  await propose("retire", "old-tunnel", "--successor-ref", "memories/backups", "--reason", "Covered elsewhere");
  await count(3);
  await find(".statusbar-item", "3 to review").waitFor();
});

step("a proposal opens side by side", async () => {
  await row("vpn", "update").click();
  await shows("port 51820", ".side-by-side .editor.original");
  await shows("port 7412", ".side-by-side .editor.modified");
  await find(".line-insert").waitFor();
  await details(/reason The port moved/).waitFor();
  await details(/from reflect/).waitFor();
  await details(/^impact/).waitFor();
});

step("accept changes the file, and revert restores it", async () => {
  await button("Accept Proposal");
  await row("vpn", "accepted").waitFor();
  assert.equal(read("vpn"), UPDATED);
  await count(2);
  await shows("Feature flags live"); // a click is dropped until the next proposal has opened
  await page.waitForTimeout(500);
  await onRow("vpn", "accepted", "Revert Proposal");
  await row("vpn", "reverted").waitFor();
  assert.equal(read("vpn"), note(51820));
});

step("a revert is undone from the row's context menu, and that by a key", async () => {
  await row("vpn", "reverted").click({ button: "right" });
  await find(".monaco-menu .action-item", "Undo Revert").hover();
  await press("Enter");
  await row("vpn", "accepted").waitFor();
  assert.equal(read("vpn"), UPDATED);
  await press("u");
  await row("vpn", "reverted").waitFor();
});

step("a retirement shows its verdict and its successor, never a blank file", async () => {
  await row("old-tunnel", "retire").click();
  await shows("verdict:");
  await shows("archived");
  await find(".tab", "Successor backups").waitFor();
  await shows("Nightly backups");
  assert.equal(await page.locator(".monaco-diff-editor").filter({ visible: true }).count(), 0);
});

step("reject asks a reason, and reopen brings the proposal back", async () => {
  await onRow("old-tunnel", "retire", "Reject Proposal");
  await answer("Why reject", "Still needed");
  await row("old-tunnel", "rejected").waitFor();
  assert.match(await editor.run("sidecar", "proposal", "list", "--status", "rejected", "--format", "json"), /Still needed/);
  await onRow("old-tunnel", "rejected", "Reopen Proposal");
  await row("old-tunnel", "retire").waitFor();
});

step("a reason stays text in its tooltip", async () => {
  await row("flags", "create").getByText("memories/flags").hover();
  await find(".monaco-hover", LINK).waitFor();
});

step("a draft has completion, outlasts a reload, and is what an accept writes", async () => {
  await onRow("flags", "create", "Edit, Then Accept");
  await find(".editor.modified .view-lines", /Feature\sflags/).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.type("Ask first. [[Staging", { delay: 60 });
  await find(".suggest-widget .monaco-list-row", "memories/vpn").waitFor();
  await press("Enter", "Control+s");
  await row("flags", "draft").waitFor();
  await Promise.all([page.waitForEvent("load"), command("Developer: Reload Window")]);
  await row("flags", "draft").click();
  await shows("Ask first", ".editor.modified");
  await onRow("flags", "draft", "Accept Proposal");
  await row("flags", "accepted").waitFor();
  assert.match(read("flags"), /flags\.yml\.\nAsk first\. \[\[memories\/vpn/);
});

step("an explanation says what is delivered and by which rule", async () => {
  await command("Sidecar: Explain What a Prompt Would Inject");
  await answer("A prompt", "Why do staging deploys need the WireGuard tunnel?");
  await shows("Delivered: team//memories/vpn");
  await shows("rule: ");
});

step("a note found by search opens with the server's diagnostics", async () => {
  await openNote("pgbackrest", "Nightly backups");
  await find(".squiggly-warning, .squiggly-error").waitFor();
});

step("a past session is found once history is on, and opens as a record that cannot be edited", async () => {
  const message = { role: "user", content: "Why did we choose the heron scheduler?" };
  const turn = { type: "user", sessionId: "s1", uuid: "u1", cwd: editor.workspace, timestamp: new Date().toISOString(), message };
  editor.write("../logs/s1.jsonl", `${JSON.stringify(turn)}\n`);
  await editor.run("sidecar", "history", "sync", join(editor.home, "logs"));
  await command("Sidecar: Search Notes");
  await page.getByPlaceholder("Search notes").fill("heron scheduler");
  await find(".quick-input-list .monaco-list-row", "past session").click();
  await shows("Why did we choose the heron scheduler");
  await page.keyboard.type("x");
  await find(".monaco-editor-overlaymessage", /read-only/).waitFor();
  await command("View: Close All Editors");
});

step("a lens opens the native diff", async () => {
  await propose("update", "vpn", "--content", note(9000));
  await openNote("WireGuard", "Staging VPN");
  await find(".codelens-decoration a", /diff/i).click();
  await shows("port 9000", ".editor.modified");
});

step("accepting over unsaved edits is refused with the reason", async () => {
  await command("View: Close All Editors");
  await openNote("WireGuard", "Staging VPN");
  await page.keyboard.insertText("Draft ");
  await find(".tab.dirty").waitFor();
  await onRow("vpn", "update", "Accept Proposal");
  await toast(/unsaved edits.*Save/).waitFor();
  assert.equal(read("vpn"), note(51820));
});

step("a note that changes outside shows as stale, and a draft can still replace it", async () => {
  await command("File: Revert File");
  await command("View: Close All Editors");
  await command("Notifications: Clear All Notifications");
  await onRow("vpn", "update", "Edit, Then Accept");
  await find(".editor.modified .view-lines", /9000/).click();
  await press("Control+End");
  await page.keyboard.insertText("Mine.");
  await press("Control+s");
  await row("vpn", "draft").waitFor();
  editor.write(path("vpn"), note(1194));
  await row("vpn", "stale").waitFor();
  await shows("port 1194", ".editor.original");
  await screenshot("a stale draft");
  await press("Control+Enter");
  await dialog("Replace It");
  await eventually(() => read("vpn") === `${note(9000)}Mine.`);
});

step("a queue is cleared with one key each, and the next diff opens by itself", async () => {
  await editor.run("sidecar", "proposal", "reject", "memories/old-tunnel", "--reason", "No");
  const names = ["k0", "k1", "k2", "k3", "k4", "k5"];
  for (const name of names) await propose("create", name, "--content", `Fact\u200b ${name}.\n`);
  await count(6);
  await command("Sidecar: Review Proposals");
  await shows("Fact<U.200B> k0");
  await details(/invisible It holds/).waitFor();
  for (const [keys, next] of [[["a"], "k1"], [["s"], "k2"], [["r", "Enter"], "k3"], [["u"], "k2"], [["a"], "k3"], [["ArrowDown"], "k4"]] as const) {
    await press(...keys);
    await shows(next, ".editor.modified");
  }
  await screenshot("review by keyboard");
  await command("Sidecar: Accept Proposal");
  await shows("k5", ".editor.modified");
  assert.deepEqual(names.filter((name) => existsSync(path(name))), ["k0", "k2", "k4"]);
  await press("Shift+ArrowUp", "Shift+ArrowUp", "a");
  await eventually(() => names.every((name) => existsSync(path(name))));
  await press("Shift", "u");
  await count(3);
  await find(".editor.modified .view-lines", /k[135]/).waitFor();
  await page.waitForTimeout(1000); // the restored proposal takes the focus as it opens
});

step("F2 on a link renames the note, and its links follow", async () => {
  await command("View: Close All Editors");
  editor.write(path("links"), "[[backups]]\n\n# Wombat links\n\nSee [the job](backups.md).\n");
  await editor.run("sidecar", "feedback", "memories/backups", "negative", "--reason", "It runs at 03:00");
  await openNote("wombat", "Wombat links");
  await press("Control+Home", "ArrowRight", "ArrowRight", "ArrowRight", "F2");
  await find(".rename-box input").fill("nightly");
  await press("Enter");
  await eventually(() => existsSync(path("nightly")) && /\[\[nightly]][^]*\(nightly\.md\)/.test(read("links")));
});

step("renaming the file does the same", async () => {
  await openNote("pgbackrest", "Nightly backups");
  await command("File: Reveal Active File in Explorer View");
  await press("F2");
  await find(".explorer-folders-view input").fill("dumps.md");
  await press("Enter");
  await dialog("OK");
  await find(".tab.dirty", "links.md").click();
  await press("Control+s");
  await eventually(() => /\[\[dumps]][^]*\(dumps\.md\)/.test(read("links")));
});

step("a delivered note is marked wrong in one step, and is then listed as disputed", async () => {
  await command("View: Close All Editors");
  await openViews();
  for (const title of ["Review", "Details", "Delivered", "Stale and Disputed"]) await header(title);
  await row("dumps", "disputed: It runs at 03:00").waitFor();
  await editor.run("sidecar", "inject", "Why do staging deploys need the WireGuard tunnel?");
  await onRow("vpn", ".* · .*wireguard", "Mark as Not Relevant");
  await toast("less likely").waitFor();
  await onRow("vpn", ".* · .*wireguard", "Mark as Wrong");
  await answer("What is wrong", "The port moved");
  await row("vpn", "disputed: The port moved").click();
  await shows("Staging VPN");
  await screenshot("deliveries and doubts");
  await onRow("dumps", "disputed", "Forget Note");
  await toast("is archived").getByRole("button", { name: "Undo" }).click();
  await eventually(() => existsSync(path("dumps")));
  for (const title of ["Delivered", "Stale and Disputed", "Review"]) await header(title);
});

step("a source's lens updates when it is saved", async () => {
  editor.write("port.txt", "7411\n");
  await editor.run("sidecar", "remember", "The gateway has a port", "--source", "port.txt");
  await press("F1");
  await find(".quick-input-box input").fill("port.txt");
  await find(".quick-input-list .monaco-list-row", "port.txt").click();
  await find(".codelens-decoration a", "Note:").waitFor();
  await press("x", "Control+s");
  await find(".codelens-decoration a", /out\sof\sdate/).waitFor();
});

step("a program that exits at start is quoted", async () => {
  await command("Notifications: Clear All Notifications");
  editor.write("broken.sh", "#!/bin/sh\necho 'No module named tantivy' >&2\nexit 1\n", 0o755);
  setServer("./broken.sh");
  await toast("No module named tantivy").waitFor();
  assert.equal(await page.locator(".notification-list-item").count(), 1);
});

step("a missing server is named in plain text, and a mended setting starts it", async () => {
  setServer(LINK);
  await toast("cannot find its server").waitFor();
  assert.equal(await toast("cannot find its server").locator(".notification-list-item-message a").count(), 0);
  await find(".sidebar", "The server is not running").waitFor();
  setServer("sidecar");
  await row("k1", "create").waitFor();
});

step("a second folder's proposals are listed and accepted too", async () => {
  rmSync(join(editor.workspace, ".vscode"), { recursive: true });
  editor.write("../other/sidecar.toml", '[bundles.project]\npath = "kb"\n');
  editor.write("../both.code-workspace", JSON.stringify({ folders: [{ path: "shop" }, { path: "other" }] }));
  await editor.run("sh", "-c", "cd ../other && sidecar trust --yes && sidecar proposal create create project//memories/far --content Far.");
  await page.goto(`${page.url().split("?")[0]}?workspace=${encodeURIComponent(join(editor.home, "both.code-workspace"))}`);
  await openViews();
  await find(".sidebar .monaco-button", "Manage Workspace Trust").click();
  await find(".workspace-trust-editor .monaco-button", /^Trust/).click();
  await count(4);
  await command("View: Close All Editors");
  await onRow("far", "create", "Accept Proposal");
  await eventually(() => existsSync(join(editor.home, "other/kb/memories/far.md")));
});
