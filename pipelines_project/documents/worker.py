"""The document worker. Any number may share a store.

Short texts have a lane of their own and go in batches. Everything else goes one to a thread, so neither a slow
server nor a long document holds up the rest.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from uuid import uuid4

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply
from pipelines_project.documents.ingester import Batch, Ingester, give_up, release
from pipelines_project.model.actions import Advance
from pipelines_project.model.errors import PipelinesError, describe
from pipelines_project.runtime.processes import is_dead, this_process
from pipelines_project.store import Store, Transaction, jobs

log = logging.getLogger(__name__)

LEASE_SECONDS = 60.0
QUICK_BATCH = 128
LANES = (True, False, False, False, False)
"""For each thread, whether it takes the quick jobs."""
REST_PER_SECOND, LONGEST_REST_SECONDS = 8, 1.0
"""When texts keep coming but fill no batch, a rest gathers them, since every batch slows the searches beside it."""


class DocumentWorker:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._interval = settings.documents.worker_interval_ms / 1000
        self._ingester = Ingester(store, settings)
        self._holder = this_process()
        self._batches: dict[str, Batch] = {}
        self._alarms = [(quick, threading.Event()) for quick in LANES]
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._done_when_tuned = 0
        self.outcomes: Counter[str] = Counter(done=0, failed=0)

    def wake(self, quick: bool) -> None:
        for lane, alarm in self._alarms:
            if lane == quick:
                alarm.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Polls in the background until the block ends."""
        with self._holding_leases():
            for quick, alarm in self._alarms:
                _start(partial(self._poll, quick, alarm))
            _start(partial(self._repeat, self._tune, LEASE_SECONDS))
            yield

    def drain(self) -> Counter[str]:
        """Work until no job is due. Raises if the model or the store is unavailable."""
        with ThreadPoolExecutor(len(LANES)) as threads, self._holding_leases():
            list(threads.map(self._drain, LANES))
        self._tune()
        return self.outcomes

    @contextmanager
    def _holding_leases(self) -> Iterator[None]:
        _start(partial(self._repeat, self._renew, LEASE_SECONDS / 4))
        try:
            yield
        finally:
            with self._lock:
                self._stopped.set()
            for _, alarm in self._alarms:
                alarm.set()
            for batch in list(self._batches.values()):
                with suppress(PipelinesError):  # if the store is down, the lease lapses instead
                    batch.postpone(None)
            self._ingester.close()

    def _poll(self, quick: bool, alarm: threading.Event) -> None:
        while not self._stopped.is_set():
            alarm.clear()
            try:
                started = time.monotonic()
                if size := self._take_batch(quick):
                    if quick and alarm.is_set() and size < QUICK_BATCH:
                        self._stopped.wait(min(REST_PER_SECOND * (time.monotonic() - started), LONGEST_REST_SECONDS))
                    continue
                with self._store.read() as tx:
                    due = jobs.next_due(tx, quick)
            except Exception as error:
                self._report(error)
                due = time.time() + 1
            alarm.wait(self._interval if due is None else min(max(due - time.time(), 0.01), self._interval))

    def _drain(self, quick: bool) -> None:
        while self._take_batch(quick):
            pass

    def _take_batch(self, quick: bool) -> int:
        """Returns how many jobs it had."""
        if not (batch := self._claim(lease := uuid4().hex, quick)):
            return 0
        size = len(batch.items)
        try:
            self._ingester.ingest(batch, quick)
        finally:
            with self._lock:
                del self._batches[lease]
                self.outcomes.update(batch.outcomes)
        return size

    def _claim(self, lease: str, quick: bool) -> Batch | None:
        with self._lock:  # so that stopping sees every batch
            if self._stopped.is_set():
                return None
            with self._store.write() as tx:
                _recover(tx, self._holder)
                claimed = jobs.claim(tx, quick, QUICK_BATCH if quick else 1, lease, self._holder, LEASE_SECONDS)
                apply(tx, [Advance(job.id, "extracting" if job.text_id is None else "chunking") for job in claimed])
            if claimed:
                self._batches[lease] = Batch(self._store, lease, claimed)
            return self._batches.get(lease)

    def _renew(self) -> None:
        if leases := list(self._batches):
            with self._store.write() as tx:
                jobs.renew(tx, leases, LEASE_SECONDS)

    def _tune(self) -> None:
        if (done := self.outcomes["done"]) > self._done_when_tuned:
            self._ingester.vectorizer.tune()
            self._done_when_tuned = done

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stopped.wait(seconds):
            try:
                chore()
            except Exception as error:
                self._report(error)

    def _report(self, error: Exception) -> None:
        if not self._stopped.is_set():
            log.error("The document worker will try again: %s", describe(error))


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="document-worker", daemon=True).start()


def _recover(tx: Transaction, own_name: str) -> None:
    """Take back the jobs whose lease has lapsed, or whose worker is provably dead."""
    leased, now = jobs.leased(tx), time.time()
    dead = {holder for holder in {job.lease_holder for job in leased} - {own_name} if is_dead(holder)}
    for job in leased:
        if job.available_at > now and job.lease_holder not in dead:
            continue
        if job.attempts >= jobs.MAX_ATTEMPTS:
            give_up(tx, job.document_id, f"A worker stopped on this document {job.attempts} times")
        else:
            release(tx, [job.document_id], "A worker stopped before it finished", 0)
