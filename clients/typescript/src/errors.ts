import type { ResponseError } from "vscode-jsonrpc/node";

export type RefusalKind =
  | "not_found"
  | "invalid_ref"
  | "ambiguous"
  | "read_only"
  | "wrong_bundle"
  | "wrong_status"
  | "target_changed"
  | "conflict"
  | "duplicate"
  | "secret"
  | "too_large"
  | "refused"
  | "locked"
  | "engine_unavailable";

export class SidecarError extends Error {
  override name = this.constructor.name;
}

/** The server could not start, or ended before it answered. A write may or may not have happened. */
export class ServerGone extends SidecarError {}

/** No answer came in time, and the server was asked to cancel. A write may or may not have happened. */
export class CallTimeout extends SidecarError {}

/** The server answered with an error. */
export class RpcError extends SidecarError {
  constructor(
    readonly code: number,
    message: string,
    readonly data: Record<string, unknown>,
  ) {
    super(message);
  }
}

/** A parameter is missing, of the wrong type or out of range. */
export class InvalidParams extends RpcError {}

/** The call was understood and not carried out. */
export class Refusal extends RpcError {
  readonly kind = (this.data.kind ?? "refused") as RefusalKind;
  /** What a person can do next. */
  readonly hint = this.data.hint as string | undefined;
}

const BY_CODE: Record<number, typeof RpcError> = { [-32602]: InvalidParams, [-32803]: Refusal };

export function fromWire({ code, message, data }: ResponseError<Record<string, unknown>>): RpcError {
  return new (BY_CODE[code] ?? RpcError)(code, message, data ?? {});
}
