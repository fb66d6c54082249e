"""Apply what the operator changed, then list the source into the store."""

import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from pipelines_project.model.errors import NotFoundError, describe
from pipelines_project.model.lifecycle import NewTerms
from pipelines_project.model.record import ListedRecord, Presence
from pipelines_project.model.runs import Listing, Terms
from pipelines_project.model.text import Json, escape_id, from_json, to_json, unescape_id
from pipelines_project.sources import Connector, End, Fetched
from pipelines_project.store import Transaction, acls, batches, dead_letters, pipelines, records, runs
from pipelines_project.store.pipelines import StoredPipeline
from pipelines_project.sync import batching
from pipelines_project.sync.choices import letters_to_retry, quoted
from pipelines_project.sync.downloads import download
from pipelines_project.sync.intake import Intake
from pipelines_project.sync.run import Run
from pipelines_project.sync.source_people import read_people


def apply_terms(run: Run) -> None:
    """Before the source is so much as asked, since it may not answer."""
    pipeline, terms = run.pipeline, run.pipeline.terms
    with run.store.read() as tx:
        stored = pipelines.get(tx, run.key)
    if stored is None or run.options.dry_run or (last := stored.last_terms()) == terms:
        return
    if last is None and stored.source_settings in (None, pipeline.source_settings):
        last = replace(terms, acl_id=None)
    last = last or Terms("", "", 0, 0)  # it last ran under other settings, and there is no telling which
    has_new_origin, has_new_acl = last.origin != terms.origin, last.acl_id != terms.acl_id
    with run.commit() as tx:
        runs.advance(tx, run.id, is_reselected=last.selection != terms.selection and not has_new_origin)
        ids = records.all_ids(tx, run.key) if has_new_origin or has_new_acl or last.scope_id != terms.scope_id else []
    event = NewTerms(acl_id=terms.acl_id, drops_acl=has_new_acl and terms.acl_id is None, has_new_origin=has_new_origin)
    for batch in batching.in_batches(ids):
        with run.commit() as tx:
            acls.save(tx, filter(None, [pipeline.supplied_permissions]))
            pipelines.revise(tx, run.key, sweep_due=True)
            run.tell(tx, event, batch)
    with run.commit() as tx:
        pipelines.revise(tx, run.key, terms=to_json(terms))


def list_source(run: Run, connector: Connector[Any]) -> None:
    lister = _Lister(run, connector)
    if run.options.lists:
        lister.listing.people_error, lister.listing.has_stale_people = read_people(run, connector)
    for listed in lister.chosen() if run.options.by_id else lister.listed():
        lister.add(listed)
    lister.flush()
    now = time.time()
    with run.commit(beside=True) as tx:
        runs.save_listing(tx, run.id, lister.listing)
        allowed = max(run.pipeline.config.max_run_time.total_seconds(), now - run.stored.started_at)
        runs.advance(tx, run.id, deadline=now + allowed, work_seconds=allowed)


class _Lister:
    def __init__(self, run: Run, connector: Connector[Any]) -> None:
        self.run = run
        self.connector = connector
        self.intake = Intake(run.pipeline)
        self.listing = Listing()
        self.buffer: list[ListedRecord] = []
        self.saved_batches = 0
        self.saved_at = time.monotonic()
        self.passed_over = 0

    def chosen(self) -> Iterator[list[ListedRecord]]:
        run, options = self.run, self.run.options
        with run.commit() as tx:
            ids = letters_to_retry(tx, run.key, options) if options.retry else list(options.records)
            if options.retry and not options.dry_run:
                dead_letters.set_status(tx, run.key, ids, "retrying")
            known = {each.id for each in records.traces(tx, run.key, options.records)}
        strangers = [] if options.retry else [each for each in ids if each not in known]
        if unmatched := [each for each in strangers if download(self.connector, unescape_id(each), None) is None]:
            raise NotFoundError(f"records: neither the source nor the index of `{run.key}` has {quoted(unmatched)}")
        yield [ListedRecord(record_id) for record_id in ids]

    def listed(self) -> Iterator[list[ListedRecord]]:
        """What came before a listing broke off is still processed."""
        with self.run.store.read() as tx:
            stored = pipelines.get(tx, self.run.key)
        listing, (state, sweep), is_empty = self.listing, self._starting_point(stored), True
        try:
            for item in self.connector.list(state, sweep):
                if isinstance(item, End):
                    listing.full, listing.sweep, listing.state = item.full, sweep and item.full, item.state
                    listing.is_empty = is_empty
                    break
                self.passed_over += item.passed_over
                is_empty = is_empty and not item.records
                listing.gaps += [
                    replace(gap, prefix=escape_id(gap.prefix), reason=describe(gap.reason)) for gap in item.gaps
                ]
                yield [self.intake.take(record, sweep) for record in item.records]
                yield [ListedRecord(escape_id(record_id), deleted=True) for record_id in item.deleted]
            else:
                listing.error = "The listing ended without saying that it was complete"
        except Exception as error:
            listing.error = describe(error)
        if not sweep and not listing.error:
            yield from self._unreadable_again()

    def _starting_point(self, stored: StoredPipeline | None) -> tuple[Json | None, bool]:
        """The connector's saved state, and whether a sweep is due."""
        options, pipeline = self.run.options, self.run.pipeline
        if stored is None or not str(stored.source_settings).startswith(f"{pipeline.config.source.type}:"):
            return None, True
        state = from_json(stored.source_state)
        if state is None or stored.sweep_due or stored.source_settings != pipeline.source_settings:
            return state, True
        due = (stored.swept_at or 0) + pipeline.config.source.permission_sweep.total_seconds()
        return state, options.full_refresh or options.outdated or time.time() >= min(due, state.get("sweep_by") or due)

    def _unreadable_again(self) -> Iterator[list[ListedRecord]]:
        """Between sweeps, nothing else would try again the permissions that couldn't be read."""
        with self.run.store.read() as tx:
            unreadable = records.ids_with(tx, self.run.key, Presence.UNREADABLE)
            ids = dead_letters.record_ids(tx, self.run.key, unreadable, None, None)
        for record_id in ids:
            match download(self.connector, unescape_id(record_id), None):
                case None:
                    yield [ListedRecord(record_id, deleted=True)]
                case Exception() as error:
                    yield [ListedRecord(record_id, error=describe(error))]
                case Fetched(record):
                    yield [self.intake.take(record, True)]

    def add(self, listed: list[ListedRecord]) -> None:
        self.buffer += listed
        if len(self.buffer) >= batching.BATCH_RECORDS or time.monotonic() - self.saved_at > 5:
            self.flush()

    def flush(self) -> None:
        self.run.commit_beside(self._save)
        self.buffer, self.passed_over, self.saved_at = [], 0, time.monotonic()

    def _save(self, tx: Transaction) -> None:
        size = 2 * batching.BATCH_RECORDS
        self.intake.save_permissions(tx)
        for start in range(0, len(self.buffer), size):
            batches.add(tx, self.run.id, batches.LISTED, self.saved_batches, self.buffer[start : start + size])
            self.saved_batches += 1
        listed = sum(not each.deleted for each in self.buffer)
        self.run.count(tx, records_fetched=listed, files_passed_over=self.passed_over)
