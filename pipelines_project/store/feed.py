"""The reads behind the change feed."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from pipelines_project.store.access import IS_SERVED
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.tables import acls, documents, lapsed_documents, memories, vectors
from pipelines_project.store.tables import document_memories as links

IS_FED = IS_SERVED & documents.c.id.not_in(select(lapsed_documents))


class Document(Struct, array_like=True, gc=False):
    id: int
    key: str
    is_fed: bool
    scope_id: int
    agent_id: str
    project: str | None
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    connector_id: str | None
    title: str | None
    source_url: str | None
    path: str | None
    modified_at: str | None
    metadata: str
    fields: str | None
    chunk_count: int
    acl: str
    grants: str
    restrictions: str | None


class Chunk(Struct, array_like=True, gc=False):
    document_id: int
    chunk_index: int
    hash: str
    content: str
    pages: str | None
    place: str | None
    dimensions: int | None
    windows: bytes | None


_DOCUMENTS = select(*columns_of(Document, documents, acls, is_fed=IS_FED.label("is_fed"))).outerjoin(
    acls, acls.c.id == documents.c.guard_id
)


def documents_among(tx: Transaction, ids: Collection[int]) -> dict[int, Document]:
    return {each.id: each for each in tx.rows(Document, _DOCUMENTS.where(tx.among(documents.c.id, ids)))}


def contents_of(tx: Transaction, ids: Collection[int]) -> dict[int, object]:
    """What tells whether more than a document's permissions changed."""
    if not ids:
        return {}
    chunks = defaultdict(list)
    query = select(links.c.document_id, memories.c.hash, links.c.pages, links.c.place).order_by(*links.primary_key)
    query = query.join(memories, memories.c.id == links.c.memory_id).where(tx.among(links.c.document_id, ids))
    for number, *chunk in tx.tuples(query):
        chunks[number].append(chunk)
    found = documents_among(tx, ids).values()
    return {each.id: (replace(each, acl="", grants="", restrictions=None), chunks[each.id]) for each in found}


def ids_after(tx: Transaction, last: int, limit: int) -> list[int]:
    return tx.scalars(select(documents.c.id).where(documents.c.id > last, IS_FED).order_by(documents.c.id).limit(limit))


def chunks_of(tx: Transaction, document_ids: Collection[int], model_id: int) -> dict[int, list[Chunk]]:
    query = (
        select(*columns_of(Chunk, links, memories, vectors))
        .join_from(links, memories, memories.c.id == links.c.memory_id)
        .outerjoin(vectors, (vectors.c.model_id == model_id) & (vectors.c.hash == memories.c.hash))
        .where(tx.among(links.c.document_id, document_ids))
        .order_by(links.c.document_id, links.c.chunk_index)
    )
    chunks = defaultdict(list)
    for chunk in tx.rows(Chunk, query) if document_ids else ():
        chunks[chunk.document_id].append(chunk)
    return chunks
