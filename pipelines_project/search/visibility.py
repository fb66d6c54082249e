"""Which memories a reader may see, decided before anything is ranked."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipelines_project.store import Transaction, retrieval
from pipelines_project.store.access import Reader

Ids = NDArray[np.int64]
MEMORY, LENGTH, DOCUMENT, SCOPE, ACL, PUBLISHED_ACL, HIDDEN = range(7)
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
    """Every link between a document and a memory, with what guards it, in arrays that catch up from the store."""

    def __init__(self) -> None:
        self._table: Ids = np.empty((7, 0), np.int64)
        self._revision = 0
        self._views: dict[Hashable, View] = {}

    def catch_up(self, tx: Transaction, revision: int) -> None:
        if revision == self._revision:
            return
        kept, self._views = self._table, {}
        if self._revision:
            kept = kept[:, ~np.isin(kept[DOCUMENT], retrieval.changed_documents(tx, self._revision))]
        fresh = [np.array(rows, np.int64).T for rows in retrieval.changed_links(tx, self._revision)]
        self._table, self._revision = np.ascontiguousarray(np.hstack([kept, *fresh])), revision

    def view(self, tx: Transaction, reader: Reader, where: retrieval.Where, last_memory: int) -> View:
        """The latest ones are kept until any document changes. A reader's groups are read afresh for each search."""
        if reader.max_acl_age is not None:  # time alone changes this one
            return self._new_view(tx, reader, where, last_memory)
        caller = reader.caller
        key = (caller.scope, caller.admin, frozenset(reader.principals), frozenset(where.items()), last_memory)
        view = self._views.pop(key) if key in self._views else self._new_view(tx, reader, where, last_memory)
        self._views[key] = view
        if len(self._views) > min(MAX_VIEWS, MAX_VIEWED_MEMORIES // (last_memory + 1) + 1):
            del self._views[next(iter(self._views))]
        return view

    def _new_view(self, tx: Transaction, reader: Reader, where: retrieval.Where, last_memory: int) -> View:
        """Mirrors `Reader.may_read`, which has the last word on every result."""
        table = self._table
        allowed = table[HIDDEN] == 0
        if where or reader.max_acl_age is not None:
            allowed &= np.isin(table[DOCUMENT], retrieval.documents_matching(tx, reader, where))
        else:
            if reader.caller.scope is not None:
                allowed &= table[SCOPE] == reader.caller.scope.id
            if not reader.caller.admin:
                granted = np.array(retrieval.granted_acls(tx, reader), np.int64)
                allowed &= np.isin(table[ACL], granted) & np.isin(table[PUBLISHED_ACL], granted)
        memories = table[MEMORY][allowed]
        lengths = np.zeros(last_memory + 1, np.float32)
        lengths[memories] = table[LENGTH][allowed]
        visible = lengths > 0
        return View(lengths, visible, int(np.count_nonzero(visible)), memories, table[DOCUMENT][allowed])
