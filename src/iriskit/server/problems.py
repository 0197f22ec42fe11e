"""Every error as JSON, with the library's message."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from iriskit.support.errors import (
    ClusterError,
    EnrollmentError,
    GalleryError,
    IrisError,
    ModelError,
    UnknownSubjectError,
    error_facts,
)

_STATUSES = {UnknownSubjectError: 404, EnrollmentError: 409, GalleryError: 503, ClusterError: 503, ModelError: 503}


@dataclass(frozen=True)
class Problem:
    """`type` is the library's error class, or else the HTTP status's name.

    A refusal adds its `advice`, its `duplicates`, or the `kind` and `score` of an attack.
    """

    error: str
    type: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not a well-formed form.",
        401: "The token is missing or wrong.",
        403: "The token's role does not allow this.",
        404: "No such subject or capture.",
        408: "The upload stalled.",
        409: "The gallery refused the capture or the change, or the capture is too poor to tell.",
        413: "The request is too large.",
        422: "A field, image or template cannot be used.",
        429: "The service is busy.",
        503: "The gallery cannot be read or written.",
    }.items()
}


def http_problem(error: HTTPException) -> JSONResponse:
    kind = HTTPStatus(error.status_code).phrase.replace(" ", "")
    return JSONResponse(vars(Problem(error.detail, kind)), error.status_code, error.headers)


async def answer(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, IrisError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
        return JSONResponse(vars(Problem(str(error), type(error).__name__)) | error_facts(error), status)
    if isinstance(error, RequestValidationError):
        # FastAPI's own answer would echo the input, which may be an eye.
        error = HTTPException(422, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()))
    return http_problem(error if isinstance(error, HTTPException) else HTTPException(500, "see the service's log"))


HANDLERS: dict[Any, Any] = dict.fromkeys((IrisError, RequestValidationError, HTTPException, Exception), answer)
