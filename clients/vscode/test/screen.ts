// The window that the tests share, and the ways in which a person reads and works it.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { errors, type Page } from "playwright-core";
import { Editor, PATIENCE_MS, program } from "./editor";

export const LINK = "[click](command:workbench.action.closeWindow)";
export const SETTINGS = 'defaultBundle = "team"\n[bundles.team]\npath = "notes"\n[bundles.docs]\npath = "docs"\nwritable = false\n';
export const vpnNote = (port: number, ...more: string[]) =>
  ["# Staging VPN", "", "Staging deploys need the WireGuard tunnel.", `It listens on UDP port ${port}.`, ...more, ""].join("\n");

const BRIEFLY = { timeout: 5000 };

export const editor = new Editor();
export let page: Page;
const screenshots = mkdtempSync(join(tmpdir(), "sidecar-screenshots-"));

export const path = (name: string) => join(editor.workspace, "notes/memories", `${name}.md`);
export const read = (name: string) => readFileSync(path(name), "utf8");
export const sidecar = (...args: string[]) => editor.run("sidecar", ...args);
export const propose = (kind: string, name: string, ...flags: string[]) => sidecar("proposal", "create", kind, `memories/${name}`, ...flags);
export const setServer = (to: string) => editor.write(".vscode/settings.json", JSON.stringify({ "knowledgeSidecar.serverPath": to }));

export const find = (selector: string, hasText?: string | RegExp) => page.locator(selector, { hasText }).filter({ visible: true }).first();
/** `state` is a pattern for any part of the row's description. */
export const row = (name: string, state: string) => find(".sidebar .monaco-list-row", new RegExp(`${name}.* · ${state}`));
export const selectedRow = (name: string) => find(".sidebar .monaco-list-row.selected", name);
export const choice = (text: string | RegExp) => find(".quick-input-list .monaco-list-row", text);
/** Editors draw spaces as no-break spaces. */
export const lines = (text: string, within = ".editor-instance") => find(`${within} .view-lines`, new RegExp(text.replaceAll(" ", "\\s")));
export const shows = (text: string, within?: string) => lines(text, within).waitFor();
export const toast = (text: string | RegExp) => find(".notification-list-item", text);
export const button = (label: string) => find(`.editor-actions [aria-label^="${label}"]`).click();
export const count = (pending: number) => find(".activitybar .badge-content", new RegExp(`^${pending}$`)).waitFor();
export const screenshot = (name: string) => page.screenshot({ path: join(screenshots, `${name.replace(/\W+/g, "-")}.png`) });
export const details = (text: string | RegExp) =>
  page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("p", { hasText: text }).first();
export const dialog = (label: string) => find(".monaco-dialog-box .monaco-button", new RegExp(`^${label}$`)).click();

export async function eventually(check: () => boolean | Promise<boolean>): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS; !(await check()); await page.waitForTimeout(100)) assert.ok(Date.now() < end, `${check}`);
}

/** Whether these steps end with none of their waits running out. */
async function endsInTime(steps: () => Promise<void>): Promise<boolean> {
  try {
    await steps();
    return true;
  } catch (error) {
    if (error instanceof errors.TimeoutError) return false;
    throw error;
  }
}

export async function press(...keys: string[]): Promise<void> {
  for (const key of keys) await page.keyboard.press(key);
}

/** A tooltip stays for as long as the pointer does, and can cover the next row. */
const pointAway = () => page.mouse.move(640, 0);

export async function onRow(name: string, state: string, label: string): Promise<void> {
  await pointAway();
  await row(name, state).hover();
  await row(name, state).getByRole("button", { name: label }).click();
  await pointAway();
}

/** Choose an entry of the palette, which lists commands after a `>` and files otherwise. */
async function fromPalette(typed: string, entry: string): Promise<void> {
  const input = find(".quick-input-box input");
  await press("F1");
  // An earlier command can still move the focus, which closes the palette. A person would open it again.
  await eventually(async () => {
    if (!(await input.isVisible())) await press("F1");
    return endsInTime(async () => {
      if ((await input.inputValue(BRIEFLY)) !== typed) await input.fill(typed, BRIEFLY);
      await choice(entry).hover(BRIEFLY);
    });
  });
  await choice(entry).click();
}

export const command = (title: string) => fromPalette(`>${title}`, title);

