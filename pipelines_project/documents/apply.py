"""Carry out actions. Every change to a document comes through here, and so reaches the change log."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from msgspec import Struct

from pipelines_project.model import actions as do
from pipelines_project.model.access import Scope
from pipelines_project.model.document import Deletion, Op, Visibility
from pipelines_project.model.record import ListedRecord, Outcome, Presence
from pipelines_project.store import (
    Transaction,
    acls,
    changes,
    dead_letters,
    documents,
    feed,
    jobs,
    memories,
    places,
    records,
    texts,
)

_SETTLED = {"owed_at": None, "owed_afresh": False}


class Origin(Struct, frozen=True, kw_only=True):
    """The pipeline and run that actions on records belong to."""

    key: str = ""
    run_id: str | None = None
    now: float = 0.0
    scope: Scope = Scope()
    source_type: str = ""
    document_settings: str = ""
    attempt_settings: str = ""


class Applied(Struct):
    submitted_ids: list[int]
    memories_removed: int


def apply(tx: Transaction, actions: Iterable[do.Action], origin: Origin = Origin()) -> Applied:  # noqa: B008 (frozen)
    """With a statement for each kind of action, however many there are."""
    batch = _Batch(tx, actions, origin)
    batch.close_records()
    batch.reopen_records()
    batch.note_records()
    batch.settle_attempts()
    submitted_ids = batch.take_submissions()
    batch.advance_submissions()
    batch.note_lapses()
    memories_removed = batch.delete_documents()
    batch.log()
    return Applied(submitted_ids, memories_removed)


def tally(actions: Sequence[do.Action]) -> Counter[str]:
    """What these add to a run's counts."""
    kinds = Counter(map(type, actions))
    return Counter(
        records_skipped=kinds[do.Skip] + kinds[do.Defer],
        records_deferred=kinds[do.Defer],
        records_failed=kinds[do.Park] + kinds[do.Refuse] + kinds[do.Fail],
        records_processed=kinds[do.Publish] + kinds[do.Discard] + kinds[do.Withhold],
        records_discarded=kinds[do.Discard],
        records_deleted=sum(type(each) is do.Remove and each.document_id is not None for each in actions),
        records_parked=sum(type(each) is do.Park and each.is_parked for each in actions),
        records_restored=sum(type(each) is do.Restore and each.was is not Presence.UNREADABLE for each in actions),
        acls_updated=sum(type(each) is do.Regrant and each.changes_acl for each in actions),
        documents_hidden=kinds[do.Conceal],
    )


def new_keys(count: int) -> list[str]:
    """Ids for documents. UUIDs, version 7: unguessable, yet close together in the index."""
    now, random = f"{time.time_ns() // 1_000_000:012x}", os.urandom(9 * count).hex()
    parts = (random[start : start + 18] for start in range(0, len(random), 18))
    return [f"{now[:8]}-{now[8:]}-7{part[:3]}-8{part[3:6]}-{part[6:]}" for part in parts]


