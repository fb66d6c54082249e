"""`purge`: erase a record, a document or a pipeline from every table and index, and from the database's files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from pipelines_project.documents.apply import apply
from pipelines_project.model.actions import Scrub
from pipelines_project.model.document import Deletion
from pipelines_project.model.errors import AlreadyRunningError, NotFoundError
from pipelines_project.model.record import KnownRecord, Presence
from pipelines_project.model.text import Json
from pipelines_project.store import Store, Transaction, audit, pruning, purging, records, superseded
from pipelines_project.store.purging import Holder, Quoter
from pipelines_project.sync.settlement import settle_abandoned
from pipelines_project.upkeep.pruning import erase_documents, remove_unused

_KINDS = ("records", "documents", "sessions", "dead_letters", "runs", "chunks", "vectors", "outputs", "texts", "acls")


class Purged(NamedTuple):
    erased: dict[str, int]
    still_held_by: list[Json]
    """The live documents and records that have the same text, or a chunk of it."""


def purge_records(store: Store, key: str, record_id: str | None) -> Purged:
    """One record, or without an id the whole pipeline."""
    what = f"pipeline `{key}`" if record_id is None else f"record `{record_id}` in pipeline `{key}`"
    return _purge(store, what, lambda erasure: erasure.start_with(key, record_id))


def purge_document(store: Store, document_id: str) -> Purged:
    """A synced document takes its record with it."""

    def start(erasure: _Erasure) -> None:
        document = purging.document(erasure.tx, document_id)
        if document is not None and document.pipeline_key is not None:
            erasure.start_with(document.pipeline_key, document.source_record_id)
        elif document is not None:
            erasure.take([document], [])

    return _purge(store, f"document `{document_id}`", start)


def _purge(store: Store, what: str, start: Callable[[_Erasure], None]) -> Purged:
    with store.write() as tx:
        start(erasure := _Erasure(tx))
        erased = erasure.finish()
        # After an interruption the rows are gone already, and the same command must finish the job.
        if not erased.total() and not purging.is_unfinished(tx):
            raise NotFoundError(f"The store has no {what}")
        number = purging.begin(tx)
        erased.update(purging.erase_deleted_chunks(tx))
    erased.update(remove_unused(store), vectors=pruning.vectors(store))
    purging.finish(store, number)
    holders = [
        {"pipeline_key": key, "source_record_id": record_id, "document_id": document_id}
        for (key, record_id, _), document_id in erasure.live.items()
    ]
    return Purged({kind: erased[kind] for kind in _KINDS}, holders)


class _Erasure:
    """Follows a text from record to record, as a file that moves leaves a dead record at each old path."""

    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.live: dict[tuple[str | None, str | None, int | None], str | None] = {}
        self._erased: Counter[str] = Counter()
        self._documents: set[int] = set()
        self._scrubbed: set[int] = set()
        self._texts: set[int] = set()
        self._spare_outputs: set[int] = set()
        self._needed_outputs: set[int] = set()
        self._has_grown = False

    def start_with(self, key: str, record_id: str | None) -> None:
        if run_id := settle_abandoned(self.tx, key):
            raise AlreadyRunningError(f"Pipeline `{key}` is running (run {run_id}). Purge when it has finished.")
        self._take_records(key, None if record_id is None else [record_id])

    def take(self, documents: Collection[Holder], sessions: Collection[Quoter]) -> None:
        self._documents.update(each.id for each in documents)
        self._follow(documents, sessions)

    def finish(self) -> Counter[str]:
        while self._has_grown:
            self._has_grown = False
            self._visit_holders()
        audit.forget_queries(self.tx, self._documents | self._scrubbed)
        apply(self.tx, map(Scrub, self._scrubbed - self._documents))
        self._erased["documents"] = erase_documents(self.tx, sorted(self._documents))
        superseded.let_go(self.tx, self._spare_outputs - self._needed_outputs)
        return self._erased

    def _follow(self, *holders: Collection[Holder] | Collection[Quoter]) -> None:
        self._texts.update(each.text_id for group in holders for each in group if each.text_id)
        self._has_grown |= any(holders)

    def _take_records(self, key: str, ids: Collection[str] | None) -> None:
        documents = purging.documents_of(self.tx, key, ids)
        self.take(documents, purging.sessions_of(self.tx, key, ids))
        self._erased.update(erased := purging.erase_records(self.tx, key, ids))
        for record_id in ids if ids and (documents or erased.total()) else ():
            purging.erase_mentions(self.tx, key, record_id)

    def _visit_holders(self) -> None:
        done = self._documents | self._scrubbed
        documents = [each for each in purging.documents_sharing(self.tx, self._texts, done) if each.id not in done]
        sessions = purging.sessions_sharing(self.tx, self._texts)
        for submitted in (each for each in documents if each.pipeline_key is None):
            if submitted.deletion:
                self.take([submitted], [])
            else:
                self.live[None, None, submitted.id] = submitted.key
        for key, ids in _by_pipeline([*documents, *sessions]).items():
            known = records.known(self.tx, key, ids)
            by_hand = {each.id for each in known.values() if _is_deleted_by_hand(each)}
            present = {each.id for each in known.values() if each.presence is not Presence.GONE} - by_hand
            self._take_records(key, ids - present - by_hand)
            self._scrub(key, by_hand)
            self._spare_the_living(key, {each: known[each] for each in present}, documents, sessions)

    def _scrub(self, key: str, ids: Collection[str]) -> None:
        """Erasing such a record would let the next sync bring its document back."""
        documents = [each for each in purging.documents_of(self.tx, key, ids) if each.id not in self._scrubbed]
        self._scrubbed.update(each.id for each in documents)
        self._follow(documents, purging.sessions_of(self.tx, key, ids))
        self._erased["sessions"] += purging.erase_sessions(self.tx, key, ids)

    def _spare_the_living(
        self, key: str, known: dict[str, KnownRecord], documents: list[Holder], sessions: list[Quoter]
    ) -> None:
        """A live record keeps the version that it serves and its latest, and loses the text only from earlier ones."""
        latest = {each.source_record_id: each.output_id for each in purging.sessions_of(self.tx, key, known.keys())}
        for document in documents:
            if document.pipeline_key == key and (record := known.get(document.source_record_id or "")):
                if record.document and record.document.id == document.id:
                    self.live[key, record.id, None] = document.key
                else:
                    self.take([document], [])
        for session in sessions:
            if session.pipeline_key == key and (record := known.get(session.source_record_id)):
                is_served = record.document is not None and record.document.text_id == session.text_id
                if is_served or latest.get(record.id) == session.output_id:
                    self._needed_outputs.add(session.output_id)
                    self.live.setdefault((key, record.id, None), None)
                else:
                    self._spare_outputs.add(session.output_id)


def _is_deleted_by_hand(record: KnownRecord) -> bool:
    return record.document is not None and record.document.deletion is Deletion.BY_HAND


def _by_pipeline(holders: Iterable[Holder | Quoter]) -> dict[str, set[str]]:
    ids: dict[str, set[str]] = defaultdict(set)
    for each in holders:
        if each.pipeline_key is not None and each.source_record_id is not None:
            ids[each.pipeline_key].add(each.source_record_id)
    return ids
