"""The chunks that a reader may see, which is decided before anything is ranked."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines_project.store.places import FIRST_CHUNK, SLOTS

Ids = NDArray[np.int64]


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
    def average_length(self) -> np.float64:
        return np.float64(self.lengths.sum(dtype=np.float64) / self.count)

    @cached_property
    def documents(self) -> tuple[Ids, Ids]:
        """Their ids, and how many links each has."""
        starts = np.flatnonzero(np.diff(self.keys // SLOTS, prepend=0))
        return self.keys[starts] // SLOTS, np.diff(starts, append=len(self.keys))

    def links_of(self, memory_ids: list[int]) -> Ids:
        wanted = np.zeros(len(self.lengths), np.bool_)
        wanted[memory_ids] = True
        return np.flatnonzero(wanted[self.memories])

    def only(self, memory_ids: list[int]) -> View:
        links, lengths = self.links_of(memory_ids), np.zeros_like(self.lengths)
        lengths[memory_ids] = self.lengths[memory_ids]
        return View(lengths, self.memories[links], self.keys[links])

    def locate(self, link: int) -> tuple[int, int, int]:
        """Its memory, its document and its chunk's index."""
        document, slot = divmod(int(self.keys[link]), SLOTS)
        return int(self.memories[link]), document, slot - FIRST_CHUNK
