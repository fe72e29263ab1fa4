// Finds the server's program. Spawning it blindly would report a missing one as a bare ENOENT.

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";

const SUFFIXES = process.platform === "win32" ? ["", ".exe"] : [""];

function runnable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findProgram(setting: string, root: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const places =
    basename(setting) === setting
      ? folders.map((folder) => join(folder, setting))
      : [resolve(root, setting.replace(/^~(?=[\\/])/, homedir))];
  return places.flatMap((place) => SUFFIXES.map((suffix) => place + suffix)).find(runnable);
}
