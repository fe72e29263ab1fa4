// Finding notes, renaming them, and acting on those that were delivered or are in doubt.

import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import {
  answer, choice, closeEditors, command, dialog, editor, eventually, find, lines, onRow, openFile, openNote, page, path, press,
  propose, read, row, screenshot, searchFor, shows, showViews, sidecar, stepsOf, timesCalled, toast, whileServerIsStuck,
} from "./screen";

const step = stepsOf("notes");

/** Press F2 on the link that begins a line of the note in view, and give a new name. */
async function renameLink(line: number, name: string): Promise<void> {
  await press("Control+Home", ...Array(line - 1).fill("ArrowDown"), "ArrowRight", "ArrowRight", "ArrowRight", "F2");
  await find(".rename-box input").fill(name);
  await press("Enter");
}

async function renameInExplorer(name: string, to: string): Promise<void> {
  await find(".explorer-folders-view .monaco-list-row .label-name", new RegExp(`^${name}$`)).click({ button: "right" });
  await find(".monaco-menu .action-item", "Rename").hover();
  await find(".monaco-menu .action-item.focused", "Rename").waitFor();
  await press("Enter");
  await find(".explorer-folders-view input").fill(to);
  await press("Enter");
}

/** A headless browser never loses the focus, so the page is told that it has. */
async function setWindowFocus(hasFocus: boolean): Promise<void> {
  await page.evaluate((focused) => {
    document.hasFocus = () => focused;
    window.dispatchEvent(new Event(focused ? "focus" : "blur"));
  }, hasFocus);
}

step("an explanation says what is delivered and by which rule", async () => {
  await closeEditors();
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
  await sidecar("history", "sync", join(editor.home, "logs"));
  await searchFor("heron scheduler");
  await choice("past session").click();
  await shows("Why did we choose the heron scheduler");
  await page.keyboard.type("x");
  await find(".monaco-editor-overlaymessage", /read-only/).waitFor();
  await closeEditors();
});

step("an open search finds a note as soon as it is written", async () => {
  await searchFor("wombat");
  await choice("No note matches").waitFor();
  editor.write(path("links"), "[[backups]]\n[](../../docs/handbook.md)\n[](backups.md)\n\n# Wombat links\n");
  await choice("Wombat links").click();
  await shows("Wombat links", ".editor-instance .monaco-editor.focused");
});

step("F2 to a name that is taken, or on a link to a read-only note, is refused and edits nothing", async () => {
  const before = read("links");
  await renameLink(3, "vpn.md");
  await toast("team//memories/vpn exists").waitFor();
  await renameLink(2, "manual.md");
  await toast(/read-only.*writable = true/).waitFor();
  await find(".rename-box input").waitFor({ state: "hidden" });
  await command("Notifications: Clear All Notifications");
  assert.equal(await page.locator(".tab.dirty").count(), 0);
  assert.equal(read("links"), before);
  assert.ok(existsSync(path("backups")) && existsSync(join(editor.workspace, "docs/handbook.md")));
});

step("F2 on a link renames the note, and its links follow", async () => {
  await sidecar("feedback", "memories/backups", "negative", "--reason", "It runs at 03:00");
  await lines("Wombat links").click();
  await renameLink(1, "nightly");
  await eventually(() => existsSync(path("nightly")) && /\[\[nightly]][^]*\(nightly\.md\)/.test(read("links")));
});

step("renaming the file does the same", async () => {
  await searchFor("pgbackrest");
  await choice("memories/nightly").click();
  await find(".tab.active", "nightly.md").waitFor();
  await command("File: Reveal Active File in Explorer View");
  await renameInExplorer("nightly.md", "dumps.md");
  await dialog("OK");
  await find(".tab.dirty", "links.md").click();
  await find(".tab.active", "links.md").waitFor();
  await press("Control+s");
  await eventually(() => /\[\[dumps]][^]*\(dumps\.md\)/.test(read("links")));
});

