"""Hybrid search: filter, rank by keywords and by vectors, and fuse the scores."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from pipelines_project.config import Settings
from pipelines_project.model import filters
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import ConfigError, PipelinesError, RecordError, UnavailableError, describe
from pipelines_project.model.text import Json, clean
from pipelines_project.search import results
from pipelines_project.search.keyword import Keywords
from pipelines_project.search.links import Links
from pipelines_project.search.narrowing import Narrowing
from pipelines_project.search.postings import Postings, common_stems
from pipelines_project.search.query import Query
from pipelines_project.search.query_vectors import NoModel, QueryVector, QueryVectors
from pipelines_project.search.ranking import Meaning, Ranked, ranked
from pipelines_project.search.vector import MatrixRanker, PostgresRanker
from pipelines_project.search.visibility import View
from pipelines_project.store import Store, Transaction, changes, retrieval, vectors
from pipelines_project.store.access import Reader

Mode = Literal["hybrid", "vector", "keyword"]

MAX_LIMIT = 500
MAX_QUERY_LENGTH = 10_000
MAX_OFFSET = 10_000
MAX_CONTEXT = 10


class _Request(NamedTuple):
    query: Query
    caller: Caller
    narrowing: Narrowing
    page: range
    context: int
    per_document: int | None


class Found(NamedTuple):
    results: list[Json]
    method: Mode
    """How they were ranked. A hybrid search without a vector for its query is a keyword search."""
    shortfall: str | None = None
    """Why, for the operator: it may name the provider."""


class _ModelSwitched(Exception):
    """`reembed` switched models after the query was embedded."""


class Searcher:
    """Thread-safe. Keep one: it holds the index's arrays and reads only what has changed since the last search."""

    def __init__(self, store: Store, settings: Settings, once: bool = False) -> None:
        """`once` says that there will be just one search, so that little is worth loading."""
        self._once = once
        self._store = store
        self._settings = settings
        self._open_paths = settings.showing_paths
        self._lock = threading.Lock()
        self._query_vectors = QueryVectors(store, settings, logs=not once)
        self._forget({"epoch": -1, "memories": 0})

    def search(self, query: str, caller: Caller, *arguments: Any, **options: Any) -> list[Json]:
        """Just the results of `find`."""
        return self.find(query, caller, *arguments, **options).results

    def find(
        self,
        query: str,
        caller: Caller,
        limit: int = 10,
        mode: Mode = "hybrid",
        where: filters.Where | None = None,
        *,
        under: str | None = None,
        offset: int = 0,
        context: int = 0,
        per_document: int | None = None,
    ) -> Found:
        if not 0 < len(query := clean(query).strip()) <= MAX_QUERY_LENGTH:
            raise ConfigError(f"The query should have 1 to {MAX_QUERY_LENGTH:,} characters")
        for name, given, least, most in (
            ("limit", limit, 1, MAX_LIMIT),
            ("offset", offset, 0, MAX_OFFSET),
            ("context", context, 0, MAX_CONTEXT),
            ("per_document", 1 if per_document is None else per_document, 1, MAX_LIMIT),
        ):
            if not least <= given <= most:
                raise ConfigError(f"{name} should be {least} to {most:,}")
        narrowing = Narrowing(filters.parse(where or {}), under and clean(under), self._open_paths)
        request = _Request(Query(query), caller, narrowing, range(offset, offset + limit), context, per_document)
        while True:
            try:
                vector = None if mode == "keyword" else self._query_vectors.start(query)
            except (NoModel, UnavailableError, RecordError) as error:
                if mode == "vector":
                    raise
                return Found(self._search(request, "keyword", None), "keyword", describe(error))
            with suppress(_ModelSwitched):
                return Found(self._search(request, mode, vector), mode)

    def _search(self, request: _Request, mode: Mode, vector: QueryVector | None) -> list[Json]:
        with self._lock, self._store.read() as tx:
            reader, last_memory = Reader(tx, request.caller, self._settings), self._catch_up(tx)
            if not (view := self._links.view(tx, reader, request.narrowing, last_memory)).count:
                return []
            page = self._page(tx, request, view, mode, vector)
            gates = self._links.gates_of(document for _, document, _ in page)
            hits = retrieval.hits(tx, reader, dict(zip(page, gates, strict=True)))
            around = retrieval.neighbours(tx, hits, request.context) if request.context else []
        found = []
        for hit in hits:
            may_see_folders = request.caller.admin or hit.pipeline_key in self._open_paths
            ranking = page[hit.id, hit.document_id, hit.chunk_index]
            found.append(results.result(hit, ranking, request.query, may_see_folders))
        for each, chunks in zip(found, around, strict=False):
            each["context"] = results.joined(chunks, self._settings.documents.chunk_overlap)
        return found

    def _page(
        self, tx: Transaction, request: _Request, view: View, mode: Mode, vector: QueryVector | None
    ) -> dict[tuple[int, int, int], Ranked]:
        keywords, words = Keywords(tx, self._postings, request.query, view), None
        if mode != "vector" or request.query.phrases:
            words = keywords.scores(partial(self._links.without_folders, tx, request.narrowing, request.caller.admin))
            if holders := keywords.phrase_holders(words):
                words, view = words[view.links_of(holders)], view.only(holders)
        meaning = None
        if vector:
            embedded, legibility = vector.reading.result()
            ranker = self._vector_ranker(tx, vector.model_id, len(embedded))
            # A model that lacks half of the query's tokens only adds noise.
            meaning = Meaning(partial(ranker.nearest, tx, embedded, view), weight=max(0, 2 * legibility - 1))
        order = ranked(view, None if mode == "vector" else words, meaning, request.per_document)
        return {view.locate(each.link): each for each in islice(order, request.page.start, request.page.stop)}

    def preload(self) -> None:
        """Cache the commonest words. This may take seconds, and searches can go on meanwhile."""
        with suppress(PipelinesError):  # it is only a cache
            with self._store.read() as tx:
                stems = common_stems(tx, retrieval.positions(tx)["memories"])
            for stem in stems:
                with self._lock, self._store.read() as tx:
                    self._catch_up(tx)
                    self._postings.of(tx, [stem])
                time.sleep(0.001)  # lets a waiting search take the lock

    def _forget(self, positions: Mapping[str, int]) -> None:
        self._loaded_at = positions
        self._links = Links()
        self._postings = Postings()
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
        if latest != self._links.cursor:
            try:
                arrivals = self._links.catch_up(tx, latest, positions["memories"])
                self._postings.catch_up(tx, arrivals.new)
            except BaseException:  # they may be out of step
                self._forget(positions)
                raise
            for ranker in self._vectors.values():
                ranker.expect(arrivals.touched)
        return positions["memories"]
