// Takes the manual's picture of a review, from the real editor and server. `npm run picture` runs it.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { Editor } from "./editor";

const SIZE = { width: 1280, height: 720 };
const SIDE_BAR_WIDTH = 440;

const vpnNote = (...ending: string[]) => ["# Staging VPN", "", "Staging deploys need the WireGuard tunnel.", ...ending, ""].join("\n");

const editor = new Editor();
const sidecar = (...args: string[]) => editor.run("sidecar", ...args);

/** A project in which two notes have reached an agent, and three proposals wait. */
async function makeProject(): Promise<void> {
  editor.write("../.config/sidecar/config.toml", "semantic.enabled = false\n");
  editor.write("sidecar.toml", 'defaultBundle = "project"\n[bundles.project]\npath = "knowledge-base"\n');
  editor.write("knowledge-base/staging-vpn.md", vpnNote("It listens on UDP port 51820."));
  editor.write("knowledge-base/old-tunnel.md", "Open the SSH tunnel before a release.\n");
  await sidecar("trust", "--yes");
  await sidecar("remember", "Use pnpm here, never npm.", "--name", "use-pnpm", "--command", "npm install", "--guard", "deny");
  await sidecar("inject", "Why do staging deploys need the WireGuard tunnel?");
  const call = { name: "shell", command: "npm install zod" };
  await sidecar("hook", "run", "tool.pre", "--session-id", "monday", "--tool", JSON.stringify(call));

  const updated = vpnNote("It listens on UDP port 7412.", "Start it with `wg-quick up staging`.");
  await sidecar("propose", updated, "--ref", "staging-vpn", "--reason", "The deploy failed on the old port.");
  await sidecar("propose", "Feature flags live in flags.yml.", "--ref", "feature-flags");
  await sidecar("propose", "--ref", "old-tunnel", "--retire", "--successor-ref", "staging-vpn");
}

async function openReview(page: Page): Promise<void> {
  const find = (selector: string, hasText?: string | RegExp) => page.locator(selector, { hasText }).filter({ visible: true }).first();
  await find('.activitybar a[aria-label^="Knowledge Sidecar"]').click();
  await find(".sidebar .monaco-button", "Manage Workspace Trust").click();
  await find(".workspace-trust-editor .monaco-button", /^Trust/).click();
  await find(".sidebar .monaco-list-row", "staging-vpn").waitFor();
  await page.keyboard.press("F1");
  await find(".quick-input-box input").fill(">View: Close All Editors");
  await find(".quick-input-list .monaco-list-row", "View: Close All Editors").click();

  const sideBar = (await find(".part.sidebar").boundingBox())!;
  await page.mouse.move(sideBar.x + sideBar.width, SIZE.height / 2);
  await page.mouse.down();
  await page.mouse.move(sideBar.x + SIDE_BAR_WIDTH, SIZE.height / 2);
  await page.mouse.up();

  await find(".sidebar .pane-header .title", "Delivered").click();
  await find(".sidebar .monaco-list-row", "guard: deny").waitFor();
  await find(".sidebar .monaco-list-row", /staging-vpn.* · update/).click();
  await find(".line-insert").waitFor();
  const details = page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("body", { hasText: "impact" });
  const words = (await details.innerText()) + (await page.locator("body").innerText());
  assert.ok(!words.includes(editor.home), "The picture would show a path of this machine.");
  await page.mouse.move(SIZE.width / 2, 0);
}

async function main(file: string): Promise<void> {
  try {
    await makeProject();
    const page = await editor.open();
    await page.setViewportSize(SIZE);
    await openReview(page);
    await page.screenshot({ path: file, animations: "disabled" });
  } finally {
    await editor.close();
  }
}

void main(process.argv[2]);
