"""Read a shard's answered sessions back from the store, a bounded batch at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from pipelines_project.store import sessions, texts
from pipelines_project.store.sessions import Answered
from pipelines_project.sync.batching import growth
from pipelines_project.sync.run import Run


def answered(
    run: Run, verified_only: bool, max_records: int, max_characters: int, grows: bool = False
) -> Iterator[tuple[list[Answered], dict[int, str]]]:
    """Each batch with the texts that it refers to."""
    after = done = 0
    while True:
        scale = growth(done) if grows else 1
        with run.store.read() as tx:
            page = sessions.answered(tx, run.handle, after, max_records * scale, verified_only)
        if not page:
            return
        after, done = page[-1].id, done + len(page)
        while page:
            fitting = max(1, bisect_right(list(accumulate(each.text_length for each in page)), max_characters * scale))
            batch, page = page[:fitting], page[fitting:]
            with run.store.read() as tx:
                contents = texts.load(tx, {each.text_id or 0 for each in batch})
            yield batch, contents
