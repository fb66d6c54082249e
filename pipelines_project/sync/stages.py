"""A run's stages in order. Each has its op; a step whose neighbours won't run does theirs too."""

import time
from collections.abc import Callable
from contextlib import closing
from enum import IntEnum
from typing import Any

from pipelines_project.model.record import Presence
from pipelines_project.sources import Connector
from pipelines_project.store import records, runs
from pipelines_project.sync.compare_watermarks import compare, shards_with_work
from pipelines_project.sync.fetch_records import apply_terms, list_source
from pipelines_project.sync.materialize_documents import publish
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.route_dead_letters import finish, outage
from pipelines_project.sync.run import Run
from pipelines_project.sync.run_judge_sessions import judge
from pipelines_project.sync.run_transform_sessions import transform

Connect = Callable[[Pipeline], Connector[Any]]


class Stage(IntEnum):
    LISTING = 0
    COMPARE = 1
    TRANSFORM = 2
    JUDGE = 3
    PUBLISH = 4
    END = 5


def perform(run: Run, stage: Stage, connect: Connect = Pipeline.connect) -> None:
    """From `TRANSFORM` on, for the run's shard."""
    started = time.monotonic()
    if stage is Stage.LISTING:
        apply_terms(run)
    if work := {Stage.LISTING: list_source, Stage.TRANSFORM: transform}.get(stage):
        with closing(connect(run.pipeline)) as connector:
            work(run, connector)
    else:
        {Stage.COMPARE: compare, Stage.JUDGE: judge, Stage.PUBLISH: publish}[stage](run)
    with run.commit(beside=True) as tx:
        run.count(tx, **{f"{stage.name.lower()}_seconds": round(time.monotonic() - started, 3)})


def perform_all(run: Run, first: Stage, before: Stage, connect: Connect) -> None:
    for stage in map(Stage, range(first, before)):
        for shard in shards_with_work(run) if stage >= Stage.TRANSFORM else [0]:
            perform(run.at_shard(shard), stage, connect)


def is_failing(run: Run, before: Stage, embeds: bool) -> bool:
    """Whether what the run did before this stage will fail it, so that the step which did it can be the one to fail."""
    with run.store.read() as tx:
        listing, counts = runs.listing(tx, run.id), runs.counts(tx, run.id)
        some_are_away = before is Stage.END and records.ids_with(tx, run.key, Presence.MISSING, Presence.HELD)
    if before is Stage.COMPARE and listing.is_empty and listing.full:
        perform(run, Stage.COMPARE)
        return bool(run.summary().get("records_held"))
    if some_are_away:  # only settling the run shows whether they moved
        return finish(run, embeds) is not None
    return bool(listing.error or (before is Stage.END and listing.has_stale_people) or outage(counts))
