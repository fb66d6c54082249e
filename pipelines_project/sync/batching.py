"""How work is cut into batches."""

from collections.abc import Iterator, Sequence

BATCH_RECORDS = 5000
RECORDS_PER_STEP = 100_000
MAX_GROWTH = 4


def in_batches[Item](items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + BATCH_RECORDS] for start in range(0, len(items), BATCH_RECORDS))


def growth(records_done: int) -> int:
    """A commit rewrites most pages of an index of hashes, so batches of one size would cost more and more."""
    return min(1 + -(-records_done // RECORDS_PER_STEP), MAX_GROWTH)
