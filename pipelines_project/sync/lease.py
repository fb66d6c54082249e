"""Who holds a pipeline, and whether they are still alive."""

import time

from pipelines_project.runtime.processes import is_dead
from pipelines_project.store.pipelines import StoredPipeline

LEASE_SECONDS = 60.0


def is_abandoned(held: StoredPipeline) -> bool:
    """Whether the lease has lapsed, or its holder is provably dead."""
    return (held.lease_expires_at or 0) < time.time() or is_dead(held.lease_holder)
