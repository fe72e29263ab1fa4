// A reviewer's edits to proposals. They live in memory, so that nothing reaches a bundle before an accept.

import { Disposable, EventEmitter, FileSystemError, FileType } from "vscode";
import type { FileChangeEvent, FileStat, FileSystemProvider, Uri } from "vscode";

function unsupported(): never {
  throw FileSystemError.NoPermissions("A draft can only be edited and accepted.");
}

export class Drafts implements FileSystemProvider {
  readonly onDidChangeFile = new EventEmitter<FileChangeEvent[]>().event;
  private readonly saved = new Map<string, Uint8Array>();

  constructor(private readonly proposed: (uri: Uri) => Promise<string>) {}

  isSaved(uri: Uri): boolean {
    return this.saved.has(uri.toString());
  }

  async stat(uri: Uri): Promise<FileStat> {
    return { type: FileType.File, ctime: 0, mtime: 0, size: (await this.readFile(uri)).length };
  }

  async readFile(uri: Uri): Promise<Uint8Array> {
    return this.saved.get(uri.toString()) ?? Buffer.from(await this.proposed(uri));
  }

  writeFile(uri: Uri, content: Uint8Array): void {
    this.saved.set(uri.toString(), content);
  }

  watch = (): Disposable => Disposable.from();
  readDirectory = (): [] => [];
  createDirectory = unsupported;
  delete = unsupported;
  rename = unsupported;
}
