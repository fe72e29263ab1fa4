"""What the client is told when a request ends in an exception."""

import logging

from sidecar.errors import Cancelled, InvalidParams, Refusal

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
NOT_INITIALIZED = -32002
CANCELLED = -32800
REFUSED = -32803

logger = logging.getLogger(__name__)


class RpcError(Exception):
    """A fault in the use of the protocol itself."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def error_object(error: BaseException) -> dict[str, object]:
    match error:
        case Refusal():
            return {"code": REFUSED, "message": error.message, "data": error.data}
        case InvalidParams():
            return {"code": INVALID_PARAMS, "message": str(error)}
        case Cancelled():
            return {"code": CANCELLED, "message": "The request was cancelled."}
        case RpcError():
            return {"code": error.code, "message": str(error)}
    # Even an exception's own text can hold a path or a note's content, so only the log gets it.
    logger.error("A request failed", exc_info=error)
    message = f"Internal error ({type(error).__name__}). The server's log has the details."
    return {"code": INTERNAL_ERROR, "message": message}
