"""The HTTP API, assembled."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pipelines_project.api.callers import BEARER
from pipelines_project.api.errors import response_for
from pipelines_project.api.gate import Gate
from pipelines_project.api.parameters import KNOWN_PARAMETERS
from pipelines_project.api.responses import Error
from pipelines_project.api.routes import changes, documents, mcp, operations, pipelines, search
from pipelines_project.api.services import Services

_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request was refused"},
    503: {"model": Error, "description": "The store or the embedding model is unavailable, or the server is full"},
}


def create_app(services: Services) -> FastAPI:
    app = FastAPIOffline(  # serves the docs page's scripts itself
        title="pipelines",
        summary="Submit documents, and search them under their permissions.",
        version=version("pipelines-project"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        strict_content_type=False,  # that guards cookies against forgery, and there are none
        responses=_ERRORS,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), _refuse),
    )
    app.state.services = services
    app.add_middleware(Gate, services)
    for routes in (documents, search, changes, pipelines):
        app.include_router(routes.router, prefix="/api", dependencies=[BEARER, KNOWN_PARAMETERS])
    app.include_router(operations.router)
    app.include_router(mcp.router)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    return response_for(error)
