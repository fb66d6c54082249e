"""Nearest neighbours on Postgres: every window again as a `halfvec`, under an HNSW index once there are many."""

from collections.abc import Collection, Mapping

from pipelines_project.model.text import to_json
from pipelines_project.model.vectors import Windows
from pipelines_project.store.database import Store, Transaction
from pipelines_project.store.postgres_arrays import array_literal

INDEX_FROM_WINDOWS = 1_000_000
"""Below this an exact scan is quick enough, and the index would only miss neighbours and slow every write."""
MAX_INDEXED_DIMENSIONS = 4000
_IS_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)"


def add(tx: Transaction, model_id: int, embedded: Mapping[str, Windows]) -> None:
    hashes = [key for key, windows in embedded.items() for _ in windows]
    literals = [to_json(window) for windows in embedded.values() for window in windows.tolist()]
    tx.connection.exec_driver_sql(
        "INSERT INTO vector_windows SELECT %s, hash, embedding::halfvec"
        " FROM unnest(%s::text[], %s::text[]) AS given (hash, embedding)",
        (model_id, hashes, literals),
    )


def nearest(tx: Transaction, model_id: int, query: Windows, windows: int) -> list[int]:
    """The memories that own the nearest windows, best first, whoever may read them."""
    run = tx.connection.exec_driver_sql
    run(f"SET LOCAL hnsw.ef_search = {min(windows, 1000):d}; SET LOCAL hnsw.iterative_scan = relaxed_order")
    found = run(
        f"WITH near AS MATERIALIZED (SELECT hash, embedding::halfvec({len(query):d}) <=> %s::halfvec AS distance"
        f" FROM vector_windows WHERE model_id = {model_id:d} ORDER BY distance LIMIT {windows:d})"
        " SELECT id FROM near JOIN memories USING (hash) WHERE deleted_at IS NULL"
        " GROUP BY id ORDER BY min(distance), id",
        (to_json(query.tolist()),),
    )
    return list(found.scalars())


def nearest_among(tx: Transaction, model_id: int, query: Windows, ids: Collection[int], limit: int) -> list[int]:
    """An exact scan of just these memories."""
    found = tx.connection.exec_driver_sql(
        "SELECT id FROM memories WHERE id = ANY(%s::bigint[]) ORDER BY"
        " (SELECT min(embedding <=> %s::halfvec) FROM vector_windows WHERE model_id = %s AND hash = memories.hash),"
        " id LIMIT %s",
        (array_literal(ids), to_json(query.tolist()), model_id, limit),
    )
    return list(found.scalars())


def has_index(tx: Transaction, model_id: int) -> bool:
    return bool(tx.connection.exec_driver_sql(_IS_VALID, (_index_name(model_id),)).scalar())


def ensure_index(store: Store, model_id: int, dimensions: int) -> None:
    """Build the model's index if it is due, without blocking searches or writers."""
    name = _index_name(model_id)
    with store.connect() as connection:
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        is_valid = run(_IS_VALID, (name,)).scalar()
        if is_valid or dimensions > MAX_INDEXED_DIMENSIONS:
            return
        is_due = run(f"SELECT 1 FROM vector_windows WHERE model_id = {model_id:d} OFFSET {INDEX_FROM_WINDOWS} LIMIT 1")
        if not is_due.first() or not run("SELECT pg_try_advisory_lock(hashtext(%s))", (name,)).scalar():
            return
        try:
            run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")  # what an interrupted build left
            run("SET maintenance_work_mem = '1GB'")
            run(
                f"CREATE INDEX CONCURRENTLY {name} ON vector_windows"
                f" USING hnsw ((embedding::halfvec({dimensions:d})) halfvec_cosine_ops) WHERE model_id = {model_id:d}"
            )
            run("ANALYZE vector_windows, memories")
        finally:
            connection.invalidate()  # ends the session, and with it the lock and the setting


def drop_index(store: Store, model_id: int) -> None:
    with store.connect() as connection:
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        run(f"DROP INDEX CONCURRENTLY IF EXISTS {_index_name(model_id)}")


def _index_name(model_id: int) -> str:
    return f"vector_windows_hnsw_{model_id:d}"
