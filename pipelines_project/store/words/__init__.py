"""The two indexes of words: the memories' `keywords`, and the `places` of documents and chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

Rows = Sequence[tuple[int, str]]
"""Each is a key with its words, as `model.words` gives them."""


class Holders(NamedTuple):
    """The memories that have a stem, and how often each does."""

    ids: NDArray[np.uint32]
    counts: NDArray[np.uint8]

    @classmethod
    def counted(cls, ids: NDArray[np.uint32], counts: NDArray[np.integer]) -> Holders:
        return cls(ids, np.minimum(counts, 255).astype(np.uint8))  # BM25 has long since levelled off


NOBODY = Holders(np.empty(0, np.uint32), np.empty(0, np.uint8))


class WordIndexes(ABC):
    def __init__(self, connection: Connection) -> None:
        self._run = connection.exec_driver_sql

    @abstractmethod
    def add_keywords(self, rows: Rows) -> None: ...

    @abstractmethod
    def remove_keywords(self, rows: Rows) -> None:
        """With the words that they were added with."""

    def tidy(self) -> None:
        """Call it after adding keywords, when the transaction has nothing more to wait for."""
        return

    @abstractmethod
    def add_places(self, rows: Rows) -> None: ...

    @abstractmethod
    def remove_places(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Each range holds its first key and its last."""

    @abstractmethod
    def stems(self, words: Sequence[str]) -> dict[str, str]:
        """By word, as the indexes have it."""

    @abstractmethod
    def stems_in(self, rows: Rows) -> list[tuple[str, int, int]]:
        """What `add_keywords` would index: each stem, with a key and how often that has it."""

    @abstractmethod
    def holders(self, stems: Collection[str]) -> dict[str, Holders]:
        """A stem that no memory has may be left out."""

    @abstractmethod
    def holders_by_prefix(self, prefix: str) -> dict[str, Holders]:
        """Of each stem that starts so."""

    @abstractmethod
    def places(self, stems: Collection[str]) -> dict[str, str | None]:
        """By stem: keys, separated by commas."""