step("a pending note follows its folder when that is renamed", async () => {
  editor.write("notes/memories/ops/README.txt", "No note is here yet.\n");
  await propose("create", "ops/pager", "--content", "The pager rota turns on Mondays.\n");
  await renameInExplorer("ops", "oncall");
  await showViews("Review");
  await onRow("oncall/pager", "create", "Accept Proposal");
  await row("oncall/pager", "accepted").waitFor();
  assert.ok(existsSync(path("oncall/pager")) && !existsSync(join(editor.workspace, "notes/memories/ops")));
});

step("a delivered note is marked wrong in one step, even as the window regains the focus", async () => {
  await closeEditors();
  await showViews("Delivered", "Stale and Disputed");
  await row("dumps", "disputed: It runs at 03:00").waitFor();
  const statusCalls = timesCalled("sidecar/status");
  await sidecar("inject", "Why do staging deploys need the WireGuard tunnel?");
  await row("vpn", ".*wireguard").waitFor();
  await whileServerIsStuck(async () => {
    await setWindowFocus(false);
    await setWindowFocus(true);
    await onRow("vpn", ".*wireguard", "Mark as Wrong");
    await answer("What is wrong", "The port moved");
  });
  await row("vpn", "disputed: The port moved").click();
  await shows("Staging VPN");
  await onRow("vpn", ".*wireguard", "Mark as Not Relevant");
  await toast("less likely").waitFor();
  await screenshot("deliveries and doubts");
  await onRow("dumps", "disputed", "Forget Note");
  await toast("is archived").getByRole("button", { name: "Undo" }).click();
  await row("dumps", "disputed").waitFor();
  await eventually(() => existsSync(path("dumps")));
  assert.equal(timesCalled("sidecar/status"), statusCalls);
});

step("a lead is listed and explained, and Forget offers to exclude its read-only note", async () => {
  await sidecar("inject", "When is the ibis cluster drained?", "--limit", "0", "--leads", "1");
  await onRow("handbook", "lead", "Forget Note");
  await dialog("Exclude It");
  await toast("docs//handbook is excluded").waitFor();
  assert.match(readFileSync(join(editor.workspace, "sidecar.toml"), "utf8"), /exclude = .*handbook\.md/);
  for (const name of ["north", "south", "east", "west"]) {
    editor.write(path(name), `---\nkeywords: [egret relay]\n---\nThe ${name} relay restarts at dawn.\n`);
  }
  await sidecar("index");
  await command("Sidecar: Explain What a Prompt Would Inject");
  await answer("A prompt", "Is the egret relay up?");
  await shows("Lead .*: team//memories/");
  await command("Notifications: Clear All Notifications");
});

step("a source's lens updates when it is saved", async () => {
  editor.write("port.txt", "7411\n");
  await sidecar("remember", "The gateway has a port", "--name", "gateway", "--source", "port.txt");
  await openFile("port.txt");
  await find(".codelens-decoration a", "Note:").waitFor();
  await press("x", "Control+s");
  await find(".codelens-decoration a", /out\sof\sdate/).waitFor();
});

step("a stale row has a Still True button, and a change from a shell makes it stale again", async () => {
  await closeEditors();
  await onRow("gateway", "port.txt changed", "Still True");
  await row("gateway", "port.txt changed").waitFor({ state: "hidden" });
  renameSync(join(editor.workspace, "port.txt"), join(editor.workspace, "ports.txt"));
  await row("gateway", "port.txt changed").waitFor();
});

step("Still True asks what became of a source that was renamed", async () => {
  await onRow("gateway", "port.txt changed", "Still True");
  await toast("What has become of it?").getByRole("button", { name: "Use ports.txt" }).click();
  await row("gateway", "port.txt changed").waitFor({ state: "hidden" });
  assert.match(read("gateway"), /sources:\W+ports\.txt/);
});
