"""From the feed's changes to points. The fields that we rely on have a prefix, so an index can hold others' too."""

from collections.abc import Iterator
from uuid import UUID, uuid5

from pipelines_project.model.access import Scope
from pipelines_project.model.changes import Access, Upsert
from pipelines_project.model.text import Json, digest, to_json
from pipelines_project.targets.contract import Point

WRITER = "pipelines_writer"
HOME = "pipelines_home"
COPY = "pipelines_copy"
SERIAL = "pipelines_serial"
DOCUMENT = "pipelines_document"
SCOPE = "pipelines_scope"
PIPELINE = "pipelines_key"
GRANTS = "pipelines_grants"
GRANT_PARTS = "pipelines_grant_parts"
GUARD = "pipelines_guard"

KEYWORDS = (WRITER, HOME, COPY, DOCUMENT, SCOPE, PIPELINE, GRANTS, GUARD)
NUMBERS = (SERIAL, GRANT_PARTS)


def grant(part: int, principal: str) -> str:
    """A reader needs a grant in each of a document's ACLs. Numbering them keeps that to one flat list."""
    return f"{part}:{principal}"


def vector_name(dimensions: int) -> str:
    """A field's size is fixed, so another size gets another field, and nobody's index has to be dropped."""
    return f"vector_{dimensions}"


def access_fields(change: Access | Upsert) -> Json:
    required = change.required_grants
    fields = {
        DOCUMENT: change.document_id,
        SCOPE: str(Scope(change.agent_id, change.project).id),
        PIPELINE: change.pipeline_key,
        GRANTS: [grant(part, name) for part, acl in enumerate(required) for name in sorted(acl.principals())],
        GRANT_PARTS: len(required),
        "agent_id": change.agent_id,
        "project": change.project,
        "pipeline_key": change.pipeline_key,
    }
    return fields | {GUARD: digest(to_json(fields))}


def points_of(change: Upsert, marks: Json) -> Iterator[Point]:
    cited = ("document_id", "source_record_id", "external_id", "title", "source_url", "path", "modified_at")
    shared = {name: getattr(change, name) for name in (*cited, "embedding_model")}
    shared |= {"document_metadata": change.metadata} | access_fields(change) | marks
    for chunk in change.chunks:
        own = {name: getattr(chunk, name) for name in ("chunk_index", "content", "pages", "section", "table_header")}
        point_id = uuid5(UUID(marks[WRITER]), f"{change.document_id} {chunk.chunk_index}")
        yield Point(str(point_id), {"chunk_id": chunk.id} | own | shared, chunk.vectors)
