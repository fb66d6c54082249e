"""Give the published chunks their vectors. Search finds them by their words meanwhile, so this step fails alone."""

import time

from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import describe
from pipelines_project.store import Transaction, pipelines, runs
from pipelines_project.sync.run import Run
from pipelines_project.sync.settlement import conclude


def embed(run: Run) -> Exception | None:
    """Returns what failed, having recorded it. It needs no lease, and stops when another run has taken that."""
    started, failure, has_more = time.monotonic(), None, False
    try:
        has_more = _catch_up(run)
    except Exception as error:
        failure = error
    with run.store.write() as tx:
        run.count(tx, embed_seconds=round(time.monotonic() - started, 3))
        if (stored := runs.get(tx, run.id)).status == "running":
            outcome = {
                "embedding_error": failure and describe(failure),
                "continues": stored.progress.continues or has_more,
            }
            conclude(tx, run.id, is_embedded=True, **outcome)
    return failure


def _catch_up(run: Run) -> bool:
    """Returns whether time ran out first."""
    vectorizer = Vectorizer(run.store, run.pipeline.settings)
    if not (due := vectorizer.due(run.key)):
        return False
    has_progressed = bool(run.stored.counts.get("records_processed"))

    def count(tx: Transaction, embedded: int) -> None:
        nonlocal has_progressed
        has_progressed |= embedded > 0
        run.count(tx, chunks_embedded=embedded)

    def proceed() -> bool:
        with run.store.read() as tx:
            held = pipelines.get(tx, run.key)
        is_ours = held is not None and held.lease_run_id in (None, run.id)
        return is_ours and (not has_progressed or time.time() < run.stored.progress.deadline)

    with run.store.write() as tx:
        run.count(tx, chunks_queued=len(due))
    left, refused = vectorizer.catch_up(model := vectorizer.index_model(), due, count, proceed)
    with run.store.write() as tx:
        run.count(tx, chunks_deferred=left, chunks_refused=len(refused))
    if not left:
        vectorizer.tune(model.id)
    return left > 0
