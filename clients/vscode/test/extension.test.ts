// One window serves all the tests, in order, since it takes longer to open than they take to run.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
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

/** A tooltip stays for as long as the pointer does, and can cover the next row. */
const pointAway = () => page.mouse.move(640, 0);

async function onRow(name: string, state: string, label: string): Promise<void> {
  await pointAway();
  await row(name, state).hover();
  await row(name, state).getByRole("button", { name: label }).click();
  await pointAway();
}

async function command(title: string): Promise<void> {
  await page.keyboard.press("F1");
  await find(".quick-input-box input").fill(`>${title}`);
  await find(".quick-input-list .monaco-list-row", title).click();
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
  editor.write("../.config/sidecar/config.toml", 'defaultBundle = "team"\n[bundles.team]\npath = "~/shop/notes"\n');
  editor.write(path("vpn"), note(51820));
  editor.write(path("old-tunnel"), "Connect the tunnel before a release.\n");
  editor.write(path("backups"), "# Nightly backups\n\nThe pgbackrest job runs at 02:00. See [[memories/nowhere]].\n");
  editor.write("server.sh", `#!/bin/sh\ntouch ran\nexec "${program("sidecar")}" "$@"\n`, 0o755);
  setServer("./server.sh");
  page = await editor.open();
  await find('.activitybar a[aria-label^="Knowledge Sidecar"]').click();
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
  await find(".sidebar", "No proposals wait").waitFor();
  assert.ok(ran());
  await command("View: Close All Editors");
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
});

step("accept changes the file, and revert restores it", async () => {
  await button("Accept Proposal");
  await row("vpn", "accepted").waitFor();
  assert.equal(read("vpn"), UPDATED);
  await count(2);
  await onRow("vpn", "accepted", "Revert Proposal");
  await row("vpn", "reverted").waitFor();
  assert.equal(read("vpn"), note(51820));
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

step("an edited proposal is accepted as edited", async () => {
  await onRow("flags", "create", "Edit, Then Accept");
  await find(".editor.modified .view-lines", /Feature\sflags/).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText("Ask first.");
  await find(".tab.dirty").waitFor();
  await button("Accept Proposal");
  await row("flags", "accepted").waitFor();
  assert.match(read("flags"), /flags\.yml\.\nAsk first\./);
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

step("a missing server is named in plain text, and a mended setting starts it", async () => {
  setServer(LINK);
  await toast("cannot find its server").waitFor();
  assert.equal(await toast("cannot find its server").locator(".notification-list-item-message a").count(), 0);
  await find(".sidebar", "The server is not running").waitFor();
  setServer("sidecar");
  await row("vpn", "update").waitFor();
});
