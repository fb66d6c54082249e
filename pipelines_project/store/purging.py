"""Erasing a record, a document or a pipeline. What only they used is then left to `pruning`."""

from collections import Counter
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import ColumnElement, Table, delete, except_, func, select, update

from pipelines_project.model.document import Deletion
from pipelines_project.model.standing import SOURCE
from pipelines_project.model.text import to_json
from pipelines_project.store import identities, pipelines, pruning, retrieval
from pipelines_project.store import tables as t
from pipelines_project.store.database import Store, Transaction, columns_of
from pipelines_project.store.memories import is_linked, is_live

ERASED = "(purged)"

_LINKS = t.document_memories.join(t.memories, t.memories.c.id == t.document_memories.c.memory_id)


class Holder(Struct, frozen=True, array_like=True):
    """A document."""

    id: int
    key: str
    pipeline_key: str | None
    source_record_id: str | None
    deletion: Deletion | None
    text_id: int | None


class Quoter(Struct, frozen=True, array_like=True):
    """A transform session, with the text of its output."""

    id: int
    pipeline_key: str
    source_record_id: str
    output_id: int
    text_id: int | None


_HOLDERS = select(*columns_of(Holder, t.documents))
_QUOTERS = select(*columns_of(Quoter, t.sessions, t.outputs)).join(t.outputs, t.outputs.c.id == t.sessions.c.output_id)
_QUOTERS = _QUOTERS.where(t.outputs.c.treatment.is_not(None)).order_by(t.sessions.c.id)


def _of_records(tx: Transaction, table: Table, key: str, ids: Collection[str] | None) -> list[ColumnElement[bool]]:
    return [table.c.pipeline_key == key, *([] if ids is None else [tx.among(table.c.source_record_id, ids)])]


def document(tx: Transaction, key: str) -> Holder | None:
    return tx.row(Holder, _HOLDERS.where(t.documents.c.key == key))


def documents_of(tx: Transaction, key: str, ids: Collection[str] | None) -> list[Holder]:
    return tx.rows(Holder, _HOLDERS.where(*_of_records(tx, t.documents, key, ids)))


def sessions_of(tx: Transaction, key: str, ids: Collection[str] | None) -> list[Quoter]:
    """Oldest first."""
    return tx.rows(Quoter, _QUOTERS.where(*_of_records(tx, t.sessions, key, ids)))


def documents_sharing(tx: Transaction, text_ids: Collection[int], document_ids: Collection[int]) -> list[Holder]:
    """Those with one of these texts, or with a chunk of one of these documents."""
    owner = t.document_memories.c.document_id
    hashes = tx.scalars(select(t.memories.c.hash).select_from(_LINKS).where(tx.among(owner, document_ids)))
    linking = tx.scalars(select(owner).select_from(_LINKS).where(tx.among(t.memories.c.hash, set(hashes))))
    shares = tx.among(t.documents.c.text_id, text_ids) | tx.among(t.documents.c.id, set(linking))
    return tx.rows(Holder, _HOLDERS.where(shares))


def sessions_sharing(tx: Transaction, text_ids: Collection[int]) -> list[Quoter]:
    return tx.rows(Quoter, _QUOTERS.where(tx.among(t.outputs.c.text_id, text_ids)))


def erase_records(tx: Transaction, key: str, ids: Collection[str] | None) -> Counter[str]:
    """All but their documents. Without ids, the whole pipeline."""
    erased: Counter[str] = Counter()
    for table in (t.records, t.sessions, t.dead_letters):
        erased[table.name] = tx.execute(delete(table).where(*_of_records(tx, table, key, ids))).rowcount
    if ids is None:
        erased["runs"] = pruning.remove_runs(tx, tx.scalars(select(t.runs.c.id).where(t.runs.c.pipeline_key == key)))
        tx.execute(delete(t.handles).where(_is_handle_of(key)))
        if pipelines.get(tx, key):  # a key that was renamed away is still its heir's origin
            identities.forget(tx, SOURCE + pipelines.first_key(tx, key))
        tx.execute(delete(t.pipelines).where(t.pipelines.c.key == key))
    return erased


def erase_sessions(tx: Transaction, key: str, ids: Collection[str]) -> int:
    return tx.execute(delete(t.sessions).where(*_of_records(tx, t.sessions, key, ids))).rowcount


def _is_handle_of(key: str) -> ColumnElement[bool]:
    return _holds(t.handles.c.value, f'"pipeline_key":{to_json(key)}')


def _holds(column: ColumnElement[str], text: str) -> ColumnElement[bool]:
    return func.replace(column, text, "") != column


def erase_mentions(tx: Transaction, key: str, record_id: str) -> None:
    """A run may name the record, and so may the connector's state, without which the next run lists everything."""
    quoted, its_runs = to_json(record_id), update(t.runs).where(t.runs.c.pipeline_key == key)
    tx.execute(update(t.pipelines).where(t.pipelines.c.key == key).values(source_state=None))
    tx.execute(its_runs.where(_holds(t.runs.c.listing, quoted[1:-1])).values(listing=None))
    for changing, column, old, new in (
        (its_runs, t.runs.c.error, record_id, ERASED),
        (its_runs, t.runs.c.options, quoted, to_json(ERASED)),
        (update(t.handles).where(_is_handle_of(key)), t.handles.c.value, quoted, to_json(ERASED)),
    ):
        tx.execute(changing.where(_holds(column, old)).values({column: func.replace(column, old, new)}))


def erase_deleted_chunks(tx: Transaction) -> Counter[str]:
    """All that no document links to: a chunk of an earlier version no longer says whose it was."""
    hashes, is_unused = select(t.memories.c.hash), ~is_live & ~is_linked
    vectors = pruning.remove_vectors(tx, tx.scalars(except_(hashes.where(is_unused), hashes.where(~is_unused))))
    tx.count_on("epoch")
    return Counter(chunks=tx.execute(delete(t.memories).where(is_unused)).rowcount, vectors=vectors)


def begin(tx: Transaction) -> int:
    return tx.count_on("purges_begun")[0]


def is_unfinished(tx: Transaction) -> bool:
    positions = retrieval.positions(tx)
    return positions.get("purges_begun", 0) > positions.get("purges_finished", 0)


def finish(store: Store, number: int) -> None:
    """Have the database let go of the deleted rows' bytes."""
    with store.connect() as connection:
        store.dialect.compact(connection)
    with store.write() as tx:
        tx.upsert(t.counters, ["value"], name="purges_finished", value=number)
