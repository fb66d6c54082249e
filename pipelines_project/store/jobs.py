"""The queue of submitted documents. A job goes by its document's id, and moves only under its lease."""

import time
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any
from uuid import uuid4

from msgspec import Struct, json
from sqlalchemy import delete, func, select, update

from pipelines_project.model.actions import Description
from pipelines_project.model.text import Json, timestamp
from pipelines_project.store.access import Reader
from pipelines_project.store.database import Transaction, columns_of, matching
from pipelines_project.store.tables import documents, memory_jobs

MAX_ATTEMPTS = 3

jobs = memory_jobs.c
_WITH_DOCUMENT = memory_jobs.join(documents, documents.c.id == jobs.document_id)
_is_open = jobs.completed_at.is_(None)
_is_leased = jobs.lease.is_not(None)
_UNLEASED = {"lease": None, "lease_holder": None}
_ENDED = {"upload": None, "replacement": None, **_UNLEASED}


class Job(Struct, array_like=True):
    """With its document."""

    id: int
    attempts: int
    created_at: float
    submitter: str | None
    agent_id: str
    project: str | None
    source_type: str
    source_url: str | None
    content_type: str | None
    title: str | None
    text_id: int | None
    replacement: str | None

    def __post_init__(self) -> None:
        if new := self.description:  # the row still describes the last version
            self.source_type, self.source_url = new.source_type, new.source_url
            self.content_type, self.title, self.text_id = new.content_type, new.title, None

    @property
    def description(self) -> Description | None:
        return None if self.replacement is None else json.decode(self.replacement, type=Description)


class Lease(Struct, array_like=True):
    document_id: int
    attempts: int
    lease_holder: str
    available_at: float


class Backlog(Struct, array_like=True):
    pending: int
    leased: int
    oldest: float | None
    """When the oldest of them was submitted."""


class _Described(Struct, array_like=True):
    document_key: str
    document_status: str
    job_type: str
    status: str
    attempts: int
    error: str | None
    created_at: float
    updated_at: float
    leased_at: float | None
    completed_at: float | None


class Order(Struct):
    document_id: int
    quick: bool
    upload: bytes | None
    submitter: str | None
    replacement: str | None = None


def add(tx: Transaction, orders: Sequence[Order]) -> list[str]:
    """Returns the jobs' public ids. A document's earlier job starts over under its id, and loses its worker."""
    replaced = [each.document_id for each in orders if each.replacement]
    earlier = delete(memory_jobs).where(tx.among(jobs.document_id, replaced)).returning(jobs.document_id, jobs.key)
    kept = dict(tx.tuples(earlier)) if replaced else {}
    keys = [kept.get(each.document_id) or str(uuid4()) for each in orders]
    fresh = {"job_type": "document_ingest", "status": "pending", "attempts": 0}
    times = dict.fromkeys(("available_at", "created_at", "updated_at"), time.time())
    given = {name: [getattr(each, name) for each in orders] for name in Order.__struct_fields__}
    tx.insert(memory_jobs, key=keys, **given, **fresh, **times)
    return keys


def claim(tx: Transaction, quick: bool, limit: int, lease: str, holder: str, seconds: float) -> list[Job]:
    """The oldest jobs that are due, with their documents. One that has failed before goes alone, so that if it is
    what kills workers, it takes no others with it."""
    now = time.time()
    query = (
        select(*columns_of(Job, memory_jobs, documents))
        .select_from(_WITH_DOCUMENT)
        .where(_is_open, jobs.quick == quick, ~_is_leased)
    )
    due = tx.rows(Job, query.where(jobs.available_at <= now).order_by(jobs.document_id).limit(limit))
    claimed = list(takewhile(lambda job: not job.attempts, due)) or list(due[:1])
    leased = {"status": "leased", "lease": lease, "lease_holder": holder, "available_at": now + seconds}
    _change(tx, [job.id for job in claimed], attempts=jobs.attempts + 1, leased_at=now, **leased)
    return claimed


def held(tx: Transaction, lease: str) -> set[int]:
    """The jobs that are still the lease's: not deleted, and not given to another worker."""
    return set(tx.scalars(select(jobs.document_id).select_from(_WITH_DOCUMENT).where(jobs.lease == lease)))


def leased(tx: Transaction) -> list[Lease]:
    return tx.rows(Lease, select(*columns_of(Lease, memory_jobs)).where(_is_leased))


def renew(tx: Transaction, leases: Collection[str], seconds: float) -> None:
    renewed = update(memory_jobs).where(_is_leased, tx.among(jobs.lease, leases))
    tx.execute(renewed.values(available_at=time.time() + seconds))


def upload(tx: Transaction, number: int) -> bytes | None:
    data: bytes | None = tx.scalar(select(jobs.upload).where(jobs.document_id == number))
    return data


def release(tx: Transaction, ids: Collection[int], error: str | None, delay: float, refund: bool = False) -> None:
    """Back to the queue. `refund` returns the attempt, when the document wasn't to blame."""
    waiting = {"status": "pending", "error": error, "available_at": time.time() + delay}
    _change(tx, ids, attempts=jobs.attempts - int(refund), **waiting, **_UNLEASED)


def complete(tx: Transaction, ids: Collection[int]) -> None:
    _change(tx, ids, status="completed", error=None, completed_at=time.time(), **_ENDED)


def give_up(tx: Transaction, number: int, error: str) -> None:
    _change(tx, [number], status="dead", error=error, completed_at=time.time(), **_ENDED)


def _change(tx: Transaction, ids: Collection[int], **values: Any) -> None:
    if ids:
        chosen = update(memory_jobs).where(tx.among(jobs.document_id, ids), _is_open)
        tx.execute(chosen.values(updated_at=time.time(), **values))


def next_due(tx: Transaction, quick: bool | None = None) -> float | None:
    """When a job may next be claimed."""
    chosen = select(func.min(jobs.available_at)).where(_is_open, *matching(memory_jobs, quick=quick))
    due: float | None = tx.scalar(chosen)
    return due


def backlog(tx: Transaction) -> Backlog:
    counts = (func.count().filter(jobs.status == status) for status in ("pending", "leased"))
    return tx.rows(Backlog, select(*counts, func.min(jobs.created_at)).where(_is_open))[0]


def describe(tx: Transaction, reader: Reader, key: str) -> Json | None:
    columns = columns_of(_Described, memory_jobs, document_key=documents.c.key, document_status=documents.c.status)
    query = select(*columns).select_from(_WITH_DOCUMENT).where(jobs.key == key, reader.may_read())
    if (job := tx.row(_Described, query)) is None:
        return None
    return {
        "id": key,
        "document_id": job.document_key,
        "max_attempts": MAX_ATTEMPTS,
        "job_type": job.job_type,
        "status": job.status,
        "attempts": job.attempts,
        "error": job.error if reader.caller.admin or job.document_status != "deleted" else None,
        "created_at": timestamp(job.created_at),
        "updated_at": timestamp(job.updated_at),
        "leased_at": timestamp(job.leased_at),
        "completed_at": timestamp(job.completed_at),
    }
