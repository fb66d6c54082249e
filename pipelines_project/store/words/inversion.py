"""From texts to each stem's postings. Words are split as FTS5 splits them, and have Porter's stems too."""

from collections.abc import Collection, Iterable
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
    texts = {key: plain for key, text in rows if (plain := text.encode().translate(_PLAIN).strip())}
    words, occurrences, starts = _split(texts.values())
    stems = sorted(set(by_word := stemmed(words)))
    position = {stem: number for number, stem in enumerate(stems)}
    pairs = np.array([position[stem] << 32 for stem in by_word], np.int64).take(occurrences)
    pairs |= np.repeat(np.fromiter(texts, np.int64), np.diff(starts))
    pairs, counts = np.unique(pairs, return_counts=True)
    postings = np.empty(len(pairs), POSTING)
    postings["id"], postings["count"] = Holders.counted(pairs.astype(np.uint32), counts)
    return Inverted(stems, postings, np.bincount(pairs >> 32))


def _split(texts: Collection[bytes]) -> tuple[list[bytes], NDArray[Any], NDArray[Any]]:
    """The distinct words, which one each occurrence is, and where each text's begin. Arrow needs no GIL for this."""
    import pyarrow as pa
    from pyarrow.compute import ascii_split_whitespace

    buffers = map(pa.py_buffer, [np.cumsum([0, *map(len, texts)]), b"".join(texts)])
    split = ascii_split_whitespace(pa.LargeStringArray.from_buffers(len(texts), *buffers))  # `array` would load pandas
    encoded = split.flatten().cast(pa.large_binary()).dictionary_encode()
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices), np.from_dlpack(split.offsets)
