export { Client, type CallOptions, type ClientOptions } from "./client";
export { CallTimeout, InvalidParams, Refusal, RpcError, ServerGone, SidecarError, type RefusalKind } from "./errors";
export type { Methods, Notifications } from "./protocol";
