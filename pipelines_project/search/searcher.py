"""Hybrid search: filter, rank by keywords and by vectors, and fuse the scores."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from pipelines_project.config import Settings
from pipelines_project.embedding import embedder_for, recognition
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import ConfigError, PipelinesError
from pipelines_project.model.text import Json, clean, from_json
from pipelines_project.model.vectors import Windows
from pipelines_project.runtime.machine import cores
from pipelines_project.search.keyword import KeywordRanker, common_stems, significant_words
from pipelines_project.search.vector import MatrixRanker, PostgresRanker, best
from pipelines_project.search.visibility import Links, View
from pipelines_project.store import Store, Transaction, catalog, changes, memories, retrieval, vectors
from pipelines_project.store.access import Reader
from pipelines_project.store.keywords import indexed_form

Mode = Literal["hybrid", "vector", "keyword"]

MAX_LIMIT = 500
MAX_QUERY_LENGTH = 10_000
MAX_FILTERS = 32
CANDIDATES = 50
"""From each ranking, at least."""
SHORT_QUERY_LENGTH = 500

_embedding = ThreadPoolExecutor(cores(), "query")


class _Embedding(NamedTuple):
    settings: Settings
    model_id: int


class _ModelSwitched(Exception):
    """`reembed` switched models after the query was embedded."""


class Searcher:
    """Thread-safe. Keep one: it holds the index's arrays and reads only what has changed since the last search."""

    def __init__(self, store: Store, settings: Settings, once: bool = False) -> None:
        """`once` says that there will be just one search, so that little is worth loading."""
        self._once = once
        self._store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._has_model = settings.embedding.provider != "none"
        self._forget({"epoch": -1, "memories": 0})

    def method(self, mode: Mode) -> Mode:
        """What a search in this mode comes to, with the model that the last one found."""
        if mode == "keyword" or self._has_model:
            return mode
        if mode == "vector":
            raise ConfigError(
                "Vector search needs the index's embedding model, and embedding.provider is `none` or names another."
                " After changing the model, run `pipelines reembed`."
            )
        return "keyword"

    def _follow_model(self) -> _Embedding | None:
        """`None` if the index has no vectors yet, or its model is out of reach."""
        with self._store.read() as tx:
            model = vectors.active_model(tx)
        if model is None or model.name == "none":
            self._has_model = model is None and self._settings.embedding.provider != "none"
            return None
        settings = recognition.reaching(self._settings, model.name, model.settings, model.probe)
        self._settings, self._has_model = settings or self._settings, settings is not None
        return _Embedding(settings, model.id) if settings else None

    def search(
        self, query: str, caller: Caller, limit: int = 10, mode: Mode = "hybrid", where: retrieval.Where | None = None
    ) -> list[Json]:
        query, where = clean(query).strip(), {clean(field): clean(value) for field, value in (where or {}).items()}
        if not 0 < len(query) <= MAX_QUERY_LENGTH:
            raise ConfigError(f"The query should have 1 to {MAX_QUERY_LENGTH:,} characters")
        if not 0 < limit <= MAX_LIMIT:
            raise ConfigError(f"limit should be 1 to {MAX_LIMIT}")
        if len(where) > MAX_FILTERS:
            raise ConfigError(f"A search takes at most {MAX_FILTERS} filters")
        while True:
            embedding = None if mode == "keyword" else self._follow_model()
            with suppress(_ModelSwitched):
                return self._search(embedding, query, caller, limit, self.method(mode), where)

    def _search(
        self, embedding: _Embedding | None, query: str, caller: Caller, limit: int, mode: Mode, where: retrieval.Where
    ) -> list[Json]:
        vector = (embedding.model_id, _start_embedding(embedding.settings, query)) if embedding else None
        with self._lock, self._store.read() as tx:
            reader = Reader(tx, caller, self._settings)
            view = self._view(tx, reader, where)
            if not view.count:
                return []
            scores, cosines = self._rank(tx, None if mode == "vector" else query, vector, view, max(limit, CANDIDATES))
            cutoff = sorted(scores.values(), reverse=True)[:limit][-1] if scores else 0
            hits = retrieval.hits(tx, reader, view.shown_through([key for key in scores if scores[key] >= cutoff]))
        ranked = sorted(hits.values(), key=lambda hit: (-scores[hit.id], hit.hash, hit.scope_id))[:limit]
        return [_result(hit, query, scores[hit.id], cosines.get(hit.id)) for hit in ranked]

    def preload(self) -> None:
        """Cache the commonest words. This may take seconds, and searches can go on meanwhile."""
        with suppress(PipelinesError):  # it is only a cache
            with self._store.read() as tx:
                stems = common_stems(tx, retrieval.positions(tx)["memories"])
            for stem in stems:
                with self._lock, self._store.read() as tx:
                    self._keywords.holding(tx, stem, self._catch_up(tx))
                time.sleep(0.001)  # lets a waiting search take the lock

    def _forget(self, positions: Mapping[str, int]) -> None:
        self._loaded_at = positions
        self._links = Links()
        self._keywords = KeywordRanker()
        self._vectors: dict[int, MatrixRanker | PostgresRanker] = {}

    def _vector_ranker(self, tx: Transaction, model_id: int, dimensions: int) -> MatrixRanker | PostgresRanker:
        """Refuses any but the index's model, which stays the same for an epoch."""
        if model_id not in self._vectors:
            if (active := vectors.active_model(tx)) is None or active.id != model_id:
                raise _ModelSwitched
            ranker = PostgresRanker if self._store.is_postgres else MatrixRanker
            self._vectors[model_id] = ranker(model_id, vectors.dimensions(tx, model_id) or dimensions, self._once)
        if self._vectors[model_id].dimensions != dimensions:
            raise ConfigError("The embedding model now gives vectors of another size. Run `pipelines reembed`.")
        return self._vectors[model_id]

    def _catch_up(self, tx: Transaction) -> int:
        """Returns the id of the last memory."""
        positions = retrieval.positions(tx)
        latest = changes.Cursor(positions["changes"], positions["stamp"])
        is_same_history = latest == self._links.cursor or changes.is_ours(tx, self._links.cursor)
        # Catching up only adds, so now and then start afresh to shed the memories that were deleted.
        has_doubled = positions["memories"] > 2 * self._loaded_at["memories"] + 10_000
        if positions["epoch"] != self._loaded_at["epoch"] or has_doubled or not is_same_history:
            self._forget(positions)
        touched = self._links.catch_up(tx, latest)
        for ranker in self._vectors.values():
            ranker.expect(touched)
        return positions["memories"]

    def _view(self, tx: Transaction, reader: Reader, where: retrieval.Where) -> View:
        last_memory = self._catch_up(tx)
        return self._links.view(tx, reader, where, last_memory)

    def _rank(
        self, tx: Transaction, words: str | None, vector: tuple[int, Future[Windows]] | None, view: View, depth: int
    ) -> tuple[dict[int, float], dict[int, float]]:
        """The candidates' scores and cosines. Each is scored both ways, or by its words alone until it has vectors."""
        candidates: list[int] = []
        if words is not None:
            bm25 = self._keywords.scores(tx, words, view)
            matches = np.flatnonzero(bm25 > 0)
            candidates = best(matches, bm25[matches], depth)
        if vector is None:
            return {key: float(bm25[key]) for key in candidates}, {}
        model_id, query = vector[0], vector[1].result()
        cosines = self._vector_ranker(tx, model_id, len(query)).cosines(tx, query, view, depth, candidates)
        if words is None:
            return cosines, cosines
        by_meaning, by_words = _scaled(cosines), _scaled({key: float(bm25[key]) for key in (*cosines, *candidates)})
        return {key: (by_meaning.get(key, score) + score) / 2 for key, score in by_words.items()}, cosines


