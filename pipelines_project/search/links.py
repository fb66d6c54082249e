"""Every searched link from a document to a memory, with what guards it, in arrays that follow the change log."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines_project.search.narrowing import Narrowing, Narrowings
from pipelines_project.search.recent import Recent
from pipelines_project.search.visibility import Ids, View
from pipelines_project.store import Transaction, changes, retrieval
from pipelines_project.store.access import Condition, Reader
from pipelines_project.store.places import FIRST_CHUNK, SLOTS

MAX_VIEWS, MAX_VIEWED_MEMORIES = 64, 2_000_000
MAX_READERS, MAX_VERDICTS = 5000, 50_000_000
_FEW_GATES = 20


class _Table(NamedTuple):
    """By link, in the order of the keys."""

    keys: Ids
    memories: Ids
    lengths: NDArray[np.float32]
    gates: Ids

    @classmethod
    def of(cls, combine: Callable[..., Any], *tables: Any) -> _Table:
        """`combine` is given each column of all the tables."""
        return cls(*map(combine, *tables, strict=True))

    @classmethod
    def joined(cls, *tables: _Table) -> _Table:
        return cls.of(lambda *parts: np.concatenate(parts), *tables)


class Arrivals(NamedTuple):
    touched: Ids
    """The memories of the documents that changed."""
    new: Ids
    """Those of them that no searched document had before."""


class Links:
    """A gate is a scope with a guard. Whether some principals pass one never changes, so each is asked only once."""

    def __init__(self) -> None:
        self.cursor = changes.Cursor()
        self._gates: dict[tuple[int, int], int] = {}
        self._facets: Ids = np.empty((2, 0), np.int64)
        """By gate: its scope, and its guard."""
        self._table = self._table_of([])
        self._was_linked = np.zeros(0, np.bool_)
        self._verdicts = Recent[NDArray[np.bool_]]()
        self._narrowings = Narrowings()
        self._views = Recent[View]()

    def catch_up(self, tx: Transaction, latest: changes.Cursor, last_memory: int) -> Arrivals:
        changed = changes.documents_after(tx, self.cursor.position) if self.cursor.position else None
        parts = [self._table_of(rows) for rows in retrieval.searched_links(tx, changed)] or [self._table_of([])]
        fresh = _Table.joined(*parts)
        order = np.argsort(fresh.keys, kind="stable")
        self._table = _spliced(self._table, changed or (), _Table.of(lambda column: column[order], fresh))
        self._was_linked = np.pad(self._was_linked, (0, last_memory + 1 - len(self._was_linked)))
        new = np.unique(fresh.memories[~self._was_linked[fresh.memories]])
        self._was_linked[new] = True
        self.cursor, self._views = latest, Recent()
        return Arrivals(fresh.memories, new)

    def _table_of(self, rows: list[Any]) -> _Table:
        memories, lengths, indexes, documents, *facets = np.array(rows, np.int64).reshape(-1, 6).T
        known = len(self._gates)
        gates = np.array([self._gates.setdefault(row[4:], len(self._gates)) for row in rows], np.int64)
        if len(self._gates) > known:
            self._facets = np.pad(self._facets, [(0, 0), (0, len(self._gates) - known)])
            self._facets[:, gates] = facets
        return _Table(documents * SLOTS + indexes + FIRST_CHUNK, memories.copy(), lengths.astype(np.float32), gates)

    def view(self, tx: Transaction, reader: Reader, narrowing: Narrowing, last_memory: int) -> View:
        """The latest ones are kept until any document changes, and serve all who pass the same gates."""
        passes, singled_out = self._passes(tx, reader), reader.singled_out
        key: Hashable = (np.packbits(passes).tobytes(), narrowing, reader.caller.admin, last_memory)
        if not singled_out and (view := self._views.get(key)):
            return view
        table, allowed = self._table, passes.take(self._table.gates)
        chosen = self._narrowings.documents(tx, narrowing, reader.caller.admin, self.cursor.position)
        for ids, is_among in [*((_listed(tx, each), each.is_among) for each in singled_out), *chosen]:
            allowed &= np.isin(table.keys // SLOTS, ids, invert=not is_among)
        links = slice(None) if allowed.all() else np.flatnonzero(allowed)
        lengths = np.zeros(last_memory + 1, np.float32)
        lengths[memories := table.memories[links]] = table.lengths[links]
        view = View(lengths, memories, table.keys[links])
        if not singled_out:
            self._views.put(key, view, min(MAX_VIEWS, MAX_VIEWED_MEMORIES // (last_memory + 1) + 1))
        return view

    def without_folders(self, tx: Transaction, narrowing: Narrowing, is_admin: bool) -> Ids:
        return self._narrowings.without_folders(tx, narrowing, is_admin, self.cursor.position)

    def gates_of(self, documents: Iterable[int]) -> list[tuple[int, int]]:
        gates = self._table.gates[np.searchsorted(self._table.keys, np.fromiter(documents, np.int64) * SLOTS)]
        return list(zip(*self._facets[:, gates].tolist(), strict=True))

    def _passes(self, tx: Transaction, reader: Reader) -> NDArray[np.bool_]:
        """By gate."""
        key = (reader.caller.scope, reader.caller.admin, reader.principals)
        known = self._verdicts.get(key)
        if known is None or len(known) < len(self._gates):
            scopes, guards = self._facets[:, 0 if known is None else len(known) :]
            passes = np.ones(len(guards), np.bool_)
            for each in reader.conditions_among(guards.tolist() if len(guards) <= _FEW_GATES else None):
                if each.facet in ("scope", "guard"):
                    passes &= np.isin(scopes if each.facet == "scope" else guards, _listed(tx, each))
            known = passes if known is None else np.concatenate([known, passes])
            self._verdicts.put(key, known, min(MAX_READERS, MAX_VERDICTS // (len(known) + 200 * len(key[2]) + 1) + 1))
        return known


def _listed(tx: Transaction, condition: Condition) -> Ids:
    values = condition.values
    return np.asarray(values if isinstance(values, list) else tx.scalars(values), np.int64)


def _spliced(table: _Table, documents: Iterable[int], fresh: _Table) -> _Table:
    """With these documents' links replaced. Views share the old arrays, so those aren't changed."""
    first_keys = np.fromiter(documents, np.int64) * SLOTS
    starts, ends = np.searchsorted(table.keys, [first_keys, first_keys + SLOTS])
    if (sizes := ends - starts).any():
        stale = np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)
        table = _Table.of(lambda column: np.delete(column, stale), table)
    places = np.searchsorted(table.keys, fresh.keys)
    if (places == len(table.keys)).all():
        return _Table.joined(table, fresh)
    return _Table.of(lambda old, new: np.insert(old, places, new), table, fresh)
