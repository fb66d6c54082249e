"""What a run's steps leave for each other: batches of records, and op outputs."""

import time

import msgspec
from sqlalchemy import delete, select

from pipelines_project.model.record import ListedRecord
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import batches, handles

LISTED = "listed"
"""The queue that holds the listing. Each of the others holds a shard's work."""

_decoder = msgspec.msgpack.Decoder(list[ListedRecord])


def add(tx: Transaction, run_id: str, queue: str, number: int, records: list[ListedRecord]) -> None:
    tx.insert(batches, run_id=run_id, queue=queue, number=number, data=msgspec.msgpack.encode(records))


def queues(tx: Transaction, run_id: str) -> list[str]:
    return tx.scalars(select(batches.c.queue).where(batches.c.run_id == run_id).distinct())


def numbers(tx: Transaction, run_id: str, queue: str) -> list[int]:
    chosen = select(batches.c.number).where(batches.c.run_id == run_id, batches.c.queue == queue)
    return tx.scalars(chosen.order_by(batches.c.number))


def get(tx: Transaction, run_id: str, queue: str, number: int) -> list[ListedRecord]:
    chosen = (batches.c.run_id == run_id, batches.c.queue == queue, batches.c.number == number)
    data = tx.scalar(select(batches.c.data).where(*chosen))
    return _decoder.decode(data) if data else []


def acl_ids(tx: Transaction) -> set[int | None]:
    """The ACLs that live runs have listed."""
    stored = tx.execute(select(batches.c.data).execution_options(yield_per=4)).scalars()
    return {record.acl_id for data in stored for record in _decoder.decode(data)}


def clear(tx: Transaction, run_id: str) -> None:
    tx.execute(delete(batches).where(batches.c.run_id == run_id))


def save_handle(tx: Transaction, key: str, value: str) -> None:
    tx.upsert(handles, ["value", "created_at"], key=key, value=value, created_at=time.time())


def load_handle(tx: Transaction, key: str) -> str | None:
    value: str | None = tx.scalar(select(handles.c.value).where(handles.c.key == key))
    return value
