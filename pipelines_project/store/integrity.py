"""What must be true of a sound index."""

from typing import Any

from sqlalchemy import Select, except_, exists, func, select

from pipelines_project.model.document import Deletion, Visibility
from pipelines_project.store import vectors
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories as links
from pipelines_project.store.tables import documents, memories, records
from pipelines_project.store.tables import vectors as stored_vectors


def faults(tx: Transaction, key: str) -> dict[str, int]:
    """Counts that are all zero in a sound index. Reads every document and link of the pipeline."""
    ours = select(func.count()).select_from(documents).where(documents.c.pipeline_key == key)
    served, is_linked = ours.where(documents.c.status == "done"), links.c.document_id == documents.c.id
    chunks = served.join(links, is_linked).outerjoin(memories, memories.c.id == links.c.memory_id)
    recorded = select(records.c.document_id).where(records.c.pipeline_key == key)
    queries: dict[str, Select[Any]] = {
        "documents_with_wrong_chunk_count": served.where(
            documents.c.chunk_count != select(func.count()).select_from(links).where(is_linked).scalar_subquery()
        ),
        "deleted_documents_with_chunks": ours.where(
            documents.c.status == "deleted",
            documents.c.deletion.is_distinct_from(Deletion.LEFT_SOURCE),
            exists().where(is_linked),
        ),
        "documents_without_record": select(func.count()).select_from(
            except_(served.with_only_columns(documents.c.id), recorded).subquery()
        ),
        "chunks_without_text": chunks.where(memories.c.id.is_(None) | memories.c.deleted_at.is_not(None)),
    }
    if (model := vectors.active_model(tx)) and model.name != "none":
        its_vector = (stored_vectors.c.model_id == model.id, stored_vectors.c.hash == memories.c.hash)
        queries["chunks_without_vector"] = chunks.where(
            documents.c.visibility == Visibility.OPEN, ~exists().where(*its_vector)
        )
    return {name: int(tx.scalar(query)) for name, query in queries.items()}
