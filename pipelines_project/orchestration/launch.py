"""Run a pipeline's Dagster job in this process, recorded where the UI finds it."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import dagster as dg
import msgspec

from pipelines_project.config import Settings, load_settings
from pipelines_project.model import errors
from pipelines_project.model.runs import RunOptions
from pipelines_project.orchestration.assets import build_assets
from pipelines_project.orchestration.executor import celery_support, executor_for
from pipelines_project.orchestration.instance import history_failures, project_instance
from pipelines_project.orchestration.jobs import build_resources, job_name, pipeline_job
from pipelines_project.orchestration.names import PROCESS_TAG
from pipelines_project.orchestration.options import RETRY_OPTIONS, SYNC_OPTIONS
from pipelines_project.runtime.processes import this_process
from pipelines_project.store import Store, runs
from pipelines_project.sync.settlement import end_run

__all__ = ["launch", "project_instance"]

_ON_THE_JOBS_PAGE = {".dagster/repository": "__repository__@pipelines"}  # the location that workspace.yaml names


def quiet_job(settings: Settings, key: str, retry: bool) -> dg.JobDefinition:
    return dg.Definitions(
        assets=build_assets(settings, key),
        jobs=[pipeline_job(key, retry, executor_for(settings), log_level="CRITICAL")],
        resources=build_resources(settings),
    ).resolve_job_def(job_name(key, retry))


def configured_job(key: str, retry: bool) -> dg.JobDefinition:
    """How a Celery worker finds the job: in its own agent.yaml."""
    return quiet_job(load_settings(), key, retry)


@history_failures()
def launch(settings: Settings, instance: dg.DagsterInstance, key: str, options: RunOptions, run_id: str) -> None:
    """Raises what failed the run, if anything did."""
    given = msgspec.json.decode(msgspec.json.encode(options))
    config = {name: given[name] for name in (RETRY_OPTIONS if options.retry else SYNC_OPTIONS) if name in given}
    tags = {PROCESS_TAG: this_process(), **_ON_THE_JOBS_PAGE}
    if settings.execution.executor == "celery":
        pointer = (__name__, configured_job.__name__, (key, options.retry))
        result = celery_support().execute(settings, pointer, config, instance, run_id, tags)
    else:
        job = quiet_job(settings, key, options.retry)
        result = job.execute_in_process(config, instance, raise_on_error=False, run_id=run_id, tags=tags)
    if not result.success:
        raise _settle(settings, run_id, result.all_events)


def _settle(settings: Settings, run_id: str, events: Sequence[dg.DagsterEvent]) -> BaseException:
    """End the store's run, in case it stopped between two stages. Returns the error to raise."""
    failures: list[Any] = [
        event.event_specific_data for event in events if event.is_step_failure or event.is_job_failure
    ]
    causes = [failure for failure in failures if failure.error and "Interrupt" not in str(failure.error.cls_name)]
    error = _as_error(causes[0]) if causes else errors.PipelinesError("The run was cancelled")
    with closing(Store.open(settings)) as store, store.write() as tx:
        end_run(tx, run_id, "failed" if causes else "cancelled", str(error) if causes else None)
        run = runs.find(tx, run_id)
    if not causes and (run is None or run.status != "cancelled"):
        return KeyboardInterrupt()  # it came before or after the sync, and still stops the command
    return type(error)(run.error) if run and run.error else error  # the store has what the UI may not show


def _as_error(failure: Any) -> errors.PipelinesError:
    if reported := getattr(failure, "user_failure_data", None):
        kind = getattr(errors, reported.metadata["error"].value, None) if "error" in reported.metadata else None
        known = (each for each in (errors.ConfigError, errors.AlreadyRunningError) if kind and issubclass(kind, each))
        return next(known, errors.PipelinesError)(reported.description)
    return errors.PipelinesError(errors.describe((failure.error.cause or failure.error).message.strip()))
