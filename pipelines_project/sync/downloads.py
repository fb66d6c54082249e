"""Fetch records' bytes, as many at once as the connector allows."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from msgspec.structs import replace

from pipelines_project.model.errors import PipelinesError, RecordError
from pipelines_project.model.record import ListedRecord
from pipelines_project.model.text import unescape_id
from pipelines_project.sources import Connector, Fetched, Record

Download = Fetched | bytes | Exception | None
"""Just the bytes, if the record is as it was listed."""
MAX_BYTES_UNDER_WAY = 256 * 1024 * 1024


def download(connector: Connector[Any], record_id: str, listed: Record | None) -> Download:
    """An error that is this record's alone is returned; one that would fail them all is raised."""
    try:
        fetched = connector.fetch(record_id, listed and replace(listed))  # a copy, as the connector may change it
        return fetched.data if fetched and fetched.record == listed and fetched.record.permissions else fetched
    except Exception as error:
        if isinstance(error, PipelinesError) and not isinstance(error, RecordError):
            raise
        return error


def download_all(
    connector: Connector[Any], wanted: Iterable[tuple[ListedRecord, Record | None]]
) -> Iterator[tuple[ListedRecord, Download]]:
    """In the order in which they finish."""
    if connector.concurrency == 1:
        yield from ((record, download(connector, unescape_id(record.id), listed)) for record, listed in wanted)
        return
    finished: SimpleQueue[Future[Download]] = SimpleQueue()
    under_way: dict[Future[Download], tuple[ListedRecord, int]] = {}
    pool, bytes_under_way = ThreadPoolExecutor(connector.concurrency), 0

    def next_finished() -> tuple[ListedRecord, Download]:
        nonlocal bytes_under_way
        record, size = under_way.pop(future := finished.get())
        bytes_under_way -= size
        return record, future.result()

    try:
        for record, listed in wanted:
            future = pool.submit(download, connector, unescape_id(record.id), listed)
            under_way[future] = (record, size := listed_size(listed.system_metadata) if listed else 0)
            bytes_under_way += size
            future.add_done_callback(finished.put)
            while len(under_way) >= 4 * connector.concurrency or bytes_under_way > MAX_BYTES_UNDER_WAY:
                yield next_finished()
        while under_way:
            yield next_finished()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def listed_size(system_metadata: dict[str, Any]) -> int:
    size = system_metadata.get("size")
    return size if isinstance(size, int) else 0
