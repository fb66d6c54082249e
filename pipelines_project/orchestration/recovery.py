"""After a crash or a kill, bring Dagster's runs and the store's back into agreement."""

import time

import dagster as dg

from pipelines_project.model.text import Json
from pipelines_project.orchestration import reports
from pipelines_project.orchestration.names import (
    PIPELINE_TAG,
    PROCESS_TAG,
    asset_key,
    dagster_name,
    dagster_run_id,
    pool_name,
    store_run_id,
)
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.runtime.processes import is_dead
from pipelines_project.store import pipelines, runs
from pipelines_project.sync import lease
from pipelines_project.sync.settlement import STOPPED, end_run, settle_abandoned

SILENCE_SECONDS = 300
"""How long a run that holds no lease may go without an event."""

_Status = dg.DagsterRunStatus
_UNDER_WAY = [_Status.STARTING, _Status.STARTED, _Status.CANCELING]


def is_busy(instance: dg.DagsterInstance, project: ProjectResource, key: str) -> bool:
    """Whether a run of the pipeline is alive or waiting."""
    with project.store.read() as tx:
        held = pipelines.get(tx, key)
    if held and held.lease_run_id and not lease.is_abandoned(held):
        return True
    unfinished = instance.get_run_records(
        dg.RunsFilter(statuses=[_Status.QUEUED, *_UNDER_WAY], tags={PIPELINE_TAG: key})
    )
    return any(not _is_dead(instance, project, record) for record in unfinished)


def settle_store(instance: dg.DagsterInstance, project: ProjectResource) -> None:
    """End the store's runs that Dagster has given up, or whose process is gone."""
    with project.store.read() as tx:
        leases = [(each, each.lease_run_id) for each in pipelines.every(tx) if each.lease_run_id]
    for held, run_id in leases:
        run = instance.get_run_by_id(dagster_run_id(run_id))
        if run and run.is_finished:
            was_cancelled = run.status == _Status.CANCELED
            with project.store.write() as tx:
                end_run(tx, run_id, *(("cancelled", None) if was_cancelled else ("failed", STOPPED)))
        elif lease.is_abandoned(held):
            with project.store.write() as tx:
                settle_abandoned(tx, held.key)


def end_dead_runs(instance: dg.DagsterInstance, project: ProjectResource) -> int:
    """End Dagster's runs whose process is gone. Left as they are, they would hold their pool for ever."""
    unfinished = instance.get_run_records(dg.RunsFilter(statuses=[_Status.NOT_STARTED, *_UNDER_WAY]))
    dead = [record.dagster_run for record in unfinished if _is_dead(instance, project, record)]
    for run in dead:
        if (current := instance.get_run_by_id(run.run_id)) and not current.is_finished:
            (instance.report_run_canceled if run.status == _Status.CANCELING else instance.report_run_failed)(
                run, STOPPED
            )
    return len(dead)


def open_pools(instance: dg.DagsterInstance, project: ProjectResource) -> None:
    """Dagster gives a pool its default limit only after it has let the first queued run through."""
    storage = instance.event_log_storage
    if instance.global_op_concurrency_default_limit:
        for pool in set(map(pool_name, project.settings.pipelines)) - storage.get_concurrency_keys():
            storage.initialize_concurrency_limit_to_default(pool)


def _is_dead(instance: dg.DagsterInstance, project: ProjectResource, record: dg.RunRecord) -> bool:
    run = record.dagster_run
    if run.status == _Status.QUEUED:
        return False
    ours = _store_runs(project, run.run_id)
    if any(summary["status"] == "running" for summary in ours):
        return False
    if any(summary["error"] == STOPPED for summary in ours):
        return True
    # The rest is for a run that was killed before it took the lease, or after it gave it up.
    names = {dagster_name(key) for key in project.settings.pipelines}
    only_syncs = run.asset_selection and all(asset.path[0] in names for asset in run.asset_selection)
    if PIPELINE_TAG not in run.tags and not only_syncs:
        return False
    if not run.parent_run_id and is_dead(run.tags.get(PROCESS_TAG)):
        return True
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silence = time.time() - (events[0].timestamp if events else record.update_timestamp.timestamp())
    return silence > SILENCE_SECONDS * (1 if PIPELINE_TAG in run.tags else 12)  # the latter may be checking the index


def _store_runs(project: ProjectResource, run_id: str) -> list[Json]:
    ids = [run_id, *(store_run_id(run_id, key, is_shared=True) for key in project.settings.pipelines)]
    with project.store.read() as tx:
        return [summary for each in ids for summary in runs.summaries(tx, run_id=each)]


@dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def pipelines_watchdog(context: dg.SensorEvaluationContext, pipelines_project: ProjectResource) -> dg.SkipReason:
    """Fails a sync whose process was killed, so that the next one can start."""
    with safe_failures():
        open_pools(context.instance, pipelines_project)
        settle_store(context.instance, pipelines_project)
        ended = end_dead_runs(context.instance, pipelines_project)
    return dg.SkipReason(f"Dead runs ended: {ended}." if ended else "No run is dead.")


# A run from the command line belongs to no code location. Other people's runs aren't in the store, and are left alone.
@dg.run_failure_sensor(monitor_all_code_locations=True, default_status=dg.DefaultSensorStatus.RUNNING)
def pipelines_settle_failures(context: dg.RunFailureSensorContext, pipelines_project: ProjectResource) -> None:
    """Settles a failed sync's sessions and dead letters, and reports `dead_letters`, which the run didn't reach."""
    with safe_failures():
        settle_store(context.instance, pipelines_project)
        for summary in _store_runs(pipelines_project, context.dagster_run.run_id):
            key, is_dry = summary["pipeline_key"], summary["options"].get("dry_run")
            if summary["status"] == "failed" and not is_dry and key in pipelines_project.settings.pipelines:
                metadata = reports.latest_dead_letters(pipelines_project.pipeline(key))
                metadata["failed_run"] = dg.MetadataValue.dagster_run(context.dagster_run.run_id)
                context.instance.report_runless_asset_event(
                    dg.AssetMaterialization(asset_key(key, "dead_letters"), "Settled after a failed run.", metadata)
                )
