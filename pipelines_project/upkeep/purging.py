"""`purge`: erase a record, a document or a pipeline from every table and index, and from the database's files."""

from collections import Counter
from collections.abc import Callable

from pipelines_project.model.errors import AlreadyRunningError, NotFoundError
from pipelines_project.store import Store, Transaction, pruning, purging
from pipelines_project.sync.settlement import settle_abandoned
from pipelines_project.upkeep.pruning import remove_unused

_KINDS = ("records", "documents", "sessions", "dead_letters", "runs", "chunks", "vectors", "outputs", "texts", "acls")


def purge_records(store: Store, key: str, record_id: str | None) -> dict[str, int]:
    """One record, or without an id the whole pipeline."""
    what = f"pipeline `{key}`" if record_id is None else f"record `{record_id}` in pipeline `{key}`"
    return _purge(store, what, lambda tx: _erase_records(tx, key, record_id))


def purge_document(store: Store, document_id: str) -> dict[str, int]:
    """A synced document takes its record with it."""

    def erase(tx: Transaction) -> Counter[str]:
        document = purging.find_document(tx, document_id)
        if document is not None and document.pipeline_key is not None:
            return _erase_records(tx, document.pipeline_key, document.source_record_id)
        return Counter(documents=purging.erase_documents(tx, key=document_id))

    return _purge(store, f"document `{document_id}`", erase)


def _erase_records(tx: Transaction, key: str, record_id: str | None) -> Counter[str]:
    if run_id := settle_abandoned(tx, key):
        raise AlreadyRunningError(f"Pipeline `{key}` is running (run {run_id}). Purge when it has finished.")
    return purging.erase_records(tx, key, record_id)


def _purge(store: Store, what: str, erase: Callable[[Transaction], Counter[str]]) -> dict[str, int]:
    with store.write() as tx:
        erased = erase(tx)
        # After an interruption the rows are gone already, and the same command must finish the job.
        if not erased.total() and not purging.is_unfinished(tx):
            raise NotFoundError(f"The store has no {what}")
        number = purging.begin(tx)
        erased.update(purging.erase_deleted_chunks(tx))
    erased.update(remove_unused(store), vectors=pruning.vectors(store))
    purging.finish(store, number)
    return {kind: erased[kind] for kind in _KINDS}
