"""`reembed`: build the configured model's vectors beside those that search uses, then switch in one transaction."""

from collections.abc import Callable

from pipelines_project.config import Settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import PipelinesError
from pipelines_project.model.text import Json
from pipelines_project.store import Store, Transaction, vectors

BATCH_CHUNKS = 512


def reembed(store: Store, settings: Settings, report: Callable[[int, int], None]) -> Json:
    """`report` is told how many chunks are done, of how many. Whatever was embedded survives an interruption."""
    settings.require("embedding")
    vectorizer, name, done = Vectorizer(store, settings), settings.embedding.identity, 0
    with store.write() as tx:
        previous = vectors.active_model(tx)
        model_id = vectors.register_model(tx, name, settings.embedding.public_json)
    with store.read() as tx:
        due = vectors.count_lacking(tx, model_id) if vectorizer.has_model else 0

    def count(_: Transaction, embedded: int) -> None:
        nonlocal done
        done += embedded
        report(done, max(done, due))

    while True:  # writers under the old model may add chunks until the moment of the switch
        if vectorizer.has_model:
            _embed_what_lacks(store, vectorizer, model_id, count)
            vectorizer.tune(model_id)
        with store.write() as tx:
            if not (vectorizer.has_model and vectors.lacking(tx, model_id, 0, 1)):
                vectors.activate(tx, model_id)
                return {"embedding_model": name, "previous_model": previous and previous.name, "chunks_embedded": done}


def _embed_what_lacks(
    store: Store, vectorizer: Vectorizer, model_id: int, on_saved: Callable[[Transaction, int], None]
) -> None:
    after = 0
    refused: dict[int, str] = {}
    while True:
        with store.read() as tx:
            page = vectors.lacking(tx, model_id, after, BATCH_CHUNKS)
        if not page:
            break
        errors = vectorizer.embed_for(model_id, {memory.hash: memory.content for memory in page}, on_saved)
        refused |= {memory.id: errors[memory.hash] for memory in page if memory.hash in errors}
        after = page[-1].id
    with store.read() as tx:
        holders = vectors.documents_holding(tx, refused)
    if holders:
        raise PipelinesError(
            f"The new model refused chunks of {len(holders):,} documents, so search still uses the old one."
            f" {next(iter(refused.values()))}. Lower embedding.windowSize, or delete those documents, and run this"
            f" again: {', '.join(holders[:10])}"
        )
