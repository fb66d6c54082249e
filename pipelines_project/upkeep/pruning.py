"""`prune`: drop old history, and deleted content. Search results don't change."""

from pipelines_project.documents.apply import apply
from pipelines_project.model.actions import Erase
from pipelines_project.store import Store, Transaction, pipelines, pruning
from pipelines_project.sync.settlement import settle_abandoned


def prune(store: Store, before: float) -> dict[str, int]:
    """Returns how much went, by kind. Each step frees what the later ones remove."""
    with store.write() as tx:
        for pipeline in pipelines.every(tx):
            settle_abandoned(tx, pipeline.key)
    return {
        "records": pruning.gone_records(store, before),
        "documents": pruning.deleted_documents(store, before, erase_documents),
        "jobs": pruning.jobs(store, before),
        "sessions": pruning.sessions(store, before),
        "runs": pruning.runs(store, before),
        "chunks": pruning.deleted_chunks(store, before),
        "vectors": pruning.retired_vectors(store, before) + pruning.vectors(store),
        **remove_unused(store),
        "audit_events": pruning.audit_events(store, before),
        "changes": pruning.old_changes(store, before),
    }


def erase_documents(tx: Transaction, ids: list[int]) -> int:
    for start in range(0, len(ids), pruning.BATCH_ROWS):
        apply(tx, map(Erase, ids[start : start + pruning.BATCH_ROWS]))
    return len(ids)


def remove_unused(store: Store) -> dict[str, int]:
    return {"outputs": pruning.outputs(store), "texts": pruning.texts(store), "acls": pruning.acls(store)}
