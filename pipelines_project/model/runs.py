"""A run of a pipeline, and what passes between its stages."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from pipelines_project.model.text import Json

RunStatus = Literal["running", "completed", "failed", "cancelled"]

COUNTS = (
    "records_fetched",
    "records_processed",
    "records_skipped",
    "records_failed",
    "records_deleted",
    "acls_updated",
    "chunks_embedded",
)
"""In every run's summary. Other counts appear when they aren't zero."""


class RunOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    full_refresh: bool = False
    outdated: bool = False
    dry_run: bool = False
    allow_empty: bool = False
    records: tuple[str, ...] = ()
    """Process just these, whether or not they changed."""
    retry: bool = False
    """Process the pending dead letters, narrowed by `records`, `retry_run_id` and `retry_origin`."""
    retry_run_id: str | None = None
    retry_origin: str | None = None
    follows: str | None = None
    """Carry on from the run with this id."""
    only: Literal["source_records", "chunks"] | None = None
    """It lists and revokes, and leaves the changes for later; or it only makes vectors."""

    @property
    def by_id(self) -> bool:
        return self.retry or bool(self.records)

    @property
    def lists(self) -> bool:
        """Whether the run looks at the whole source, and acts on it."""
        return not (self.by_id or self.dry_run or self.only == "chunks")


class RunHandle(Struct, frozen=True):
    """All that one op gives the next. The work itself is in the store."""

    pipeline_key: str
    run_id: str
    options: RunOptions = RunOptions()
    shard: int = 0
    embeds: bool = False
    """Whether `embed_chunks` will follow, and end the run."""


class Gap(Struct, frozen=True):
    """A part of the source that couldn't be listed. Records whose location starts with `prefix` aren't deleted."""

    prefix: str
    reason: str
    denied: bool = False
    """Hides those records too."""
    exact: bool = False
    """The part is one record, whose location is all of `prefix`."""
    resumes: bool = False
    """The connector's state has it listed again when it can be. Otherwise the next listing is a sweep."""


class Listing(Struct, kw_only=True):
    """How a listing ended."""

    full: bool = False
    sweep: bool = False
    gaps: list[Gap] = []
    state: Json | None = None
    error: str | None = None
    """Why it broke off."""
    people_error: str | None = None
    """Why the source's groups couldn't be read."""
    has_stale_people: bool = False
    """That fails the run only then: groups that were never read give nobody access."""
    is_empty: bool = False
    unseen: int = 0
    """In a run of chosen records: how many of the others the source lacks."""

    def covers(self, denied_only: bool) -> Callable[[str], bool]:
        """A test of whether a location lies in one of the gaps."""
        gaps = [gap for gap in self.gaps if gap.denied or not denied_only]
        exact, prefixes = {gap.prefix for gap in gaps if gap.exact}, tuple(gap.prefix for gap in gaps if not gap.exact)
        return lambda location: location in exact or location.startswith(prefixes)


class Terms(Struct, frozen=True):
    """What the operator had set for a pipeline when it last ran."""

    origin: str
    """A hash of where the source is. A watermark counts only there."""
    selection: str
    scope_id: int
    acl_id: int | None


class Progress(Struct, kw_only=True, omit_defaults=True):
    """Where a run stands, and the chain of runs that it is part of."""

    command: str | None = None
    """The process that launched it, unless Dagster did."""
    index_checked_at: float = 0.0
    """When this run or an earlier one found the index sound."""
    chain_began_at: float = 0.0
    chain_tokens: int = 0
    """Spent by the runs before it."""
    out_of_budget: bool = False
    after_session: int = 0
    """Its sessions have higher ids."""
    deadline: float = 0.0
    """When it starts no more work."""
    work_seconds: float = 0.0
    is_reselected: bool = False
    """The settings that choose among the source's records have just changed."""
    is_compared: bool = False
    judge_fell_behind: bool = False
    quota: int | None = None
    """The most records that it takes, so as not to fetch many more than its judge has time for."""
    is_routed: bool = False
    """Each of its records has succeeded, has its dead letter or is owed."""
    is_settled: bool = False
    """All but its vectors are done, so another run may take over."""
    is_embedded: bool = False
    embedding_error: str | None = None
    continues: bool = False
    """Another run should follow it."""
