"""The ops. Each calls one stage of `sync` and reports its counts; all pipelines share them.

A resource's parameter is its key, so these have a prefix that keeps them apart from a host project's.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg
from msgspec.structs import replace

from pipelines_project.model.runs import RunHandle
from pipelines_project.orchestration import checks, reports
from pipelines_project.orchestration.handles import HANDLES
from pipelines_project.orchestration.options import FetchConfig
from pipelines_project.orchestration.resources import ProjectResource, SourceResource
from pipelines_project.orchestration.stages import is_direct, is_selected, new_run_id, safe_failures, stage, timed
from pipelines_project.sync import retirement
from pipelines_project.sync.compare_watermarks import compare
from pipelines_project.sync.embed_chunks import embed
from pipelines_project.sync.fetch_records import apply_terms, list_source
from pipelines_project.sync.materialize_documents import publish, shards_to_publish
from pipelines_project.sync.route_dead_letters import finish
from pipelines_project.sync.run_judge_sessions import judge
from pipelines_project.sync.run_transform_sessions import transform
from pipelines_project.sync.settlement import conclude

_HANDLE = dg.Out(RunHandle, io_manager_key=HANDLES)
_SHARDS = dg.DynamicOut(RunHandle, io_manager_key=HANDLES)
# Nothing renews the lease between steps, so a sync that has begun goes before a run's other work.
_FIRST = {"dagster/priority": "1"}


@dg.op(out=dg.Out(RunHandle, io_manager_key=HANDLES, is_required=False))
def fetch_records(
    context: dg.OpExecutionContext,
    config: FetchConfig,
    pipelines_project: ProjectResource,
    pipelines_source: SourceResource,
) -> Iterator[dg.Output[RunHandle]]:
    """List the source: each record's id, watermark, metadata and permissions."""
    key = config.pipeline
    if not is_selected(context, key, "documents"):
        raise dg.Failure("A sync can't stop partway. Materialize the pipeline's assets together.", allow_retries=False)
    with safe_failures():
        is_always_full = pipelines_project.settings.pipeline(key).sync_mode == "full_refresh"
    handle = RunHandle(key, new_run_id(context, key), config.options(is_always_full))
    with stage(context, pipelines_project, handle, begins=True) as run:
        if not handle.options.dry_run:
            for retired in retirement.retire_departed(run.store, run.pipeline.settings).items():
                context.log.warning(retirement.in_words(*retired))
        apply_terms(run)
        with timed(run, "listing"), pipelines_source.connect(run.pipeline) as connector:
            list_source(run, connector)
        if handle.options.dry_run:  # it ends here, with no output, so that nothing is materialized
            compare(run)
            finish(run, embeds=False)
        summary = run.summary()
    if not handle.options.dry_run:
        yield dg.Output(handle, metadata=reports.figures("source_records", summary) | reports.unlisted_parts(summary))
    elif summary["error"]:
        raise dg.Failure(summary["error"], allow_retries=False)
    else:
        context.log.info(f"Dry run; nothing was changed. A real run would give: {reports.in_words(summary)}")


@dg.op(out=_SHARDS, tags=_FIRST)
def compare_watermarks(
    context: dg.OpExecutionContext, handle: RunHandle, pipelines_project: ProjectResource
) -> Iterator[dg.DynamicOutput[RunHandle]]:
    """Skip what hasn't changed, commit revocations and deletions, and queue the rest."""
    with stage(context, pipelines_project, handle) as run, timed(run, "compare"):
        shards = compare(run)
    yield from _fan_out(handle, shards)


@dg.op(out=_HANDLE, tags=_FIRST)
def run_transform_sessions(
    context: dg.OpExecutionContext,
    shard: RunHandle,
    pipelines_project: ProjectResource,
    pipelines_source: SourceResource,
) -> RunHandle:
    """Fetch each queued record, extract its text, and run the worker on it."""
    with (
        stage(context, pipelines_project, shard) as run,
        timed(run, "transform"),
        pipelines_source.connect(run.pipeline) as connector,
    ):
        transform(run, connector)
    return shard


