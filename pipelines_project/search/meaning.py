"""One search's look at the vectors."""

from concurrent.futures import Future, wait
from typing import Self

from pipelines_project.model.errors import ConfigError
from pipelines_project.model.vectors import Windows
from pipelines_project.search.neighbours import Neighbours
from pipelines_project.search.query_vectors import Reading
from pipelines_project.search.vector import MatrixRanker, PostgresRanker
from pipelines_project.search.visibility import View
from pipelines_project.store import Transaction

CANDIDATES = 50
"""From each ranking, at first."""


class Meaning:
    """During its `with` block, another thread looks for the first candidates."""

    def __init__(
        self, tx: Transaction, ranker: MatrixRanker | PostgresRanker, reading: Future[Reading], view: View
    ) -> None:
        self._tx, self._ranker, self._reading, self._view = tx, ranker, reading, view

    def __enter__(self) -> Self:
        self._first = self._look_for(CANDIDATES)
        return self

    def __exit__(self, *_: object) -> None:
        wait([self._latest])  # it reads arrays that the next search may resize

    @property
    def weight(self) -> float:
        """What a cosine of 1 is worth, where having each of the query's words is worth about 1."""
        return max(0, 2 * self._reading.result().legibility - 1)  # lacking half of the tokens, a model only adds noise

    def nearest(self, count: int, also: list[int]) -> Neighbours:
        """So many of the nearest memories, and these others."""
        found = (self._first if count == CANDIDATES else self._look_for(count)).result()
        return self._ranker.neighbours(self._tx, self._vector(), also + found)

    def _look_for(self, count: int) -> Future[list[int]]:
        self._latest = self._ranker.nearest(self._tx, self._vector, self._view, count)
        return self._latest

    def _vector(self) -> Windows:
        if len(vector := self._reading.result().vector) != self._ranker.dimensions:
            raise ConfigError("The embedding model now gives vectors of another size. Run `pipelines reembed`.")
        return vector
