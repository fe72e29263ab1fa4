"""A typed client for Knowledge Sidecar. The shapes of results are in `sidecar_client.shapes`."""

from sidecar_client.client import Client
from sidecar_client.errors import CallTimeout, InvalidParams, Refusal, RpcError, ServerGone, SidecarError

__all__ = ["CallTimeout", "Client", "InvalidParams", "Refusal", "RpcError", "ServerGone", "SidecarError"]
