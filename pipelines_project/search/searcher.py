"""Hybrid search: filter, rank by keywords and by vectors, and fuse the scores."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from pipelines_project.config import Settings
from pipelines_project.embedding import embedder_for, following_index
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import ConfigError, PipelinesError
from pipelines_project.model.text import Json, clean, from_json
from pipelines_project.model.vectors import Windows
from pipelines_project.runtime.machine import cores
from pipelines_project.search.keyword import KeywordRanker, common_stems, significant_words
from pipelines_project.search.vector import MatrixRanker, PostgresRanker, best
from pipelines_project.search.visibility import Links, View
from pipelines_project.store import Store, Transaction, catalog, memories, retrieval, vectors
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


class Searcher:
    """Thread-safe. Keep one: it holds the index's arrays and reads only what has changed since the last search."""

    def __init__(self, store: Store, settings: Settings, once: bool = False) -> None:
        """`once` says that there will be just one search, so that little is worth loading."""
        self._once = once
        self._store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._forget({"epoch": -1, "memories": 0})

    def method(self, mode: Mode) -> Mode:
        """What a search in this mode comes to, with the model that the last one found."""
        if mode == "keyword" or self._settings.embedding.provider != "none":
            return mode
        if mode == "vector":
            raise ConfigError(
                "Vector search needs an embedding model, and embedding.provider is `none` or `reembed` hasn't finished"
            )
        return "keyword"

    def _follow_model(self) -> Settings:
        with self._store.read() as tx:
            if model := vectors.model_in_use(tx):
                self._settings = following_index(self._settings, model.name, model.settings)
        return self._settings

    def search(
        self, query: str, caller: Caller, limit: int = 10, mode: Mode = "hybrid", where: retrieval.Where | None = None
    ) -> list[Json]:
        settings = self._settings if mode == "keyword" else self._follow_model()
        query, mode = clean(query).strip(), self.method(mode)
        where = {clean(field): clean(value) for field, value in (where or {}).items()}
        if not 0 < len(query) <= MAX_QUERY_LENGTH:
            raise ConfigError(f"The query should have 1 to {MAX_QUERY_LENGTH:,} characters")
        if not 0 < limit <= MAX_LIMIT:
            raise ConfigError(f"limit should be 1 to {MAX_LIMIT}")
        if len(where) > MAX_FILTERS:
            raise ConfigError(f"A search takes at most {MAX_FILTERS} filters")
        try:
            return self._search(settings, query, caller, limit, mode, where)
        except ConfigError:  # `reembed` may have switched models since the query was embedded
            if self._follow_model().embedding == settings.embedding:
                raise
        return self.search(query, caller, limit, mode, where)

    def _search(
        self, settings: Settings, query: str, caller: Caller, limit: int, mode: Mode, where: retrieval.Where
    ) -> list[Json]:
        has_vector = mode != "keyword" and settings.embedding.provider != "none"
        vector = _start_embedding(settings, query) if has_vector else None
        with self._lock, self._store.read() as tx:
            reader = Reader(tx, caller, self._settings.access)
            view = self._view(tx, reader, where)
            if not view.count:
                return []
            words = query if mode != "vector" or vector is None else None
            scores, cosines = self._rank(tx, words, vector, settings.embedding.identity, view, max(limit, CANDIDATES))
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
                    self._keywords.holding(tx, stem, retrieval.positions(tx)["memories"])
                time.sleep(0.001)  # lets a waiting search take the lock

    def _forget(self, positions: Mapping[str, int]) -> None:
        self._loaded_at = positions
        self._links = Links()
        self._keywords = KeywordRanker()
        self._vectors: dict[tuple[str, int], MatrixRanker | PostgresRanker] = {}

    def _vector_ranker(self, tx: Transaction, model: str, dimensions: int) -> MatrixRanker | PostgresRanker:
        """Refuses any but the index's model, which stays the same for an epoch."""
        if (model, dimensions) not in self._vectors:
            model_id = vectors.check_model(tx, model) or 0
            vectors.check_dimensions(tx, model_id, [dimensions])
            ranker = PostgresRanker if self._store.is_postgres else MatrixRanker
            self._vectors[model, dimensions] = ranker(model_id, dimensions, self._once)
        return self._vectors[model, dimensions]

    def _view(self, tx: Transaction, reader: Reader, where: retrieval.Where) -> View:
        positions = retrieval.positions(tx)
        # Catching up only adds, so now and then start afresh to shed the memories that were deleted.
        has_doubled = positions["memories"] > 2 * self._loaded_at["memories"] + 10_000
        if positions["epoch"] != self._loaded_at["epoch"] or has_doubled:
            self._forget(positions)
        self._links.catch_up(tx, positions["revision"])
        return self._links.view(tx, reader, where, positions["memories"])

    def _rank(
        self, tx: Transaction, words: str | None, vector: Future[Windows] | None, model: str, view: View, depth: int
    ) -> tuple[dict[int, float], dict[int, float]]:
        """The candidates' scores and cosines. Every candidate is scored both ways."""
        candidates: list[int] = []
        if words is not None:
            bm25 = self._keywords.scores(tx, words, view)
            matches = np.flatnonzero(bm25 > 0)
            candidates = best(matches, bm25[matches], depth)
        if vector is None:
            return {key: float(bm25[key]) for key in candidates}, {}
        query = vector.result()
        cosines = self._vector_ranker(tx, model, len(query)).cosines(tx, query, view, depth, candidates)
        if words is None:
            return cosines, cosines
        by_meaning, by_words = _scaled(cosines), _scaled({key: float(bm25[key]) for key in cosines})
        return {key: (by_meaning[key] + by_words[key]) / 2 for key in cosines}, cosines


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


def _result(hit: Any, query: str, score: float, cosine: float | None) -> Json:
    return {
        "id": memories.public_id(hit.scope_id, hit.hash),
        "content": hit.content,
        "score": round(score, 6),
        "similarity": None if cosine is None else round(cosine, 4),
        "document_id": hit.key,
        "title": hit.title,
        "source_url": hit.source_url,
        "metadata": catalog.metadata_of(hit),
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
