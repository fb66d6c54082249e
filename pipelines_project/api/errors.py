"""Every error as `{"error": "..."}`, with the status that fits its type."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from pipelines_project.model import errors
from pipelines_project.net.errors import TooLargeError

log = logging.getLogger(__name__)

_STATUSES = (
    (errors.NotFoundError, 404),
    (errors.ForbiddenError, 403),
    (errors.AlreadyRunningError, 409),
    (errors.ConflictError, 409),
    (errors.StaleCursorError, 410),
    (TooLargeError, 413),
    (errors.IssuerUnavailableError, 503),
    (errors.ConfigError, 400),
    (errors.RecordError, 400),
)
_UNPARSED = {RecursionError: "The body is nested too deeply", UnicodeDecodeError: "The body isn't UTF-8"}


def response_for(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        cause = next((text for kind, text in _UNPARSED.items() if isinstance(error.__cause__, kind)), error.detail)
        return _response(error.status_code, cause, error.headers)
    if isinstance(error, RequestValidationError):
        return _response(400, "; ".join(map(_problem, error.errors()[:5])))
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return _response(status, error)
    # The message may name the store or a provider, which is for the operator to know.
    log.error("A request failed: %s", errors.describe(error))
    if isinstance(error, errors.PipelinesError):
        return _response(503, "The store or the embedding model is unavailable; the server's log has the cause")
    return _response(500, "The server failed; its log has the cause")


def _response(status: int, cause: Exception | str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": errors.describe(cause)}, status, headers)


def _problem(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body isn't JSON: {error['ctx']['error']}"
    field = ".".join(str(part)[:100] for part in error["loc"][1:]) or error["loc"][0]
    message = "unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    return f"{field}: {message}"
