"""Submit, upload, read and delete documents."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse

from pipelines_project.api import responses
from pipelines_project.api.callers import Asking, Served, submitter
from pipelines_project.api.requests import Limit, Offset, Uploads
from pipelines_project.documents.drafts import NewDocument, too_large
from pipelines_project.documents.submitting import Submission, accepted
from pipelines_project.model.document import Status
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json, clean

router = APIRouter(tags=["Documents"])


@router.post(
    "/documents",
    status_code=201,
    response_model=responses.Queued,
    responses={200: {"model": responses.Deduplicated, "description": "The URL was submitted before"}},
)
async def submit_document(body: NewDocument, request: Request, services: Served) -> JSONResponse:
    """Answers once the document and its job are committed. The worker does the rest."""
    caller, limit = submitter(request, body.agent_id, body.project), services.settings.documents.max_content_bytes
    check = partial(body.submission, caller, services.file_roots, limit)
    receipt = accepted(await services.submit(await run_in_threadpool(check) if body.source_type == "file" else check()))
    return JSONResponse(receipt, 200 if "deduplicated" in receipt else 201)


@router.post("/sources/import", status_code=201, response_model=responses.Uploaded)
def upload_files(
    form: Annotated[Uploads, Form(media_type="multipart/form-data")], request: Request, services: Served
) -> Json:
    """Each file becomes a document. One that is too large fails alone."""
    try:
        described = form.described()
    except ValidationError as error:
        raise RequestValidationError([{**each, "loc": ("body", *each["loc"])} for each in error.errors()]) from None
    except ValueError as error:
        raise ConfigError(str(error)) from None
    caller = submitter(request, described.agent_id, described.project)
    limit = services.settings.documents.max_content_bytes
    names = [clean(file.filename or "").replace("\\", "/").rpartition("/")[2][-255:] for file in form.files]
    fitting = {
        at: Submission(
            caller=caller,
            source_type="file",
            upload=file.file.read(),
            title=names[at],
            content_type=file.content_type and clean(file.content_type[:255]),
            **described.details(),
        )
        for at, file in enumerate(form.files)
        if (file.size or 0) <= limit
    }
    if not fitting:
        raise too_large(names[0], limit)
    receipts = dict(zip(fitting, map(accepted, services.submit_all(list(fitting.values()))), strict=True))
    refusal = {"status": "failed", "error": str(too_large("The file", limit))}
    return {"files": [{"fileName": name, **receipts.get(at, refusal)} for at, name in enumerate(names)]}


@router.get("/documents", response_model=responses.Documents)
def list_documents(
    asker: Asking, services: Served, status: Status | None = None, limit: Limit = 50, offset: Offset = 0
) -> Json:
    """Newest first."""
    return services.reading.page(asker.visitor(), status, limit, offset)


@router.get("/documents/{id}", response_model=responses.WholeDocument)
def get_document(id: str, asker: Asking, services: Served) -> Json:
    return services.reading.document(asker.visitor(), id)


@router.get("/documents/{id}/chunks", response_model=responses.Chunks)
def list_chunks(id: str, asker: Asking, services: Served) -> Json:
    return services.reading.chunks(asker.visitor(), id)


@router.delete("/documents/{id}", response_model=responses.Deleted)
def delete_document(id: str, reason: Annotated[str, Query(max_length=2000)], asker: Asking, services: Served) -> Json:
    """For the submitter, the owners, the editors and admins. Chunks that other documents share are kept."""
    return services.library(asker.writer()).delete(id, reason)


@router.get("/memory/jobs/{id}", response_model=responses.Job)
def get_job(id: str, asker: Asking, services: Served) -> Json:
    return services.library(asker.visitor().caller).job(id)
