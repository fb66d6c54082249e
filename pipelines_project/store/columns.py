"""Arrow columns from the store's values, a whole column at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipelines_project.model.vectors import unit_vectors

BATCH_ROWS = 5000
BATCH_CHARACTERS = 16_000_000
TIME = pa.timestamp("ms", "UTC")


def pages[Row](rows: Iterable[Row], characters: Callable[[Row], int]) -> Iterator[list[Row]]:
    """As many rows as make a batch."""
    held, size = [], 0
    for row in rows:
        held.append(row)
        size += characters(row)
        if len(held) == BATCH_ROWS or size > BATCH_CHARACTERS:
            yield held
            held, size = [], 0
    if held:
        yield held


def batch(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({name: columns[name] for name in schema.names}, schema)


def mapped(function: Callable[..., Any], kind: pa.DataType, *columns: Iterable[Hashable]) -> pa.Array:
    """The function of each row's values. Rows mostly share them, so it is called once for each distinct set."""
    distinct: dict[tuple[Hashable, ...], int] = {}
    positions = [distinct.setdefault(values, len(distinct)) for values in zip(*columns, strict=True)]
    return pa.array([function(*values) for values in distinct], kind).take(positions)


def times(seconds: Sequence[float | None]) -> pa.Array:
    """Rounded to microseconds and then cut, as `model.text.timestamp` gives them."""
    given = np.array(seconds, np.float64)
    fraction, whole = np.modf(np.nan_to_num(given))
    return pa.array((whole * 1000 + np.rint(fraction * 1e6) // 1000).astype(np.int64), TIME, mask=np.isnan(given))


def windows(stored: Sequence[bytes | None], dimensions: int) -> pa.Array:
    """For each text, its unit vectors."""
    values = unit_vectors(b"".join(filter(None, stored)), dimensions).ravel()
    each_window = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, dimensions), values)
    ends = np.cumsum([0, *(len(each or b"") // dimensions for each in stored)])
    return pa.ListArray.from_arrays(ends, each_window, mask=pa.array([each is None for each in stored]))
