"""Who holds a pipeline, and whether they are still alive."""

import time
from typing import Any

from pipelines_project.runtime.processes import is_dead, this_process

__all__ = ["LEASE_SECONDS", "is_abandoned", "is_dead", "this_process"]

LEASE_SECONDS = 60.0


def is_abandoned(lease: Any) -> bool:
    """Whether the lease has lapsed, or its holder is provably dead."""
    return lease.lease_expires_at < time.time() or is_dead(lease.lease_holder)
