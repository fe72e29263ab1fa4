// A window with two folders.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  answer, choice, closeEditors, command, editor, eventually, find, onRow, openWorkspace, searchFor, shows, showViews, stepsOf, trustWindow,
} from "./screen";

const step = stepsOf("folders");

step("a second folder's proposals are listed with its name, and accepted", async () => {
  rmSync(join(editor.workspace, ".vscode"), { recursive: true });
  editor.write("../other/sidecar.toml", '[bundles.project]\npath = "kb"\n');
  editor.write("../both.code-workspace", JSON.stringify({ folders: [{ path: "shop" }, { path: "other" }] }));
  await editor.run("sh", "-c", "cd ../other && sidecar trust --yes && sidecar proposal create create project//memories/far --content '# Far quokka'");
  await openWorkspace(join(editor.home, "both.code-workspace"), "other");
  await showViews("Review");
  await trustWindow();
  await find(".sidebar .monaco-list-row", /far\s*other · project · create/).waitFor();
  await closeEditors();
  await onRow("far", "create", "Accept Proposal");
  await eventually(() => existsSync(join(editor.home, "other/kb/memories/far.md")));
});

step("Explain asks for the folder once, names it, and stays with it", async () => {
  await closeEditors();
  await command("Sidecar: Explain What a Prompt Would Inject");
  await choice(/^other/).click();
  await answer("to an agent in other", "First prompt");
  await shows("First prompt");
  await command("Sidecar: Explain What a Prompt Would Inject");
  await answer("to an agent in other", "Second prompt");
  await shows("Folder: other.*Second prompt");
});

step("a search covers both folders, and names the one of each note", async () => {
  await closeEditors();
  await searchFor("quokka WireGuard");
  await choice("shop · team//memories/vpn").waitFor();
  await choice("other · project//memories/far").click();
  await shows("Far quokka");
});
