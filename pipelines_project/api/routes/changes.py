"""The change feed."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from pipelines_project import feed
from pipelines_project.access.audit import Visitor
from pipelines_project.api import responses
from pipelines_project.api.callers import Admin, Served
from pipelines_project.model.errors import ForbiddenError
from pipelines_project.model.text import to_json

router = APIRouter(tags=["Changes"])


@router.get("/changes", response_model=responses.Changes)
def list_changes(
    token: Admin,
    services: Served,
    since: Annotated[str | None, Query(max_length=200, description="The last answer's `cursor`.")] = None,
    limit: Annotated[int, Query(ge=1, le=feed.MAX_PAGE)] = feed.DEFAULT_PAGE,
) -> Response:
    """Without a cursor, today's index. One that is too old, or from another store, gets 410."""
    if token.scope is not None:
        raise ForbiddenError("The feed covers every scope, so it needs an admin token without one")
    page = feed.as_json(feed.read(services.store, services.settings, since or None, limit))
    shown = (each["document_id"] for each in page["changes"])
    services.audit.record(Visitor(token.id, token.caller()), "changes", shown)
    return Response(to_json(page), media_type="application/json")
