"""The store's contents as Arrow batches, whoever may read them. Read each stream inside its transaction.

That should be a `feed.lapses.snapshot`, in which `hidden` covers expiry. Each function takes a pipeline's key, or
`None` for everything. Free-form values, such as metadata, are JSON text.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import pyarrow as pa
from msgspec import to_builtins
from sqlalchemy import Select, select

from pipelines_project.model.access import Acl
from pipelines_project.model.document import Visibility, shown_path
from pipelines_project.model.text import Json, to_json
from pipelines_project.store import acls, catalog, columns, tables, vectors
from pipelines_project.store import dead_letters as letter_rows
from pipelines_project.store import sessions as session_rows
from pipelines_project.store.columns import TIME
from pipelines_project.store.database import Transaction, matching
from pipelines_project.store.feed import IS_FED
from pipelines_project.store.memories import first_section, page_numbers, public_id

_LONG = ("content", "metadata", "fields")
_ACL = pa.struct(
    (name, pa.string() if name.endswith("_access") else pa.list_(pa.string())) for name in Acl.__struct_fields__
)


def _typed(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


_ACCESS = [
    *_typed(pa.string(), "agent_id project"),
    ("acl_metadata", _ACL),
    ("required_grants", pa.list_(_ACL)),
    ("hidden", pa.bool_()),
]
DOCUMENTS = pa.schema(
    _typed(pa.string(), "id pipeline_key source_record_id title source_url source_type content_type content_hash")
    + _typed(pa.string(), "status error connector_id metadata raw_content")
    + _typed(pa.int64(), "chunk_count memory_count")
    + _ACCESS
    + _typed(TIME, "created_at updated_at completed_at")
    + _typed(pa.string(), "external_id path modified_at")
)
CHUNKS = pa.schema(
    [
        *_typed(pa.string(), "id document_id pipeline_key source_record_id title source_url metadata content"),
        ("chunk_index", pa.int64()),
        ("pages", pa.list_(pa.int64())),
        ("embedding_model", pa.string()),
        ("vectors", pa.list_(pa.list_(pa.float32()))),
        *_ACCESS,
        *_typed(pa.string(), "external_id path modified_at section"),
    ]
)
SESSIONS = pa.schema(
    _typed(pa.string(), "key pipeline_key run_id source_record_id watermark type worker_session_key status")
    + _typed(pa.string(), "error_message source_record_metadata output reused_from usage messages")
    + _typed(TIME, "created_at")
)
DEAD_LETTERS = pa.schema(
    _typed(pa.string(), "id pipeline_key source_record_id status error_message last_run_id origin")
    + _typed(pa.int64(), "attempt_count")
    + _typed(TIME, "created_at updated_at")
)


def documents(tx: Transaction, key: str | None = None, open_paths: Collection[str] = ()) -> pa.RecordBatchReader:
    """Every document that isn't deleted, with its text. `open_paths` are the pipelines that show their folders."""

    def batch(stored: Json) -> pa.RecordBatch:
        times = {field.name: columns.times(stored[field.name]) for field in DOCUMENTS if field.type == TIME}
        own = {"id": stored["key"], "content_hash": stored["hash"], "raw_content": stored["content"]}
        return columns.batch(DOCUMENTS, _described(stored, open_paths) | times | own)

    d, texts = tables.documents.c, tables.texts
    query = (
        _documents(key)
        .add_columns(*d["source_type", "content_type", "error", "chunk_count", "memory_count"])
        .add_columns(*d["created_at", "updated_at", "completed_at"], catalog.STATUS.label("status"))
        .add_columns(texts.c.hash, texts.c.content)
        .outerjoin(texts, texts.c.id == d.text_id)
    )
    return pa.RecordBatchReader.from_batches(DOCUMENTS, map(batch, _stream(tx, query, 32, *_LONG)))


def chunks(
    tx: Transaction, key: str | None = None, open_paths: Collection[str] = (), among: Collection[int] | None = None
) -> pa.RecordBatchReader:
    """A row per document and chunk, since a shared chunk has each document's permissions. Vectors have length 1."""
    model = vectors.active_model(tx)
    model_id, name = (model.id, model.name) if model else (0, None)

    def batch(stored: Json) -> pa.RecordBatch:
        own = {
            "id": list(map(public_id, stored["scope_id"], stored["hash"], strict=True)),
            "document_id": stored["key"],
            "pages": columns.mapped(page_numbers, pa.list_(pa.int64()), stored["pages"]),
            "section": columns.mapped(lambda place: first_section(place).headings, pa.string(), stored["place"]),
            "embedding_model": [None if each is None else name for each in stored["windows"]],
            "vectors": columns.windows(stored["windows"], next(filter(None, stored["dimensions"]), 1)),
        }
        return columns.batch(CHUNKS, _described(stored, open_paths) | own)

    links, memories, kept = tables.document_memories, tables.memories, tables.vectors
    query = (
        _documents(key)
        .add_columns(*links.c["chunk_index", "pages", "place"], *memories.c["hash", "content"])
        .add_columns(tables.documents.c.scope_id, *kept.c["dimensions", "windows"])
        .join(links, links.c.document_id == tables.documents.c.id)
        .join(memories, memories.c.id == links.c.memory_id)
        .outerjoin(kept, (kept.c.model_id == model_id) & (kept.c.hash == memories.c.hash))
        .where(*([] if among is None else [tx.among(tables.documents.c.id, among), IS_FED]))
        .order_by(links.c.chunk_index)
    )
    return pa.RecordBatchReader.from_batches(CHUNKS, map(batch, _stream(tx, query, 500, *_LONG)))


