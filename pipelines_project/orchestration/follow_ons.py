"""A sensor that launches the next run of a chain, when a run's time was up before its work was."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from pipelines_project.orchestration.jobs import job_name
from pipelines_project.orchestration.names import PROCESS_TAG, dagster_run_id
from pipelines_project.orchestration.recovery import is_busy
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.store import runs


def build_follow_ons(sync_jobs: Sequence[Any]) -> dg.SensorDefinition:
    names = {job.name for job in sync_jobs}

    @dg.sensor(jobs=sync_jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def pipelines_follow_ons(
        context: dg.SensorEvaluationContext, pipelines_project: ProjectResource
    ) -> Iterator[dg.RunRequest]:
        """Carries on a sync that reached its maxRunTime."""
        with safe_failures():
            with pipelines_project.store.read() as tx:
                latest = [
                    runs.latest(tx, key) for key in pipelines_project.settings.pipelines if job_name(key) in names
                ]
            due = [
                run
                for run in latest
                if run
                and run.status != "running"
                and run.progress.continues
                and _is_the_daemons(context.instance, run.id)
                and not is_busy(context.instance, pipelines_project, run.pipeline_key)
            ]
        for run in due:
            yield dg.RunRequest(run_key=run.id, job_name=job_name(run.pipeline_key), run_config={"follows": run.id})

    return pipelines_follow_ons


def _is_the_daemons(instance: dg.DagsterInstance, run_id: str) -> bool:
    """`pipelines sync` carries on by itself."""
    run = instance.get_run_by_id(dagster_run_id(run_id))
    return run is not None and PROCESS_TAG not in run.tags
