"""Which memories a reader may see, decided before anything is ranked."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipelines_project.store import Transaction, changes, retrieval
from pipelines_project.store.access import FACETS, Reader

Ids = NDArray[np.int64]
MEMORY, LENGTH = 0, 1
ROWS = {facet: row for row, facet in enumerate(FACETS, 2)}
DOCUMENT = ROWS["document"]
MAX_VIEWS, MAX_VIEWED_MEMORIES = 64, 2_000_000


@dataclass(eq=False)
class View:
    """The index as one reader sees it."""

    lengths: NDArray[np.float32]
    """By memory id: its length, or zero if it is out of sight."""
    visible: NDArray[np.bool_]
    count: int
    _memories: Ids
    _documents: Ids

    @cached_property
    def relative_lengths(self) -> NDArray[np.float64]:
        """By memory id: its length over the average in sight, or infinity if it is out of sight."""
        average = self.lengths.sum(dtype=np.float64) / self.count
        return np.where(self.visible, self.lengths / average, np.inf)

    def shown_through(self, memory_ids: Collection[int]) -> set[tuple[int, int]]:
        """Each memory with the oldest visible document that holds it."""
        wanted = np.zeros(len(self.visible), np.bool_)
        wanted[list(memory_ids)] = True
        rows = np.flatnonzero(wanted[self._memories])
        pairs = sorted(zip(self._memories[rows].tolist(), self._documents[rows].tolist(), strict=True), reverse=True)
        return set(dict(pairs).items())


class Links:
    """Every searched link from a document to a memory, with what guards it, in arrays that follow the change log."""

    def __init__(self) -> None:
        self._table: Ids = np.empty((2 + len(ROWS), 0), np.int64)
        self.cursor = changes.Cursor()
        self._views: dict[Hashable, View] = {}

    def catch_up(self, tx: Transaction, latest: changes.Cursor) -> Ids:
        """Returns the memories of the documents that changed."""
        if latest == self.cursor:
            return np.empty(0, np.int64)
        changed = changes.documents_after(tx, self.cursor.position) if self.cursor.position else None
        kept = self._table[:, ~np.isin(self._table[DOCUMENT], list(changed))] if changed else self._table
        fresh = [np.array(rows, np.int64).T for rows in retrieval.searched_links(tx, changed)]
        self._table, self.cursor, self._views = np.ascontiguousarray(np.hstack([kept, *fresh])), latest, {}
        return self._table[MEMORY, kept.shape[1] :]

    def view(self, tx: Transaction, reader: Reader, where: retrieval.Where, last_memory: int) -> View:
        """The latest ones are kept until any document changes. A reader's groups are read afresh for each search."""
        if reader.depends_on_time:
            return self._new_view(tx, reader, where, last_memory)
        caller = reader.caller
        key = (caller.scope, caller.admin, frozenset(reader.principals), frozenset(where.items()), last_memory)
        view = self._views.pop(key) if key in self._views else self._new_view(tx, reader, where, last_memory)
        self._views[key] = view
        if len(self._views) > min(MAX_VIEWS, MAX_VIEWED_MEMORIES // (last_memory + 1) + 1):
            del self._views[next(iter(self._views))]
        return view

    def _new_view(self, tx: Transaction, reader: Reader, where: retrieval.Where, last_memory: int) -> View:
        table = self._table
        allowed = np.ones(table.shape[1], np.bool_)
        for facet, values, is_among in reader.conditions:
            listed = np.array(values if isinstance(values, list) else tx.scalars(values), np.int64)
            allowed &= np.isin(table[ROWS[facet]], listed, invert=not is_among)
        if where:
            allowed &= np.isin(table[DOCUMENT], retrieval.documents_matching(tx, reader, where))
        memories = table[MEMORY][allowed]
        lengths = np.zeros(last_memory + 1, np.float32)
        lengths[memories] = table[LENGTH][allowed]
        visible = lengths > 0
        return View(lengths, visible, int(np.count_nonzero(visible)), memories, table[DOCUMENT][allowed])