def changed_chunks(
    tx: Transaction, key: str | None, open_paths: Collection[str], changed: Sequence[int | str]
) -> pa.RecordBatchReader:
    """Of documents, by their ids, or public ids if erased. First comes a bare, hidden row for each that has no
    chunks to serve."""
    ids, table = [each for each in changed if isinstance(each, int)], tables.documents
    is_gone = ~IS_FED | (table.c.chunk_count == 0)
    query = select(table.c.key).where(tx.among(table.c.id, ids), is_gone, *matching(table, pipeline_key=key))
    gone = [*(each for each in changed if isinstance(each, str)), *tx.scalars(query)]
    bare = _from_rows(CHUNKS, (dict.fromkeys(CHUNKS.names) | {"document_id": each, "hidden": True} for each in gone))
    return pa.RecordBatchReader.from_batches(CHUNKS, chain(bare, chunks(tx, key, open_paths, ids)))


def sessions(tx: Transaction, key: str | None = None) -> pa.RecordBatchReader:
    """Newest first, with the nine metadata fields as columns."""

    def batch(stored: Json) -> pa.RecordBatch:
        origins = list(map(session_rows.reused_from, stored["id"], stored["output_id"], strict=True))
        usage = stored["usage"], [each is not None for each in origins]
        record = (stored[name] for name in ("system_metadata", "user_metadata", "acl", "grants", "restrictions"))
        own = {
            "key": list(map(session_rows.key_of, stored["id"])),
            "type": list(map(session_rows.type_of, stored["worker_id"])),
            "worker_session_key": list(map(session_rows.key_of, stored["worker_id"])),
            "source_record_metadata": list(map(session_rows.record_metadata, *record, strict=True)),
            "output": columns.mapped(_output, pa.string(), stored["value"], stored["treatment"], stored["content"]),
            "reused_from": origins,
            "usage": columns.mapped(partial(_spent, "usage"), pa.string(), *usage),
            "messages": columns.mapped(partial(_spent, "messages"), pa.string(), *usage),
            "created_at": columns.times(stored["created_at"]),
        }
        return columns.batch(SESSIONS, stored | own)

    stored = _stream(tx, session_rows.newest_first(key), 200, "content", "value", "usage")
    return pa.RecordBatchReader.from_batches(SESSIONS, map(batch, stored))


def dead_letters(tx: Transaction, key: str | None = None) -> pa.RecordBatchReader:
    offsets = range(0, letter_rows.total(tx, key), 10 * columns.BATCH_ROWS)
    return _from_rows(
        DEAD_LETTERS, (each for at in offsets for each in letter_rows.describe(tx, key, offsets.step, at))
    )


def _documents(key: str | None) -> Select[Any]:
    """What both tables say of a document."""
    table, guards = tables.documents, tables.acls
    # By their ids, or SQLite would read a pipeline's chunks in another order, and sort them all in memory.
    its_own = select(table.c.id).where(table.c.pipeline_key == key).correlate(None)
    is_hidden = (table.c.visibility != Visibility.OPEN) | table.c.id.in_(select(tables.lapsed_documents))
    return (
        select(*table.c["key", "pipeline_key", "source_record_id", "external_id", "title", "source_url", "path"])
        .add_columns(*table.c["modified_at", "connector_id", "agent_id", "project", "metadata", "fields"])
        .add_columns(is_hidden.label("hidden"), *guards.c["acl", "grants", "restrictions"])
        .join_from(table, guards, guards.c.id == table.c.guard_id)
        .where(table.c.status != "deleted", *([] if key is None else [table.c.id.in_(its_own)]))
        .order_by(table.c.id)
    )


def _stream(tx: Transaction, query: Select[Any], at_once: int, *long: str) -> Iterator[Json]:
    """For each batch, the query's columns by name. The `long` ones decide when a batch is full."""
    result = tx.execute(query.execution_options(yield_per=at_once))
    names = list(result.keys())
    texts_of = itemgetter(*map(names.index, long))
    rows = chain.from_iterable(result.partitions())
    for page in columns.pages(rows, lambda row: sum(map(len, filter(None, texts_of(row))))):
        yield dict(zip(names, zip(*page, strict=True), strict=True))


def _described(stored: Json, open_paths: Collection[str]) -> Json:
    guards = stored["acl"], stored["grants"], stored["restrictions"]
    are_open = (key in open_paths for key in stored["pipeline_key"])
    return stored | {
        "path": list(map(shown_path, stored["path"], stored["connector_id"], are_open, strict=True)),
        "metadata": columns.mapped(_metadata, pa.string(), stored["metadata"], stored["fields"]),
        "acl_metadata": columns.mapped(lambda *each: to_builtins(acls.decode(*each).reported()), _ACL, *guards),
        "required_grants": columns.mapped(
            lambda *each: to_builtins(acls.decode(*each).required), pa.list_(_ACL), *guards
        ),
    }


def _metadata(metadata: str, fields: str | None) -> str:
    return to_json(catalog.merged_metadata(metadata, fields))


def _output(value: str | None, treatment: str | None, content: str | None) -> str | None:
    return None if (output := session_rows.output_of(value, treatment, content)) is None else to_json(output)


def _spent(part: str, usage: str | None, is_reused: bool) -> str:
    return to_json(session_rows.spending(usage, is_reused)[part])


def _from_rows(schema: pa.Schema, rows: Iterable[Json]) -> pa.RecordBatchReader:
    """From short rows, as the API gives them."""
    given = pa.schema(field.with_type(pa.string()) if field.type == TIME else field for field in schema)
    batches = (pa.RecordBatch.from_pylist(page, given).cast(schema) for page in columns.pages(rows, lambda _: 0))
    return pa.RecordBatchReader.from_batches(schema, batches)
