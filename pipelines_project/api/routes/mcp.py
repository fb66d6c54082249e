"""MCP over HTTP, and the metadata by which its clients find out how to sign in."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from pipelines_project.api import resource
from pipelines_project.api.callers import ASKER_PARAMETERS, Asking, Served
from pipelines_project.api.parameters import refuse_unknown
from pipelines_project.model.text import Json

router = APIRouter(include_in_schema=False)


async def mcp(request: Request, asker: Asking, services: Served) -> Response:
    """Only the token and the URL say who is asking, and a prompt can change neither."""
    refuse_unknown(request, ASKER_PARAMETERS)
    request.state.visitor = asker.visitor()
    return await run_in_threadpool(lambda: services.mcp)


for path in resource.MCP_PATHS:  # clients don't follow a redirect with their token
    router.post(path)(mcp)


@router.get(resource.METADATA_PATH)
async def api_metadata(request: Request, services: Served) -> Json:
    return resource.metadata(request, services.settings, "")


@router.get(f"{resource.METADATA_PATH}/mcp")
async def mcp_metadata(request: Request, services: Served) -> Json:
    return resource.metadata(request, services.settings, "/mcp")
