// Keeps a refused rename refused. VS Code would pass it on to its own Markdown rename, which obeys none of our checks.

import { Range, WorkspaceEdit } from "vscode";
import { MessageType, type Middleware } from "vscode-languageclient/node";
import { described, isRefusal, tell } from "./messages";
import type { Server } from "./server";

export function renaming(server: () => Server): Middleware {
  return {
    // The library's own request gives the same error for a refusal as for a place with no link.
    async prepareRename(document, position) {
      try {
        return await server().prepareRename(document, position);
      } catch (error) {
        if (!isRefusal(error)) {
          throw error;
        }
        void tell(MessageType.Error, described(error), "Dismiss");
        // Only a place with some text stops VS Code from asking further. Any new name is then refused too.
        return { range: new Range(position, position), placeholder: "Cannot be renamed" };
      }
    },
    async provideRenameEdits(document, position, newName, token, next) {
      try {
        return await next(document, position, newName, token);
      } catch (error) {
        if (!isRefusal(error)) {
          throw error;
        }
        void tell(MessageType.Error, described(error), "Dismiss");
        return new WorkspaceEdit();
      }
    },
  };
}
