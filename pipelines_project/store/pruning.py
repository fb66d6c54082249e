"""Removing what nothing needs any more, beside live runs and workers.

Each function finds its rows in one snapshot, which blocks nobody, and deletes them in short transactions. Where a
writer could have come to use a row meanwhile, those transactions look at what was written since the snapshot.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Select, delete, except_, exists, func, literal_column, select, true

from pipelines_project.model.record import Presence
from pipelines_project.store import batches, changes, memories, pgvector, retrieval
from pipelines_project.store import tables as t
from pipelines_project.store.database import Store, Transaction

BATCH_ROWS = 2000

Removal = Callable[[Transaction, list[Any]], int]

_IS_PENDING = t.sessions.c.status == literal_column("'pending'")  # a literal, for the partial index
_LIVE_RUNS = select(t.pipelines.c.lease_run_id).where(t.pipelines.c.lease_run_id.is_not(None))


class _Mark(NamedTuple):
    """A moment. Whatever is written after it has a higher id, or is in the change log after the cursor."""

    session: int = 0
    document: int = 0
    memory: int = 0
    cursor: changes.Cursor | None = None

    @classmethod
    def now(cls, tx: Transaction) -> _Mark:
        positions = retrieval.positions(tx)
        # An output takes its session's id, so a pending session may still write one.
        pending = tx.scalar(select(func.min(t.sessions.c.id) - 1).where(_IS_PENDING))
        session = positions.get("sessions", 0) if pending is None else pending
        return cls(session, positions.get("documents", 0), positions["memories"], changes.latest(tx))

    def documents_since(self, tx: Transaction) -> ColumnElement[bool]:
        if self.cursor is None or not changes.is_ours(tx, self.cursor):
            return true()
        changed = changes.documents_after(tx, self.cursor.position)
        return (t.documents.c.id > self.document) | tx.among(t.documents.c.id, changed)


def gone_records(store: Store, before: float) -> int:
    """After this, one that returns is new."""
    is_old = (t.records.c.presence == Presence.GONE) & (t.records.c.since < before)

    def remove(tx: Transaction, ids: list[str]) -> int:
        chosen = (t.records.c.pipeline_key.in_(select(t.pipelines.c.key)), tx.among(t.records.c.source_record_id, ids))
        return tx.execute(delete(t.records).where(*chosen, is_old)).rowcount

    return _remove_all(store, select(t.records.c.source_record_id).where(is_old), remove)


def deleted_documents(store: Store, before: float, erase: Removal) -> int:
    """One that a record still points to is kept, for its return or to keep it deleted."""
    old = select(t.documents.c.id).where(t.documents.c.status == "deleted", t.documents.c.updated_at < before)
    return _remove_all(store, except_(old, select(t.records.c.document_id)), erase)


def old_changes(store: Store, before: float) -> int:
    with store.write() as tx:
        return changes.remove_before(tx, before)


def audit_events(store: Store, before: float) -> int:
    return _remove_all(store, select(t.audit_events.c.id).where(t.audit_events.c.at < before), _by(t.audit_events.c.id))


def jobs(store: Store, before: float) -> int:
    number = t.memory_jobs.c.document_id
    return _remove_all(store, select(number).where(t.memory_jobs.c.completed_at < before), _by(number))


def sessions(store: Store, before: float) -> int:
    """Keeps a record's latest session and latest success until nothing else is left of the record."""
    own, record = t.sessions.c, (t.sessions.c.pipeline_key, t.sessions.c.source_record_id)
    transforms = select(own.id).where(own.worker_id.is_(None))
    latest = transforms.with_only_columns(func.max(own.id)).group_by(*record)
    remembered = select(t.records.c.pipeline_key, t.records.c.source_record_id).union(
        *(select(table.c.pipeline_key, table.c.source_record_id) for table in (t.dead_letters, t.documents))
    )
    known = remembered.subquery()
    kept = latest.join(known, (known.c.pipeline_key == record[0]) & (known.c.source_record_id == record[1]))
    old = transforms.where(own.created_at < before, own.run_id.not_in(_LIVE_RUNS))

    def with_judges(tx: Transaction, ids: list[int]) -> int:
        judges = tx.scalars(select(own.judge_id).where(tx.among(own.id, ids), own.judge_id.is_not(None)))
        return _delete(tx, own.id, [*ids, *judges])

    return _remove_all(store, except_(old, kept, kept.where(own.status == "succeeded")), with_judges)


def runs(store: Store, before: float) -> int:
    """Each pipeline keeps its latest."""
    with store.write() as tx:
        tx.execute(delete(t.batches).where(t.batches.c.run_id.not_in(_LIVE_RUNS)))
    later = t.runs.alias()
    is_followed = exists().where(
        later.c.pipeline_key == t.runs.c.pipeline_key, later.c.started_at > t.runs.c.started_at
    )
    return _remove_all(store, select(t.runs.c.id).where(t.runs.c.finished_at < before, is_followed), remove_runs)


