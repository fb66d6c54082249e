"""The reads behind a search."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, func, literal_column, select

from pipelines_project.store.access import FACETS, Reader
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.memories import is_live
from pipelines_project.store.tables import changes, counters, documents, memories
from pipelines_project.store.tables import document_memories as links

Where = Mapping[str, str]
FILTER_COLUMNS = ("pipeline_key", "source_record_id", "source_type", "content_type", "title")


class Hit(Struct, array_like=True):
    """A memory, as one of its documents shows it."""

    id: int
    scope_id: int
    hash: str
    content: str
    document_id: int
    chunk_index: int
    pages: str | None
    key: str
    title: str | None
    source_url: str | None
    metadata: str
    fields: str | None
    pipeline_key: str | None
    source_record_id: str | None


# Built once, since building a statement takes longer than running these.
_LAST_STAMP = select(changes.c.stamp).order_by(changes.c.position.desc()).limit(1).scalar_subquery()
_COUNTERS = select(counters).union_all(
    select(literal_column("'stamp'"), func.coalesce(_LAST_STAMP, literal_column("0")))
)
_IS_SEARCHED = (documents.c.status == "done") & (FACETS["openness"] == 1)  # an admin's search too
_HITS = (
    select(*columns_of(Hit, memories, links, documents))
    .select_from(memories)
    .join(links, links.c.memory_id == memories.c.id)
    .join(documents, documents.c.id == links.c.document_id)
    .where(_IS_SEARCHED)
    .order_by(links.c.chunk_index.desc())
)


def positions(tx: Transaction) -> dict[str, int]:
    """How far the index has come: its last of the `memories`, the last of its `changes` with that one's `stamp`, and
    the `epoch`, which moves when rows vanish or the model changes, so that catching up isn't enough."""
    return {"epoch": 0, "memories": 0, "changes": 0} | dict(tx.tuples(_COUNTERS))


def searched_links(tx: Transaction, document_ids: Collection[int] | None) -> Iterator[list[Any]]:
    """Rows of memory, length and each of the document's `FACETS`."""
    query = select(links.c.memory_id, links.c.length, *FACETS.values()).where(_IS_SEARCHED)
    query = query.join_from(links, documents, documents.c.id == links.c.document_id)
    with tx.execute(query if document_ids is None else query.where(tx.among(documents.c.id, document_ids))) as result:
        while rows := result.cursor.fetchmany(20_000):
            yield list(rows)


def documents_matching(tx: Transaction, reader: Reader, where: Where) -> list[int]:
    return tx.scalars(select(documents.c.id).where(reader.may_read(), *_conditions(tx, where)))


def memories_containing(tx: Transaction, text: str) -> list[int]:
    holds_text = func.replace(memories.c.content, text, "") != memories.c.content
    return tx.scalars(select(memories.c.id).where(is_live, holds_text))


def contents(tx: Transaction, ids: Collection[int]) -> list[str]:
    return tx.scalars(select(memories.c.content).where(tx.among(memories.c.id, ids)))


def stems(tx: Transaction, words: Sequence[str]) -> list[str]:
    return tx.dialect.stems(tx.connection, words)


def occurrences(tx: Transaction, stem: str, after: int) -> str:
    return tx.dialect.occurrences(tx.connection, stem, after) or ""


def hits(tx: Transaction, reader: Reader, pairs: Collection[tuple[int, int]]) -> dict[int, Hit]:
    """Each memory, shown through the document that it is paired with. Access is checked once more."""
    of_memories = tx.among(memories.c.id, [memory for memory, _ in pairs])
    of_documents = tx.among(links.c.document_id + 0, [number for _, number in pairs])  # + 0: start from the memories
    rows = tx.rows(Hit, _HITS.where(of_memories, of_documents, reader.may_read()))
    return {row.id: row for row in rows if (row.id, row.document_id) in pairs}


def _conditions(tx: Transaction, where: Where) -> Iterator[ColumnElement[bool]]:
    for field, value in where.items():
        texts = [value, f"{value}.0"] if value.lstrip("-").isdigit() else [value]
        in_fields, in_metadata = (
            tx.dialect.json_matches(documents.c[name], field, texts) for name in ("fields", "metadata")
        )
        matches = in_fields | in_metadata
        yield matches | (documents.c[field] == value) if field in FILTER_COLUMNS else matches
