"""One dead letter per pipeline and failed record."""

import time
from collections.abc import Collection, Mapping

from msgspec import Struct
from sqlalchemy import ColumnElement, case, delete, func, select, update

from pipelines_project.model.text import Json, timestamp
from pipelines_project.store import runs
from pipelines_project.store.database import Transaction, columns_of, matching
from pipelines_project.store.tables import dead_letters

letters = dead_letters.c


def _chosen(tx: Transaction, key: str, ids: Collection[str] | None) -> list[ColumnElement[bool]]:
    return [letters.pipeline_key == key, *([] if ids is None else [tx.among(letters.source_record_id, ids)])]


class Letter(Struct, array_like=True):
    id: int
    pipeline_key: str
    source_record_id: str
    status: str
    origin: str
    permissions_only: bool
    error_message: str
    last_run_id: str | None
    attempt_count: int
    retry_at: float | None
    created_at: float
    updated_at: float


_STATUS = case(((letters.status == "pending") & letters.is_parked, "parked"), else_=letters.status)
_LETTERS = select(*columns_of(Letter, dead_letters, status=_STATUS))


def add(
    tx: Transaction, key: str, errors: Mapping[str, str], run_id: str | None, permissions_only: bool = False
) -> None:
    """Create or update each record's letter. One added by hand has no run: it is no attempt, and hides no cause."""
    if not errors:
        return
    old = tx.rows(Letter, _LETTERS.where(*_chosen(tx, key, errors)))
    attempt, now = int(run_id is not None), time.time()
    latest = {"status": "pending", "updated_at": now} | ({"last_run_id": run_id} if run_id else {})
    tx.update(
        dead_letters,
        id=[letter.id for letter in old],
        error_message=[
            letter.error_message if letter.attempt_count and not run_id else errors[letter.source_record_id]
            for letter in old
        ],
        attempt_count=[letter.attempt_count + attempt for letter in old],
        permissions_only=[letter.permissions_only and permissions_only for letter in old],
        **latest,
    )
    new = sorted(errors.keys() - {letter.source_record_id for letter in old})
    tx.insert(
        dead_letters,
        id=tx.allocate("dead_letters", len(new)),
        pipeline_key=key,
        source_record_id=new,
        origin="pipeline" if run_id else "manual",
        permissions_only=permissions_only,
        error_message=[errors[record_id] for record_id in new],
        attempt_count=attempt,
        is_parked=False,
        created_at=now,
        **latest,
    )


def mark_parked(tx: Transaction, key: str, states: Mapping[str, tuple[bool, float | None]]) -> None:
    """Whether each record is parked, and until when."""
    rows = tx.tuples(select(letters.id, letters.source_record_id).where(*_chosen(tx, key, states))) if states else []
    tx.update(
        dead_letters,
        id=[number for number, _ in rows],
        is_parked=[states[record_id][0] for _, record_id in rows],
        retry_at=[states[record_id][1] for _, record_id in rows],
    )


def remove(tx: Transaction, key: str, ids: Collection[str] | None, permissions_only: bool = False) -> int:
    statement = delete(dead_letters).where(*_chosen(tx, key, ids))
    return tx.execute(statement.where(letters.permissions_only) if permissions_only else statement).rowcount


def record_ids(
    tx: Transaction, key: str, ids: Collection[str] | None, run_id: str | None, origin: str | None
) -> list[str]:
    filters = matching(dead_letters, last_run_id=run_id, origin=origin)
    return tx.scalars(select(letters.source_record_id).where(*_chosen(tx, key, ids), *filters).order_by(letters.id))


def set_status(tx: Transaction, key: str, ids: Collection[str] | None, status: str) -> None:
    changing = update(dead_letters).where(*_chosen(tx, key, ids), letters.status != status)
    tx.execute(changing.values(status=status, updated_at=time.time()))


def total(tx: Transaction, key: str | None, is_parked: bool | None = None) -> int:
    chosen = matching(dead_letters, pipeline_key=key, is_parked=is_parked)
    return int(tx.scalar(select(func.count(letters.id)).where(*chosen)))


def describe(
    tx: Transaction,
    key: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    status: str | None = None,
    **filters: str | None,
) -> list[Json]:
    """The latest first."""
    if run_id := filters.get("last_run_id"):
        filters["last_run_id"] = runs.full_id(tx, run_id, key)
    query = _LETTERS.where(
        *matching(dead_letters, pipeline_key=key, **filters), *([_STATUS.in_([status])] if status else [])
    )
    return [
        {
            "id": f"dead_letter_{letter.id}",
            "pipeline_key": letter.pipeline_key,
            "source_record_id": letter.source_record_id,
            "status": letter.status,
            "error_message": letter.error_message,
            "last_run_id": letter.last_run_id,
            "attempt_count": letter.attempt_count,
            "origin": letter.origin,
            "retry_at": timestamp(letter.retry_at),
            "created_at": timestamp(letter.created_at),
            "updated_at": timestamp(letter.updated_at),
        }
        for letter in tx.rows(Letter, query.order_by(letters.updated_at.desc(), letters.id).limit(limit).offset(offset))
    ]
