"""The change log: which documents each transaction changed. It holds ids, and never text."""

import secrets
import time
from collections.abc import Collection, Sequence
from functools import partial

from msgspec import Struct
from sqlalchemy import bindparam, delete, func, select

from pipelines_project.model.document import Op
from pipelines_project.model.text import from_json, to_json
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.tables import changes, lapsed_documents

_LATEST = select(changes.c.position, changes.c.stamp).order_by(changes.c.position.desc()).limit(1)
_STAMP_AT = select(changes.c.stamp).where(changes.c.position == bindparam("position"))
_IDS_AFTER = select(changes.c.document_ids).where(changes.c.position > bindparam("position"))


class Cursor(Struct, frozen=True, array_like=True):
    """A place in one store's history."""

    position: int = 0
    stamp: int = 0


def append(tx: Transaction, op: Op, document_ids: Collection[int], erased_keys: Sequence[str] = ()) -> None:
    """The position is taken last of all, from a counter whose row stays locked until the commit. So positions rise
    in the order of commits even if writers overlap, and a reader can't pass an entry that has yet to appear."""
    if document_ids:
        tx.last_writes.append(partial(_write, tx, op, document_ids, erased_keys))


def _write(tx: Transaction, op: Op, document_ids: Collection[int], erased_keys: Sequence[str]) -> None:
    tx.insert(
        changes,
        position=tx.count_on("changes"),
        stamp=secrets.randbits(63),
        op=op,
        document_ids=to_json(sorted(document_ids)),
        erased_keys=to_json(erased_keys) if erased_keys else None,
        created_at=time.time(),
    )


def latest(tx: Transaction) -> Cursor:
    return tx.row(Cursor, _LATEST) or Cursor()


def oldest(tx: Transaction) -> int:
    return tx.scalar(select(func.min(changes.c.position))) or 0


def is_ours(tx: Transaction, cursor: Cursor) -> bool:
    """False for a cursor that is older than the log, or from a store that this one replaced."""
    return tx.scalars(_STAMP_AT, position=cursor.position) == [cursor.stamp]


def documents_after(tx: Transaction, position: int) -> set[int]:
    entries = tx.scalars(_IDS_AFTER, position=position)
    return {number for entry in entries for number in from_json(entry)}


def remove_before(tx: Transaction, before: float) -> int:
    """From the start only, and never the latest entry, so that a cursor that is found has all that follows it."""
    kept = tx.scalar(select(func.min(changes.c.position)).where(changes.c.created_at >= before))
    return tx.execute(delete(changes).where(changes.c.position < (kept or latest(tx).position))).rowcount


class Entry(Struct, array_like=True):
    op: Op
    document_ids: str
    erased_keys: str | None


def between(tx: Transaction, after: int, until: int) -> list[Entry]:
    chosen = select(*columns_of(Entry, changes)).where(changes.c.position > after, changes.c.position <= until)
    return tx.rows(Entry, chosen) if after < until else []


def begin(tx: Transaction) -> None:
    """Give an empty log an entry, so that its cursors can be told from another store's."""
    if not latest(tx).position:
        tx.last_writes.append(partial(_write, tx, "upsert", (), ()))


def lapsed(tx: Transaction) -> set[int]:
    return set(tx.scalars(select(lapsed_documents)))


def note_lapsed(tx: Transaction, ids: list[int], have_lapsed: bool) -> None:
    (tx.insert if have_lapsed else tx.delete)(lapsed_documents, id=ids)
