// Slips of the hand, none of which may write or undo the wrong thing.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  button, choice, closeEditors, command, count, dialog, find, lines, onRow, openFile, page, path, press, propose, read, row,
  selectedRow, shows, sidecar, stepsOf, toast, whileServerIsStuck,
} from "./screen";

const step = stepsOf("slips");

/** Propose a new note under each name, and open the first. Nothing else is pending. */
async function begin(...names: string[]): Promise<void> {
  for (const name of names) await propose("create", name, "--content", `Fact ${name}.\n`);
  await count(names.length);
  await closeEditors();
  await row(names[0], "create").click();
  await shows(`Fact ${names[0]}`, ".editor.modified");
}

async function typeInDraft(text: string): Promise<void> {
  await press("e");
  await find(".tab.active", "your edit").waitFor();
  await find(".editor.modified .monaco-editor.focused").waitFor();
  await press("Control+End");
  await page.keyboard.insertText(text);
  await find(".tab.dirty").waitFor();
}

step("a click on a proposal with unsaved edits shows them, and they are what a key accepts", async () => {
  await begin("ash");
  await typeInDraft("Half a thought");
  await row("ash", "create").click();
  await press("a");
  await row("ash", "accepted").waitFor();
  assert.equal(read("ash"), "Fact ash.\nHalf a thought");
  assert.equal(await page.locator(".monaco-dialog-box").count(), 0);
});

step("unsaved edits that are out of sight are shown, with a question, before they are written", async () => {
  await begin("birch");
  await typeInDraft("Abandoned");
  await find(".tab", "birch (create)").click();
  await find(".tab.active", "birch (create)").waitFor();
  await button("Accept Proposal");
  await find(".monaco-dialog-box", "Accept your draft?").waitFor();
  await shows("Abandoned", ".editor.modified");
  await dialog("Cancel");
  assert.ok(!existsSync(path("birch")));
});

step("a draft that another process has changed is not written unseen", async () => {
  await sidecar("proposal", "draft", "memories/birch", "--content", "From elsewhere.\n");
  await button("Accept Proposal");
  await shows("From elsewhere", ".editor.modified");
  await dialog("Accept It");
  await row("birch", "accepted").waitFor();
  assert.equal(read("birch"), "From elsewhere.\n");
});

step("an undo that was refused is tried again, and the earlier decision stands", async () => {
  await begin("cedar", "elm");
  await press("a");
  await shows("Fact elm", ".editor.modified");
  await button("Accept Proposal");
  await row("elm", "accepted").waitFor();
  await openFile(path("elm"));
  await page.keyboard.insertText("Typed ");
  await find(".tab.dirty").waitFor();
  await command("Sidecar: Undo Last Decision");
  await toast(/unsaved edits/).waitFor();
  await command("File: Revert File");
  await find(".tab.dirty").waitFor({ state: "hidden" });
  await command("Sidecar: Undo Last Decision");
  await row("elm", "create · manual").and(selectedRow("elm")).waitFor();
  await count(1);
  assert.deepEqual([existsSync(path("cedar")), existsSync(path("elm"))], [true, false]);
  await command("Notifications: Clear All Notifications");
});

step("typing in the diff decides nothing, and Ctrl+Enter there accepts", async () => {
  await lines("Fact elm", ".editor.modified").click();
  await page.keyboard.type("also", { delay: 150 });
  await find(".monaco-editor-overlaymessage", /read-only/).waitFor();
  assert.ok(!existsSync(path("elm")));
  await press("Control+Enter");
  await row("elm", "accepted").waitFor();
});

step("a key that is held accepts one proposal", async () => {
  await begin("fir", "hazel", "larch");
  await page.keyboard.down("a");
  await selectedRow("hazel").waitFor();
  for (let repeats = 0; repeats < 20; repeats++) {
    // In pairs, so that no stall of this process can make one look like a press of its own.
    await Promise.all([page.keyboard.down("a"), page.keyboard.down("a"), page.waitForTimeout(50)]);
  }
  await page.keyboard.up("a");
  await press("ArrowDown");
  await shows("Fact larch", ".editor.modified");
  assert.deepEqual(["fir", "hazel", "larch"].filter((name) => existsSync(path(name))), ["fir"]);
});

step("what is typed before a slow draft has opened decides nothing", async () => {
  await whileServerIsStuck(async () => {
    await press("e");
    await find(".statusbar-item", "Opening the draft").waitFor();
    await press("a");
    await find(".statusbar-item", "not open yet").waitFor();
  });
  await find(".tab.active", "your edit").waitFor();
  await closeEditors();
  await row("larch", "create").click();
  await shows("Fact larch", ".editor.modified");
  assert.ok(!existsSync(path("larch")));
});

step("a click and the palette both outlast a decision that is slow", async () => {
  await whileServerIsStuck(async () => {
    await button("Accept Proposal");
    await selectedRow("hazel").waitFor();
    await press("F1");
    await find(".quick-input-box input").fill(">Sidecar: Undo Last Decision");
  });
  await shows("Fact hazel", ".editor.modified");
  await row("larch", "accepted").waitFor();
  await choice("Sidecar: Undo Last Decision").click();
  await shows("Fact larch", ".editor.modified");
  await whileServerIsStuck(async () => {
    await onRow("larch", "create", "Accept Proposal");
    await selectedRow("hazel").waitFor();
    await onRow("fir", "accepted", "Revert Proposal");
  });
  await row("fir", "reverted").waitFor();
  await row("larch", "accepted").waitFor();
  await sidecar("proposal", "reject", "memories/hazel", "--reason", "No");
});
