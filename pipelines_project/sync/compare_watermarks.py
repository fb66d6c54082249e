"""Stage 2: compare the listing with what is known. Revocations and deletions commit here, before any transform."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

from pipelines_project.model.runs import Entry, Listing
from pipelines_project.model.text import from_json
from pipelines_project.store import Transaction, batches, dead_letters, documents, records, runs
from pipelines_project.sync import permissions
from pipelines_project.sync.downloads import listed_size
from pipelines_project.sync.fetch_records import BATCH_SIZE, LISTED
from pipelines_project.sync.run import Run
from pipelines_project.sync.settlement import failures_so_far

PARK_AFTER = 3
MAX_SCANNED = 1_000_000


def work_queue(shard: int) -> str:
    return f"work-{shard}"


def compare(run: Run) -> list[int]:
    """Queue the records that need a session. Returns the shards that got any."""
    comparison = _Comparison(run)
    with run.store.read() as tx:
        listing, numbers = runs.listing(tx, run.id), batches.numbers(tx, run.id, LISTED)
    for number in reversed(numbers):  # a record's last occurrence wins
        with run.store.read() as tx:
            entries = batches.get(tx, run.id, LISTED, number)
        comparison.take(entries)
    if not run.options.by_id:
        comparison.settle_absent(listing)
        if not listing.full and not listing.error:
            comparison.take_failed_again()
    return sorted(comparison.shards)


class _Comparison:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.pipeline = run.pipeline
        self.skips_nothing = run.options.by_id or run.options.full_refresh
        self.seen: set[str] = set()
        self.known_and_seen = 0
        self.shards: set[int] = set()
        self.numbers = count(0, -1)  # the listing is read backwards; this restores its order
        self.queued = 0
        with run.store.read() as tx:
            self.known_at_start = records.total(tx, run.key)
            # One scan is far quicker than a look-up for each record, if most are listed and they fit in memory.
            scans = self.known_at_start <= min(10 * runs.counts(tx, run.id).get("records_fetched", 0), MAX_SCANNED)
            self.all_fingerprints = records.fingerprints(tx, run.key) if scans else None

    def take(self, batch: list[Entry]) -> None:
        run, scope_id = self.run, self.pipeline.scope.id
        latest = {entry.id: entry for entry in batch if entry.id not in self.seen}
        self.seen.update(latest)
        deleted = [entry.id for entry in latest.values() if entry.deleted]
        repeats = sum(not entry.deleted for entry in batch) - (len(latest) - len(deleted))
        stored = self._fingerprints(latest)
        changed = [
            entry for entry in latest.values() if not entry.deleted and entry.fingerprint(scope_id) not in stored
        ]
        self.known_and_seen += len(latest) - len(deleted) - len(changed)
        with run.commit() as tx:
            run.count(tx, records_fetched=-repeats, records_skipped=len(latest) - len(deleted) - len(changed))
            permissions.delete(tx, run, deleted)
            if changed:
                self._hide_unreadable(tx, [entry for entry in changed if entry.permissions_error])
                self._examine(tx, [entry for entry in changed if not entry.permissions_error])

    def _fingerprints(self, ids: Collection[str]) -> set[int]:
        """Of the records that need no second look."""
        if self.skips_nothing or self.run.options.outdated:
            return set()
        if self.all_fingerprints is not None:
            return self.all_fingerprints
        with self.run.store.read() as tx:
            return records.fingerprints(tx, self.run.key, ids)

    def _hide_unreadable(self, tx: Transaction, entries: list[Entry]) -> None:
        run = self.run
        run.count(tx, records_failed=len(entries))
        if entries and not run.options.dry_run:
            errors = {entry.id: str(entry.permissions_error) for entry in entries}
            records.save_hidden(tx, run.key, [entry for entry in entries if entry.name is not None])
            permissions.hide(tx, run, errors)
            dead_letters.add(tx, run.key, errors, run.id, permissions_only=True)

    def _examine(self, tx: Transaction, entries: list[Entry]) -> None:
        run = self.run
        known = records.known(tx, run.key, [entry.id for entry in entries]) if self.known_at_start else {}
        self.known_and_seen += len(known)
        permissions.refresh(tx, run, entries, known)
        skipped, work, parked = [], [], 0
        for entry in entries:
            record = known.get(entry.id)
            if record is None or self.skips_nothing:
                work.append(entry)
            elif self._is_current(entry, record):
                skipped.append(entry)
            elif failures_so_far(entry, record, self.pipeline.attempt_settings) >= PARK_AFTER:
                parked += 1
            else:
                work.append(entry)
        run.count(
            tx, records_skipped=len(skipped), records_failed=parked, records_parked=parked, records_queued=len(work)
        )
        if run.options.dry_run:
            run.count(tx, records_processed=len(work), estimated_tokens=self._estimate_tokens(work))
        else:
            self._remember(tx, skipped, known)
            self._queue(tx, work)

    def _is_current(self, entry: Entry, record: Any) -> bool:
        if not record.succeeded or entry.watermark is None or entry.watermark != record.watermark:
            return False
        if permissions.is_served(record) and record.served_scope_id != self.pipeline.scope.id:
            return False
        is_outdated = record.settings != self.pipeline.document_settings or _inputs_changed(entry, record)
        return not (self.run.options.outdated and is_outdated)

    def _remember(self, tx: Transaction, skipped: list[Entry], known: dict[str, Any]) -> None:
        """So that the next run can tell by the fingerprint alone."""
        scope_id, moved = self.pipeline.scope.id, []
        for entry in skipped:
            record, fingerprint = known[entry.id], entry.fingerprint(scope_id)
            if fingerprint not in (None, record.fingerprint) or (entry.name, entry.location) != (
                record.name,
                record.location,
            ):
                moved.append(entry)
        records.revise(
            tx,
            self.run.key,
            [entry.id for entry in moved],
            fingerprint=[entry.fingerprint(scope_id) for entry in moved],
            name=[entry.name for entry in moved],
            location=[entry.location for entry in moved],
            inputs_changed=[_inputs_changed(entry, known[entry.id]) for entry in moved],
        )

    def _queue(self, tx: Transaction, work: list[Entry]) -> None:
        shards = self.pipeline.settings.execution.shards
        for offset in range(min(shards, len(work))):
            shard = (self.queued + offset) % shards
            batches.add(tx, self.run.id, work_queue(shard), next(self.numbers), work[offset::shards])
            self.shards.add(shard)
        self.queued += len(work)

    def _estimate_tokens(self, work: list[Entry]) -> int:
        """From the files' sizes, as nothing is downloaded."""
        agents = [agent for agent in (self.pipeline.worker, self.pipeline.judge) if agent and agent.spends_tokens]
        limit = self.pipeline.settings.documents.max_content_bytes
        return sum(
            agent.estimate_tokens(min(listed_size(from_json(entry.system_metadata)), limit))
            for agent in agents
            for entry in work
        )

    def take_failed_again(self) -> None:
        """A delta omits what didn't change, failed records included."""
        with self.run.commit() as tx:
            ids = set(records.failed_ids(tx, self.run.key)) - set(records.hidden_ids(tx, self.run.key)) - self.seen
            self.run.count(tx, records_fetched=len(ids))
        for part in _in_batches(sorted(ids)):
            self.take([Entry(record_id) for record_id in part])

    def settle_absent(self, listing: Listing) -> None:
        run = self.run
        gone, unlisted, denied = self._absent(listing)
        if gone and not self.seen and not run.options.allow_empty:
            listing.error = (
                f"The source is empty, but had {len(gone):,} records, so nothing was deleted."
                " If it really is empty, sync with --allow-empty."
            )
            with run.commit() as tx:
                runs.save_listing(tx, run.id, listing)
            gone = []
        if denied and not run.options.dry_run:
            with run.commit() as tx:
                runs.call_for_sweep(tx, run.key)
        for action, ids in ((permissions.hide, denied), (permissions.delete, gone)):
            for part in _in_batches(ids):
                with run.commit() as tx:
                    action(tx, run, part)
        if listing.sweep and not listing.error and not run.options.dry_run:
            with run.commit() as tx:
                documents.note_unchecked(tx, run.key, records.document_ids(tx, run.key, unlisted))
                runs.mark_swept(tx, run.handle)

    def _absent(self, listing: Listing) -> tuple[list[str], list[str], list[str]]:
        """Known records that weren't listed: those that are gone, those in a gap, and those in a denied one."""
        gone: list[str] = []
        unlisted: list[str] = []
        denied: list[str] = []
        if self.known_and_seen == self.known_at_start or not (listing.full or listing.gaps):
            return gone, unlisted, denied
        in_any_gap, in_denied_gap = listing.covers(denied_only=False), listing.covers(denied_only=True)
        with self.run.store.read() as tx:
            for record_id, location in records.locations(tx, self.run.key):
                if record_id in self.seen:
                    continue
                if in_any_gap(location or record_id):
                    unlisted.append(record_id)
                    denied += [record_id] if in_denied_gap(location or record_id) else []
                elif listing.full:
                    gone.append(record_id)
        return gone, unlisted, denied


def _inputs_changed(entry: Entry, record: Any) -> bool:
    if entry.acl_id is None:
        return bool(record.inputs_changed or entry.name != record.name)
    return bool(entry.inputs() != record.inputs)


def _in_batches(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + BATCH_SIZE] for start in range(0, len(ids), BATCH_SIZE))
