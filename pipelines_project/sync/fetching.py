"""Fetch a shard's queued records, and act on what that shows which the listing didn't."""

import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import islice
from typing import Any

from msgspec import Struct

from pipelines_project.model.errors import PermissionsError, RecordError, TransientError, describe
from pipelines_project.model.lifecycle import Notice, plan_access
from pipelines_project.model.record import ListedRecord, Presence
from pipelines_project.sources import Connector, Fetched, Record
from pipelines_project.store import Transaction, acls, batches, dead_letters, records, sessions
from pipelines_project.sync.batching import growth
from pipelines_project.sync.compare_watermarks import work_queue
from pipelines_project.sync.disappearances import survey
from pipelines_project.sync.downloads import Download, download_all
from pipelines_project.sync.intake import Intake, as_given
from pipelines_project.sync.run import Run

BATCH_BYTES = 8 * 1024 * 1024
BATCH_SECONDS = 2.0


class Haul(Struct):
    """A batch of downloads, sorted out."""

    fetched: list[ListedRecord] = []
    contents: list[bytes] = []
    failed: list[tuple[ListedRecord, str]] = []
    passing_faults: int = 0
    repermissioned: list[ListedRecord] = []
    denied: list[str] = []
    gone: list[str] = []
    size: int = 0

    def add(self, record: ListedRecord, data: bytes) -> None:
        record.bytes_hash = int.from_bytes(sha256(data).digest()[:8], signed=True)
        self.fetched.append(record)
        self.contents.append(data)
        self.size += len(data)


class Fetching:
    def __init__(self, run: Run, connector: Connector[Any], has_time: Callable[[], bool]) -> None:
        self._run, self._connector, self._has_time = run, connector, has_time
        self._intake = Intake(run.pipeline)
        self._found_one_gone = False

    def hauls(self) -> Iterator[Haul]:
        batch_size, has_time = self._run.pipeline.worker.batch_size, self._has_time
        quota = self._run.stored.progress.quota
        queued = islice(self._queued(), quota and -(-quota // self._run.pipeline.settings.execution.shards))
        haul, count, scale, due = Haul(), 0, 1, self._next_due()
        for done, (listed, download) in enumerate(download_all(self._connector, queued)):
            self._sort(haul, listed, download)
            count += 1
            if count >= batch_size * scale or haul.size >= BATCH_BYTES * scale or time.monotonic() > due:
                yield haul
                if not has_time():
                    return
                haul, count, scale, due = Haul(), 0, growth(done), self._next_due()
        if count:
            yield haul

    def apply_findings(self, tx: Transaction, haul: Haul) -> None:
        run = self._run
        self._intake.save_permissions(tx)
        if haul.repermissioned:
            known, rules = records.known(tx, run.key, [each.id for each in haul.repermissioned]), run.rules()
            plans = (plan_access(each, known.get(each.id), rules) for each in haul.repermissioned)
            run.carry_out(tx, [action for plan in plans for action in plan])
        if haul.denied:
            run.tell(tx, Notice.DENIED, haul.denied)
        if haul.gone:
            known = records.known(tx, run.key, haul.gone)
            strangers = [each for each in haul.gone if each not in known or known[each].presence is Presence.GONE]
            dead_letters.remove(tx, run.key, strangers)
            run.tell(tx, Notice.MISSING, haul.gone)
            self._found_one_gone |= len(strangers) < len(haul.gone)
        # Whatever kept a record from being fetched may be mended at the source without its watermark moving.
        ids = tx.allocate("sessions", len(haul.failed))
        sessions.open_transforms(tx, run.handle, ids, [record for record, _ in haul.failed], [None] * len(ids))
        sessions.fail(tx, {number: error for number, (_, error) in zip(ids, haul.failed, strict=True)}, may_pass=ids)
        run.count(tx, records_fetched=-len(haul.gone), records_queued=-len(haul.gone), records_transformed=len(ids))
        run.count(tx, downloads=len(haul.fetched), download_faults=haul.passing_faults)

    def finish(self) -> None:
        if self._found_one_gone and self._run.options.by_id:
            survey(self._run, self._connector)

    def _next_due(self) -> float:
        return time.monotonic() + min(BATCH_SECONDS, self._run.stored.progress.work_seconds / 4)

    def _queued(self) -> Iterator[tuple[ListedRecord, Record | None]]:
        run, queue = self._run, work_queue(self._run.handle.shard)
        with run.store.read() as tx:
            numbers = batches.numbers(tx, run.id, queue)
        for number in numbers:
            with run.store.read() as tx:
                queued = batches.get(tx, run.id, queue, number)
                permissions = acls.load(tx, {each.acl_id for each in queued if each.acl_id is not None})
            yield from ((each, as_given(each, permissions)) for each in queued)

    def _sort(self, haul: Haul, listed: ListedRecord, download: Download) -> None:
        if isinstance(download, bytes):
            haul.add(listed, download)
        elif isinstance(download, Fetched):
            record = self._intake.take(download.record, must_have_permissions=True)
            record.id, record.afresh, record.form = listed.id, listed.afresh, listed.form  # only listings are compared
            if record.error:
                haul.denied.append(record.id)
                haul.failed.append((record, record.error))
            else:
                haul.add(record, download.data)
                haul.repermissioned += [record] if record.acl_id != listed.acl_id else []
        elif download is not None:
            haul.denied += [listed.id] if isinstance(download, PermissionsError) else []
            haul.failed.append((listed, describe(download)))
            haul.passing_faults += isinstance(download, TransientError) or not isinstance(download, RecordError)
        elif listed.name is None:
            haul.gone.append(listed.id)
        else:
            haul.denied.append(listed.id)
            haul.failed.append((listed, "The record vanished between being listed and being read"))
