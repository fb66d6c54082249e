"""How often Python's cycle collector runs."""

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


def collect_often() -> None:
    """For a command that runs until it is stopped, and so can't let garbage pile up as the others do."""
    gc.set_threshold(20_000)
