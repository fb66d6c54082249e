"""Queries behind the asset checks."""

from typing import Any

from sqlalchemy import Select, exists, func, select

from pipelines_project.store import runs, vectors
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories as links
from pipelines_project.store.tables import documents, memories, records
from pipelines_project.store.tables import vectors as stored_vectors


def permissions_checked_at(tx: Transaction, key: str) -> float | None:
    """When the pipeline's oldest permissions were read. Reads only the documents that a sweep missed."""
    missed = select(func.min(documents.c.acl_checked_at)).where(
        documents.c.pipeline_key == key,
        documents.c.acl_checked_at.is_not(None),
        documents.c.status == "done",
        ~documents.c.hidden,
    )
    pipeline = runs.pipeline(tx, key)
    return min(filter(None, (tx.scalar(missed), pipeline and pipeline.swept_at)), default=None)


def faults(tx: Transaction, key: str) -> dict[str, int]:
    """Counts that are all zero in a sound index. Reads every document and link of the pipeline."""
    ours = select(func.count()).select_from(documents).where(documents.c.pipeline_key == key)
    served, is_linked = ours.where(documents.c.status == "done"), links.c.document_id == documents.c.id
    chunks = served.join(links, is_linked).outerjoin(memories, memories.c.id == links.c.memory_id)
    its_record = (records.c.pipeline_key == key, records.c.source_record_id == documents.c.source_record_id)
    queries: dict[str, Select[Any]] = {
        "documents_with_wrong_chunk_count": served.where(
            documents.c.chunk_count != select(func.count()).select_from(links).where(is_linked).scalar_subquery()
        ),
        "deleted_documents_with_chunks": ours.where(documents.c.status == "deleted", exists().where(is_linked)),
        "documents_without_record": served.where(~exists().where(*its_record, records.c.document_id == documents.c.id)),
        "chunks_without_text": chunks.where(memories.c.id.is_(None) | memories.c.deleted_at.is_not(None)),
    }
    if (model := vectors.active_model(tx)) and model.name != "none":
        its_vector = (stored_vectors.c.model_id == model.id, stored_vectors.c.hash == memories.c.hash)
        queries["chunks_without_vector"] = chunks.where(~exists().where(*its_vector))
    return {name: int(tx.scalar(query)) for name, query in queries.items()}
