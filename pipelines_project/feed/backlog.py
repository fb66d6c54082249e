"""What a stretch of the change log comes to: each document once, with deletions and permissions first."""

from collections.abc import Iterable
from typing import NamedTuple

from pipelines_project.model.text import from_json
from pipelines_project.store import Transaction, changes

_KEPT = 4


class Backlog(NamedTuple):
    order: list[int | str]
    """Documents' ids, and the public ids of those that were erased."""
    rewritten: set[int]
    """Those of which more than the permissions changed."""


_backlogs: dict[tuple[changes.Cursor, changes.Cursor], Backlog] = {}


def between(tx: Transaction, start: changes.Cursor, end: changes.Cursor) -> Backlog:
    """A stretch never changes, and a long one is asked for by each of its pages."""
    global _backlogs
    if (backlog := _backlogs.get((start, end))) is None:
        backlog = summed(changes.between(tx, start.position, end.position))
        _backlogs = dict([*_backlogs.items(), ((start, end), backlog)][-_KEPT:])
    return backlog


def summed(entries: Iterable[changes.Entry]) -> Backlog:
    erased, by_op = set[str](), {op: set[int]() for op in ("delete", "access", "upsert")}
    for entry in entries:
        by_op[entry.op].update(from_json(entry.document_ids))
        erased.update(from_json(entry.erased_keys) or ())
    ids = dict.fromkeys(number for each in by_op.values() for number in sorted(each))
    return Backlog([*sorted(erased), *ids], by_op["delete"] | by_op["upsert"])
