"""The one shape of an error reply, and the status of each kind of error."""

from fastapi.responses import JSONResponse

from ..errors import Busy, Forbidden, InputError, LabError, NotFound, TooLarge

_STATUSES = {NotFound: 404, TooLarge: 413, InputError: 422, Forbidden: 403, Busy: 429, LabError: 409}


def error_reply(error: LabError, path: str) -> JSONResponse:
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    message = f"{error} {getattr(error, 'remedy', '')}".strip()
    return message_reply(message, status, path, {"Retry-After": "1"} if isinstance(error, Busy) else {})


def message_reply(message: str, status: int, path: str, headers: dict[str, str]) -> JSONResponse:
    # Clients of /v1 expect TypeSafe's shape.
    protocol_shape = {"detail": {"error_type": "invalid_request_error", "message": message}}
    return JSONResponse(protocol_shape if path.startswith("/v1/") else {"error": message}, status, headers)
