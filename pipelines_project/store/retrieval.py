"""The reads behind a search."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from sqlalchemy import Executable, Select, func, literal_column, or_, select

from pipelines_project.model.document import PRIVATE_FOLDERS
from pipelines_project.model.text import to_json
from pipelines_project.store.access import FACETS, Reader
from pipelines_project.store.database import Transaction, columns_of, typed
from pipelines_project.store.dialect import Dialect
from pipelines_project.store.memories import is_live
from pipelines_project.store.places import SLOTS
from pipelines_project.store.tables import changes, counters, documents, memories
from pipelines_project.store.tables import document_memories as links

BUILT_IN_FIELDS = {
    "document_id": documents.c.key,
    **{
        name: documents.c[name]
        for name in (
            "pipeline_key",
            "source_record_id",
            "external_id",
            "source_type",
            "content_type",
            "title",
            "modified_at",
        )
    },
}
"""Metadata of the same name can't stand in for these."""


class Hit(Struct, array_like=True):
    """A memory, as one of its documents shows it."""

    id: int
    scope_id: int
    guard_id: int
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
    external_id: str | None
    place: str | None
    path: str | None
    modified_at: str | None
    connector_id: str | None


# Built once, since building a statement takes longer than running these.
_LAST_STAMP = select(changes.c.stamp).order_by(changes.c.position.desc()).limit(1).scalar_subquery()
_COUNTERS = select(counters).union_all(
    select(literal_column("'stamp'"), func.coalesce(_LAST_STAMP, literal_column("0")))
)
_IS_SEARCHED = (documents.c.status == "done") & (FACETS["openness"] == 1)  # an admin's search too
_LINKS = (
    select(*links.c["memory_id", "length", "chunk_index"], FACETS["document"], FACETS["scope"], FACETS["guard"])
    .join_from(links, documents, documents.c.id == links.c.document_id)
    .where(_IS_SEARCHED)
)
_HITS = (
    select(*columns_of(Hit, memories, links, documents, scope_id=documents.c.scope_id))
    .select_from(links)
    .join(memories, links.c.memory_id == memories.c.id)
    .join(documents, documents.c.id == links.c.document_id)
    .where(_IS_SEARCHED)
)


def positions(tx: Transaction) -> dict[str, int]:
    """How far the index has come: its last of the `memories`, the last of its `changes` with that one's `stamp`, and
    the `epoch`, which moves when rows vanish or the model changes, so that catching up isn't enough."""
    return {"epoch": 0, "memories": 0, "changes": 0} | dict(tx.tuples(_COUNTERS))


def searched_links(tx: Transaction, among: Collection[int] | None) -> Iterator[list[Any]]:
    """Rows of memory, length, chunk index, document, scope and guard."""
    with tx.execute(_only(tx, _LINKS, among)) as result:
        while rows := result.cursor.fetchmany(20_000):
            yield list(rows)


def fields_of(tx: Transaction, field: str, among: Collection[int] | None) -> list[Any]:
    """The documents that may have the field: each id with the value, or with its JSON objects."""
    if field in BUILT_IN_FIELDS:
        return tx.tuples(_only(tx, select(documents.c.id, BUILT_IN_FIELDS[field]), among))
    objects = documents.c["metadata", "fields"]
    mentions = or_(*(each.contains(to_json(field), autoescape=True) for each in objects))
    return tx.tuples(_only(tx, select(documents.c.id, *objects).where(mentions), among))


def paths(tx: Transaction, among: Collection[int] | None) -> list[tuple[int, str]]:
    return tx.tuples(_only(tx, select(*documents.c["id", "path"]).where(documents.c.path.contains("/")), among))


def _only(tx: Transaction, query: Select[*tuple[Any, ...]], among: Collection[int] | None) -> Executable:
    return query if among is None else query.where(tx.among(documents.c.id, among))


def names(tx: Transaction, reader: Reader) -> set[str]:
    """All that the readable documents may be called by."""
    query = select(*documents.c["key", "source_record_id", "path"]).where(reader.may_read(), _IS_SEARCHED)
    return {name for row in tx.tuples(query) for name in row if name}


def with_private_folders(tx: Transaction, except_in: Collection[str], among: Collection[int] | None) -> list[int]:
    """`except_in` are keys of pipelines."""
    is_private = documents.c.connector_id.in_(PRIVATE_FOLDERS) & documents.c.pipeline_key.not_in(except_in)
    return tx.scalars(_only(tx, select(documents.c.id).where(is_private), among))


def memories_containing(tx: Transaction, text: str) -> list[int]:
    holds_text = func.replace(memories.c.content, text, "") != memories.c.content
    return tx.scalars(select(memories.c.id).where(is_live, holds_text))


def contents(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    return dict(tx.tuples(select(memories.c.id, memories.c.content).where(tx.among(memories.c.id, ids))))


def hits(tx: Transaction, reader: Reader, wanted: Mapping[tuple[int, int, int], tuple[int, int]]) -> list[Hit]:
    """Each key is a memory, a document and the chunk's index there. Its value is the scope and guard that the reader
    was found to pass, which the row must still have."""
    if not wanted:
        return []
    query = _hits_among(type(tx.dialect))
    for each in reader.singled_out:
        query = query.where(each.as_sql())
    memory_ids, document_ids, _ = map(tx.dialect.listed, zip(*wanted, strict=True))
    rows = typed(Hit, tx.tuples(query, memory_ids=memory_ids, document_ids=document_ids))
    found = {(row.id, row.document_id, row.chunk_index): row for row in rows}
    return [row for key, gate in wanted.items() if (row := found.get(key)) and (row.scope_id, row.guard_id) == gate]


@cache
def _hits_among(kind: type[Dialect]) -> Select[*tuple[Any, ...]]:
    of_documents = kind().among_given(links.c.document_id + 0, "document_ids")  # + 0: start from the memories
    return _HITS.where(kind().among_given(links.c.memory_id, "memory_ids"), of_documents)


def neighbours(tx: Transaction, found: Sequence[Hit], each_side: int) -> list[list[str]]:
    """For each, the chunks around it and itself, in order."""
    spans = [[(hit.document_id, hit.chunk_index + step) for step in range(-each_side, each_side + 1)] for hit in found]
    wanted = {(document, index) for span in spans for document, index in span if index >= 0}
    query = select(*links.c["document_id", "chunk_index"], memories.c.content).where(
        links.c.memory_id == memories.c.id,
        tx.among(links.c.document_id, {document for document, _ in wanted}),
        tx.among(links.c.chunk_index, {index for _, index in wanted}),  # these two let the key serve
        tx.among(links.c.document_id * SLOTS + links.c.chunk_index, [each * SLOTS + index for each, index in wanted]),
    )
    contents = {(document, index): content for document, index, content in tx.tuples(query)}
    return [[contents[place] for place in span if place in contents] for span in spans]
