"""Each pipeline's standing: its lease, its source's cursor and its last sweep."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec
from sqlalchemy import select, update

from pipelines_project.model.errors import UnavailableError
from pipelines_project.model.runs import RunHandle, Terms
from pipelines_project.store.database import Store, Transaction, columns_of
from pipelines_project.store.tables import dead_letters, documents, pipelines, records, runs, sessions


class StoredPipeline(msgspec.Struct, array_like=True):
    key: str
    source_state: str | None
    source_settings: str | None
    swept_at: float | None
    sweep_due: bool
    lease_run_id: str | None
    lease_holder: str | None
    lease_expires_at: float | None
    terms: str | None
    configuration: str | None
    retired_at: float | None
    local_prefix: str | None

    def last_terms(self) -> Terms | None:
        return None if self.terms is None else msgspec.json.decode(self.terms, type=Terms)


_ALL = select(*columns_of(StoredPipeline, pipelines)).order_by(pipelines.c.key)


def get(tx: Transaction, key: str) -> StoredPipeline | None:
    return tx.row(StoredPipeline, _ALL.where(pipelines.c.key == key))


def first_key(tx: Transaction, key: str) -> str:
    """What its local names start with, however it has been renamed."""
    stored = get(tx, key)
    return (stored and stored.local_prefix) or key


def every(tx: Transaction) -> list[StoredPipeline]:
    return tx.rows(StoredPipeline, _ALL)


def ensure(tx: Transaction, key: str) -> None:
    tx.upsert(pipelines, key=key, created_at=time.time(), sweep_due=False)


def revise(tx: Transaction, key: str, **columns: Any) -> None:
    tx.update(pipelines, key=key, **columns)


def renew_lease(tx: Transaction, run: RunHandle, holder: str | None, seconds: float) -> bool:
    """Whether the run still has the lease."""
    held = (pipelines.c.key == run.pipeline_key) & (pipelines.c.lease_run_id == run.run_id)
    renewal = update(pipelines).where(held).values(lease_expires_at=time.time() + seconds, lease_holder=holder)
    return tx.execute(renewal).rowcount == 1


def step_aside(store: Store, holder: str) -> None:
    """The holder is done with its steps. Its runs keep their leases, and no longer end if it does."""
    with suppress(UnavailableError):
        with store.read() as tx:
            is_holding = any(each.lease_holder == holder for each in every(tx))
        if is_holding:
            with store.write() as tx:
                tx.execute(update(pipelines).where(pipelines.c.lease_holder == holder).values(lease_holder=None))


def mark_swept(tx: Transaction, key: str, began_at: float, missed: Collection[int]) -> None:
    """A sweep read the permissions of all of the documents but these, which keep their earlier date."""
    is_behind, was_missed = documents.c.acl_checked_at.is_not(None), tx.among(documents.c.id, missed)
    caught_up = update(documents).where(documents.c.pipeline_key == key, is_behind, ~was_missed)
    tx.execute(caught_up.values(acl_checked_at=None))
    if missed:
        last_sweep = tx.scalar(select(pipelines.c.swept_at).where(pipelines.c.key == key))
        since = documents.c.created_at if last_sweep is None else last_sweep
        tx.execute(update(documents).where(was_missed, ~is_behind).values(acl_checked_at=since))
    revise(tx, key, swept_at=began_at)


def rename(tx: Transaction, old: str, new: str) -> None:
    """Everything but its documents."""
    tx.execute(update(pipelines).where(pipelines.c.key == old).values(key=new))
    for table in (records, sessions, dead_letters, runs):
        tx.execute(update(table).where(table.c.pipeline_key == old).values(pipeline_key=new))
