"""Documents and their chunks, as a reader may see them."""

from typing import Any

from msgspec import Struct
from sqlalchemy import Double, Select, case, func, select, true

from pipelines_project.model.document import Deletion, Status, Visibility
from pipelines_project.model.text import Json, from_json, timestamp
from pipelines_project.store.access import Condition, Reader
from pipelines_project.store.database import Transaction, columns_of, matching
from pipelines_project.store.memories import public_id
from pipelines_project.store.tables import document_memories as links
from pipelines_project.store.tables import documents, memories, pipelines, texts


class Document(Struct, array_like=True, gc=False):
    id: int
    key: str
    scope_id: int
    guard_id: int
    acl_id: int
    visibility: Visibility
    status: Status
    deletion: Deletion | None
    agent_id: str
    project: str | None
    source_type: str
    source_url: str | None
    content_type: str | None
    content_hash: str | None
    title: str | None
    text_id: int | None
    error: str | None
    connector_id: str | None
    chunk_count: int
    memory_count: int
    metadata: str
    fields: str | None
    unread_pages: str | None
    left_out: str | None
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    delete_reason: str | None
    created_at: float
    updated_at: float
    completed_at: float | None


class Totals(Struct, array_like=True):
    pipeline_key: str | None = None
    documents: int = 0
    chunks: int = 0
    oldest_permission: float | None = None
    hidden: int = 0
    incomplete: int = 0


STATUS = func.coalesce(documents.c.next_status, documents.c.status)
DOCUMENTS = select(*columns_of(Document, documents, content_hash=texts.c.hash, status=STATUS)).outerjoin(
    texts, texts.c.id == documents.c.text_id
)
_IS_DONE = documents.c.status == "done"
_IS_OPEN = documents.c.visibility == Visibility.OPEN
_SHOWN_ONCE_DELETED = ("id", "status", "source_type", "agent_id", "project", "created_at", "updated_at", "completed_at")
_NOTHING = {"chunk_count": 0, "memory_count": 0, "hidden": False, "metadata": {}, "unread_pages": [], "left_out": []}


def find(tx: Transaction, reader: Reader, key: str) -> Document | None:
    return tx.row(Document, DOCUMENTS.where(documents.c.key == key, reader.may_read()))


def is_editable(tx: Transaction, reader: Reader, document: Document) -> bool:
    return tx.scalar(select(documents.c.id).where(documents.c.id == document.id, reader.may_edit())) is not None


def meets(tx: Transaction, document: Document, condition: Condition) -> bool:
    return tx.scalar(select(documents.c.id).where(documents.c.id == document.id, condition.as_sql())) is not None


def named(tx: Transaction, name: str) -> list[Document]:
    """For the operator: the documents with this id, record id or URL, newest first."""
    matches = (documents.c.key == name) | (documents.c.source_record_id == name) | (documents.c.source_url == name)
    return tx.rows(Document, DOCUMENTS.where(matches).order_by(documents.c.id.desc()))


def count_by_status(tx: Transaction) -> dict[str, int]:
    return dict(tx.tuples(select(documents.c.status, func.count()).group_by(documents.c.status)))


def page(tx: Transaction, reader: Reader, limit: int, offset: int, status: str | None, **filters: str | None) -> Json:
    """Newest first."""
    chosen = [reader.may_read(), *matching(documents, **filters), STATUS.in_([status]) if status else true()]
    ids = select(documents.c.id).where(*chosen).order_by(documents.c.id.desc()).limit(limit).offset(offset)
    query = DOCUMENTS.where(tx.among(documents.c.id, tx.scalars(ids))).order_by(documents.c.id.desc())
    total = tx.scalar(select(func.count()).select_from(documents).where(*chosen))
    described = [describe(document, reader.caller.admin) for document in tx.rows(Document, query)]
    return {"documents": described, "total": total, "limit": limit, "offset": offset}