def remove_runs(tx: Transaction, ids: Sequence[str]) -> int:
    run_id = func.substr(t.handles.c.key, 1, 36, type_=t.handles.c.key.type)  # an op's output is keyed by its run
    tx.execute(delete(t.handles).where(tx.among(run_id, [each[:36] for each in ids])))
    return _delete(tx, t.runs.c.id, ids)


def outputs(store: Store) -> int:
    def uses(tx: Transaction, since: _Mark) -> list[Select[Any]]:
        return [select(t.sessions.c.output_id).where(t.sessions.c.id > since.session)]

    return _remove_unused(store, t.outputs.c.id, uses, _by(t.outputs.c.id))


def texts(store: Store) -> int:
    def uses(tx: Transaction, since: _Mark) -> list[Select[Any]]:
        return [
            select(t.outputs.c.text_id).where(t.outputs.c.id > since.session),
            select(t.documents.c.text_id).where(since.documents_since(tx)),
        ]

    return _remove_unused(store, t.texts.c.id, uses, _by(t.texts.c.id))


def acls(store: Store) -> int:
    def uses(tx: Transaction, since: _Mark) -> list[Select[Any]]:
        guards = t.documents.c["acl_id", "published_acl_id", "guard_id"]
        return [
            *(select(column).where(since.documents_since(tx)) for column in guards),
            select(t.sessions.c.acl_id).where(t.sessions.c.id > since.session),
        ]

    def unless_listed(tx: Transaction, unused: list[int]) -> int:
        ids = list(set(unused) - batches.acl_ids(tx))
        _delete(tx, t.acl_grants.c.acl_id, ids)
        return _delete(tx, t.acls.c.id, ids)

    return _remove_unused(store, t.acls.c.id, uses, unless_listed)


def deleted_chunks(store: Store, before: float) -> int:
    """Their vectors stay until `vectors` runs."""

    def remove(tx: Transaction, ids: list[int]) -> int:
        tx.count_on("epoch")
        return _delete(tx, t.memories.c.id, ids)

    return _remove_all(
        store, select(t.memories.c.id).where(t.memories.c.deleted_at < before, ~memories.is_linked), remove
    )


def vectors(store: Store) -> int:
    """Those of no chunk. While a submission is being indexed they stay, as it may be about to publish that chunk."""

    def uses(tx: Transaction, since: _Mark) -> list[Select[Any]]:
        return [select(t.memories.c.hash).where(t.memories.c.id > since.memory)]

    return _remove_unused(
        store, t.vectors.c.hash, uses, lambda tx, hashes: 0 if _is_indexing(tx) else remove_vectors(tx, hashes)
    )


def remove_vectors(tx: Transaction, hashes: Sequence[str]) -> int:
    """Of every model."""
    models = t.vectors.c.model_id.in_(select(t.embedding_models.c.id))  # so that the primary key is used
    return tx.execute(delete(t.vectors).where(models, tx.among(t.vectors.c.hash, hashes))).rowcount


def retired_vectors(store: Store, before: float) -> int:
    """Those of the models that `reembed` replaced."""
    retired = select(t.embedding_models.c.id).where(t.embedding_models.c.retired_at < before)
    is_retired = t.vectors.c.model_id.in_(retired)
    if store.is_postgres:
        with store.read() as tx:
            model_ids = tx.scalars(retired)
        for model_id in model_ids:
            pgvector.drop_index(store, model_id)

    def remove(tx: Transaction, hashes: list[str]) -> int:
        return tx.execute(delete(t.vectors).where(is_retired, tx.among(t.vectors.c.hash, hashes))).rowcount

    return _remove_all(store, select(t.vectors.c.hash).where(is_retired), remove)


def _is_indexing(tx: Transaction) -> bool:
    return bool(tx.scalar(select(exists().where(t.memory_jobs.c.lease.is_not(None)))))


def _delete(tx: Transaction, column: Column[Any], values: Sequence[Any]) -> int:
    return tx.execute(delete(column.table).where(tx.among(column, values))).rowcount


def _by(column: Column[Any]) -> Removal:
    return lambda tx, values: _delete(tx, column, values)


def _remove_all(store: Store, query: Any, remove: Removal) -> int:
    with store.read() as tx:
        found = tx.scalars(query)
    return _in_batches(store, found, remove)


def _remove_unused(
    store: Store, column: Column[Any], uses: Callable[[Transaction, _Mark], list[Select[Any]]], remove: Removal
) -> int:
    with store.write() as tx:  # so that no writer is left with ids from before the mark
        mark = _Mark.now(tx)
    with store.read() as tx:
        found = tx.scalars(except_(select(column), *uses(tx, _Mark())))
    return _in_batches(
        store, found, lambda tx, values: remove(tx, list(set(values).difference(*map(tx.scalars, uses(tx, mark)))))
    )


def _in_batches(store: Store, found: list[Any], remove: Removal) -> int:
    removed = 0
    for start in range(0, len(found), BATCH_ROWS):
        with store.write() as tx:
            removed += remove(tx, found[start : start + BATCH_ROWS])
    return removed
