"""Turns every error into an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from afterword.core.errors import AfterwordError, Fault, Invalid, Unauthorized, Unavailable
from afterword.schemas.requests import faults_of

MEDIA_TYPE = "application/problem+json"


class FieldError(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


def problem(error: AfterwordError) -> JSONResponse:
    headers = {}
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = 'Bearer realm="afterword"'
    if isinstance(error, Unavailable):
        headers["Retry-After"] = "1"
    faults = error.faults if isinstance(error, Invalid) else ()
    return _response(error.status, str(error), faults, headers)


def install_handlers(app: FastAPI) -> None:
    @app.exception_handler(AfterwordError)
    async def known(_: Request, error: AfterwordError) -> JSONResponse:
        return problem(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # A location starts with "body" or "query", which the field's name does not need.
        errors = [{**e, "loc": e["loc"][1:] or e["loc"]} for e in error.errors()]
        return problem(Invalid(faults_of(errors)))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> JSONResponse:
        detail = (
            f"{request.method} {request.url.path[:200]}: {error.detail}. /docs lists the routes. "
            "After an upgrade, `afterword stop` ends the older server."
        )
        return _response(error.status_code, detail, (), error.headers or {})


def _response(
    status: int, detail: str, faults: Sequence[Fault], headers: Mapping[str, str]
) -> JSONResponse:
    document = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        errors=[FieldError(field=field, cause=cause) for field, cause in faults],
    )
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)