def describe(document: Document, for_admin: bool) -> Json:
    """Nothing keeps a deleted document's permissions true, so only an admin sees what came from it."""
    is_hidden = document.visibility is not Visibility.OPEN and document.status != "deleted"
    whole = {
        "id": document.key,
        "source_url": document.source_url,
        "source_type": document.source_type,
        "content_type": document.content_type,
        "content_hash": document.content_hash,
        "title": document.title,
        "status": document.status,
        "error": document.error,
        "connector_id": document.connector_id,
        "chunk_count": document.chunk_count,
        "memory_count": document.memory_count,
        "agent_id": document.agent_id,
        "project": document.project,
        "pipeline_key": document.pipeline_key,
        "source_record_id": document.source_record_id,
        "external_id": document.external_id,
        "delete_reason": document.delete_reason,
        "hidden": is_hidden,
        "hidden_reason": document.visibility.value if is_hidden else None,
        "metadata": merged_metadata(document.metadata, document.fields),
        "unread_pages": from_json(document.unread_pages) or [],
        "left_out": from_json(document.left_out) or [],
        "created_at": timestamp(document.created_at),
        "updated_at": timestamp(document.updated_at),
        "completed_at": timestamp(document.completed_at),
    }
    if for_admin or document.status != "deleted":
        return whole
    return dict.fromkeys(whole) | _NOTHING | {name: whole[name] for name in _SHOWN_ONCE_DELETED}


def merged_metadata(metadata: str, fields: str | None) -> Json:
    """The owner's metadata, then the worker's fields."""
    return {**from_json(metadata), **(from_json(fields) or {})}


def raw_content(tx: Transaction, document: Document) -> str | None:
    if document.status == "deleted":
        return None
    content: str | None = tx.scalar(select(texts.c.content).where(texts.c.id == document.text_id))
    return content


def chunks(tx: Transaction, document: Document) -> list[Json]:
    if document.status == "deleted":
        return []
    query = select(links.c.chunk_index, memories.c.hash, memories.c.content).join(
        memories, memories.c.id == links.c.memory_id
    )
    rows = tx.tuples(query.where(links.c.document_id == document.id).order_by(links.c.chunk_index))
    return [
        {
            "id": public_id(document.scope_id, text_hash),
            "content": content,
            "type": "document_chunk",
            "created_at": timestamp(document.completed_at),
            "chunk_index": index,
        }
        for index, text_hash, content in rows
    ]


def totals(tx: Transaction) -> dict[str | None, Totals]:
    """By pipeline; submitted documents are under `None`."""
    sweeps = dict(tx.tuples(select(pipelines.c.key, pipelines.c.swept_at)))  # a join would look one up for each row
    swept_at = case(sweeps, value=documents.c.pipeline_key).cast(Double) if sweeps else None
    read_at = func.coalesce(documents.c.acl_checked_at, swept_at, documents.c.created_at)
    oldest, hidden = func.min(read_at).filter(_IS_OPEN), func.count().filter(~_IS_OPEN)
    chunks, incomplete = func.sum(documents.c.chunk_count), func.count(documents.c.left_out)
    query = select(documents.c.pipeline_key, func.count(), chunks, oldest, hidden, incomplete)
    rows = tx.rows(Totals, query.where(_IS_DONE).group_by(documents.c.pipeline_key))
    return {each.pipeline_key: each for each in rows}


def size(tx: Transaction, key: str) -> tuple[int, int]:
    """The documents and chunks of a pipeline that aren't hidden."""
    counts = select(func.count(), func.coalesce(func.sum(documents.c.chunk_count), 0))
    [(document_count, chunk_count)] = tx.tuples(counts.where(documents.c.pipeline_key == key, _IS_DONE, _IS_OPEN))
    return document_count, int(chunk_count)


def count_hidden(tx: Transaction, expired: Select[Any] | None) -> dict[str, dict[str, int]]:
    """By pipeline and reason."""
    key = documents.c.pipeline_key
    hidden = select(key, documents.c.visibility, func.count()).where(_IS_DONE, ~_IS_OPEN)
    rows = tx.tuples(hidden.group_by(key, documents.c.visibility))
    if expired is not None:
        lapsed = select(key, func.count()).where(_IS_DONE, _IS_OPEN, documents.c.id.in_(expired))
        rows += [(pipeline, "expired", count) for pipeline, count in tx.tuples(lapsed.group_by(key))]
    counts: dict[str, dict[str, int]] = {}
    for pipeline, reason, count in rows:
        counts.setdefault(pipeline, {})[reason] = count
    return counts
