"""Let the database write one batch while the next is prepared."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from pipelines_project.store import Store


def write_each[Batch](store: Store, write: Callable[[Batch], None], batches: Iterable[Batch]) -> None:
    """Postgres has most of the work of a commit, on one core. So it is given two, while a third is prepared."""
    with ThreadPoolExecutor(writers := 2 if store.is_postgres else 1) as threads:
        for _ in threads.map(write, batches, buffersize=writers):
            pass
