"""Windows side by side, at a byte per dimension, and the scans over them."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from pipelines_project.model.vectors import Windows
from pipelines_project.runtime.machine import cores
from pipelines_project.runtime.threads import pool
from pipelines_project.search.visibility import Ids

BLOCK_WINDOWS = 8192
"""As many as stay in the CPU's cache."""

_SIGN_BLOCK = 32_768
_SAMPLED_NEAREST = 200  # the cutoff of a shortlist is judged from a sample that has this many of it


class Matrix:
    def __init__(self, dimensions: int) -> None:
        self.owners: Ids = np.empty(0, np.int64)
        """Each row's memory. A memory's rows are adjacent."""
        self._spans: Ids = np.zeros((0, 2), np.int64)
        """By memory id: its first row, and how many it has."""
        self.windows: Windows = np.empty((0, dimensions), np.int8)
        self.norms = np.empty(0, np.float32)

    def add(self, memories: Sequence[tuple[int, bytes]]) -> None:
        dimensions = self.windows.shape[1]
        windows = np.frombuffer(b"".join(data for _, data in memories), np.int8).reshape(-1, dimensions)
        ids = np.array([number for number, _ in memories])
        sizes = np.array([len(data) // dimensions for _, data in memories])
        self._make_room(ids)
        self._spans[ids] = np.column_stack([len(self.owners) + sizes.cumsum() - sizes, sizes])
        _extend(self.windows, windows)
        _extend(self.norms, np.sqrt(np.maximum(np.asarray(numkong.dot(windows, windows)), 1)))
        _extend(self.owners, np.repeat(ids, sizes))

    def windows_of(self, chosen: NDArray[np.bool_]) -> int:
        """About how many these memories have. `chosen` is by id."""
        stride = len(self.owners) // 10_000 + 1
        return stride * int(np.count_nonzero(chosen.take(self.owners[::stride])))

    def rows_of(self, memory_ids: Sequence[int] | Ids) -> Ids:
        self._make_room(ids := np.asarray(memory_ids, np.int64))
        starts, sizes = self._spans.take(ids, axis=0).T
        rows: Ids = np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
        return rows

    def lacking(self, memory_ids: Ids) -> Ids:
        self._make_room(memory_ids)
        lacking: Ids = memory_ids[self._spans[memory_ids, 1] == 0]
        return lacking

    def _make_room(self, ids: Ids) -> None:
        if (short := int(ids.max(initial=0)) + 1 - len(self._spans)) > 0:
            _extend(self._spans, np.zeros((short, 2), np.int64))

    def cosines(self, query: Windows, rows: Ids) -> tuple[Ids, NDArray[np.float64]]:
        """The memories that own these rows, each with the cosine of its best. A memory's rows must be adjacent."""
        if not len(rows):
            return rows, np.empty(0)

        def dots(part: Ids) -> NDArray[np.float64]:
            return np.asarray(numkong.dot(query, self.windows.take(part, axis=0)), np.float64)

        parts = np.array_split(rows, len(rows) // BLOCK_WINDOWS + 1)
        by_row = np.hstack(_spread(dots, parts)) / self.norms[rows]
        owners = self.owners[rows]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        return owners[starts], np.maximum.reduceat(by_row, starts) / max(float(np.linalg.norm(query)), 1.0)


class Signs:
    """A matrix at one bit per dimension. Near windows share most bits, and an eighth of the bytes is soon compared."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        # Most models crowd their vectors into a cone, so a bit says which side of its middle a window is on.
        sample = slice(None, None, len(matrix.owners) // 5000 + 1)
        self._middle = (matrix.windows[sample] / matrix.norms[sample, None]).mean(axis=0)
        self._blocks: list[NDArray[np.uint64]] = []
        """Each has a column for each window, so that every pass over it is one long loop."""
        self._covered = 0

    def nearest(self, query: Windows, chosen: NDArray[np.bool_], count: int) -> Ids:
        """About `count` rows of the chosen memories, in rising order."""
        self._catch_up()
        bits, owners = self._bits(query[None], np.linalg.norm(query[None], axis=1)), self._matrix.owners
        distances = np.hstack(_spread(lambda block: np.bitwise_count(block ^ bits).sum(0, np.uint16), self._blocks))
        stride = count // _SAMPLED_NEAREST + 1
        sample = distances[::stride].compress(chosen.take(owners[::stride]))
        cutoff = np.partition(sample, count // stride)[count // stride] if len(sample) > count // stride else np.inf
        rows: Ids = np.flatnonzero(distances <= cutoff)
        return rows.compress(chosen.take(owners.take(rows)))

    def _catch_up(self) -> None:
        windows, norms = self._matrix.windows, self._matrix.norms
        while self._covered < len(windows):
            block = self._covered // _SIGN_BLOCK
            rows = slice(self._covered, min(len(windows), (block + 1) * _SIGN_BLOCK, self._covered + BLOCK_WINDOWS))
            self._blocks[block:] = [np.hstack([*self._blocks[block:], self._bits(windows[rows], norms[rows])])]
            self._covered = rows.stop

    def _bits(self, windows: Windows, norms: NDArray[np.floating]) -> NDArray[np.uint64]:
        packed = np.packbits(windows > self._middle * norms[:, None], axis=1)
        return np.ascontiguousarray(np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64).T)


def _spread(scan: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    """Each part's result. Every core takes a run of parts, this thread the first."""
    share = -(-len(parts) // cores())

    def run(start: int) -> list[Any]:
        return [scan(part) for part in parts[start : start + share]]

    others = [pool("scan").submit(run, start) for start in range(share, len(parts), share)]
    try:
        own = run(0)
    finally:
        wait(others)
    return own + [result for other in others for result in other.result()]


def _extend(array: NDArray[Any], more: NDArray[Any]) -> None:
    """In place, so that a large array is never held twice. No view of it may outlive a call that made one."""
    array.resize((len(array) + len(more), *array.shape[1:]), refcheck=False)
    array[len(array) - len(more) :] = more