class _Batch:
    def __init__(self, tx: Transaction, actions: Iterable[do.Action], origin: Origin) -> None:
        self.tx, self.origin, self.key = tx, origin, origin.key
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for action in actions:
            self._by_kind[type(action)].append(action)
        self._changed: dict[Op, set[int]] = {"upsert": set(), "access": set(), "delete": set()}
        self._erased_keys: list[str] = []

    def every[Kind: do.Action](self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind[kind]

    def close_records(self) -> None:
        tx, key = self.tx, self.key
        hidden, removed, refused = self.every(do.Hide), self.every(do.Remove), self.every(do.Refuse)
        for presence in {each.presence for each in hidden}:
            self._move([each.record_id for each in hidden if each.presence is presence], presence)
        self._move([each.record_id for each in self.every(do.Hold)], Presence.HELD)
        if concealed := self.every(do.Conceal):
            ids = [each.document_id for each in concealed]
            documents.revise(tx, ids, visibility=[each.visibility for each in concealed])
            self._changed["delete"].update(ids)
        if removed:
            self._move([each.record_id for each in removed], Presence.GONE, **_SETTLED)
            dead_letters.remove(tx, key, [each.record_id for each in removed])
            self._delete([each.document_id for each in removed], Deletion.LEFT_SOURCE, "The record left its source")
        if refused:
            self._sighted([each.record for each in refused], presence=Presence.UNREADABLE)
            errors = {each.record.id: str(each.record.error) for each in refused}
            dead_letters.add(tx, key, errors, self.origin.run_id, permissions_only=True)

    def reopen_records(self) -> None:
        tx = self.tx
        if restored := self.every(do.Restore):
            since = [self.origin.now if each.was is Presence.GONE else 0 for each in restored]
            self._move([each.record_id for each in restored], Presence.PRESENT, since=since)
            dead_letters.remove(tx, self.key, [each.record_id for each in restored], permissions_only=True)
            documents.undelete(tx, returned := [each.document_id for each in restored if each.document_id])
            self._changed["upsert"].update(returned)
        if regranted := self.every(do.Regrant):
            facades = [each.facade for each in regranted]
            documents.revise(
                tx,
                [each.document_id for each in regranted],
                acl_id=[each.acl_id for each in facades],
                published_acl_id=[each.published_acl_id for each in facades],
                guard_id=acls.guards(tx, [(each.acl_id, each.published_acl_id) for each in facades]),
                visibility=[each.visibility for each in facades],
                title=[each.title for each in facades],
                source_url=[each.source_url for each in facades],
                metadata=[each.metadata for each in facades],
                path=[each.path for each in facades],
                modified_at=[each.modified_at for each in facades],
            )
            places.rename(tx, [each.document_id for each in regranted if each.op != "access"])
            records.revise(tx, self.key, [each.record_id for each in regranted], fingerprint=None)
            for each in regranted:
                self._changed[each.op].add(each.document_id)

    def note_records(self) -> None:
        tx, key = self.tx, self.key
        if remembered := self.every(do.Remember):
            self._sighted(
                [each.record for each in remembered],
                name=[each.record.name for each in remembered],
                fingerprint=[each.record.fingerprint(self.origin.scope.id) for each in remembered],
                form=[each.form for each in remembered],
                inputs_changed=[each.inputs_changed for each in remembered],
            )
        if deferred := self.every(do.Defer):
            owed = {"owed_at": [each.owed_at for each in deferred], "owed_afresh": [each.afresh for each in deferred]}
            self._sighted([each.record for each in deferred], **owed)
        if distrusted := self.every(do.Distrust):
            records.revise(tx, key, [each.record_id for each in distrusted], watermark=None, fingerprint=None)
            documents.revise(tx, [each.document_id for each in distrusted if each.document_id], watermark=None)
        documents.revise(tx, [each.document_id for each in self.every(do.Pardon)], deletion=Deletion.UNTIL_PUBLISHED)
        if parked := self.every(do.Park):  # a letter that was dismissed comes back, as the record still counts
            present = set(dead_letters.record_ids(tx, key, [each.record_id for each in parked], None, None))
            lacking = [each for each in parked if each.record_id not in present]
            dead_letters.add(tx, key, {each.record_id: each.error for each in lacking}, self.origin.run_id)
            dead_letters.mark_parked(tx, key, {each.record_id: (each.is_parked, each.retry_at) for each in lacking})

    def settle_attempts(self) -> None:
        published, discarded, withheld = self.every(do.Publish), self.every(do.Discard), self.every(do.Withhold)
        self._delete(
            [each.document_id for each in discarded], Deletion.UNTIL_PUBLISHED, "The worker discarded the record"
        )
        self._succeed([each.record for each in discarded], [None] * len(discarded))
        self._succeed([each.record for each in withheld], [each.document_id for each in withheld])
        for group in (
            [each for each in published if each.document_id],
            [each for each in published if not each.document_id],
        ):
            if group:
                self._succeed([each.record for each in group], list(self._publish(group)))
        if failed := self.every(do.Fail):
            self._fail(failed)

    def take_submissions(self) -> list[int]:
        tx, submitted, resubmitted = self.tx, self.every(do.Submit), self.every(do.Resubmit)
        acls.save(tx, (each.permissions for each in submitted + resubmitted))
        ids: dict[str, int] = {}
        for scope in {each.scope for each in submitted}:
            group = [each for each in submitted if each.scope == scope]
            text_ids = iter(texts.save(tx, [each.text for each in group if each.text is not None]))
            created = documents.create(
                tx,
                scope,
                keys := [each.key for each in group],
                status="queued",
                **documents.guarded_by([each.permissions.id for each in group]),
                **documents.described([each.description for each in group]),
                external_id=[each.external_id for each in group],
                text_id=[None if each.text is None else next(text_ids) for each in group],
            )
            ids.update(zip(keys, created, strict=True))
        if resubmitted:
            both = [(each.permissions.id, each.published_acl_id) for each in resubmitted]
            again = [each.document_id for each in resubmitted]
            documents.revise(tx, again, acl_id=[new for new, _ in both], guard_id=acls.guards(tx, both))
            documents.advance(tx, again, "queued", None)
            self._changed["access"].update(again)
        return [ids[each.key] for each in submitted]

    def advance_submissions(self) -> None:
        tx, advanced, completed = self.tx, self.every(do.Advance), self.every(do.Complete)
        for step in {(each.status, each.error) for each in advanced}:
            documents.advance(tx, [each.document_id for each in advanced if (each.status, each.error) == step], *step)
        replaced = {each.document_id: each.replacement for each in completed if each.replacement}
        documents.take_over(tx, replaced)
        previous = memories.unlink(tx, replaced)
        for scope in {each.scope for each in completed}:
            done = {each.document_id: each.version for each in completed if each.scope == scope}
            documents.revise(tx, list(done), **documents.serving(list(done.values())))
            chunks = {number: version.chunks for number, version in done.items()}
            memories.link(tx, memories.keep(tx, scope.id, chunks.values()), chunks)
            places.rename(tx, done)
            self._changed["upsert"].update(done)
        memories.remove_orphans(tx, previous)

    def note_lapses(self) -> None:
        for has_lapsed in (True, False):
            ids = [each.document_id for each in self.every(do.Lapse) if each.has_lapsed is has_lapsed]
            changes.note_lapsed(self.tx, ids, has_lapsed)
            self._changed["delete" if has_lapsed else "upsert"].update(ids)

    def delete_documents(self) -> int:
        tx, deleted = self.tx, self.every(do.Delete)
        ids = [each.document_id for each in deleted]
        removed = self._delete(ids, Deletion.BY_HAND, [each.reason for each in deleted])
        jobs.complete(tx, ids)
        documents.scrub(tx, [each.document_id for each in self.every(do.Scrub)])
        self._erased_keys = documents.erase(tx, erased := [each.document_id for each in self.every(do.Erase)])
        self._changed["delete"].update(erased)
        for each in self.every(do.Rename):
            self._changed["upsert"].update(documents.change_pipeline(tx, each.old_key, each.new_key))
        self._changed["upsert"].update(each.document_id for each in self.every(do.Embedded))
        return removed

    def log(self) -> None:
        for op, ids in self._changed.items():
            changes.append(self.tx, op, ids, self._erased_keys if op == "delete" else ())

    def _move(self, ids: list[str], presence: Presence, **more: Any) -> None:
        left = {"since": self.origin.now} if presence in (Presence.MISSING, Presence.HELD, Presence.GONE) else {}
        records.revise(self.tx, self.key, ids, presence=presence, fingerprint=None, **left, **more)

    def _sighted(self, listed: list[ListedRecord], **values: Any) -> None:
        """Set values on records that may be new. Of one that is known only by its id, nothing else was learnt."""
        for is_named in (True, False):
            rows = [row for row, each in enumerate(listed) if (each.name is not None) is is_named]
            chosen = {
                name: [each[row] for row in rows] if isinstance(each, list) else each for name, each in values.items()
            }
            place = {"location": [listed[row].location for row in rows]} if is_named else {}
            records.save(self.tx, self.key, [listed[row] for row in rows], self.origin.now, **chosen | place)

    def _delete(self, ids: Sequence[int | None], deletion: Deletion, reason: str | list[str]) -> int:
        self._changed["delete"].update(existing := [number for number in ids if number])
        return documents.mark_deleted(self.tx, existing, deletion, reason)

    def _publish(self, group: list[do.Publish]) -> Sequence[int]:
        """All of them are new, or none is."""
        tx, origin, listed = self.tx, self.origin, [each.record for each in group]
        # First, as it keeps the database busy while the next batch is being prepared.
        kept = memories.keep(tx, origin.scope.id, (each.version.chunks for each in group))
        paths, dates = map(list, zip(*(each.path_and_date() for each in listed), strict=True))
        columns = {
            "path": paths,
            "modified_at": dates,
            **documents.serving([each.version for each in group]),
            **documents.guarded_by([each.acl_id for each in listed]),
            "source_type": "url" if origin.source_type == "web" else "file",
            "connector_id": origin.source_type,
            "source_url": [each.link for each in listed],
            "watermark": [each.watermark for each in listed],
            "bytes_hash": [each.bytes_hash for each in listed],
            "metadata": [each.user_metadata for each in listed],
        }
        ids: Sequence[int] = [each.document_id for each in group if each.document_id]
        before = feed.contents_of(tx, ids)
        previous = memories.unlink(tx, ids)
        if ids:
            reopened = {"visibility": Visibility.OPEN, "deletion": None, "delete_reason": None, "acl_checked_at": None}
            documents.revise(tx, list(ids), **columns, **reopened, **documents.placed_in(origin.scope))
            places.rename(tx, ids)
        else:
            named = {"pipeline_key": origin.key, "source_record_id": [each.id for each in listed]}
            ids = documents.create(tx, origin.scope, new_keys(len(group)), **columns, **named)
            titles = (each.version.layout.title for each in group)
            places.name(tx, zip(ids, titles, paths, repeat(origin.source_type)))
        memories.link(tx, kept, dict(zip(ids, (each.version.chunks for each in group), strict=True)))
        memories.remove_orphans(tx, previous)
        # A change of permissions may move the watermark, as `chmod` does. A copy needs no text for that.
        same = {number for number, now in feed.contents_of(tx, before).items() if now == before[number]}
        self._changed["access"].update(same)
        self._changed["upsert"].update(set(ids) - same)
        return ids

    def _succeed(self, listed: list[ListedRecord], document_ids: list[int | None]) -> None:
        if listed:
            self._attempted(
                listed,
                outcome=Outcome.SUCCEEDED,
                settings=[self.origin.document_settings + each.reader for each in listed],
                fingerprint=[each.fingerprint(self.origin.scope.id) for each in listed],
                document_id=document_ids,
                failures=0,
                error=None,
                retry_at=None,
            )
            dead_letters.remove(self.tx, self.key, [each.id for each in listed])

    def _fail(self, failed: list[do.Fail]) -> None:
        for save, is_named in ((self._attempted, True), (self._sighted, False)):
            group = [each for each in failed if (each.record.name is not None) is is_named]
            save(
                [each.record for each in group],
                outcome=Outcome.FAILED,
                settings=self.origin.attempt_settings,
                failures=[each.failures for each in group],
                error=[each.error for each in group],
                retry_at=[each.retry_at for each in group],
                **_SETTLED,
            )
        dead_letters.add(self.tx, self.key, {each.record.id: each.error for each in failed}, self.origin.run_id)
        dead_letters.mark_parked(
            self.tx, self.key, {each.record.id: (each.is_parked, each.retry_at) for each in failed}
        )

    def _attempted(self, listed: list[ListedRecord], **values: Any) -> None:
        version = {
            "name": [each.name for each in listed],
            "location": [each.location for each in listed],
            "watermark": [each.watermark for each in listed],
            "form": [each.form for each in listed],
            "bytes_hash": [each.bytes_hash for each in listed],
            "inputs": [each.inputs() for each in listed],
            "inputs_changed": False,
        }
        records.save(self.tx, self.key, listed, self.origin.now, **version | _SETTLED | values)
