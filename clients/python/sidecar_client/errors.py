"""The ways a call can end without a result."""

from typing import Any


class SidecarError(Exception):
    """The base of every error of this client."""


class ServerGone(SidecarError):
    """The server could not start, or ended before it answered. A write may or may not have happened."""


class CallTimeout(SidecarError, TimeoutError):
    """No answer came in time, and the server was asked to cancel. A write may or may not have happened."""


class RpcError(SidecarError):
    """The server answered with an error."""

    def __init__(self, code: int, message: str, data: dict[str, Any]) -> None:
        super().__init__(code, message, data)
        self.code = code
        self.message = message
        self.data = data

    def __str__(self) -> str:
        return self.message


class InvalidParams(RpcError):
    """A parameter is missing, of the wrong type or out of range."""


class Refusal(RpcError):
    """The call was understood and not carried out."""

    @property
    def kind(self) -> str:
        """Why, in a word for programs, such as `not_found` or `duplicate`."""
        return str(self.data.get("kind", "refused"))

    @property
    def hint(self) -> str | None:
        """What a person can do next."""
        return self.data.get("hint")


def from_wire(error: dict[str, Any]) -> RpcError:
    """Return the exception for a JSON-RPC error object."""
    error_type = {-32602: InvalidParams, -32803: Refusal}.get(error["code"], RpcError)
    return error_type(error["code"], error["message"], error.get("data") or {})
