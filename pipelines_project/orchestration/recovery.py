"""After a crash or a kill, bring Dagster's runs and the store's back into agreement."""

import time
from contextlib import suppress

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.model.runs import RunHandle
from pipelines_project.orchestration import reports
from pipelines_project.orchestration.names import DIRECTORY_TAG, PIPELINE_TAG, PROCESS_TAG, asset_key, pool_name
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.runtime.processes import is_dead
from pipelines_project.store import Store, pipelines, runs
from pipelines_project.sync import lease
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.settlement import STOPPED, end_run, settle_abandoned

SILENCE_SECONDS = 300
"""How long a run may go without an event while no step holds a lease."""
QUEUE_SECONDS = 3600
"""The same, where a step may be waiting for a worker or checking the index."""

_Status, _Event = dg.DagsterRunStatus, dg.DagsterEventType
_UNDER_WAY = [_Status.STARTING, _Status.STARTED, _Status.CANCELING]


def is_busy(instance: dg.DagsterInstance, project: ProjectResource, key: str) -> bool:
    """Whether a run of the pipeline is alive or waiting."""
    with project.store.read() as tx:
        held = pipelines.get(tx, key)
    if held and held.lease_run_id and not lease.is_abandoned(held):
        return True
    return has_live_run(instance, project, {PIPELINE_TAG: key})


def has_live_run(instance: dg.DagsterInstance, project: ProjectResource, tags: dict[str, str]) -> bool:
    ours = dg.RunsFilter(statuses=[_Status.QUEUED, *_UNDER_WAY], tags=tags)
    return not all(_is_dead(instance, project.settings, project.store, each) for each in instance.get_run_records(ours))


def keep_watch(instance: dg.DagsterInstance, settings: Settings, store: Store) -> int:
    """Returns how many of Dagster's runs it ended. Left as they are, they would hold their pool for ever."""
    _settle_store(instance, store)
    unfinished = instance.get_run_records(dg.RunsFilter(statuses=[_Status.NOT_STARTED, *_UNDER_WAY]))
    dead = [record.dagster_run for record in unfinished if _is_dead(instance, settings, store, record)]
    for run in dead:
        if (current := instance.get_run_by_id(run.run_id)) is None or current.is_finished:
            continue
        if settings.execution.executor == "celery" and PROCESS_TAG not in run.tags:
            with suppress(Exception):  # its own process may still be waiting for the worker that died
                instance.run_launcher.terminate(run.run_id)
        (instance.report_run_canceled if run.status == _Status.CANCELING else instance.report_run_failed)(run, STOPPED)
        if (key := run.tags.get(PIPELINE_TAG)) in settings.pipelines:
            metadata = reports.metadata("dead_letters", Pipeline(key, settings, store))
            metadata["failed_run"] = dg.MetadataValue.dagster_run(run.run_id)
            instance.report_runless_asset_event(dg.AssetMaterialization(asset_key(key, "dead_letters"), None, metadata))
    return len(dead)


def _settle_store(instance: dg.DagsterInstance, store: Store) -> None:
    """End the store's runs that Dagster has given up, or whose process is gone."""
    with store.read() as tx:
        leases = [(each, each.lease_run_id) for each in pipelines.every(tx) if each.lease_run_id]
    for held, run_id in leases:
        run = instance.get_run_by_id(run_id.partition(":")[0])
        waits = run and not held.lease_holder and _is_between_steps(instance, run)
        with store.write() as tx:
            if run and run.is_finished:
                end_run(tx, run_id, *(("cancelled", None) if run.status == _Status.CANCELED else ("failed", STOPPED)))
            elif waits and pipelines.get(tx, held.key) == held:
                pipelines.renew_lease(tx, RunHandle(held.key, run_id), None, lease.LEASE_SECONDS)
            else:
                settle_abandoned(tx, held.key)


def _is_between_steps(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    kinds = {_Event.STEP_START, _Event.STEP_SUCCESS, _Event.STEP_FAILURE}
    events = instance.get_records_for_run(run.run_id, of_type=kinds).records
    under_way = sum(1 if each.event_type == _Event.STEP_START else -1 for each in events)
    return not under_way and bool(events) and time.time() - events[-1].timestamp < QUEUE_SECONDS


def _is_dead(instance: dg.DagsterInstance, settings: Settings, store: Store, record: dg.RunRecord) -> bool:
    if (run := record.dagster_run).status == _Status.QUEUED:
        return False
    with store.read() as tx:
        ours = runs.starting_with(tx, run.run_id)
    if any(each.status == "running" for each in ours):
        return False
    if any(each.error == STOPPED for each in ours):
        return True
    # The rest is for a run that was killed before it took the lease, or after it gave it up.
    groups = {asset_key(key, "documents").path[0] for key in settings.pipelines}
    only_ours = run.asset_selection and all(asset.path[0] in groups for asset in run.asset_selection)
    is_our_job = PIPELINE_TAG in run.tags and run.job_name.endswith(("_sync", "_retry"))
    if not (is_our_job or only_ours or DIRECTORY_TAG in run.tags):
        return False
    if is_dead(run.tags.get(PROCESS_TAG)):
        return True
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    silence = time.time() - (events[0].timestamp if events else record.update_timestamp.timestamp())
    return silence > (SILENCE_SECONDS if is_our_job and settings.execution.executor != "celery" else QUEUE_SECONDS)


@dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def pipelines_watchdog(context: dg.SensorEvaluationContext, pipelines_project: ProjectResource) -> dg.SkipReason:
    """Fails a sync whose process was killed, so that the next one can start."""
    with safe_failures():
        settings, storage = pipelines_project.settings, context.instance.event_log_storage
        # Dagster gives a pool its default limit only after it has let the first queued run through.
        if context.instance.global_op_concurrency_default_limit:
            for pool in set(map(pool_name, settings.pipelines)) - storage.get_concurrency_keys():
                storage.initialize_concurrency_limit_to_default(pool)
        ended = keep_watch(context.instance, settings, pipelines_project.store)
    return dg.SkipReason(f"Dead runs ended: {ended}." if ended else "No run is dead.")
