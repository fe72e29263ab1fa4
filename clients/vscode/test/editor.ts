// Real VS Code with the packaged extension, in a home of its own.

import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { chromium, type Browser, type Page } from "playwright-core";
import { findProgram } from "../src/program";

/** Long, since every wait is for a condition and only a failure uses it up. */
export const PATIENCE_MS = 120_000;

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "window.title": "${activeEditorShort}",
  "window.commandCenter": false,
  "chat.disableAIFeatures": true,
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "security.workspace.trust.startupPrompt": "never",
  "diffEditor.useInlineViewWhenSpaceIsLimited": false,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "terminal.integrated.gpuAcceleration": "off",
};

export function program(name: string): string {
  const path = findProgram(name, ".");
  if (!path) throw new Error(`These tests need ${name} on PATH.`);
  return path;
}

export class Editor {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "sidecar-vscode-")));
  readonly workspace = join(this.home, "shop");
  private readonly env = {
    // conda-forge's code-server runs the first `node` on PATH, and is built for the one beside it.
    PATH: [dirname(program("code-server")), process.env.PATH].join(delimiter),
    HOME: this.home,
    SHELL: "/bin/sh",
    HF_HUB_OFFLINE: "1",
    EXTENSIONS_GALLERY: "{}",
  };
  private process?: ChildProcess;
  private browser?: Browser;

  write(path: string, text: string, mode?: number): void {
    const full = resolve(this.workspace, path);
    mkdirSync(dirname(full), { recursive: true });
    writeFileSync(full, text, { mode });
  }

  async run(name: string, ...args: string[]): Promise<string> {
    return (await promisify(execFile)(program(name), args, { env: this.env, cwd: this.workspace })).stdout;
  }

  async open(): Promise<Page> {
    this.write("../data/User/settings.json", JSON.stringify(SETTINGS));
    // VS Code takes its PATH from a login shell, whose system profile may reset it.
    this.write("../.profile", `export PATH='${this.env.PATH}'\n`);
    const folders = ["--user-data-dir", join(this.home, "data"), "--extensions-dir", join(this.home, "extensions")];
    await this.run("code-server", ...folders, "--install-extension", resolve("knowledge-sidecar.vsix"));
    const url = await this.serve(folders);
    this.browser = await chromium.launch({
      executablePath: program("chromium"),
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
      env: this.env,
    });
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(PATIENCE_MS);
    await page.route((to) => to.protocol.startsWith("http") && to.hostname !== "127.0.0.1", (route) => route.abort());
    await page.goto(`${url}?folder=${encodeURIComponent(this.workspace)}`);
    return page;
  }

  async close(): Promise<void> {
    await this.browser?.close();
    if (this.process?.pid && this.process.exitCode === null) {
      // The whole group, which holds the extension host and the sidecar.
      process.kill(-this.process.pid, "SIGKILL");
      await once(this.process, "exit");
    }
    rmSync(this.home, { recursive: true, maxRetries: 5 });
  }

  private async serve(folders: string[]): Promise<string> {
    const flags = ["--bind-addr=127.0.0.1:0", "--auth=none", "--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const child = spawn(program("code-server"), [...folders, ...flags], {
      env: this.env,
      detached: true,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.process = child;
    return new Promise((found, failed) => {
      child.on("exit", () => failed(new Error("code-server ended before it listened.")));
      createInterface(child.stdout).on("line", (line) => {
        const url = /listening on (http:\S+)/.exec(line)?.[1];
        if (url) found(url);
      });
    });
  }
}
