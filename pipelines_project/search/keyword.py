"""BM25 over the database's keyword index.

The sums are done here, so that both databases rank alike and no score reflects a document that is out of sight.
"""

import math
from collections import Counter
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pipelines_project.search.visibility import View
from pipelines_project.store import Transaction, retrieval
from pipelines_project.store.keywords import query_words

K1, B = 1.2, 0.75
MAX_WORDS = 256
CACHED_POSTINGS = 16_000_000
Postings = NDArray[np.uint32]

_STOP_WORDS = frozenset(
    "a also an and are as at be been being but by can could did do does for from had has have how i if in into is it"  # noqa: SIM905
    " its may not of on or s should so such t than that the their then there these they this those to was we were"
    " what when where which who why will with would you your".split()
)


def significant_words(query: str) -> list[str]:
    """Without the commonest English words, unless there is nothing else. One in capitals, such as IT, is kept."""
    words, capitals = query_words(query), {word.lower() for word in query.split() if len(word) > 1 and word.isupper()}
    return ([word for word in words if word not in _STOP_WORDS or word in capitals] or words)[:MAX_WORDS]


def common_stems(tx: Transaction, last_memory: int) -> list[str]:
    """The slowest to look up, judging by a sample, and as many as half the cache will hold."""
    sample = retrieval.contents(tx, range(1, last_memory + 1, last_memory // 1000 + 1))
    ranked = Counter(word for text in sample for word in query_words(text) if word not in _STOP_WORDS).most_common(2000)
    postings = [(word, count * last_memory / len(sample)) for word, count in ranked]
    totals = accumulate(count for _, count in postings)
    return retrieval.stems(
        tx,
        [
            word
            for (word, count), total in zip(postings, totals, strict=True)
            if count > 800 and total < CACHED_POSTINGS / 2
        ],
    )


class KeywordRanker:
    def __init__(self) -> None:
        # By stem: the last memory covered, the memories that hold it, and how often. Memories never change.
        self._postings: dict[str, tuple[int, Postings, Postings]] = {}
        self._cached = 0

    def scores(self, tx: Transaction, query: str, view: View) -> NDArray[np.float64]:
        """By memory id; zero for no match."""
        scores = np.zeros(len(view.visible))
        if not (words := significant_words(query)):  # only symbols, which aren't indexed
            scores[retrieval.memories_containing(tx, query)] = 1.0
            return scores * view.visible
        for stem in retrieval.stems(tx, words):
            ids, counts = self.holding(tx, stem, len(view.visible) - 1)
            weights = counts / (view.relative_lengths.take(ids) * (K1 * B) + K1 * (1 - B) + counts)
            holders = np.count_nonzero(weights > 0)  # in sight, as the others weigh nothing
            rarity = math.log(1 + (view.count - holders + 0.5) / (holders + 0.5))
            np.add.at(scores, ids, weights * (rarity * (K1 + 1)))
        return scores

    def holding(self, tx: Transaction, stem: str, last_memory: int) -> tuple[Postings, Postings]:
        covered, ids, counts = self._postings.get(stem) or (0, np.empty(0, np.uint32), np.empty(0, np.uint32))
        if covered < last_memory:
            occurrences = np.fromstring(retrieval.occurrences(tx, stem, covered), np.uint32, sep=",")
            new_ids, new_counts = np.unique(occurrences, return_counts=True)
            ids, counts = np.concatenate([ids, new_ids]), np.concatenate([counts, new_counts.astype(np.uint32)])
            self._cached += len(new_ids) + 20  # an entry's own weight
            if self._cached > CACHED_POSTINGS:
                self._postings, self._cached = {}, len(ids)
            self._postings[stem] = (last_memory, ids, counts)
        return ids, counts
