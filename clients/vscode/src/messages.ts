// What people are told. Refs, reasons and titles are written by anyone, so VS Code must not read markup in them.

import { window } from "vscode";
import { LSPErrorCodes, MessageType, ResponseError } from "vscode-languageclient/node";

/** Notifications and prompts turn `[label](command:…)` into a link, and have no way to escape it. */
export const unlinked = (text: string): string => text.replaceAll("](", "] (");

/** Quick picks turn `$(name)` into an icon. */
export const oneLine = (text: string): string => text.replace(/\s+/g, " ").replaceAll("$(", "\\$(");

export function tell(type: MessageType, message: string, ...actions: string[]): Thenable<string | undefined> {
  const text = unlinked(message);
  if (type === MessageType.Error) {
    return window.showErrorMessage(text, ...actions);
  }
  if (type === MessageType.Warning) {
    return window.showWarningMessage(text, ...actions);
  }
  return window.showInformationMessage(text, ...actions);
}

/** Ask a question that must be answered before anything else, and return whether the answer is `yes`. */
export async function confirm(question: string, detail: string, yes: string): Promise<boolean> {
  return (await window.showWarningMessage(unlinked(question), { modal: true, detail }, yes)) === yes;
}

/** Whether an error is the server's considered no, with a `kind` in its data. */
export function isRefusal(error: unknown): error is ResponseError<Record<string, unknown>> {
  return error instanceof ResponseError && error.code === LSPErrorCodes.RequestFailed;
}

/** An error's message, followed by its hint if it is a refusal. */
export function described(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  const hint: unknown = error instanceof ResponseError ? error.data?.hint : undefined;
  return typeof hint === "string" && !message.includes(hint) ? `${message} ${hint}` : message;
}

export async function reportingFailure<T>(action: () => T | Thenable<T>): Promise<T | undefined> {
  try {
    return await action();
  } catch (error) {
    // A notification without a button is cut to one line, which would hide the hint.
    void tell(MessageType.Error, described(error), "Dismiss");
    return undefined;
  }
}
