"""`prune`: drop old history, and deleted content. Search results don't change."""

from pipelines_project.store import Store, pruning, runs
from pipelines_project.sync.settlement import settle_abandoned


def prune(store: Store, before: float) -> dict[str, int]:
    """Returns how much went, by kind. Each step frees what the later ones remove."""
    with store.write() as tx:
        for pipeline in runs.all_pipelines(tx):
            settle_abandoned(tx, pipeline.key)
    return {
        "documents": pruning.deleted_documents(store, before),
        "jobs": pruning.jobs(store, before),
        "sessions": pruning.sessions(store, before),
        "runs": pruning.runs(store, before),
        "chunks": pruning.deleted_chunks(store, before),
        "vectors": pruning.retired_vectors(store, before) + pruning.vectors(store),
        **remove_unused(store),
    }


def remove_unused(store: Store) -> dict[str, int]:
    return {"outputs": pruning.outputs(store), "texts": pruning.texts(store), "acls": pruning.acls(store)}
