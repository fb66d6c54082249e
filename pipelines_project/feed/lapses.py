"""Permissions expire without any write, so whoever reads the feed first puts that in the log."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply
from pipelines_project.model.actions import Lapse
from pipelines_project.store import Store, Transaction, access, changes


@contextmanager
def snapshot(store: Store, settings: Settings) -> Iterator[Transaction]:
    """A read in which the log tells of every document that has expired."""
    while True:
        with store.read() as tx:
            if changes.latest(tx).position and not untold(tx, settings):
                yield tx
                return
        with store.write() as tx:
            apply(tx, untold(tx, settings))
            changes.begin(tx)


def untold(tx: Transaction, settings: Settings) -> list[Lapse]:
    expired = set() if (query := access.expired(tx, settings)) is None else set(tx.scalars(query))
    return [Lapse(number, number in expired) for number in expired ^ changes.lapsed(tx)]
