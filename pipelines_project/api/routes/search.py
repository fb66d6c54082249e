"""Search."""

from typing import Annotated

from fastapi import APIRouter, Query

from pipelines_project.api import responses
from pipelines_project.api.callers import Asking, Served
from pipelines_project.api.requests import Recall
from pipelines_project.api.search_options import Context, PerDocument, SearchOffset, Under
from pipelines_project.model.filters import as_written
from pipelines_project.model.text import Json
from pipelines_project.search import MAX_LIMIT, MAX_QUERY_LENGTH, Mode

router = APIRouter(tags=["Search"])


@router.get("/memory/search", response_model=responses.Results, response_model_exclude_unset=True)
async def search(
    q: Annotated[str, Query(min_length=1, max_length=MAX_QUERY_LENGTH)],
    asker: Asking,
    services: Served,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 10,
    mode: Mode = "hybrid",
    where: Annotated[list[str] | None, Query(description="FIELD=VALUE, or !=, >, >=, <, <=; may be repeated.")] = None,
    any_of: Annotated[list[str] | None, Query(description="FIELD=A,B; may be repeated.")] = None,
    under: Under = None,
    offset: SearchOffset = 0,
    context: Context = 0,
    per_document: PerDocument = None,
) -> Json:
    filters = as_written(where or [], any_of or [], dashes=False)
    options = {"under": under, "offset": offset, "context": context, "per_document": per_document}
    return await services.reading.search(asker.visitor(), q, mode, limit=limit, where=filters, **options) | {"query": q}


@router.post("/memory/recall", response_model=responses.Results, response_model_exclude_unset=True)
async def recall(body: Recall, asker: Asking, services: Served) -> Json:
    """The same search, with its query kept out of URLs and proxies' logs."""
    visitor = asker.visitor(body.user, body.groups, body.agent_id, body.project)
    options = body.model_dump(include={"limit", "where", "under", "offset", "context", "per_document"})
    return await services.reading.search(visitor, body.query, body.mode, **options) | {"query": body.query}
