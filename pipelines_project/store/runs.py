"""Runs: their counts, their progress and how they ended."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import func, select

from pipelines_project.model.errors import ConfigError
from pipelines_project.model.runs import COUNTS, Listing, Progress, RunHandle, RunOptions, RunStatus
from pipelines_project.model.text import Json, from_json, timestamp, to_json
from pipelines_project.store.database import Transaction, columns_of, matching
from pipelines_project.store.tables import runs

RECENT = 50


class StoredRun(msgspec.Struct, array_like=True):
    id: str
    pipeline_key: str
    status: RunStatus
    attempt_settings: str
    error: str | None
    started_at: float
    finished_at: float | None
    options_json: str
    counts_json: str
    progress_json: str | None

    @property
    def options(self) -> RunOptions:
        return msgspec.json.decode(self.options_json, type=RunOptions)

    @property
    def counts(self) -> Json:
        return msgspec.json.decode(self.counts_json, type=Json)

    @property
    def progress(self) -> Progress:
        return msgspec.json.decode(self.progress_json or "{}", type=Progress)


_AS_JSON = {f"{name}_json": runs.c[name] for name in ("options", "counts", "progress")}
_NEWEST_FIRST = select(*columns_of(StoredRun, runs, **_AS_JSON)).order_by(runs.c.started_at.desc())


def begin(tx: Transaction, run: RunHandle, attempt_settings: str, now: float, progress: Progress) -> None:
    tx.insert(
        runs,
        id=run.run_id,
        pipeline_key=run.pipeline_key,
        status="running",
        options=to_json(run.options),
        attempt_settings=attempt_settings,
        counts="{}",
        progress=to_json(progress),
        started_at=now,
    )


def note_error(tx: Transaction, run_id: str, error: str | None) -> None:
    tx.update(runs, id=run_id, error=error)


def end(tx: Transaction, run_id: str, status: RunStatus, error: str | None) -> None:
    tx.update(runs, id=run_id, status=status, error=error, finished_at=time.time())


def find(tx: Transaction, run_id: str) -> StoredRun | None:
    return tx.row(StoredRun, _NEWEST_FIRST.where(runs.c.id == run_id))


def get(tx: Transaction, run_id: str) -> StoredRun:
    (run,) = tx.rows(StoredRun, _NEWEST_FIRST.where(runs.c.id == run_id))
    return run


def starting_with(tx: Transaction, prefix: str, key: str | None = None) -> list[StoredRun]:
    chosen = (runs.c.id.startswith(prefix, autoescape=True), *matching(runs, pipeline_key=key))
    return tx.rows(StoredRun, _NEWEST_FIRST.where(runs.c.id.in_(select(runs.c.id).where(*chosen).correlate(None))))


def full_id(tx: Transaction, given: str, key: str | None = None) -> str:
    """Dagster's UI shows only an id's start. What starts no run's id is returned as it is."""
    ids = [run.id for run in starting_with(tx, given, key)]
    if len(ids) > 1 and given not in ids:
        raise ConfigError(f"{len(ids):,} runs have an id that starts with `{given}`. Give more of it.")
    return ids[0] if len(ids) == 1 else given


def recent(tx: Transaction, key: str) -> list[StoredRun]:
    """Newest first."""
    return tx.rows(StoredRun, _NEWEST_FIRST.where(runs.c.pipeline_key == key).limit(RECENT))


def latest(tx: Transaction, key: str) -> StoredRun | None:
    """Dry runs aside."""
    return next((run for run in recent(tx, key) if not run.options.dry_run), None)


def advance(tx: Transaction, run_id: str, **changes: Any) -> None:
    _lock(tx, run_id)
    tx.update(runs, id=run_id, progress=to_json(replace(get(tx, run_id).progress, **changes)))


def counts(tx: Transaction, run_id: str) -> Json:
    return from_json(tx.scalar(select(runs.c.counts).where(runs.c.id == run_id))) or {}


def count(tx: Transaction, run_id: str, amounts: Mapping[str, float]) -> None:
    if changes := {name: amount for name, amount in amounts.items() if amount}:
        _lock(tx, run_id)
        totals = counts(tx, run_id)
        totals |= {name: round(totals.get(name, 0) + amount, 8) for name, amount in changes.items()}
        tx.update(runs, id=run_id, counts=to_json({name: total for name, total in totals.items() if total}))


def _lock(tx: Transaction, run_id: str) -> None:
    if tx.is_beside:
        tx.execute(select(runs.c.id).where(runs.c.id == run_id).with_for_update())


def save_listing(tx: Transaction, run_id: str, listing: Listing) -> None:
    tx.update(runs, id=run_id, listing=to_json(listing))


def listing(tx: Transaction, run_id: str) -> Listing:
    return _listing(tx.scalar(select(runs.c.listing).where(runs.c.id == run_id)))


def summaries(
    tx: Transaction, pipeline_key: str | None = None, run_id: str | None = None, limit: int = 50, offset: int = 0
) -> list[Json]:
    """Newest first."""
    chosen = _NEWEST_FIRST.where(*matching(runs, pipeline_key=pipeline_key, id=run_id)).limit(limit).offset(offset)
    return [_summary(run, listing(tx, run.id)) for run in tx.rows(StoredRun, chosen)]


def total(tx: Transaction, pipeline_key: str) -> int:
    return int(tx.scalar(select(func.count()).where(runs.c.pipeline_key == pipeline_key)))


def _listing(stored: str | None) -> Listing:
    return msgspec.json.decode(stored or "{}", type=Listing)


def _summary(run: StoredRun, listed: Listing) -> Json:
    return {
        "pipeline_key": run.pipeline_key,
        "run_id": run.id,
        "status": run.status,
        **dict.fromkeys(COUNTS, 0),
        **run.counts,
        **({"continues": True} if run.progress.continues else {}),
        "unlisted": [{"part": gap.prefix, "reason": gap.reason} for gap in listed.gaps],
        **({"groups_unread": listed.people_error} if listed.people_error else {}),
        "options": from_json(run.options_json),
        "error": run.error,
        "started_at": timestamp(run.started_at),
        "finished_at": timestamp(run.finished_at),
    }
