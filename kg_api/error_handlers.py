"""Every error as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kg_core.cancellation import OperationCancelledError
from kg_core.errors import InputError, NotFoundError, QueryError, SitekgError

MEDIA_TYPE = "application/problem+json"
CLIENT_CLOSED_REQUEST = 499
"""The status in logs and metrics of a request whose client disconnected, as in nginx."""


class PrivateDataError(InputError):
    """A public server would expose user data."""


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    suggestions: list[str] = []


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, description in {
        "4XX": "The request is refused. A 404 offers the nearest names in `suggestions`.",
        "5XX": "The server is busy, a query timed out, or the store needs repair.",
    }.items()
}


def build_problem_response(
    status: int,
    detail: str,
    suggestions: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, suggestions=list(suggestions)
    )
    retry_header = {"Retry-After": "5"} if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    return JSONResponse(body.model_dump(), status, {**retry_header, **(headers or {})}, MEDIA_TYPE)


def build_error_response(error: SitekgError) -> JSONResponse:
    match error:
        case NotFoundError():
            return build_problem_response(404, str(error), error.suggestions)
        case QueryError():
            return build_problem_response(error.status, str(error))
        case PrivateDataError():
            return build_problem_response(403, str(error))
        case InputError():
            return build_problem_response(400, str(error))
    return build_problem_response(503, str(error))


def register_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(SitekgError)
    async def handle_sitekg_error(_: Request, error: SitekgError) -> JSONResponse:
        return build_error_response(error)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
        return build_problem_response(
            422, " ".join(f"{detail['loc'][-1]}: {detail['msg']}." for detail in error.errors())
        )

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> JSONResponse:
        return build_problem_response(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    @app.exception_handler(OperationCancelledError)
    async def handle_disconnect(_: Request, error: Exception) -> Response:
        return Response(status_code=CLIENT_CLOSED_REQUEST)

    @app.exception_handler(Exception)
    async def handle_unexpected_error(_: Request, error: Exception) -> JSONResponse:
        return build_problem_response(500, "The server failed. Its log has the cause.")
