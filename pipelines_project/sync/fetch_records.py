"""Stage 1: list the source into the store."""

import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from pipelines_project.model.errors import describe
from pipelines_project.model.runs import Entry, Listing
from pipelines_project.model.text import Json, escape_id, from_json, unescape_id
from pipelines_project.sources import Connector, End
from pipelines_project.store import batches, dead_letters, records, runs
from pipelines_project.sync.downloads import download
from pipelines_project.sync.entries import Entries
from pipelines_project.sync.run import Run

LISTED = "listed"
BATCH_SIZE = 5000


def list_source(run: Run, connector: Connector[Any]) -> None:
    lister = _Lister(run, connector)
    for entries in lister.chosen() if run.options.by_id else lister.listed():
        lister.add(entries)
    lister.flush()
    with run.commit() as tx:
        runs.save_listing(tx, run.id, lister.listing)


class _Lister:
    def __init__(self, run: Run, connector: Connector[Any]) -> None:
        self.run = run
        self.connector = connector
        self.entries = Entries(run.pipeline)
        self.listing = Listing()
        self.buffer: list[Entry] = []
        self.saved_batches = 0
        self.saved_at = time.monotonic()
        self.passed_over = 0

    def chosen(self) -> Iterator[list[Entry]]:
        run, options = self.run, self.run.options
        ids = list(options.records)
        if options.retry:
            with run.commit() as tx:
                ids = dead_letters.record_ids(tx, run.key, ids or None, options.retry_run_id, options.retry_origin)
                if not options.dry_run:
                    dead_letters.set_status(tx, run.key, ids, "retrying")
        yield [Entry(record_id) for record_id in ids]

    def listed(self) -> Iterator[list[Entry]]:
        """What came before a listing broke off is still processed."""
        listing, (state, sweep) = self.listing, self._starting_point()
        try:
            for item in self.connector.list(state, sweep):
                if isinstance(item, End):
                    listing.full, listing.sweep, listing.state = item.full, sweep and item.full, item.state
                    break
                self.passed_over += item.passed_over
                listing.gaps += [
                    replace(gap, prefix=escape_id(gap.prefix), reason=describe(gap.reason)) for gap in item.gaps
                ]
                yield [self.entries.of(record, sweep) for record in item.records]
                yield [Entry(escape_id(record_id), deleted=True) for record_id in item.deleted]
            else:
                listing.error = "The listing ended without saying that it was complete"
        except Exception as error:
            listing.error = describe(error)
        if not sweep and not listing.error:
            yield from self._hidden_again()

    def _starting_point(self) -> tuple[Json | None, bool]:
        """The connector's saved state, and whether a sweep is due."""
        run, pipeline = self.run, self.run.pipeline
        with run.store.read() as tx:
            saved: Any = runs.pipeline(tx, run.key)
        is_same_type = str(saved.source_settings).startswith(f"{pipeline.config.source.type}:")
        state = from_json(saved.source_state) if is_same_type else None
        if state is None or run.options.full_refresh or saved.source_settings != pipeline.source_settings:
            return state, True
        due = (saved.swept_at or 0) + pipeline.config.source.permission_sweep.total_seconds()
        return state, run.options.outdated or time.time() >= min(due, state.get("sweep_by") or due)

    def _hidden_again(self) -> Iterator[list[Entry]]:
        """Between sweeps, nothing else would try again the permissions that couldn't be read."""
        with self.run.store.read() as tx:
            ids = dead_letters.record_ids(tx, self.run.key, records.hidden_ids(tx, self.run.key), None, None)
        for record_id in ids:
            match download(self.connector, unescape_id(record_id), None):
                case None:
                    yield [Entry(record_id, deleted=True)]
                case Exception() as error:
                    yield [Entry(record_id, permissions_error=describe(error))]
                case fetched:
                    yield [self.entries.of(fetched.record, True)]

    def add(self, entries: list[Entry]) -> None:
        self.buffer += entries
        if len(self.buffer) >= BATCH_SIZE or time.monotonic() - self.saved_at > 5:
            self.flush()

    def flush(self) -> None:
        with self.run.commit() as tx:
            self.entries.save_permissions(tx)
            for start in range(0, len(self.buffer), 2 * BATCH_SIZE):
                batches.add(tx, self.run.id, LISTED, self.saved_batches, self.buffer[start : start + 2 * BATCH_SIZE])
                self.saved_batches += 1
            listed = sum(not entry.deleted for entry in self.buffer)
            self.run.count(tx, records_fetched=listed, files_passed_over=self.passed_over)
        self.buffer, self.passed_over, self.saved_at = [], 0, time.monotonic()
