"""Each target as a resource, an asset and a job, and the sensor that launches them."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.config.targets import TargetSettings
from pipelines_project.model.errors import AlreadyRunningError, describe
from pipelines_project.model.text import Json
from pipelines_project.orchestration import launch, names
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.orchestration.submissions import UNFINISHED, pipelines_submitted_documents
from pipelines_project.store import targets
from pipelines_project.targets import Target, kinds, lag, lease
from pipelines_project.targets.catching_up import catch_up

GROUP = "pipelines_targets"
_SILENCE_SECONDS = 180


class TargetResource(dg.ConfigurableResource["TargetResource"]):
    """Connects to a target. It has no config, since anyone who reaches the UI could read that."""

    def open(self, settings: Settings, config: TargetSettings) -> AbstractContextManager[Target]:
        return kinds.opened(settings, config)


def build_targets(settings: Settings) -> dg.Definitions:
    parts = [_definitions(settings, name) for name in settings.targets]
    jobs = [job for part in parts for job in part.jobs or ()]
    return dg.Definitions.merge(*parts, dg.Definitions(sensors=[_sensor(jobs)])) if parts else dg.Definitions()


def _definitions(settings: Settings, name: str) -> dg.Definitions:
    config, own_name = settings.target(name), names.target_name(name)

    @dg.asset(
        key=[GROUP, names.dagster_name(name)],
        group_name=GROUP,
        deps=[*(names.asset_key(key, "chunks") for key in settings.pipelines), pipelines_submitted_documents.key],
        kinds={config.type},
        config_schema={"rebuild": dg.Field(bool, False, description="Delete our points, and copy them again.")},
        required_resource_keys={names.PROJECT, own_name},
        output_required=False,
    )
    def copy(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        """A copy of every chunk, with its vectors and grants, in another system."""
        project, opener = context.resources.pipelines_project, getattr(context.resources, own_name).open
        rebuild = context.op_execution_context.op_config["rebuild"]
        with safe_failures():
            try:
                result = catch_up(project.store, project.settings, name, rebuild, opener)
            except AlreadyRunningError as error:
                if rebuild:
                    raise
                context.log.info(str(error))
                return
        yield dg.MaterializeResult(metadata=result)

    job = dg.define_asset_job(
        own_name, [copy], description=f"Bring the target `{name}` up to date.", executor_def=dg.in_process_executor
    )
    # Dagster takes a resource's description from its class, and shows it as Markdown.
    where = [value for key, value in (config.server | config.part).items() if value and key != "options"]
    as_code = " ".join(describe(" ".join(where)).replace("`", "'").split())
    described = type(TargetResource.__name__, (TargetResource,), {"__doc__": f"`{as_code}`", "__module__": __name__})
    return dg.Definitions([copy], jobs=[job], resources={own_name: described()})


def _sensor(jobs: list[Any]) -> dg.SensorDefinition:
    @dg.sensor(jobs=jobs, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def pipelines_targets(
        context: dg.SensorEvaluationContext, pipelines_project: ProjectResource
    ) -> list[dg.RunRequest] | dg.SkipReason:
        """Catches up a target that is behind, or whose interval has passed. One that is down is tried ever less."""
        settings, known = pipelines_project.settings, {job.name for job in jobs}
        with safe_failures(), pipelines_project.store.read() as tx:
            states = targets.every(tx)
            due = [
                dg.RunRequest(job_name=job)
                for name in settings.targets
                if (job := names.target_name(name)) in known
                and not _is_busy(context.instance, job, state := states.get(name) or targets.State())
                and lag.is_due(tx, settings, name, state)
            ]
        return due or dg.SkipReason("No target is due.")

    return pipelines_targets


def _is_busy(instance: dg.DagsterInstance, job: str, state: targets.State) -> bool:
    """Also ends the runs that were killed, which Dagster would show as started for ever."""
    if lease.is_held(state):
        return True
    is_busy = False
    for record in instance.get_run_records(dg.RunsFilter(job_name=job, statuses=UNFINISHED)):
        silence = time.time() - max(record.update_timestamp.timestamp(), state.lease_expires_at)
        if silence < _SILENCE_SECONDS or record.dagster_run.status == dg.DagsterRunStatus.QUEUED:
            is_busy = True
        else:
            instance.report_run_failed(record.dagster_run, "Its process stopped.")
    return is_busy


def launch_target(
    settings: Settings, instance: dg.DagsterInstance, name: str, rebuild: bool
) -> tuple[Json, launch.Failure]:
    """Run its job in this process. Returns the summary, and what failed it."""
    config = {
        "ops": {f"{GROUP}__{names.dagster_name(name)}": {"config": {"rebuild": rebuild}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    run, failure = launch.run_here(settings, instance, _definitions(settings, name), names.target_name(name), config)
    made = [event.materialization.metadata for event in run.get_asset_materialization_events()]
    status = "failed" if failure else "completed" if made else "skipped"
    counts = {key: each.value for metadata in made for key, each in metadata.items()}
    return {"name": name, "run_id": run.run_id, "status": status, "error": failure and str(failure), **counts}, failure
