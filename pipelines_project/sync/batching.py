"""How a stage's batches grow in a large run."""

RECORDS_PER_STEP = 100_000
MAX_GROWTH = 8


def growth(records_done: int) -> int:
    """A commit rewrites most pages of an index of hashes, so batches of one size would cost more and more."""
    return min(1 + -(-records_done // RECORDS_PER_STEP), MAX_GROWTH)
