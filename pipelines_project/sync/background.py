"""Let the database write one batch while the next is prepared."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pipelines_project.store import Store

Batch = TypeVar("Batch")


def write_each(store: Store, write: Callable[[Batch], None], batches: Iterable[Batch]) -> None:
    """Postgres has most of the work of a commit, on one core. So it is given two, while a third is prepared."""
    with ThreadPoolExecutor(writers := 2 if store.is_postgres else 1) as threads:
        writes: deque[Future[None]] = deque()
        for batch in batches:
            if len(writes) == writers:
                writes.popleft().result()
            writes.append(threads.submit(write, batch))
        for each in writes:
            each.result()
