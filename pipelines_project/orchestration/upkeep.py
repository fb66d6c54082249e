"""The prune job and its schedule, and pruning Dagster's own history."""

import time
from datetime import UTC, datetime

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.model.errors import ConfigError
from pipelines_project.orchestration import submissions
from pipelines_project.orchestration.names import dagster_name, directory_job_name, target_name
from pipelines_project.orchestration.recovery import keep_watch
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.upkeep.pruning import prune
from pipelines_project.upkeep.staging import remove_leftovers

PRUNE_JOB = "pipelines_prune"
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune_everything(project: ProjectResource, instance: dg.DagsterInstance, days: float | None) -> dict[str, int]:
    settings = project.settings
    before = max(0.0, time.time() - 86_400 * (settings.retention.days if days is None else days))
    remove_leftovers(settings)
    keep_watch(instance, settings, project.store)
    # The instance may hold other people's runs, so go by the names of our jobs.
    jobs = [f"{dagster_name(key)}_{kind}" for key in settings.pipelines for kind in ("sync", "retry", "checks")]
    jobs += map(target_name, settings.targets)
    jobs += map(directory_job_name, settings.directories)
    removed = sum(_prune_runs(instance, job, before) for job in (*jobs, submissions.JOB, PRUNE_JOB))
    return prune(project.store, before) | {"dagster_runs": removed}


def _prune_runs(instance: dg.DagsterInstance, job: str, before: float) -> int:
    """With their events. The latest success stays, since the UI takes an asset's state from it."""
    old = dg.RunsFilter(job_name=job, statuses=_FINISHED, updated_before=datetime.fromtimestamp(before, UTC))
    kept = [
        *instance.get_run_ids(dg.RunsFilter(job_name=job), limit=1),
        *instance.get_run_ids(dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.SUCCESS]), limit=1),
    ]
    run_ids = [run_id for run_id in instance.get_run_ids(old) if run_id not in kept]
    for run_id in run_ids:
        instance.delete_run(run_id)
    return len(run_ids)


@dg.op(config_schema={"days": dg.Field(dg.Noneable(float), None)}, required_resource_keys={"pipelines_project"})
def pipelines_prune_store(context: dg.OpExecutionContext) -> None:
    """Remove what is older than `days`, by default `retention.days`."""
    with safe_failures():
        if (days := context.op_config["days"]) is not None and days < 0:
            raise ConfigError("days can't be negative")
        context.add_output_metadata(prune_everything(context.resources.pipelines_project, context.instance, days))


def build_upkeep(settings: Settings) -> dg.Definitions:
    @dg.job(name=PRUNE_JOB, executor_def=dg.in_process_executor)
    def job() -> None:
        """Remove old sessions and runs, deleted content and unused vectors. Search results don't change."""
        pipelines_prune_store()

    retention = settings.retention
    status = dg.DefaultScheduleStatus.RUNNING if retention.scheduled else dg.DefaultScheduleStatus.STOPPED
    schedule = dg.ScheduleDefinition(job=job, cron_schedule=retention.cron, default_status=status)
    return dg.Definitions(jobs=[job], schedules=[schedule])
