"""Submitted documents in Dagster: a sensor that watches their queue, and a job that works it off."""

import time
from datetime import UTC, datetime, timedelta

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.store import jobs

JOB = "pipelines_ingest_submissions"

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
# A killed deployment leaves its run started for ever. Leases make an overlap harmless, so don't wait long for one.
_PATIENCE = timedelta(minutes=10)


@dg.asset(group_name="pipelines_submissions")
def pipelines_submitted_documents(pipelines_project: ProjectResource) -> dg.MaterializeResult[None]:
    """The texts, URLs and files submitted to the API, chunked and embedded."""
    with safe_failures():
        outcomes = DocumentWorker(pipelines_project.store, pipelines_project.settings).drain()
    return dg.MaterializeResult(metadata={f"documents_{name}": count for name, count in outcomes.items()})


def build_submissions(settings: Settings) -> dg.Definitions:
    job = dg.define_asset_job(
        JOB,
        [pipelines_submitted_documents],
        description="Process the documents submitted to the API.",
        executor_def=dg.in_process_executor,
    )

    @dg.sensor(
        job=job,
        minimum_interval_seconds=settings.documents.worker_interval_ms // 1000,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def pipelines_submissions(
        context: dg.SensorEvaluationContext, pipelines_project: ProjectResource
    ) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when a submitted document is waiting."""
        with safe_failures(), pipelines_project.store.read() as tx:
            due = jobs.next_due(tx)
        if due is None or due > time.time():
            return dg.SkipReason("No submitted document is waiting.")
        recent = dg.RunsFilter(job_name=JOB, statuses=UNFINISHED, created_after=datetime.now(UTC) - _PATIENCE)
        if context.instance.get_runs_count(recent):
            return dg.SkipReason("A run is already working on the queue.")
        return dg.RunRequest()

    return dg.Definitions(assets=[pipelines_submitted_documents], jobs=[job], sensors=[pipelines_submissions])
