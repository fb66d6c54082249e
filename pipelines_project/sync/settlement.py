"""End a run in one transaction: failures become dead letters, nothing stays pending, and the lease is free."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from pipelines_project.model.runs import Entry, RunStatus
from pipelines_project.store import Transaction, batches, dead_letters, outputs, records, runs, sessions
from pipelines_project.sync.lease import is_abandoned

STOPPED = "The run's process stopped before it finished"
OUT_OF_BUDGET = "The run's token budget ran out first; the next run carries on"


def settle_abandoned(tx: Transaction, pipeline_key: str) -> str | None:
    """Fail the pipeline's run if its process is gone. Returns the id of the run that is alive, if one is."""
    lease = runs.pipeline(tx, pipeline_key)
    if lease is None or lease.lease_run_id is None:
        return None
    if not is_abandoned(lease):
        return str(lease.lease_run_id)
    end_run(tx, lease.lease_run_id, "failed", STOPPED)
    return None


def end_run(tx: Transaction, run_id: str, status: RunStatus, error: str | None) -> None:
    """Does nothing to a run that has ended."""
    run = runs.get(tx, run_id)
    if run is None or run.status != "running":
        return
    if not runs.options_of(run).dry_run:
        failed = _route_failures(tx, run)
        _interrupt_pending(tx, run, OUT_OF_BUDGET if status == "completed" else f"Interrupted: {error or status}")
        dead_letters.set_status(tx, run.pipeline_key, None, "pending")
        runs.count(tx, run_id, {"records_failed": failed})
    _account_for_the_rest(tx, run_id, status)
    batches.clear(tx, run_id)
    runs.save_listing(tx, run_id, replace(runs.listing(tx, run_id), state=None))  # it may be megabytes, for each run
    runs.end(tx, run, status, error)


def _sessions(
    tx: Transaction, run: Any, status: Literal["pending", "failed"]
) -> Iterator[list[tuple[int, Any, Entry]]]:
    after = 0
    while page := sessions.with_status(tx, run.id, status, after, 5000):
        yield page
        after = page[-1][0]


def _route_failures(tx: Transaction, run: Any) -> int:
    failed = 0
    for page in _sessions(tx, run, "failed"):
        dead_letters.add(tx, run.pipeline_key, {entry.id: error for _, error, entry in page}, run.id)
        _note_failures(tx, run, [entry for _, _, entry in page], attempts=1)
        failed += len(page)
    return failed


def _interrupt_pending(tx: Transaction, run: Any, reason: str) -> None:
    """These records aren't to blame, so they get no dead letter, and what their agents finished is kept."""
    if finished := sessions.pending_outputs(tx, run.id):
        outputs.mark_unpublished(tx, finished)
    for page in _sessions(tx, run, "pending"):
        sessions.fail(tx, {number: reason for number, _, _ in page})
        _note_failures(tx, run, [entry for _, _, entry in page], attempts=0)


def _note_failures(tx: Transaction, run: Any, entries: list[Entry], attempts: int) -> None:
    key, settings = run.pipeline_key, run.attempt_settings
    known = records.known(tx, key, [entry.id for entry in entries])
    failures = {entry.id: attempts + failures_so_far(entry, known.get(entry.id), settings) for entry in entries}
    # Of a record that couldn't be fetched by id, nothing new was learnt.
    unseen = [entry.id for entry in entries if entry.name is None and entry.id in known]
    counts = [failures.pop(record_id) for record_id in unseen]
    records.revise(tx, key, unseen, succeeded=False, fingerprint=None, failures=counts, settings=settings)
    records.save_failures(
        tx, key, [entry for entry in entries if entry.id in failures], list(failures.values()), settings
    )


def failures_so_far(entry: Entry, record: Any, attempt_settings: str) -> int:
    """How often in a row this same version has failed under these same settings."""
    if record is None or record.succeeded or record.settings != attempt_settings:
        return 0
    is_same_version = entry.watermark is not None and entry.watermark == record.watermark
    has_same_inputs = entry.acl_id is None or entry.inputs() == record.inputs
    return int(record.failures) if entry.name is None or (is_same_version and has_same_inputs) else 0


def _account_for_the_rest(tx: Transaction, run_id: str, status: RunStatus) -> None:
    """Keeps fetched = processed + skipped + failed for records that the run never finished."""
    counts = runs.counts(tx, run_id)
    rest = counts.get("records_fetched", 0) - sum(
        counts.get(f"records_{outcome}", 0) for outcome in ("processed", "skipped", "failed")
    )
    runs.count(
        tx, run_id, {"records_skipped" if status == "completed" else "records_failed": rest, "records_deferred": rest}
    )
