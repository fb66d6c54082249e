"""Each target's standing: its place in the feed, what marks its points, its lease, and how it last fared."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, func, select

from pipelines_project.model.text import Json, to_json
from pipelines_project.store.access import IS_SERVED
from pipelines_project.store.database import Store, Transaction
from pipelines_project.store.feed import IS_FED
from pipelines_project.store.tables import document_memories, documents, targets


def new_id() -> str:
    return secrets.token_hex(16)


class State(msgspec.Struct, kw_only=True):
    cursor: str | None = None
    """`None` until the first page of a copy is in."""
    writer: str = msgspec.field(default_factory=new_id)
    copy: str = ""
    """Each rebuild makes another."""
    serial: int = 0
    """The number of the last page that was begun."""
    grant_parts: int = 1
    """The most ACLs that any of its documents has had."""
    server: Json = {}
    part: Json = {}
    embedding: tuple[str, int] | None = None
    """The model and size of its vectors."""
    is_spoiled: bool = False

    lease: str | None = None
    lease_holder: str | None = None
    lease_expires_at: float = 0

    tried_at: float = 0
    caught_up_at: float | None = None
    failures: int = 0
    error: str | None = None


def _state(cursor: str | None, rest: str | None) -> State:
    return msgspec.structs.replace(msgspec.json.decode(rest or "{}", type=State), cursor=cursor)


def every(tx: Transaction) -> dict[str, State]:
    return {name: _state(cursor, rest) for name, cursor, rest in tx.tuples(select(targets).order_by(targets.c.name))}


@contextmanager
def revising(store: Store, name: str) -> Iterator[State]:
    """What the block changes is saved, and nobody else's change comes between."""
    with store.write() as tx:
        tx.upsert(targets, name=name)
        row = select(targets.c.cursor, targets.c.state).where(targets.c.name == name).with_for_update()
        yield (state := _state(*tx.tuples(row)[0]))
        tx.update(targets, name=name, cursor=state.cursor, state=to_json(msgspec.structs.replace(state, cursor=None)))


def count_documents(tx: Transaction, after_id: int = 0) -> int:
    return int(tx.scalar(select(func.count()).where(documents.c.id > after_id, IS_FED)))


def count_chunks(tx: Transaction) -> int:
    links = select(func.count()).join_from(
        document_memories, documents, documents.c.id == document_memories.c.document_id
    )
    return int(tx.scalar(links.where(IS_FED)))


def unreadable_among(tx: Transaction, ids: Collection[int], may_read: ColumnElement[bool]) -> list[Any]:
    """Each one's public id and pipeline."""
    is_readable = func.coalesce(IS_SERVED & may_read, False)
    chosen = select(documents.c.key, documents.c.pipeline_key).where(tx.among(documents.c.id, ids), ~is_readable)
    return tx.tuples(chosen) if ids else []
