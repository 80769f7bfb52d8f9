"""Replies that routes share: a file to save, and errors, with the one table from error to status."""

import random
from urllib.parse import quote

from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel

from .. import errors
from ..decisions import Json

# The first match counts. The word is the `error_type` of TypeSafe's protocol.
_STATUSES = {
    errors.Unauthorized: (401, "authentication_error"),
    errors.Forbidden: (403, "permission_error"),
    errors.NotFound: (404, "not_found_error"),
    errors.Stalled: (408, "invalid_request_error"),
    errors.TooLarge: (413, "invalid_request_error"),
    errors.UnknownEncoding: (415, "invalid_request_error"),
    errors.InputError: (422, "invalid_request_error"),
    errors.Busy: (429, "rate_limit_error"),
    errors.NotReady: (503, "overloaded_error"),
    errors.LabError: (409, "model_error"),
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class ErrorReply(BaseModel):
    """`place` is the path to the offending value of the request, where there is one."""

    error: str
    place: list[str | int] = []


def download(name: str, data: bytes) -> Response:
    saved_as = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"}
    return Response(data, media_type="application/octet-stream", headers=saved_as)


def error_reply(error: errors.LabError, path: str) -> JSONResponse:
    status, kind = next(found for cause, found in _STATUSES.items() if isinstance(error, cause))
    message = f"{error} {getattr(error, 'remedy', '')}".strip()
    place, headers = list(getattr(error, "place", ())), _HEADERS.get(status, {})
    if not path.startswith("/v1/"):
        return JSONResponse(ErrorReply(error=message, place=place).model_dump(exclude_defaults=True), status, headers)
    problems = [{"loc": ["body", *place], "msg": message, "type": "value_error"}]
    return _protocol_error(problems if status == 422 else {"error_type": kind, "message": message}, status, headers)


def routing_error_reply(message: str, status: int, path: str, headers: dict[str, str]) -> JSONResponse:
    """For a path or a method that the lab does not serve."""
    if path.startswith("/v1/"):
        return _protocol_error({"error_type": "invalid_request_error", "message": message}, status, headers)
    return JSONResponse({"error": message}, status, headers)


def _protocol_error(detail: Json, status: int, headers: dict[str, str]) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers | request_id())


def request_id() -> dict[str, str]:
    """A header that TypeSafe's SDK expects on every reply."""
    return {"x-typesafe-request-id": f"{random.getrandbits(128):032x}"}