def _start_embedding(settings: Settings, query: str) -> Future[Windows]:
    """A quick one goes on beside the keyword ranking. No other search is kept waiting for a slow one."""
    embed = embedder_for(settings).embed_query
    if settings.embedding.provider == "local" and len(query) <= SHORT_QUERY_LENGTH:
        return _embedding.submit(embed, query)
    done: Future[Windows] = Future()
    done.set_result(embed(query))
    return done


def _scaled(scores: Mapping[int, float]) -> dict[int, float]:
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {key: (score - low) / (high - low) if high > low else float(score > 0) for key, score in scores.items()}


def _result(hit: retrieval.Hit, query: str, score: float, cosine: float | None) -> Json:
    return {
        "id": memories.public_id(hit.scope_id, hit.hash),
        "content": hit.content,
        "score": round(score, 6),
        "similarity": None if cosine is None else round(cosine, 4),
        "document_id": hit.key,
        "title": hit.title,
        "source_url": hit.source_url,
        "metadata": catalog.merged_metadata(hit.metadata, hit.fields),
        "pipeline_key": hit.pipeline_key,
        "source_record_id": hit.source_record_id,
        "chunk_index": hit.chunk_index,
        "page": _page(hit.content, from_json(hit.pages), query) if hit.pages else None,
    }


def _page(content: str, pages: list[list[int]], query: str) -> int:
    """Of the pages that a chunk spans, the one with most of the query's words, or else most of the chunk."""
    words, ends = significant_words(query), [start for _, start in pages[1:]] + [len(content)]
    parts = {page: indexed_form(content[start:end]).lower() for (page, start), end in zip(pages, ends, strict=True)}
    return max(parts, key=lambda page: (sum(word in parts[page] for word in words), len(parts[page])))