/** The palette is given the whole path, since its list of files may be older than the file. */
export async function openFile(file: string): Promise<void> {
  const name = basename(file);
  await fromPalette(resolve(editor.workspace, file), name);
  await find(".tab.active", name).waitFor();
  await find(".editor-instance .monaco-editor.focused").waitFor();
}

export async function closeEditors(): Promise<void> {
  await command("View: Close All Editors");
  await eventually(async () => !(await page.locator(".tab").count()));
}

export async function answer(question: string, text: string): Promise<void> {
  await find(".quick-input-message", question).waitFor();
  await find(".quick-input-box input").fill(text);
  await press("Enter");
}

export async function searchFor(query: string): Promise<void> {
  await command("Sidecar: Search Notes");
  await page.getByPlaceholder("Search notes").fill(query);
}

export async function openNote(query: string, title: string): Promise<void> {
  await searchFor(query);
  await choice(title).click();
  await shows(title, ".editor-instance .monaco-editor.focused");
}

export async function openViews(): Promise<void> {
  const icon = find('.activitybar .action-item:has(a[aria-label^="Knowledge Sidecar"])');
  if (!(await icon.getAttribute("class"))?.includes("checked")) await icon.click();
}

/** Open these views of the side bar, and fold the others. */
export async function showViews(...titles: string[]): Promise<void> {
  await openViews();
  for (const title of ["Review", "Details", "Delivered", "Stale and Disputed"]) {
    const header = find(".sidebar .pane-header", title);
    const isOpen = (await header.getAttribute("aria-expanded")) === "true";
    if (isOpen !== titles.includes(title)) await header.locator(".title").click();
  }
}

/** Open a workspace file. At times code-server loads one without its folders, so it is opened until the Explorer lists `folder`. */
export async function openWorkspace(file: string, folder: string): Promise<void> {
  const url = new URL(page.url());
  url.search = `workspace=${encodeURIComponent(file)}`;
  await eventually(async () => {
    await page.goto(url.href);
    await find(".sidebar .title-label", "Explorer").waitFor();
    return endsInTime(() => find(".explorer-folders-view .monaco-list-row", folder).waitFor(BRIEFLY));
  });
}

export async function trustWindow(): Promise<void> {
  await find(".sidebar .monaco-button", "Manage Workspace Trust").click();
  await find(".workspace-trust-editor .monaco-button", /^Trust/).click();
}

/** How often the window has called a method. */
export const timesCalled = (method: string) => readFileSync(join(editor.home, "requests.log"), "utf8").split(`"${method}"`).length - 1;

/** Do something while the server answers nothing, as if it were very slow. */
export async function whileServerIsStuck(body: () => Promise<void>): Promise<void> {
  const id = Number(readFileSync(join(editor.home, "server.pid"), "utf8"));
  process.kill(id, "SIGSTOP");
  await body().finally(() => process.kill(id, "SIGCONT"));
}

/** Return the way to declare the tests of one group. `ONLY=GROUP` in the environment skips the other groups. */
export function stepsOf(group: string): (name: string, body: () => Promise<void>) => void {
  const skip = !["setting up", process.env.ONLY ?? group].includes(group);
  return (name, body) =>
    test(`${group}: ${name}`, { skip }, async () => {
      try {
        await pointAway();
        await body();
      } catch (error) {
        // Later steps build on this one, and would each wait in vain for as long.
        page.setDefaultTimeout(PATIENCE_MS / 4);
        throw error;
      } finally {
        await screenshot(name);
      }
    });
}

before(async () => {
  const server = program("sidecar");
  const wrapper = [
    "#!/usr/bin/env bash",
    `[[ $1 == serve ]] || exec "${server}" "$@"`,
    "echo $$ > ~/server.pid",
    `exec "${server}" "$@" < <(tee -a ~/requests.log)`,
  ];
  editor.write("server.sh", `${wrapper.join("\n")}\n`, 0o755);
  setServer("./server.sh");
  editor.write("../.config/sidecar/config.toml", "semantic.enabled = false\n");
  editor.write(path("vpn"), vpnNote(51820));
  editor.write(path("old-tunnel"), "Connect the tunnel before a release.\n");
  editor.write(path("backups"), "# Nightly backups\n\nThe pgbackrest job runs at 02:00. See [[memories/nowhere]].\n");
  page = await editor.open();
  await openViews();
});

after(async () => {
  await editor.close();
  console.log(`Screenshots are in ${screenshots}`);
});
