"""Plan for each listed record. Revocations and deletions commit here, before any agent or model is called."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count

from pipelines_project.model.actions import Process, Restore
from pipelines_project.model.lifecycle import Notice, Redo, plan
from pipelines_project.model.record import ListedRecord, Presence
from pipelines_project.model.runs import Listing
from pipelines_project.model.text import from_json
from pipelines_project.store import Transaction, batches, pipelines, records, runs
from pipelines_project.sync.batching import in_batches
from pipelines_project.sync.disappearances import review
from pipelines_project.sync.downloads import listed_size
from pipelines_project.sync.run import Run

MAX_SCANNED = 1_000_000
_BATCHES_PER_TURN = 1 << 32


def work_queue(shard: int) -> str:
    return f"work-{shard}"


def shards_with_work(run: Run) -> list[int]:
    with run.store.read() as tx:
        queues = batches.queues(tx, run.id)
    return sorted(int(queue.removeprefix("work-")) for queue in queues if queue != batches.LISTED)


def compare(run: Run) -> None:
    """Queue the records that need a session."""
    with run.store.read() as tx:
        if runs.get(tx, run.id).progress.is_compared:
            return
        listing, numbers = runs.listing(tx, run.id), batches.numbers(tx, run.id, batches.LISTED)
    comparison = _Comparison(run, listing)
    for number in reversed(numbers):  # a record's last occurrence wins
        with run.store.read() as tx:
            listed = batches.get(tx, run.id, batches.LISTED, number)
        comparison.take(listed)
    if not run.options.by_id:
        comparison.settle_absent()
        if not listing.full and not listing.error:
            comparison.take_unfinished()
    with run.commit(beside=True) as tx:
        runs.advance(tx, run.id, is_compared=True)


class _Comparison:
    def __init__(self, run: Run, listing: Listing) -> None:
        self.run = run
        self.listing = listing
        self.rules = run.rules(is_delta=not listing.full)
        self.seen: set[str] = set()
        self.deleted: list[str] = []
        self.known_and_seen = 0
        self.newcomers = 0
        self.some_returned = False
        self.numbers = count(0, -1)  # the listing is read backwards; this restores its order
        self.queued = 0
        with run.store.read() as tx:
            self.known_at_start = records.total(tx, run.key)
            self.is_first = not self.known_at_start and not records.count_by_presence(tx, run.key)[Presence.GONE]
            self.turns = {owed_at: turn for turn, owed_at in enumerate(records.owed_times(tx, run.key))}
            # One scan is far quicker than a look-up for each record, if most are listed and they fit in memory.
            scans = self.known_at_start <= min(10 * runs.counts(tx, run.id).get("records_fetched", 0), MAX_SCANNED)
            self.all_fingerprints = records.fingerprints(tx, run.key) if scans else None

    def take(self, batch: Sequence[ListedRecord]) -> None:
        run, scope_id = self.run, self.rules.scope_id
        latest = {each.id: each for each in batch if each.id not in self.seen}
        self.seen.update(latest)
        deleted = [each.id for each in latest.values() if each.deleted]
        self.deleted += deleted
        repeats = sum(not each.deleted for each in batch) - (len(latest) - len(deleted))
        stored = self._fingerprints(latest)
        changed = [each for each in latest.values() if not each.deleted and each.fingerprint(scope_id) not in stored]
        unchanged = len(latest) - len(deleted) - len(changed)
        self.known_and_seen += unchanged

        def commit(tx: Transaction) -> None:
            run.count(tx, records_fetched=-repeats, records_skipped=unchanged)
            if changed:
                self._examine(tx, changed)

        run.commit_beside(commit)

    def _fingerprints(self, ids: Collection[str]) -> set[int]:
        """Of the records for which `plan` would say to skip, and nothing else."""
        if self.rules.redo not in (Redo.CHANGED, Redo.OWED):
            return set()
        if self.all_fingerprints is not None:
            return self.all_fingerprints
        with self.run.store.read() as tx:
            return records.fingerprints(tx, self.run.key, ids)

    def _examine(self, tx: Transaction, listed: list[ListedRecord]) -> None:
        run, rules = self.run, self.rules
        known = {} if self.is_first else records.known(tx, run.key, [each.id for each in listed])
        actions = [action for each in listed for action in plan(each, known.get(each.id), rules)]
        run.carry_out(tx, actions)
        work = [action for action in actions if type(action) is Process]
        self.known_and_seen += sum(each.presence is not Presence.GONE for each in known.values())
        self.newcomers += sum(each.record.id not in known for each in work)
        self.some_returned |= any(type(each) is Restore and each.was is Presence.HELD for each in actions)
        run.count(tx, records_queued=len(work))
        if run.options.dry_run:
            run.count(tx, records_processed=len(work), estimated_tokens=self._estimate_tokens(work))
        else:
            self._queue(tx, work)

    def _queue(self, tx: Transaction, work: list[Process]) -> None:
        by_turn: dict[int, list[ListedRecord]] = defaultdict(list)
        for each in work:
            each.record.afresh = each.afresh
            by_turn[len(self.turns) if each.owed_at is None else self.turns[each.owed_at]].append(each.record)
        shards = self.run.shards
        for turn, queued in by_turn.items():
            for offset in range(min(shards, len(queued))):
                shard, number = (self.queued + offset) % shards, turn * _BATCHES_PER_TURN + next(self.numbers)
                batches.add(tx, self.run.id, work_queue(shard), number, queued[offset::shards])
            self.queued += len(queued)

    def _estimate_tokens(self, work: list[Process]) -> int:
        """From the files' sizes, as nothing is downloaded."""
        pipeline = self.run.pipeline
        agents = [agent for agent in (pipeline.worker, pipeline.judge) if agent and agent.spends_tokens]
        limit = pipeline.settings.documents.max_content_bytes
        return sum(
            agent.estimate_tokens(min(listed_size(from_json(each.record.system_metadata)), limit))
            for agent in agents
            for each in work
        )

    def take_unfinished(self) -> None:
        """A delta omits what didn't change, though it may have failed or be owed."""
        with self.run.commit() as tx:
            ids = set(records.ids_with(tx, self.run.key, Presence.PRESENT)) - self.seen
            self.run.count(tx, records_fetched=len(ids))
        for part in in_batches(sorted(ids)):
            self.take([ListedRecord(record_id) for record_id in part])

    def settle_absent(self) -> None:
        run, listing = self.run, self.listing
        gone, unlisted, denied = self._absent()
        if denied and not run.options.dry_run:
            with run.commit() as tx:
                pipelines.revise(tx, run.key, sweep_due=True)  # unless this run gets to save the source's state
        run.tell_all(Notice.DENIED, denied)
        listed = self.seen.difference(self.deleted) if run.options.dry_run else set()  # else they were restored
        review(run, [*gone, *self.deleted], listed, self.newcomers, self.some_returned)
        if listing.sweep and not listing.error and not run.options.dry_run:
            with run.commit(beside=True) as tx:
                pipelines.mark_swept(tx, run.key, run.stored.started_at, records.document_ids(tx, run.key, unlisted))

    def _absent(self) -> tuple[list[str], list[str], list[str]]:
        """Known records that weren't listed: those that are gone, those in a gap, and those in a denied one."""
        listing = self.listing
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
