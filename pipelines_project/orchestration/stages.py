"""What every op does around its stage."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import dagster as dg

from pipelines_project.model.errors import PipelinesError, describe
from pipelines_project.model.runs import RunHandle
from pipelines_project.model.text import Json
from pipelines_project.orchestration import reports
from pipelines_project.orchestration.names import dagster_name, dagster_run_id, node_name, store_run_id
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.runtime.garbage import collecting_seldom
from pipelines_project.runtime.processes import this_process
from pipelines_project.sync.run import Run

_LONGEST_SILENCE_SECONDS = 300


def is_direct(context: dg.OpExecutionContext) -> bool:
    """Whether the op was called as a function, as in a unit test."""
    return context.run_id == "EPHEMERAL"


def is_selected(context: dg.OpExecutionContext, key: str, asset: str) -> bool:
    return is_direct(context) or any(node.name == node_name(key, asset) for node in context.job_def.nodes)


def new_run_id(context: dg.OpExecutionContext, key: str) -> str:
    if is_direct(context):
        return str(uuid4())
    pipelines = sum(node.name.endswith("__source_records") for node in context.job_def.nodes)
    return store_run_id(context.run_id, key, is_shared=pipelines > 1)


@contextmanager
def stage(
    context: dg.OpExecutionContext,
    project: ProjectResource,
    handle: RunHandle,
    begins: bool = False,
    needs_lease: bool = True,
) -> Iterator[Run]:
    # An asset's output is stored by asset, not by run, so a re-executed step may be handed another run's.
    if not is_direct(context) and dagster_run_id(handle.run_id) != context.run_id:
        raise dg.Failure(
            f"A sync can't start partway. Launch all of the job {dagster_name(handle.pipeline_key)}_sync;"
            " it reuses the work that was finished.",
            allow_retries=False,
        )
    has_one_process = is_direct(context) or "in_process" in context.job_def.executor_def.name
    try:
        with safe_failures(), collecting_seldom():
            run = Run(project.pipeline(handle.pipeline_key), handle, this_process() if has_one_process else None)
            if begins:
                run.begin()
            with run.working(_progress_log(context), needs_lease):
                yield run
    except dg.DagsterExecutionInterruptedError:
        # Dagster takes an interrupt that the UI didn't ask for, such as Ctrl-C, for a failure.
        current = context.instance.get_run_by_id(context.run_id)
        if has_one_process and current and current.status == dg.DagsterRunStatus.STARTED:
            context.instance.report_run_canceling(current)
        raise


@contextmanager
def timed(run: Run, name: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    with run.commit() as tx:
        run.count(tx, **{f"{name}_seconds": round(time.monotonic() - started, 3)})


@contextmanager
def safe_failures() -> Iterator[None]:
    """Dagster shows an exception and its whole chain, whose messages may quote a secret or a document."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PipelinesError):
            failure = dg.Failure(describe(error), {"error": type(error).__name__}, allow_retries=False)
        else:
            frames = traceback.extract_tb(error.__traceback__)
            stack = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[2:])
            message = f"Unexpected {type(error).__name__}. `pipelines status --json` has its message."
            failure = dg.Failure(message, {"stack": dg.MetadataValue.text(stack)}, allow_retries=False)
        try:
            raise failure from None
        finally:
            failure.__context__ = None


def _progress_log(context: dg.OpExecutionContext) -> Callable[[Json], None]:
    """Logs ever more seldom, so that a long step makes few events."""
    started = due = time.monotonic()

    def log(counts: Json) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            context.log.info(f"So far: {reports.in_words(counts)}")
            due = now + min((now - started) / 2, _LONGEST_SILENCE_SECONDS)

    return log
