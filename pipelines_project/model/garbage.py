"""Keeping Python's cycle collector from scanning, over and over, objects that are all alive."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For a stage, whose batches hold many objects and no cycles. The process may be a host's, so this is undone."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 300_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
