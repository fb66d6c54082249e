"""Which chunks a reader may see, decided before anything is ranked."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines_project.search.narrowing import Narrowing
from pipelines_project.store import Transaction, changes, retrieval
from pipelines_project.store.access import FACETS, Reader
from pipelines_project.store.places import FIRST_CHUNK, SLOTS

Ids = NDArray[np.int64]
MEMORY, LENGTH, INDEX = range(3)
ROWS = {facet: row for row, facet in enumerate(FACETS, 3)}
DOCUMENT = ROWS["document"]
MAX_VIEWS, MAX_VIEWED_MEMORIES = 64, 2_000_000


@dataclass(eq=False)
class View:
    """The index as one reader sees it. Its links are in the order of the documents, and of the chunks in each.

    That order breaks ties. A memory's id can't, as it tells when a document out of sight first held the text.
    """

    lengths: NDArray[np.float32]
    """By memory id: its length, or zero if it is out of sight."""
    memories: Ids
    """By link."""
    keys: Ids
    """By link: its key in the index of places."""
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def visible(self) -> NDArray[np.bool_]:
        return self.lengths > 0

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.visible))

    @cached_property
    def relative_lengths(self) -> NDArray[np.float64]:
        """By memory id: its length over the average in sight, or infinity if it is out of sight."""
        average = self.lengths.sum(dtype=np.float64) / self.count
        return np.where(self.visible, self.lengths / average, np.inf)

    @cached_property
    def documents(self) -> tuple[Ids, Ids]:
        """Their ids, and how many links each has."""
        starts = np.flatnonzero(np.diff(self.keys // SLOTS, prepend=0))
        return self.keys[starts] // SLOTS, np.diff(starts, append=len(self.keys))

    def links_of(self, memory_ids: list[int]) -> Ids:
        wanted = np.zeros(len(self.lengths), np.bool_)
        wanted[memory_ids] = True
        return np.flatnonzero(wanted[self.memories])

    def only(self, memory_ids: list[int]) -> "View":
        links, lengths = self.links_of(memory_ids), np.zeros_like(self.lengths)
        lengths[memory_ids] = self.lengths[memory_ids]
        return View(lengths, self.memories[links], self.keys[links])

    def locate(self, link: int) -> tuple[int, int, int]:
        """Its memory, its document and its chunk's index."""
        document, slot = divmod(int(self.keys[link]), SLOTS)
        return int(self.memories[link]), document, slot - FIRST_CHUNK


class Links:
    """Every searched link from a document to a memory, with what guards it, in arrays that follow the change log."""

    def __init__(self) -> None:
        self._table: Ids = np.empty((3 + len(ROWS), 0), np.int64)
        self.cursor = changes.Cursor()
        self._views: dict[Hashable, View] = {}

    def catch_up(self, tx: Transaction, latest: changes.Cursor) -> Ids:
        """Returns the memories of the documents that changed."""
        if latest == self.cursor:
            return np.empty(0, np.int64)
        changed = changes.documents_after(tx, self.cursor.position) if self.cursor.position else None
        kept = self._table[:, ~np.isin(self._table[DOCUMENT], list(changed))] if changed else self._table
        table = np.hstack([kept, *(np.array(rows, np.int64).T for rows in retrieval.searched_links(tx, changed))])
        fresh, keys = table[MEMORY, kept.shape[1] :].copy(), _keys(table)
        if (keys[1:] < keys[:-1]).any():
            table = table[:, np.argsort(keys, kind="stable")]
        self._table, self.cursor, self._views = np.ascontiguousarray(table), latest, {}
        return fresh

    def view(self, tx: Transaction, reader: Reader, narrowing: Narrowing, last_memory: int) -> View:
        """The latest ones are kept until any document changes. A reader's groups are read afresh for each search."""
        if reader.is_singled_out:
            return self._new_view(tx, reader, narrowing, last_memory)
        caller = reader.caller
        key = (caller.scope, caller.admin, reader.principals, narrowing, last_memory)
        view = self._views.pop(key) if key in self._views else self._new_view(tx, reader, narrowing, last_memory)
        self._views[key] = view
        if len(self._views) > min(MAX_VIEWS, MAX_VIEWED_MEMORIES // (last_memory + 1) + 1):
            del self._views[next(iter(self._views))]
        return view

    def _new_view(self, tx: Transaction, reader: Reader, narrowing: Narrowing, last_memory: int) -> View:
        table = self._table
        allowed = np.ones(table.shape[1], np.bool_)
        for facet, values, is_among in [*reader.conditions, *narrowing.conditions(tx, reader)]:
            listed = np.array(values if isinstance(values, list) else tx.scalars(values), np.int64)
            allowed &= np.isin(table[ROWS[facet]], listed, invert=not is_among)
        memories = table[MEMORY][allowed]
        lengths = np.zeros(last_memory + 1, np.float32)
        lengths[memories] = table[LENGTH][allowed]
        return View(lengths, memories, _keys(table)[allowed])


def _keys(table: Ids) -> Ids:
    keys: Ids = table[DOCUMENT] * SLOTS + table[INDEX] + FIRST_CHUNK
    return keys
