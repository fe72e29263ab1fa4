// A reviewer's edits to proposals, as files that the server keeps. Nothing reaches a bundle before an accept.

import { Disposable, EventEmitter, FileSystemError, FileType } from "vscode";
import type { FileChangeEvent, FileStat, FileSystemProvider, Uri } from "vscode";
import type { Server } from "./server";
import { idIn } from "./uris";

function unsupported(): never {
  throw FileSystemError.NoPermissions("A draft can only be edited and accepted.");
}

export class Drafts implements FileSystemProvider {
  readonly onDidChangeFile = new EventEmitter<FileChangeEvent[]>().event;

  constructor(
    private readonly server: Server,
    private readonly saved: () => void,
  ) {}

  async stat(uri: Uri): Promise<FileStat> {
    return { type: FileType.File, ctime: 0, mtime: 0, size: (await this.readFile(uri)).length };
  }

  async readFile(uri: Uri): Promise<Uint8Array> {
    const { draft, content } = await this.server.about("proposal/show", { id: idIn(uri) });
    return Buffer.from(draft ?? content ?? "");
  }

  async writeFile(uri: Uri, content: Uint8Array): Promise<void> {
    await this.server.about("proposal/draft", { id: idIn(uri), content: Buffer.from(content).toString() });
    this.saved();
  }

  watch = (): Disposable => Disposable.from();
  readDirectory = (): [] => [];
  createDirectory = unsupported;
  delete = unsupported;
  rename = unsupported;
}
