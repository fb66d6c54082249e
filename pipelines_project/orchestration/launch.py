"""Run a Dagster job from this process, recorded where the UI finds it."""

import os
import threading
from typing import Any
from uuid import uuid4

import dagster as dg
import msgspec

from pipelines_project.config import Settings, load_settings
from pipelines_project.model import errors
from pipelines_project.model.runs import RunHandle, RunOptions
from pipelines_project.model.text import Json
from pipelines_project.orchestration import celery_workers, recovery
from pipelines_project.orchestration.directories import build_directory, directory_job
from pipelines_project.orchestration.instance import history_failures
from pipelines_project.orchestration.jobs import assets_with_source, pipeline_job, shared_resources
from pipelines_project.orchestration.names import PROCESS_TAG, job_name
from pipelines_project.orchestration.options import RETRY_OPTIONS, SYNC_OPTIONS
from pipelines_project.runtime.processes import this_process
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.settlement import refuse_if_running, sum_up

WATCH_EVERY_SECONDS = 5.0
_KINDS = {kind.__name__: kind for kind in (errors.ConfigError, errors.AlreadyRunningError)}
ON_THE_JOBS_PAGE = {".dagster/repository": "__repository__@pipelines"}  # the location that workspace.yaml names
Failure = errors.PipelinesError | None


def launch(pipeline: Pipeline, instance: dg.DagsterInstance, options: RunOptions) -> tuple[Json, Failure]:
    """The run's summary, and what failed it."""
    given = msgspec.json.decode(msgspec.json.encode(options))
    config = {name: given[name] for name in (RETRY_OPTIONS if options.retry else SYNC_OPTIONS) if name in given}
    run_id, tags = str(uuid4()), _tags()
    try:
        with pipeline.store.write() as tx:
            refuse_if_running(tx, pipeline.key, takes_over=not options.dry_run)
        with history_failures():
            if pipeline.settings.execution.executor == "celery":
                run_id = _on_workers(pipeline, instance, options.retry, config, tags)
            else:
                job = _quiet_job(pipeline.settings, pipeline.key, options.retry)
                job.execute_in_process(config, instance, raise_on_error=False, run_id=run_id, tags=tags)
            failure = failure_of(instance, run_id)
            if isinstance(failure, errors.AlreadyRunningError):  # a rival began just before it, so it never was a run
                instance.delete_run(run_id)
    except errors.PipelinesError as error:
        failure = error
    return sum_up(pipeline.store, RunHandle(pipeline.key, run_id, options), failure)


def launch_directory(
    settings: Settings, instance: dg.DagsterInstance, name: str, allow_empty: bool
) -> tuple[str, Failure]:
    """The run's id, and what failed it."""
    job = directory_job(name, log_level="CRITICAL")
    parts = dg.Definitions.merge(dg.Definitions(jobs=[job]), build_directory(settings, name))
    run, failure = run_here(settings, instance, parts, job.name, {"allow_empty": allow_empty})
    return run.run_id, failure


def run_here(
    settings: Settings, instance: dg.DagsterInstance, parts: dg.Definitions, job: str, config: Json
) -> tuple[dg.ExecuteInProcessResult, Failure]:
    """Run a job of `parts` in this process. Returns its result, and what failed it."""
    resolved = dg.Definitions.merge(parts, shared_resources(settings)).resolve_job_def(job)
    with history_failures():
        run = resolved.execute_in_process(config, instance, raise_on_error=False, tags=_tags())
        return run, failure_of(instance, run.run_id)


def _tags() -> dict[str, str]:
    return {PROCESS_TAG: this_process(), **ON_THE_JOBS_PAGE}


def _quiet_job(settings: Settings, key: str, retry: bool) -> dg.JobDefinition:
    job = dg.Definitions(jobs=[pipeline_job(settings, key, retry, log_level="CRITICAL")])
    whole = dg.Definitions.merge(job, assets_with_source(settings, key), shared_resources(settings))
    return whole.resolve_job_def(job_name(key, retry))


def configured_job(key: str, retry: bool, _: str) -> dg.JobDefinition:
    """How a worker finds the job: in its own agent.yaml. The last argument defeats Dagster's cache."""
    return _quiet_job(load_settings(), key, retry)


def _on_workers(pipeline: Pipeline, instance: dg.DagsterInstance, retry: bool, config: Json, tags: Json) -> str:
    """The executor would wait for ever for a worker that was killed, so it gets a thread, and this one keeps watch."""
    celery_workers.require_a_worker(pipeline.settings)
    os.environ["PIPELINES_CONFIG"] = str(pipeline.settings.path)
    mark = {".dagster/pipelines_launch": (unique := str(uuid4()))}
    arguments: Any = (pipeline.key, retry, unique)
    job = dg.build_reconstructable_job(__name__, configured_job.__name__, arguments)
    options = {"run_config": config, "tags": tags | mark}
    (executing := threading.Thread(target=dg.execute_job, args=(job, instance), kwargs=options, daemon=True)).start()
    try:
        while executing.is_alive() and not any(run.is_finished for run in instance.get_runs(dg.RunsFilter(tags=mark))):
            executing.join(WATCH_EVERY_SECONDS)
            recovery.keep_watch(instance, pipeline.settings, pipeline.store)
    except KeyboardInterrupt:
        for run in instance.get_runs(dg.RunsFilter(tags=mark)):
            instance.report_run_canceled(run)  # which its steps notice
    if not (launched := instance.get_runs(dg.RunsFilter(tags=mark))):
        raise errors.PipelinesError("The run didn't start")
    return launched[0].run_id


def failure_of(instance: dg.DagsterInstance, run_id: str) -> Failure:
    if (run := instance.get_run_by_id(run_id)) is None or run.is_success:
        return None
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    for record in instance.get_records_for_run(run_id, of_type=kinds).records:
        failure: Any = record.event_log_entry.get_dagster_event().event_specific_data
        if reported := getattr(failure, "user_failure_data", None):
            kind = reported.metadata.get("error")
            return _KINDS.get(kind and kind.value, errors.PipelinesError)(reported.description)
        if failure and failure.error and "Interrupt" not in str(failure.error.cls_name):
            return errors.PipelinesError(errors.describe((failure.error.cause or failure.error).message.strip()))
    return errors.CancelledError("The run was cancelled")