@dg.op(out=_HANDLE, tags=_FIRST)
def run_judge_sessions(
    context: dg.OpExecutionContext, shard: RunHandle, pipelines_project: ProjectResource
) -> RunHandle:
    """Verify each worker's output, if the pipeline has a judge or a condition."""
    with stage(context, pipelines_project, shard) as run, timed(run, "judge"):
        judge(run)
    return shard


@dg.op(out=_HANDLE, tags=_FIRST)
def collect_sessions(
    context: dg.OpExecutionContext, handle: RunHandle, shards: list[RunHandle], pipelines_project: ProjectResource
) -> dg.Output[RunHandle]:
    """Wait for the shards, and report the sessions."""
    with stage(context, pipelines_project, handle) as run:
        return dg.Output(handle, metadata=reports.figures("sessions", run.summary()))


def shard_documents(name: str, pool: str) -> dg.OpDefinition:
    """Each pipeline has its own copy of this op, since a pool belongs to an op. One op makes the whole run queue."""

    @dg.op(name=name, pool=pool, out=_SHARDS, tags=_FIRST)
    def shard(
        context: dg.OpExecutionContext, handle: RunHandle, pipelines_project: ProjectResource
    ) -> Iterator[dg.DynamicOutput[RunHandle]]:
        """Fan out again, over the shards that have something to publish."""
        with stage(context, pipelines_project, handle) as run:
            shards = shards_to_publish(run)
        yield from _fan_out(handle, shards)

    return shard


@dg.op(out=_HANDLE, tags=_FIRST)
def materialize_documents(
    context: dg.OpExecutionContext, shard: RunHandle, pipelines_project: ProjectResource
) -> RunHandle:
    """Chunk and publish the records that passed."""
    with stage(context, pipelines_project, shard) as run, timed(run, "publish"):
        publish(run)
    return shard


@dg.op(out=_HANDLE, tags=_FIRST)
def collect_documents(
    context: dg.OpExecutionContext, handle: RunHandle, shards: list[RunHandle], pipelines_project: ProjectResource
) -> dg.Output[RunHandle]:
    """Wait for the shards, and report the documents."""
    with stage(context, pipelines_project, handle) as run:
        if not is_selected(context, handle.pipeline_key, "dead_letters"):  # as when an asset asks for its upstream
            finish(run, _embeds(context, handle))
        summary = run.summary()
        if summary["error"]:  # no step after this one will run
            with run.store.write() as tx:
                conclude(tx, run.id, is_embedded=True)
    if summary["error"]:
        raise dg.Failure(summary["error"], allow_retries=False)
    return dg.Output(handle, metadata=reports.figures("documents", summary))


@dg.op(out=_HANDLE, tags={"dagster/priority": "2"})  # before the vectors, which may take long
def route_dead_letters(
    context: dg.OpExecutionContext, handle: RunHandle, pipelines_project: ProjectResource
) -> Iterator[Any]:
    """Give each failed record its dead letter, remember what is left, and report the checks."""
    with stage(context, pipelines_project, handle) as run:
        error = finish(run, _embeds(context, handle))
        summary = run.summary()
        metadata = reports.figures("dead_letters", summary) | reports.latest_dead_letters(run.pipeline)
        evaluations = checks.evaluate(run.pipeline, summary)
    if not is_direct(context):  # Dagster refuses them outside a run
        yield from evaluations
    if error:
        raise dg.Failure(error, allow_retries=False)
    yield dg.Output(handle, metadata=metadata)


@dg.op(out=_HANDLE, tags=_FIRST)
def embed_chunks(
    context: dg.OpExecutionContext, handle: RunHandle, pipelines_project: ProjectResource
) -> dg.Output[RunHandle]:
    """Give the chunks that lack them their vectors."""
    with stage(context, pipelines_project, handle, needs_lease=False) as run:
        failure, summary = embed(run), run.summary()
    if failure:
        with safe_failures():
            raise failure
    return dg.Output(handle, metadata=reports.figures("chunks", summary))


def _embeds(context: dg.OpExecutionContext, handle: RunHandle) -> bool:
    return not is_direct(context) and is_selected(context, handle.pipeline_key, "chunks")


def _fan_out(handle: RunHandle, shards: Iterable[int]) -> Iterator[dg.DynamicOutput[RunHandle]]:
    return (dg.DynamicOutput(replace(handle, shard=shard), mapping_key=str(shard)) for shard in shards)
