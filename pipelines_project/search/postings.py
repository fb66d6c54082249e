"""Which memories and places hold a word, read from the database once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate

import numpy as np

from pipelines_project.model.languages import FUNCTION_WORDS
from pipelines_project.model.words import query_words
from pipelines_project.search.visibility import Ids
from pipelines_project.store import Transaction, memories, retrieval
from pipelines_project.store.words import NOBODY, Holders

CACHED_POSTINGS = 16_000_000
CACHED_PLACES = 2_000_000
MAX_ARRIVALS = 1000
_ENTRY_WEIGHT, _ARRIVAL_WEIGHT = 20, 10
_STEMS_AT_ONCE = 50
_NOWHERE: Ids = np.empty(0, np.int64)


class Postings:
    """Memories never change, so what is cached of them is only added to. Places do."""

    def __init__(self) -> None:
        self._clear()
        self._forget_places()

    def _clear(self) -> None:
        self._stems: dict[str, Holders] = {}
        self._by_prefix: dict[str, set[str]] = {}
        self._arrivals: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._cached = 0

    def _forget_places(self) -> None:
        self._places: dict[str, Ids] = {}
        self._cached_places = 0

    def catch_up(self, tx: Transaction, new_memories: Ids) -> None:
        """Reading a common word again for one new memory would cost more than the rest of a search."""
        self._forget_places()
        if len(new_memories) > MAX_ARRIVALS or self._cached > CACHED_POSTINGS:
            self._clear()
        if not (len(new_memories) and self._cached):
            return
        lengths = {len(prefix) for prefix in self._by_prefix}
        for stem, memory, count in memories.stems_of(tx, new_memories.tolist()):
            for prefix in {stem[:length] for length in lengths} & self._by_prefix.keys():
                self._by_prefix[prefix].add(stem)
                self._stems.setdefault(stem, NOBODY)
            if stem in self._stems:
                self._arrivals[stem].append((memory, count))
                self._cached += _ARRIVAL_WEIGHT

    def of(self, tx: Transaction, stems: Collection[str]) -> dict[str, Holders]:
        if self._cached > CACHED_POSTINGS:
            self._clear()
        for part in _in_parts([stem for stem in stems if stem not in self._stems]):
            self._keep(dict.fromkeys(part, NOBODY) | tx.words.holders(part))
        for stem in self._arrivals.keys() & stems:
            self._cached -= (_ARRIVAL_WEIGHT - 1) * len(arrivals := self._arrivals.pop(stem))
            self._stems[stem] = _with(self._stems[stem], arrivals)
        return {stem: self._stems[stem] for stem in stems}

    def starting_with(self, tx: Transaction, prefix: str) -> dict[str, Holders]:
        if prefix not in self._by_prefix:
            self._keep(found := tx.words.holders_by_prefix(prefix))
            self._by_prefix[prefix] = set(found)
            self._cached += _ENTRY_WEIGHT
        return self.of(tx, sorted(self._by_prefix[prefix]))

    def places(self, tx: Transaction, stems: Collection[str]) -> dict[str, Ids]:
        if self._cached_places > CACHED_PLACES:
            self._forget_places()
        for part in _in_parts([stem for stem in stems if stem not in self._places]):
            for stem, keys in tx.words.places(part).items():
                self._places[stem] = np.unique(np.fromstring(keys, np.int64, sep=",")) if keys else _NOWHERE
                self._cached_places += len(self._places[stem]) + _ENTRY_WEIGHT
        return {stem: self._places[stem] for stem in stems}

    def _keep(self, found: Mapping[str, Holders]) -> None:
        for stem in found.keys() - self._stems.keys():
            self._stems[stem] = holders = found[stem]
            self._cached += len(holders.ids) + _ENTRY_WEIGHT


def _with(holders: Holders, arrivals: list[tuple[int, int]]) -> Holders:
    """A memory may have been in the index before any searched document had it."""
    had = set(holders.ids[holders.ids >= min(arrivals)[0]].tolist())
    more = Holders.counted(*np.array([each for each in arrivals if each[0] not in had], np.uint32).reshape(-1, 2).T)
    return Holders(np.concatenate([holders.ids, more.ids]), np.concatenate([holders.counts, more.counts]))


def _in_parts(stems: list[str]) -> Iterator[list[str]]:
    return (stems[start : start + _STEMS_AT_ONCE] for start in range(0, len(stems), _STEMS_AT_ONCE))


def common_stems(tx: Transaction, last_memory: int) -> list[str]:
    """The slowest to look up, judging by a sample, and as many as half the cache will hold."""
    sample = retrieval.contents(tx, range(1, last_memory + 1, last_memory // 1000 + 1)).values()
    words = (word for text in sample for word in query_words(text) if word not in FUNCTION_WORDS["english"])
    postings = [(word, count * last_memory / len(sample)) for word, count in Counter(words).most_common(2000)]
    totals = accumulate(count for _, count in postings)
    slow = [
        word
        for (word, count), total in zip(postings, totals, strict=True)
        if count > 800 and total < CACHED_POSTINGS / 2
    ]
    return list(dict.fromkeys(tx.words.stems(slow).values()))
