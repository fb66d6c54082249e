"""`reembed`: build the configured model's vectors beside those that search uses, then switch in one transaction."""

from collections.abc import Callable

from pipelines_project.config import Settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import PipelinesError
from pipelines_project.model.text import Json
from pipelines_project.store import Store, Transaction, vectors


def reembed(store: Store, settings: Settings, report: Callable[[int, int], None]) -> Json:
    """`report` is told how many chunks are done, of how many. Whatever was embedded survives an interruption."""
    settings.require("embedding")
    vectorizer, done, due = Vectorizer(store, settings), 0, 0
    with store.read() as tx:
        previous = vectors.active_model(tx)
    model = vectorizer.recognise()

    def count(_: Transaction, embedded: int) -> None:
        nonlocal done
        done += embedded
        report(done, due)

    while True:  # writers under the old model may add chunks until the moment of the switch
        with store.write() as tx:
            if not (lacking := vectors.lacking(tx, model.id) if vectorizer.has_model else []):
                vectorizer.switch_to(tx, model)
                break
        due = done + len(lacking)
        if refused := vectorizer.catch_up(model, lacking, count).refused:
            raise _refusal(store, refused)
        vectorizer.tune(model.id)
    return {"embedding_model": model.name, "previous_model": previous and previous.name, "chunks_embedded": done}


def _refusal(store: Store, refused: dict[str, str]) -> PipelinesError:
    with store.read() as tx:
        holders = sorted({key for _, _, key in vectors.holders(tx, refused)})
    return PipelinesError(
        f"The model refused chunks of {len(holders):,} documents, so the index keeps the model that it has."
        f" {next(iter(refused.values()))}. Lower embedding.windowSize, or delete those documents, and run this"
        f" again: {', '.join(holders[:10])}"
    )
