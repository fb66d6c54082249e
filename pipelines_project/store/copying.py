"""Copying one store into another, of either database, as it was at one moment."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Table, select, update

from pipelines_project.model.errors import ConfigError
from pipelines_project.model.vectors import Windows
from pipelines_project.store import audit, pgvector, refilling, tables
from pipelines_project.store.database import Store, Transaction
from pipelines_project.store.migrations import VERSION_TABLE

BATCH_ROWS = 5000
BATCH_BYTES = 16_000_000


def is_store_file(path: Path) -> bool:
    """Asked first, since opening any other database as a store would add our tables to it."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as file:
        return bool(file.execute(f"SELECT 1 FROM {VERSION_TABLE}").fetchone())
    return False


def copy(source: Store, target: Store) -> dict[str, int]:
    """All or nothing. Returns the number of rows by table."""
    copied = dict.fromkeys(tables.schema.tables, 0)
    with source.read() as reading, target.write() as tx:
        if not _is_empty(tx):
            raise ConfigError(f"The store at {target.url.set(query={})} isn't empty. Set store.url to a new one.")
        latest_events = audit.take_all(tx)
        for table in tables.schema.sorted_tables:
            for rows in () if table is tables.originals else _batches(reading, table):
                tx.insert(table, **dict(zip(table.columns.keys(), map(list, zip(*rows, strict=True)), strict=True)))
                copied[table.name] += len(rows)
                if table is tables.vectors and target.is_postgres:
                    _index_vectors(tx, rows)
        refilling.refill(tx)
        # A run that was under way writes to the source, so here it counts as interrupted.
        leases = tables.pipelines.c
        tx.execute(update(tables.pipelines).where(leases.lease_run_id.is_not(None)).values(lease_expires_at=0))
        tx.count_on("epoch")
        tx.dialect.skip_used_ids(tx.connection)
        audit.add(tx, *latest_events)
    return copied


def _is_empty(tx: Transaction) -> bool:
    """But for audit events, which a running server writes to a new store as soon as it is there."""
    queries = {table: select(1).select_from(table) for table in tables.schema.sorted_tables}
    queries[tables.counters] = queries[tables.counters].where(tables.counters.c.name.not_in(audit.COUNTERS))
    del queries[tables.audit_events]
    return not any(tx.execute(query.limit(1)).first() for query in queries.values())


def _batches(tx: Transaction, table: Table) -> Iterator[list[Sequence[Any]]]:
    held: list[Sequence[Any]] = []
    size, at_once = 0, 32 if table in (tables.texts, tables.batches, tables.memory_jobs) else 1000
    for row in tx.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=at_once)):
        held.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(held) == BATCH_ROWS or size > BATCH_BYTES:
            yield held
            held, size = [], 0
    if held:
        yield held


def _index_vectors(tx: Transaction, vectors: Sequence[Sequence[Any]]) -> None:
    by_model: dict[int, dict[str, Windows]] = defaultdict(dict)
    for model_id, text_hash, dimensions, windows in vectors:
        by_model[model_id][text_hash] = np.frombuffer(windows, np.int8).reshape(-1, dimensions)
    for model_id, embedded in by_model.items():
        pgvector.add(tx, model_id, embedded)
