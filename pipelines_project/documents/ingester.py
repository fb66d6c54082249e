"""Take claimed jobs through the lifecycle: extracting, chunking, embedding, indexing, done."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply
from pipelines_project.documents.chunking import chunk
from pipelines_project.documents.fetching import Fetcher
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.extraction.outline import outline_of
from pipelines_project.model.access import Scope
from pipelines_project.model.actions import Advance, Complete
from pipelines_project.model.content import Chunk, File, Layout
from pipelines_project.model.document import Status, Version
from pipelines_project.model.errors import PipelinesError, RecordError, TransientError, describe
from pipelines_project.model.text import clean
from pipelines_project.store import Store, Transaction, jobs, texts, vectors

FIRST_RETRY_SECONDS = 2.0
LONGEST_WAIT_SECONDS = 60.0
CHUNKS_PER_TURN = 64


@dataclass
class _Item:
    job: jobs.Job
    title: str | None
    text_id: int | None
    layout: Layout
    text: str = ""
    """As extracted. It is stored only with its document, since `prune` takes a text that nothing points to."""
    chunks: list[Chunk] = field(default_factory=list)


def give_up(tx: Transaction, number: int, error: str) -> None:
    jobs.give_up(tx, number, error)
    apply(tx, [Advance(number, "failed", error)])


def release(tx: Transaction, ids: Collection[int], error: str | None, delay: float, refund: bool = False) -> None:
    jobs.release(tx, ids, error, delay, refund)
    apply(tx, [Advance(number, "queued") for number in ids])


class Batch:
    """The jobs of one lease. Each commit first drops those that were deleted or taken over in the meantime."""

    def __init__(self, store: Store, lease: str, claimed: list[jobs.Job]) -> None:
        self._store = store
        self._lease = lease
        self.items = {
            job.id: _Item(job, job.title, job.text_id, Layout(job.content_type or "text/plain")) for job in claimed
        }
        self.outcomes: Counter[str] = Counter()

    def refresh(self, tx: Transaction) -> None:
        held = jobs.held(tx, self._lease)
        self.items = {number: item for number, item in self.items.items() if number in held}

    @contextmanager
    def commit(self) -> Iterator[Transaction]:
        with self._store.write() as tx:
            self.refresh(tx)
            yield tx

    def advance(self, status: Status, failures: dict[int, str]) -> None:
        with self.commit() as tx:
            for number, error in failures.items():
                if self.items.pop(number, None):
                    give_up(tx, number, error)
                    self.outcomes["failed"] += 1
            apply(tx, [Advance(number, status) for number in self.items])

    def retry(self, error: str) -> None:
        """This attempt counts."""
        with self.commit() as tx:
            for number, item in self.items.items():
                if item.job.attempts + 1 >= jobs.MAX_ATTEMPTS:
                    give_up(tx, number, error)
                    self.outcomes["failed"] += 1
                else:
                    release(tx, [number], error, FIRST_RETRY_SECONDS * 4**item.job.attempts)

    def postpone(self, error: str | None) -> None:
        """The documents aren't to blame, so they keep their attempts. The longer an outage, the longer they wait."""
        with self.commit() as tx:
            waited = max((time.time() - item.job.created_at for item in self.items.values()), default=0)
            delay = min(max(waited, FIRST_RETRY_SECONDS), LONGEST_WAIT_SECONDS) if error else 0
            release(tx, self.items, error, delay, refund=True)


class Ingester:
    """Thread-safe."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._chunking = settings.documents
        self._fetcher = Fetcher(store, settings)
        self.vectorizer = Vectorizer(store, settings)
        self._turn = threading.Lock()  # each embedding call fills the cores, so long documents take turns

    def ingest(self, batch: Batch, quick: bool) -> None:
        """Settles every job. Raises what kept it from working, unless a document was the cause."""
        try:
            vectorizer = self.vectorizer.following_index()
            for item in [item for item in batch.items.values() if item.text_id is None]:
                self._extract(batch, item)
            batch.advance("embedding", self._chunk(batch))
            batch.advance("indexing", self._embed(batch, vectorizer, nullcontext() if quick else self._turn))
            self._publish(batch)
        except TransientError as error:
            batch.retry(describe(error))
        except RecordError as error:
            batch.advance("failed", dict.fromkeys(batch.items, describe(error)))
        except PipelinesError:  # its message is for the operator, and may name the store or the provider
            batch.postpone("Waiting for the embedding model, the parsers or the store; the worker's log has the cause")
            raise
        except Exception as error:
            batch.retry(f"The worker failed with {type(error).__name__}")
            raise

    def close(self) -> None:
        self._fetcher.close()

    def _extract(self, batch: Batch, item: _Item) -> None:
        job = item.job
        if job.source_url and job.source_type != "text":
            file = self._fetcher.fetch(job.source_type, job.source_url, job.submitter)
        else:
            with self._store.read() as tx:
                file = File(job.title or "", jobs.upload(tx, job.id) or b"")
        if job.source_type == "text":  # a replacement, whose text waits in its job
            item.text = file.data.decode(errors="replace")
            return
        file.content_type = job.content_type or file.content_type
        extracted = self._fetcher.extract(file)
        item.layout, item.title = Layout.of(extracted), job.title or extracted.title or clean(file.name) or None
        item.text = extracted.text
        with batch.commit() as tx:
            if job.id in batch.items:
                apply(tx, [Advance(job.id, "chunking")])

    def _chunk(self, batch: Batch) -> dict[int, str]:
        with self._store.read() as tx:
            contents = texts.load(tx, [item.text_id for item in batch.items.values() if item.text_id])
        for item in batch.items.values():
            text = contents.get(item.text_id or 0, item.text)
            item.layout.outline = item.layout.outline or outline_of(text, item.layout.content_type)
            item.chunks = chunk(text, self._chunking, item.layout)
        return {number: "The document is empty: it has no text" for number, i in batch.items.items() if not i.chunks}

    def _embed(self, batch: Batch, vectorizer: Vectorizer, turn: AbstractContextManager[Any]) -> dict[int, str]:
        chunks = [piece for item in batch.items.values() for piece in item.chunks] if vectorizer.has_model else []
        refused: dict[str, str] = {}
        model = vectorizer.index_model()
        for start in range(0, len(chunks), CHUNKS_PER_TURN):
            if start:
                with self._store.read() as tx:
                    batch.refresh(tx)
            if batch.items:
                with turn:
                    refused |= vectorizer.embed_ahead(
                        model, {c.hash: c.content for c in chunks[start : start + CHUNKS_PER_TURN]}
                    )
        return {key: refused[c.hash] for key, item in batch.items.items() for c in item.chunks if c.hash in refused}

    def _publish(self, batch: Batch) -> None:
        with batch.commit() as tx:
            vectors.require(tx, [piece.hash for item in batch.items.values() for piece in item.chunks])
            completed = []
            for number, item in batch.items.items():
                item.layout.title, text_id = item.title, item.text_id or texts.save(tx, [item.text])[0]
                scope = Scope(item.job.agent_id, item.job.project)
                completed.append(
                    Complete(number, scope, Version(text_id, item.layout, item.chunks), item.job.description)
                )
            apply(tx, completed)
            jobs.complete(tx, batch.items)
        batch.outcomes["done"] += len(batch.items)
