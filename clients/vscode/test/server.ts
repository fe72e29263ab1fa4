// What a person is told when the server cannot run.

import assert from "node:assert/strict";
import { command, editor, find, LINK, page, propose, row, setServer, showViews, stepsOf, toast } from "./screen";

const step = stepsOf("server");

step("a program that exits at start is quoted", async () => {
  await showViews("Review", "Delivered");
  await command("Notifications: Clear All Notifications");
  editor.write("broken.sh", "#!/bin/sh\necho 'No module named tantivy' >&2\nexit 1\n", 0o755);
  setServer("./broken.sh");
  await toast("No module named tantivy").waitFor();
  assert.equal(await page.locator(".notification-list-item").count(), 1);
});

step("while the server is down, nothing claims that there is nothing", async () => {
  await command("Sidecar: Review Proposals");
  await toast("The server is not running").waitFor();
  await find(".sidebar .pane:has-text('Delivered')", "The server is not running").waitFor();
  assert.equal(await toast("No proposal is pending").count(), 0);
  await command("Notifications: Clear All Notifications");
});

step("a missing server is named in plain text, and a mended setting starts it", async () => {
  setServer(LINK);
  await toast("cannot find its server").waitFor();
  assert.equal(await toast("cannot find its server").locator(".notification-list-item-message a").count(), 0);
  await find(".sidebar", "The server is not running").waitFor();
  await propose("create", "back", "--content", "The server is back.\n");
  setServer("sidecar");
  await row("back", "create").waitFor();
});
