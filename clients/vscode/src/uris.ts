// What the address of a proposal's document is made of.

import type { Uri } from "vscode";

/** The scheme of a reviewer's edit to a proposal. */
export const DRAFT = "sidecar-draft";

/** The id of the proposal that a document belongs to. */
export const idIn = (uri: Uri): string => uri.query.split("/")[0] ?? "";
