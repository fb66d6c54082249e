"""Waiting for the write lock, and naming whoever keeps it."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from pipelines_project.model.errors import UnavailableError

log = logging.getLogger(__name__)

ATTEMPT_MS = 1500
PATIENCE_SECONDS = 120
"""For any one holder that is running. A purge or a restore may need that long."""
_QUIET_SECONDS = 10


class Holder(NamedTuple):
    name: str
    is_stopped: bool = False


UNKNOWN = Holder("another process")


def process(pid: int) -> Holder:
    """Without its arguments, which may hold a secret."""
    import psutil  # only a wait needs it, and every command would load it

    try:
        found = psutil.Process(pid)
        is_stopped = found.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        return Holder(f"process {pid} ({found.name()})", is_stopped)
    except psutil.Error:
        return Holder(f"process {pid}")


def acquire(attempt: Callable[[], bool], find_holder: Callable[[], Holder]) -> None:
    """`attempt` waits for up to ATTEMPT_MS, and says whether it got the lock."""
    last, since, has_warned = None, 0.0, False
    while not attempt():
        if (holder := find_holder()) != last:  # a holder is judged on its second sighting
            last, since = holder, time.monotonic()
            continue
        waited = time.monotonic() - since
        if holder.is_stopped:
            raise UnavailableError(f"The store is locked by {holder.name}, which is stopped. Continue it or end it.")
        if waited > PATIENCE_SECONDS:
            raise UnavailableError(f"The store is still locked by {holder.name} after {waited:.0f} seconds.")
        if waited > _QUIET_SECONDS and not has_warned:
            log.warning("Waiting for %s, which has the store locked", holder.name)
            has_warned = True
