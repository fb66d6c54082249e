"""The documents that pass a search's filters, whoever may read them."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from pipelines_project.model.filters import Filter
from pipelines_project.model.text import from_json
from pipelines_project.search.recent import Recent
from pipelines_project.search.visibility import Ids
from pipelines_project.store import Transaction, changes, retrieval

MAX_KEPT = 32

Among = Collection[int] | None


class Narrowing(NamedTuple):
    filters: frozenset[Filter]
    under: str | None
    open_paths: tuple[str, ...]
    """The pipelines whose folders' names every reader may see, though their source might not let them."""


class Narrowings:
    """Trying a filter on every document takes many times a search, so it is tried again only on those that change."""

    def __init__(self) -> None:
        self._kept = Recent[tuple[int, Ids]]()

    def documents(self, tx: Transaction, asked: Narrowing, is_admin: bool, position: int) -> Iterator[tuple[Ids, bool]]:
        """Sets of ids, each with whether a document must be in it or must not."""
        for test in asked.filters:
            by_default = test.admits([])  # as `ne` does a document without the field
            yield self._found(tx, test, position, partial(_differing, tx, test, by_default)), not by_default
        if folder := "".join(f"{part}/" for part in (asked.under or "").split("/") if part not in ("", ".")):
            yield self._found(tx, folder, position, partial(_under, tx, normalize("NFC", folder))), True
            yield self.without_folders(tx, asked, is_admin, position), False

    def without_folders(self, tx: Transaction, asked: Narrowing, is_admin: bool, position: int) -> Ids:
        """The documents whose folders a reader isn't told."""
        if is_admin:
            return np.empty(0, np.int64)
        return self._found(tx, None, position, partial(retrieval.with_private_folders, tx, asked.open_paths))

    def _found(self, tx: Transaction, key: Hashable, position: int, find: Callable[[Among], list[int]]) -> Ids:
        since, ids = self._kept.get(key) or (0, np.empty(0, np.int64))
        if since < changes.oldest(tx) - 1 or not since:  # the log may have been pruned meanwhile
            ids = np.array(find(None), np.int64)
        elif since < position:
            changed = changes.documents_after(tx, since)
            ids = np.concatenate([ids[~np.isin(ids, list(changed))], np.array(find(changed), np.int64)])
        self._kept.put(key, (position, ids), MAX_KEPT)
        return ids


def _under(tx: Transaction, folder: str, among: Among) -> list[int]:
    return [number for number, path in retrieval.paths(tx, among) if normalize("NFC", path).startswith(folder)]


def _differing(tx: Transaction, test: Filter, by_default: bool, among: Among) -> list[int]:
    @lru_cache(10_000)
    def admits(*stored: Any) -> bool:
        if test.field in retrieval.BUILT_IN_FIELDS:
            return test.admits(stored)
        return test.admits([(from_json(each) or {}).get(test.field) for each in stored])

    return [number for number, *stored in retrieval.fields_of(tx, test.field, among) if admits(*stored) != by_default]
