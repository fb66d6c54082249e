"""From texts to each stem's postings. Words are split as FTS5 splits them, and have Porter's stems too."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from pipelines_project.store.words import Holders, Rows

POSTING = np.dtype([("id", "<u4"), ("count", "u1")])
LONGEST_STEM = 200  # characters; a row of an index holds 2,700 bytes

_PLAIN = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)).lower()


class Inverted(NamedTuple):
    stems: list[str]
    postings: NDArray[Any]
    """Those of each stem in turn."""
    sizes: NDArray[np.integer]
    """How many each stem has."""


def words_in(text: str) -> list[bytes]:
    return text.encode().translate(_PLAIN).split()


def stemmed(words: Iterable[bytes]) -> list[str]:
    stem = Stemmer("porter", 0).stemWord
    return [(stem(word) if len(word) > 2 else word).decode()[:LONGEST_STEM] for word in words]


def invert(rows: Rows) -> Inverted:
    numbers, occurrences, ends = defaultdict[bytes, int](count().__next__), array("I"), [0]
    for _, text in rows:
        occurrences.extend(map(numbers.__getitem__, words_in(text)))
        ends.append(len(occurrences))
    stems = sorted(set(by_word := stemmed(numbers)))
    position = {stem: number for number, stem in enumerate(stems)}
    pairs = np.array([position[stem] << 32 for stem in by_word], np.int64).take(occurrences)
    pairs |= np.repeat(np.array([key for key, _ in rows], np.int64), np.diff(ends))
    pairs, counts = np.unique(pairs, return_counts=True)
    postings = np.empty(len(pairs), POSTING)
    postings["id"], postings["count"] = Holders.counted(pairs.astype(np.uint32), counts)
    return Inverted(stems, postings, np.bincount(pairs >> 32))
