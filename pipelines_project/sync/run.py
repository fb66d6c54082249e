"""A run's life: it takes the pipeline's lease, writes only while it holds it, and is settled however it ends."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipelines_project.model.errors import AlreadyRunningError, PipelinesError, UnavailableError, describe
from pipelines_project.model.runs import RunHandle
from pipelines_project.model.text import Json
from pipelines_project.store import Transaction, runs, vectors
from pipelines_project.sync import lease
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.settlement import end_run, settle_abandoned


class Run:
    """`holder` names the process whose death ends the run; without one, only the lease's lapse does."""

    def __init__(self, pipeline: Pipeline, handle: RunHandle, holder: str | None) -> None:
        self.pipeline = pipeline
        self.handle = handle
        self.store = pipeline.store
        self.key = handle.pipeline_key
        self.id = handle.run_id
        self.options = handle.options
        self._holder = holder

    def begin(self) -> None:
        attempt_settings = self.pipeline.attempt_settings
        with self.store.write() as tx:
            if rival := settle_abandoned(tx, self.key):
                raise AlreadyRunningError(f"Pipeline `{self.key}` is already running (run {rival})")
            vectors.check_model(tx, self.pipeline.settings.embedding.identity)
            runs.begin(tx, self.handle, attempt_settings)
            self.hold(tx)

    def hold(self, tx: Transaction) -> None:
        if not runs.renew_lease(tx, self.handle, self._holder, lease.LEASE_SECONDS):
            raise PipelinesError(f"Run {self.id} no longer holds pipeline `{self.key}`; the next run carries on")

    @contextmanager
    def commit(self) -> Iterator[Transaction]:
        """A write transaction, refused once the lease is lost."""
        with self.store.write() as tx:
            self.hold(tx)
            yield tx

    def count(self, tx: Transaction, **amounts: float) -> None:
        runs.count(tx, self.id, amounts)

    def summary(self) -> Json:
        with self.store.read() as tx:
            return runs.summaries(tx, run_id=self.id)[0]

    @contextmanager
    def working(self, report: Callable[[Json], None]) -> Iterator[None]:
        """Around each stage: keeps the lease, reports progress now and then, and ends the run if the stage fails."""
        with self.commit():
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
                with self.commit() as tx:
                    counts = runs.counts(tx, self.id)
                report(counts)
