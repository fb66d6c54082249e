"""Nearest memories by their best window: a scan in memory, or pgvector."""

import numpy as np
from numpy.typing import NDArray

from pipelines_project.model.vectors import Windows
from pipelines_project.search.matrix import Matrix, Signs
from pipelines_project.search.neighbours import Neighbours
from pipelines_project.search.visibility import Ids, View
from pipelines_project.store import Transaction, pgvector, vectors

SHORTLIST_FROM_WINDOWS = 50_000
"""In sight. Fewer are scanned exactly, as are vectors so short that their signs say little."""
SHORTLIST_FROM_DIMENSIONS = 256
SHORTLIST_SHARE = 0.01
SHORTLIST_PER_RESULT = 60
EXACT_UP_TO = 2000
"""On Postgres, a reader who sees no more memories than this gets an exact scan."""


def best(ids: Ids, scores: NDArray[np.float64], limit: int) -> list[int]:
    """The ids with the highest scores. Among equal ones the lowest win."""
    if len(ids) > limit:
        kept = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
        ids, scores = ids[kept], scores[kept]
    return list(ids[np.lexsort((ids, -scores))[:limit]].tolist())


class MatrixRanker:
    """Keeps every window in memory, and catches up from the store."""

    def __init__(self, model_id: int, dimensions: int, once: bool) -> None:
        self._model_id, self.dimensions = model_id, dimensions
        self._matrix = Matrix(dimensions)
        self._due: Ids | None = None
        """The memories whose vectors may have arrived. `None` until the first load."""
        self._is_exact = once or dimensions < SHORTLIST_FROM_DIMENSIONS
        self._signs: Signs | None = None

    @property
    def windows(self) -> int:
        """How many are loaded."""
        return len(self._matrix.owners)

    def expect(self, memory_ids: Ids) -> None:
        if self._due is not None and len(memory_ids):
            self._due = np.union1d(self._due, self._matrix.lacking(memory_ids))

    def nearest(self, tx: Transaction, query: Windows, view: View, limit: int, also: list[int]) -> Neighbours:
        """So many of the memories in sight, and those in `also`."""
        self._catch_up(tx)
        ids, cosines = self._matrix.cosines(query, self._shortlist(query, view, limit))
        # With all that tie for the last place, since a memory's id mustn't decide.
        nearest = (ids[cosines >= np.partition(cosines, -limit)[-limit]] if len(ids) > limit else ids).tolist()
        return Neighbours(self._matrix, query, also + nearest)

    def _shortlist(self, query: Windows, view: View, limit: int) -> Ids:
        total = self._matrix.windows_of(view.visible)
        wanted = max(int(total * SHORTLIST_SHARE), limit * SHORTLIST_PER_RESULT)
        if not self._is_exact and total > max(SHORTLIST_FROM_WINDOWS, wanted):
            self._signs = self._signs or Signs(self._matrix)
            rows = self._signs.nearest(query, view.visible, wanted)
            if np.count_nonzero(np.diff(self._matrix.owners[rows])) >= limit:  # a few long chunks may own them all
                return rows
        return self._matrix.rows_of(np.flatnonzero(view.visible))

    def _catch_up(self, tx: Transaction) -> None:
        if self._due is None:
            self._matrix = Matrix(self.dimensions)  # an earlier load may have broken off
            for rows in vectors.of_all_memories(tx, self._model_id):
                self._matrix.add(rows)
        elif len(self._due) and (rows := vectors.of_memories(tx, self._model_id, self._due.tolist())):
            self._matrix.add(rows)
        self._due = np.empty(0, np.int64)


class PostgresRanker:
    """The matrix is several times quicker and misses less, so pgvector serves only where loading it wouldn't pay: for
    a single search, and once there are enough vectors to have an HNSW index."""

    def __init__(self, model_id: int, dimensions: int, once: bool) -> None:
        self._model_id, self.dimensions = model_id, dimensions
        self._in_memory = None if once else MatrixRanker(model_id, dimensions, once)

    def expect(self, memory_ids: Ids) -> None:
        if self._in_memory:
            self._in_memory.expect(memory_ids)

    def nearest(self, tx: Transaction, query: Windows, view: View, limit: int, also: list[int]) -> Neighbours:
        is_too_small = self._in_memory and 0 < self._in_memory.windows <= pgvector.INDEX_FROM_WINDOWS
        if self._in_memory and (is_too_small or not pgvector.has_index(tx, self._model_id)):
            return self._in_memory.nearest(tx, query, view, limit, also)
        self._in_memory = None
        ids, matrix = also + _nearest(tx, self._model_id, query, view, limit), Matrix(len(query))
        if rows := vectors.of_memories(tx, self._model_id, ids):
            matrix.add(rows)
        return Neighbours(matrix, query, ids)


def _nearest(tx: Transaction, model_id: int, query: Windows, view: View, limit: int) -> list[int]:
    # The index knows nothing of access, so ask it for enough to outlast the filter; if that fails, scan.
    windows = int(limit * 20 * len(view.visible) / view.count)
    if view.count > EXACT_UP_TO and windows < view.count:
        found = [number for number in pgvector.nearest(tx, model_id, query, windows) if view.visible[number]]
        if len(found) >= limit:
            return found[:limit]
    return pgvector.nearest_among(tx, model_id, query, np.flatnonzero(view.visible).tolist(), limit)
