"""A run's life: it takes the pipeline's lease, writes only while it holds it, and is settled however it ends."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial

from msgspec.structs import replace

from pipelines_project.documents.apply import Origin, apply, tally
from pipelines_project.model.actions import Action
from pipelines_project.model.errors import ConfigError, PipelinesError, UnavailableError, describe
from pipelines_project.model.lifecycle import NewTerms, Notice, Redo, Rules, plan
from pipelines_project.model.runs import Progress, RunHandle
from pipelines_project.model.text import Json
from pipelines_project.store import Transaction, pipelines, records, retrieval, runs
from pipelines_project.sync import lease
from pipelines_project.sync.batching import in_batches
from pipelines_project.sync.pipeline import Pipeline, configuration_of
from pipelines_project.sync.settlement import end_run, refuse_if_running


class Run:
    """`holder` names the process whose death ends the run; without one, only the lease's lapse does."""

    def __init__(self, pipeline: Pipeline, handle: RunHandle, holder: str | None) -> None:
        self.pipeline = pipeline
        self.handle = handle
        self.store = pipeline.store
        self.key = handle.pipeline_key
        self.id = handle.run_id
        self.options = handle.options
        self.shards = pipeline.settings.execution.shards
        self._holder = holder

    def at_shard(self, shard: int) -> Run:
        other = Run(self.pipeline, replace(self.handle, shard=shard), self._holder)
        other.shards = self.shards
        return other

    def begin(self, command: str | None = None) -> None:
        pipeline, attempt_settings = self.pipeline, self.pipeline.attempt_settings
        with self.store.write() as tx:
            if heir := next((each.key for each in pipelines.every(tx) if each.local_prefix == self.key), None):
                raise ConfigError(
                    f"`{self.key}` was renamed to `{heir}`, whose local names still start with it."
                    f" In {pipeline.settings.path.name}, call that pipeline `{heir}`, and give a new one another key."
                )
            refuse_if_running(tx, self.key, takes_over=not self.options.dry_run)
            progress = self._starting_progress(tx, now := time.time())
            runs.begin(tx, self.handle, attempt_settings, now, replace(progress, command=command))
            pipelines.ensure(tx, self.key)
            pipelines.revise(tx, self.key, lease_run_id=self.id)
            if not self.options.dry_run and self.options.only != "chunks":
                ours = configuration_of(
                    pipeline.settings, self.store, self.key in pipeline.settings.additions.pipelines
                )
                limit = pipeline.settings.max_acl_age(self.key)
                pipelines.revise(tx, self.key, configuration=ours, retired_at=None, max_acl_age=limit)
            self.hold(tx)

    def _starting_progress(self, tx: Transaction, now: float) -> Progress:
        progress = Progress(chain_began_at=now, after_session=retrieval.positions(tx).get("sessions", 0))
        if last := runs.latest(tx, self.key):
            progress.index_checked_at = last.progress.index_checked_at
        if self.options.only == "chunks":
            progress.deadline = now + self.pipeline.config.max_run_time.total_seconds()
            progress.is_routed = progress.is_settled = True
        if self.options.follows is None:
            return progress
        previous = runs.find(tx, runs.full_id(tx, self.options.follows, self.key))
        if previous is None or previous.pipeline_key != self.key:
            raise ConfigError(f"follows: pipeline `{self.key}` has no run `{self.options.follows}`")
        before, counts = previous.progress, previous.counts
        progress.chain_began_at, progress.out_of_budget = before.chain_began_at, before.out_of_budget
        progress.chain_tokens = before.chain_tokens + counts.get("input_tokens", 0) + counts.get("output_tokens", 0)
        if before.judge_fell_behind or before.quota:
            progress.quota = 2 * max(counts.get("records_judged", 0), 8)
        return progress

    @cached_property
    def stored(self) -> runs.StoredRun:
        """As it was when this stage first asked."""
        with self.store.read() as tx:
            return runs.get(tx, self.id)

    def rules(self, is_delta: bool = False) -> Rules:
        options, progress = self.options, self.stored.progress
        asked = {
            Redo.OWED: options.follows,
            Redo.CHOSEN: options.by_id,
            Redo.EVERYTHING: options.full_refresh,
            Redo.OUTDATED: options.outdated,
        }
        return Rules(
            scope_id=self.pipeline.scope.id,
            current_settings=self.pipeline.current_settings,
            attempt_settings=self.pipeline.attempt_settings,
            now=time.time(),
            redo=next((redo for redo, is_asked in asked.items() if is_asked), Redo.CHANGED),
            owed_by=-1 if progress.out_of_budget else progress.chain_began_at,
            is_delta=is_delta,
        )

    def carry_out(self, tx: Transaction, actions: Sequence[Action]) -> None:
        """Count the actions and, unless this is a dry run, apply them."""
        pipeline = self.pipeline
        self.count(tx, **tally(actions))
        if actions and not self.options.dry_run:
            origin = Origin(
                key=self.key,
                run_id=self.id,
                now=self.stored.started_at,
                scope=pipeline.scope,
                source_type=pipeline.config.source.type,
                document_settings=pipeline.document_settings,
                attempt_settings=pipeline.attempt_settings,
            )
            apply(tx, actions, origin)

    def tell(self, tx: Transaction, event: Notice | NewTerms, ids: Sequence[str]) -> None:
        """Plan for these records, and carry that out."""
        rules = self.rules()
        known = records.known(tx, self.key, ids).values()
        self.carry_out(tx, [action for record in known for action in plan(event, record, rules)])

    def tell_all(self, event: Notice | NewTerms, ids: Sequence[str]) -> None:
        for batch in in_batches(ids):
            self.commit_beside(partial(self.tell, event=event, ids=batch))

    def hold(self, tx: Transaction) -> None:
        if not pipelines.renew_lease(tx, self.handle, self._holder, lease.LEASE_SECONDS):
            raise PipelinesError(f"Run {self.id} no longer holds pipeline `{self.key}`; the next run carries on")

    @contextmanager
    def commit(self, beside: bool = False) -> Iterator[Transaction]:
        """A write transaction, refused once the lease is lost. `beside` is for rows that no other writer touches."""
        with self.store.write(beside) as tx:
            yield self._fenced(tx)

    def commit_beside[Result](self, work: Callable[[Transaction], Result]) -> Result:
        """`work` may be done twice, so what it changes outside the store must come after its texts, chunks and ACLs."""
        _ = self.stored  # now, or writers that each hold a pooler's connection might all wait for another
        return self.store.write_beside(lambda tx: work(self._fenced(tx)))

    def _fenced(self, tx: Transaction) -> Transaction:
        """All of a run's shards write its row and its lease, so they do that last, and in one order."""
        if tx.is_beside and (stored := pipelines.get(tx, self.key)) and stored.lease_run_id == self.id:
            tx.last_writes.append(partial(self.hold, tx))
        else:
            self.hold(tx)
        return tx

    def count(self, tx: Transaction, **amounts: float) -> None:
        if tx.is_beside:
            tx.last_writes.insert(0, partial(runs.count, tx, self.id, amounts))
        else:
            runs.count(tx, self.id, amounts)

    def summary(self) -> Json:
        with self.store.read() as tx:
            return runs.summaries(tx, run_id=self.id)[0]

    @contextmanager
    def working(self, report: Callable[[Json], None], needs_lease: bool = True) -> Iterator[None]:
        """Around each stage: keeps the lease, reports progress now and then, and ends the run if the stage fails."""
        with self.commit(beside=True) if needs_lease else self.store.read():
            done = threading.Event()
        heart = threading.Thread(target=self._beat, args=(done, report), daemon=True)
        heart.start()
        try:
            yield
        except BaseException as error:
            failed = isinstance(error, Exception)
            with suppress(UnavailableError), self.store.write() as tx:  # if the store is down, the next run does this
                end_run(tx, self.id, "failed" if failed else "cancelled", describe(error) if failed else None)
            raise
        finally:
            done.set()
            heart.join()

    def _beat(self, done: threading.Event, report: Callable[[Json], None]) -> None:
        while not done.wait(lease.LEASE_SECONDS / 4):
            with suppress(PipelinesError):  # the stage finds out at its next commit
                with self.commit(beside=True) as tx:
                    counts = runs.counts(tx, self.id)
                report(counts)
