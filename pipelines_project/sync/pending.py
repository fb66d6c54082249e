"""Read a shard's answered sessions back from the store, a bounded batch at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, batched

from pipelines_project.store import sessions, texts
from pipelines_project.store.sessions import Answered
from pipelines_project.sync.run import Run

Batch = tuple[list[Answered], dict[int, str]]
"""With the texts that it refers to."""


def answered(run: Run, verified_only: bool, max_records: int, max_characters: int) -> Iterator[Batch]:
    with run.store.read() as tx:  # at once: Postgres has no statistics yet, and would sort them all for each page
        pending = sessions.pending_ids(tx, run.handle, verified_only)
    for ids in batched(pending, max_records, strict=False):
        with run.store.read() as tx:
            page = sessions.answered(tx, ids)
        while page:
            fitting = max(1, bisect_right(list(accumulate(each.text_length for each in page)), max_characters))
            batch, page = page[:fitting], page[fitting:]
            with run.store.read() as tx:
                contents = texts.load(tx, {each.text_id or 0 for each in batch})
            yield batch, contents
