"""Transform and judge sessions. A judge session has no status of its own, so the two can't disagree."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, delete, exists, func, literal_column, select, update

from pipelines_project.model.record import ListedRecord
from pipelines_project.model.runs import RunHandle
from pipelines_project.model.text import Json, from_json, timestamp, to_json
from pipelines_project.store import acls as stored_acls
from pipelines_project.store import runs
from pipelines_project.store.database import Transaction, columns_of, matching, typed
from pipelines_project.store.outputs import Treatment
from pipelines_project.store.tables import acls, outputs, sessions, texts

_RECORD = [sessions.c.source_record_id, *(sessions.c[name] for name in ListedRecord.__struct_fields__[1:10])]


class Answered(Struct, array_like=True, gc=False):
    """A pending transform session that has its output."""

    id: int
    output_id: int
    treatment: Treatment
    text_id: int | None
    text_length: int
    fields: str | None
    layout: str
    record: ListedRecord


class Failure(Struct, array_like=True, gc=False):
    id: int
    error: str
    may_pass: bool | None
    record: ListedRecord


def _has(status: Literal["pending", "failed"], run_id: str) -> ColumnElement[bool]:
    # A literal, or the partial indexes wouldn't be used.
    return (sessions.c.status == literal_column(f"'{status}'")) & (sessions.c.run_id == run_id)


def open_transforms(
    tx: Transaction, run: RunHandle, ids: Sequence[int], records: Sequence[ListedRecord], output_ids: list[int | None]
) -> None:
    tx.insert(
        sessions,
        id=ids,
        pipeline_key=run.pipeline_key,
        run_id=run.run_id,
        shard=run.shard,
        created_at=time.time(),
        status="pending",
        output_id=output_ids,
        source_record_id=[record.id for record in records],
        name=[record.name for record in records],
        link=[record.link for record in records],
        location=[record.location for record in records],
        watermark=[record.watermark for record in records],
        acl_id=[record.acl_id for record in records],
        system_metadata=[record.system_metadata for record in records],
        user_metadata=[record.user_metadata for record in records],
        form=[record.form for record in records],
        bytes_hash=[record.bytes_hash for record in records],
    )


def open_judges(
    tx: Transaction, run: RunHandle, ids: Sequence[int], workers: Sequence[Answered], output_ids: list[int]
) -> None:
    worker_ids = [worker.id for worker in workers]
    tx.insert(
        sessions,
        id=ids,
        pipeline_key=run.pipeline_key,
        run_id=run.run_id,
        created_at=time.time(),
        source_record_id=[worker.record.id for worker in workers],
        worker_id=worker_ids,
        output_id=output_ids,
    )
    tx.update(sessions, id=worker_ids, judge_id=ids)


def pending_ids(tx: Transaction, run: RunHandle, verified_only: bool) -> Sequence[int]:
    query = select(sessions.c.id).where(_has("pending", run.run_id), sessions.c.shard == run.shard)
    return tx.numbers((query.where(sessions.c.verified) if verified_only else query).order_by(sessions.c.id))


def answered(tx: Transaction, ids: Collection[int]) -> list[Answered]:
    """Those of them that are."""
    made = outputs.c["treatment", "text_id", "text_length", "value", "layout"]
    query = select(sessions.c.id, sessions.c.output_id, *made, *_RECORD).join(
        outputs, outputs.c.id == sessions.c.output_id
    )
    rows = tx.tuples(query.where(tx.among(sessions.c.id, ids)).order_by(sessions.c.id))
    return typed(Answered, [(*row[:7], row[7:]) for row in rows])


def pending_shards(tx: Transaction, run_id: str) -> list[int]:
    return sorted(tx.scalars(select(sessions.c.shard).where(_has("pending", run_id)).distinct()))


def verify(tx: Transaction, ids: Collection[int]) -> None:
    tx.execute(update(sessions).where(tx.among(sessions.c.id, ids)).values(verified=True))


def succeed(tx: Transaction, ids: Collection[int]) -> None:
    tx.execute(update(sessions).where(tx.among(sessions.c.id, ids)).values(status="succeeded"))


def fail(tx: Transaction, errors: Mapping[int, str], may_pass: Collection[int] = ()) -> None:
    passing = [number in may_pass for number in errors]
    tx.update(sessions, id=list(errors), status="failed", error_message=list(errors.values()), may_pass=passing)


def failures(tx: Transaction, run_id: str, after: int, limit: int) -> list[Failure]:
    query = select(*sessions.c["id", "error_message", "may_pass"], *_RECORD)
    chosen = query.where(_has("failed", run_id), sessions.c.id > after).order_by(sessions.c.id).limit(limit)
    return typed(Failure, [(*row[:3], row[3:]) for row in tx.tuples(chosen)])


def settled_records(tx: Transaction, run_id: str, after: int) -> set[str]:
    """The records whose session in this run has succeeded or failed."""
    chosen = (sessions.c.id > after, sessions.c.run_id == run_id, sessions.c.status != "pending")
    return set(tx.scalars(select(sessions.c.source_record_id).where(*chosen)))


def drop_idle(tx: Transaction, run_id: str) -> None:
    """Remove the pending sessions in which no agent answered, and their judges. Nothing happened in them."""
    is_idle = ~exists().where(outputs.c.id == sessions.c.id) & ~exists().where(outputs.c.id == sessions.c.judge_id)
    idle = tx.tuples(select(sessions.c.id, sessions.c.judge_id).where(_has("pending", run_id), is_idle))
    tx.execute(delete(sessions).where(tx.among(sessions.c.id, [each for pair in idle for each in pair if each])))


def interrupt(tx: Transaction, run_id: str, reason: str) -> None:
    tx.execute(update(sessions).where(_has("pending", run_id)).values(status="failed", error_message=reason))


def pending_outputs(tx: Transaction, run_id: str) -> list[int]:
    judges = sessions.alias()
    query = select(sessions.c.output_id, judges.c.output_id).outerjoin(judges, judges.c.id == sessions.c.judge_id)
    return [number for row in tx.tuples(query.where(_has("pending", run_id))) for number in row if number]


class _Described(Struct, array_like=True):
    id: int
    pipeline_key: str
    run_id: str
    source_record_id: str
    created_at: float
    output_id: int | None
    worker_id: int | None
    status: str
    error_message: str | None
    watermark: str | None
    system_metadata: str
    user_metadata: str
    acl: str | None
    grants: str | None
    restrictions: str | None
    value: str | None
    usage: str | None
    treatment: Treatment | None
    content: str | None


def describe(
    tx: Transaction,
    pipeline_key: str | None = None,
    source_record_id: str | None = None,
    run_id: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Json]:
    """Newest first, in the specified shape."""
    query = (
        newest_first(pipeline_key)
        .where(*matching(sessions, run_id=run_id and runs.full_id(tx, run_id, pipeline_key)))
        .where(*([] if source_record_id is None else [tx.among(sessions.c.source_record_id, [source_record_id])]))
    )
    return [_describe(row) for row in tx.rows(_Described, query.limit(limit).offset(offset))]


def newest_first(pipeline_key: str | None) -> Select[Any]:
    worker = sessions.alias("worker")
    shared = ("status", "error_message", "watermark", "system_metadata", "user_metadata")
    return (
        select(*columns_of(_Described, sessions, acls, outputs, texts, **{name: worker.c[name] for name in shared}))
        .select_from(sessions)
        .join(worker, worker.c.id == func.coalesce(sessions.c.worker_id, sessions.c.id))
        .outerjoin(acls, acls.c.id == worker.c.acl_id)
        .outerjoin(outputs, outputs.c.id == sessions.c.output_id)
        .outerjoin(texts, texts.c.id == outputs.c.text_id)
        .where(*matching(sessions, pipeline_key=pipeline_key))
        .order_by(sessions.c.id.desc())
    )


def key_of(number: int | None) -> str | None:
    return None if number is None else f"session_{number}"


def type_of(worker_id: int | None) -> str:
    return "pipeline_transform" if worker_id is None else "pipeline_judge"


def reused_from(number: int, output_id: int | None) -> str | None:
    return None if output_id == number else key_of(output_id)


def output_of(value: str | None, treatment: str | None, content: str | None) -> Any:
    if not treatment:
        return from_json(value)
    return {"fields": from_json(value) or {}, "text": content, "discarded": treatment == Treatment.DISCARDED}


def spending(usage: str | None, is_reused: bool) -> Json:
    """`messages` and `usage`."""
    own = from_json(None if is_reused else usage) or {}
    messages = own.pop("messages", [])
    return {"messages": messages, "usage": {"input_tokens": 0, "output_tokens": 0, "cost": None, "seconds": 0.0} | own}


def record_metadata(system: str, user: str, acl: str | None, grants: str | None, restrictions: str | None) -> str:
    """As JSON, like its parts."""
    if acl and grants and restrictions:
        acl = to_json(stored_acls.decode(acl, grants, restrictions).reported())
    return f'{{"system_metadata":{system},"user_metadata":{user},"acl_metadata":{acl or "{}"}}}'


def _describe(row: _Described) -> Json:
    record = record_metadata(row.system_metadata, row.user_metadata, row.acl, row.grants, row.restrictions)
    return {
        "key": key_of(row.id),
        "created_at": timestamp(row.created_at),
        "metadata": {
            "pipeline_key": row.pipeline_key,
            "run_id": row.run_id,
            "source_record_id": row.source_record_id,
            "watermark": row.watermark,
            "type": type_of(row.worker_id),
            "worker_session_key": key_of(row.worker_id),
            "status": row.status,
            "error_message": row.error_message,
            "source_record_metadata": from_json(record),
        },
        "output": output_of(row.value, row.treatment, row.content),
        "reused_from": (origin := reused_from(row.id, row.output_id)),
        **spending(row.usage, origin is not None),
    }
