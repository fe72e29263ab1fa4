// From a window that is not trusted to a project with notes.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { closeEditors, command, dialog, editor, find, screenshot, SETTINGS, sidecar, stepsOf, toast, trustWindow } from "./screen";

const step = stepsOf("setting up");

step("a workspace's own server runs only once the workspace is trusted", async () => {
  const ran = () => existsSync(join(editor.home, "server.pid"));
  await find(".sidebar", "starts once you trust").waitFor();
  assert.ok(!ran());
  await trustWindow();
  await find(".sidebar", "No notes are set up").waitFor();
  assert.ok(ran());
  await closeEditors();
});

step("Set Up runs init, which asks its questions in a terminal", async () => {
  await find(".sidebar .monaco-button", "Set Up").click();
  await find(".sidebar", "No proposals wait").waitFor();
  assert.ok(existsSync(join(editor.workspace, "sidecar.toml")));
  await find(".xterm-rows", /\[[yY]\/[nN]\]/).waitFor();
  await command("Terminal: Kill All Terminals");
});

step("a clone's notes wait for trust, which shows what it grants", async () => {
  editor.write("docs/handbook.md", "# Ibis handbook\n\nThe ibis cluster is drained on Fridays.\n");
  await sidecar("trust", "--revoke");
  editor.write("sidecar.toml", SETTINGS);
  await find(".sidebar .monaco-button", "Trust…").click();
  await find(".monaco-dialog-box", "(team) reach your agents' prompts").waitFor();
  await screenshot("what trust grants");
  await dialog("Trust");
  await find(".sidebar", "No proposals wait").waitFor();
  assert.equal(await toast("not trusted").count(), 0);
});
