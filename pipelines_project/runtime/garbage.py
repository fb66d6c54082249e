"""How often Python's cycle collector runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

THRESHOLD = 50_000
"""Imports and batches make objects by the hundred thousand. Any higher, and cycles that hold whole batches pile up."""


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For a stage. The process may be a host's, so this is undone."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*before)
