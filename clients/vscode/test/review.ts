// The everyday jobs of a reviewer.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  answer, button, closeEditors, command, count, details, dialog, editor, eventually, find, lines, LINK, onRow, openNote, page,
  path, press, propose, read, row, screenshot, shows, sidecar, stepsOf, toast, vpnNote,
} from "./screen";

const step = stepsOf("review");

const UPDATED = vpnNote(7412, "Start it with `wg-quick up wg-staging`.");

/** Wait until the next proposal has opened whole. A picker that opens while the editors are being split can be closed. */
async function retirementOpens(): Promise<void> {
  await shows("Nightly backups");
  await details(/successor/).waitFor();
}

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
  await details("bundle team, in ~/shop/notes").waitFor();
  await details(/^impact/).waitFor();
});

step("accept changes the file, and revert restores it", async () => {
  await button("Accept Proposal");
  await row("vpn", "accepted").waitFor();
  assert.equal(read("vpn"), UPDATED);
  await count(2);
  await onRow("vpn", "accepted", "Revert Proposal");
  await row("vpn", "reverted").waitFor();
  assert.equal(read("vpn"), vpnNote(51820));
});

step("a revert is undone from the row's context menu, and that by a key", async () => {
  await row("vpn", "reverted").click({ button: "right" });
  await find(".monaco-menu .action-item", "Undo Revert").hover();
  await find(".monaco-menu .action-item.focused", "Undo Revert").waitFor();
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
  assert.match(await sidecar("proposal", "list", "--status", "rejected", "--format", "json"), /Still needed/);
  await onRow("old-tunnel", "rejected", "Reopen Proposal");
  await row("old-tunnel", "retire").waitFor();
});

step("a reason stays text in its tooltip", async () => {
  await row("flags", "create").getByText("memories/flags").hover();
  await find(".monaco-hover", LINK).waitFor();
});

step("a draft has completion, outlasts a reload, and is what an accept writes", async () => {
  await onRow("flags", "create", "Edit, Then Accept");
  await find(".tab.active", "your edit").waitFor();
  await lines("Feature flags", ".editor.modified").click();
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
  await retirementOpens();
});

step("a lens opens the native diff", async () => {
  await propose("update", "vpn", "--content", vpnNote(9000));
  await openNote("WireGuard", "Staging VPN");
  await find(".codelens-decoration a", /diff/i).click();
  await shows("port 9000", ".editor.modified");
});

step("accepting over unsaved edits is refused with the reason", async () => {
  await closeEditors();
  await openNote("WireGuard", "Staging VPN");
  await page.keyboard.insertText("Draft ");
  await find(".tab.dirty").waitFor();
  await onRow("vpn", "update", "Accept Proposal");
  await toast(/unsaved edits.*Save/).waitFor();
  assert.equal(read("vpn"), vpnNote(51820));
});

step("a note that changes outside shows as stale, and a draft can still replace it", async () => {
  await command("File: Revert File");
  await closeEditors();
  await command("Notifications: Clear All Notifications");
  await onRow("vpn", "update", "Edit, Then Accept");
  await lines("9000", ".editor.modified").click();
  await press("Control+End");
  await page.keyboard.insertText("Mine.");
  await press("Control+s");
  await row("vpn", "draft").waitFor();
  editor.write(path("vpn"), vpnNote(1194));
  await row("vpn", "stale").waitFor();
  await shows("port 1194", ".editor.original");
  await screenshot("a stale draft");
  await press("Control+Enter");
  await dialog("Replace It");
  await eventually(() => read("vpn") === `${vpnNote(9000)}Mine.`);
  await retirementOpens();
});

step("a queue is cleared with one key each, and the next diff opens by itself", async () => {
  await sidecar("proposal", "reject", "memories/old-tunnel", "--reason", "No");
  const names = ["k0", "k1", "k2", "k3", "k4", "k5"];
  for (const name of names) await propose("create", name, "--content", `Fact\u200b ${name}.\n`);
  await count(6);
  await command("Sidecar: Review Proposals");
  await shows("Fact<U.200B> k0");
  await details(/invisible It holds/).waitFor();
  for (const [key, next] of [["a", "k1"], ["s", "k2"], ["r", "k3"], ["u", "k2"], ["a", "k3"], ["ArrowDown", "k4"]]) {
    await press(key);
    if (key === "r") await answer("Why reject", "Not true");
    await shows(next, ".editor.modified");
  }
  await screenshot("review by keyboard");
  await command("Sidecar: Accept Proposal");
  await shows("k5", ".editor.modified");
  assert.deepEqual(names.filter((name) => existsSync(path(name))), ["k0", "k2", "k4"]);
  await press("Shift+ArrowUp", "Shift+ArrowUp", "a");
  await find(".statusbar-item", "to review").waitFor({ state: "hidden" });
  assert.ok(names.every((name) => existsSync(path(name))));
  await press("u");
  await count(3);
  await find(".editor.modified .view-lines", /k[135]/).waitFor();
  await sidecar("proposal", "reject", "--generator", "manual", "--reason", "No", "--yes");
});
