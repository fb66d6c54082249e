"""Run a pipeline from this process until its work is done: a run, then as many follow-ons as it takes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from uuid import uuid4

import dagster as dg

from pipelines_project.model.errors import AlreadyRunningError, PipelinesError, describe
from pipelines_project.model.runs import COUNTS, RunHandle, RunOptions
from pipelines_project.model.text import Json
from pipelines_project.orchestration.launch import launch
from pipelines_project.store import runs
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.settlement import record_false_start


def run_chain(
    pipeline: Pipeline,
    instance: dg.DagsterInstance,
    options: RunOptions,
    run_id: str,
    watching: Callable[[str], AbstractContextManager[None]],
) -> Iterator[tuple[Json, PipelinesError | None]]:
    """Each run's summary, and what failed it. `watching` is given each run's id, and surrounds it."""
    while True:
        failure = None
        try:
            with watching(run_id):
                launch(pipeline.settings, instance, pipeline.key, options, run_id)
        except PipelinesError as error:
            failure = error
        if failure and not isinstance(failure, AlreadyRunningError):
            with pipeline.store.write() as tx:
                record_false_start(tx, RunHandle(pipeline.key, run_id, options), describe(failure))
        with pipeline.store.read() as tx:
            summary = next(iter(runs.summaries(tx, run_id=run_id)), None) or _refused(pipeline.key, run_id)
        if failure and summary["status"] != "cancelled":
            summary |= {"status": "failed", "error": describe(failure)}
        yield summary, failure
        if not summary.get("continues"):
            return
        options, run_id = RunOptions(follows=run_id), str(uuid4())


def _refused(key: str, run_id: str) -> Json:
    return {"pipeline_key": key, "run_id": run_id, "status": "failed", **dict.fromkeys(COUNTS, 0), "unlisted": []}
