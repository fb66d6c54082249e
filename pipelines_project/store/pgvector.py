"""Nearest neighbours on Postgres: every window again as a `halfvec`, under an HNSW index once there are many."""

import logging
from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from pipelines_project.model.text import to_json
from pipelines_project.model.vectors import Windows
from pipelines_project.store.database import Store, Transaction
from pipelines_project.store.postgres_arrays import array_literal
from pipelines_project.store.postgres_extension import vector_schema

log = logging.getLogger(__name__)

INDEX_FROM_WINDOWS = 5_000_000
"""Below this a scan in memory is quick enough, and the index would only miss neighbours and slow every write."""
MAX_INDEXED_DIMENSIONS = 4000
_IS_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)"


def add(tx: Transaction, model_id: int, embedded: Mapping[str, Windows]) -> None:
    hashes = [key for key, windows in embedded.items() for _ in windows]
    literals = [to_json(window) for windows in embedded.values() for window in windows.tolist()]
    tx.connection.exec_driver_sql(
        f"INSERT INTO vector_windows SELECT %s, hash, embedding::{vector_schema(tx.connection)}.halfvec"
        " FROM unnest(%s::text[], %s::text[]) AS given (hash, embedding)",
        (model_id, hashes, literals),
    )


def nearest(tx: Transaction, model_id: int, query: Windows, windows: int) -> list[int]:
    """The memories that own the nearest windows, best first, whoever may read them."""
    run, schema = tx.connection.exec_driver_sql, vector_schema(tx.connection)
    run(f"SET LOCAL hnsw.ef_search = {min(windows, 1000):d}; SET LOCAL hnsw.iterative_scan = relaxed_order")
    found = run(
        "WITH near AS MATERIALIZED (SELECT hash,"
        f" embedding::{schema}.halfvec({len(query):d}) OPERATOR({schema}.<=>) %s::{schema}.halfvec AS distance"
        f" FROM vector_windows WHERE model_id = {model_id:d} ORDER BY distance LIMIT {windows:d})"
        " SELECT id FROM near JOIN memories USING (hash) WHERE deleted_at IS NULL"
        " GROUP BY id ORDER BY min(distance), id",
        (to_json(query.tolist()),),
    )
    return list(found.scalars())


def nearest_among(tx: Transaction, model_id: int, query: Windows, ids: Collection[int], limit: int) -> list[int]:
    """An exact scan of just these memories."""
    schema = vector_schema(tx.connection)
    found = tx.connection.exec_driver_sql(
        "SELECT id FROM memories WHERE id = ANY(%s::bigint[]) ORDER BY"
        f" (SELECT min(embedding OPERATOR({schema}.<=>) %s::{schema}.halfvec)"
        " FROM vector_windows WHERE model_id = %s AND hash = memories.hash), id LIMIT %s",
        (array_literal(ids), to_json(query.tolist()), model_id, limit),
    )
    return list(found.scalars())


def has_index(tx: Transaction, model_id: int) -> bool:
    return bool(tx.connection.exec_driver_sql(_IS_VALID, (_index_name(model_id),)).scalar())


def ensure_index(store: Store, model_id: int, dimensions: int) -> None:
    """Build the model's index if it is due, without blocking searches or writers."""
    with store.connect() as holder:
        run = holder.exec_driver_sql
        if dimensions > MAX_INDEXED_DIMENSIONS or run(_IS_VALID, (name := _index_name(model_id),)).scalar():
            return
        is_due = run(f"SELECT 1 FROM vector_windows WHERE model_id = {model_id:d} OFFSET {INDEX_FROM_WINDOWS} LIMIT 1")
        if not is_due.first():
            return
        holder.rollback()  # the build would wait for its lock on the table
        # The build can't be in a transaction, and behind a pooler only a transaction can hold a lock. So there are two.
        run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0")
        is_ours = run("SELECT pg_try_advisory_xact_lock(hashtext(%s))", (name,)).scalar()
        if is_ours and not run(_IS_VALID, (name,)).scalar():
            with store.connect() as builder:
                _build_index(builder.execution_options(isolation_level="AUTOCOMMIT"), model_id, dimensions)


def _build_index(connection: Connection, model_id: int, dimensions: int) -> None:
    run, name, schema = connection.exec_driver_sql, _index_name(model_id), vector_schema(connection)
    try:
        run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")  # what an interrupted build left
        if _has_own_session(connection):
            run("SET maintenance_work_mem = '1GB'")
        else:
            log.warning(
                "Building the vector index through a pooler, with the server's maintenance_work_mem of %s. "
                "With less than 1GB it is slow: ALTER ROLE ... SET maintenance_work_mem = '1GB'",
                run("SHOW maintenance_work_mem").scalar(),
            )
        run(
            f"CREATE INDEX CONCURRENTLY {name} ON vector_windows USING hnsw"
            f" ((embedding::{schema}.halfvec({dimensions:d})) {schema}.halfvec_cosine_ops)"
            f" WHERE model_id = {model_id:d}"
        )
        run("ANALYZE vector_windows, memories")
    finally:
        connection.invalidate()  # ends the session, and with it the setting


def _has_own_session(connection: Connection) -> bool:
    """A pooler gives its clients made-up process ids, and would pass a setting on to its other clients."""
    told: int = connection.connection.get_backend_pid()
    return bool(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar() == told)


def drop_index(store: Store, model_id: int) -> None:
    with store.connect() as connection:
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        run(f"DROP INDEX CONCURRENTLY IF EXISTS {_index_name(model_id)}")


def _index_name(model_id: int) -> str:
    return f"vector_windows_hnsw_{model_id:d}"
