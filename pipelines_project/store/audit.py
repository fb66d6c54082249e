"""The audit log's rows."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import delete, func, select

from pipelines_project.model.standing import Link
from pipelines_project.model.text import from_json, to_json
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import audit_events, counters, documents, identities

_LOST = "audit_events_lost"
COUNTERS = (audit_events.name, _LOST)
_events = audit_events.c


class Event(NamedTuple):
    at: float
    token: str | None
    principal: Sequence[str]
    """Each name that the user had."""
    action: str
    document_keys: Sequence[str]
    query: str | None


def add(tx: Transaction, events: Sequence[Event], lost: int) -> None:
    columns = {name: [event[at] for event in events] for at, name in enumerate(Event._fields)}
    columns |= {name: list(map(to_json, columns[name])) for name in ("principal", "document_keys")}
    tx.insert(audit_events, id=tx.count_on(audit_events.name, len(events)), **columns)
    tx.count_on(_LOST, lost)


def lost(tx: Transaction) -> int:
    return tx.scalar(select(counters.c.value).where(counters.c.name == _LOST)) or 0


def newest(
    tx: Transaction, principal: str | None, document_key: str | None, since: float | None, limit: int | None
) -> list[Event]:
    query = select(*(_events[name] for name in Event._fields)).order_by(_events.at.desc(), _events.id.desc())
    for column, item in ((_events.principal, principal), (_events.document_keys, document_key)):
        if item is not None:
            query = query.where(func.replace(column, to_json(item), "") != column)  # SQLite's LIKE ignores case
    if since is not None:
        query = query.where(_events.at >= since)
    rows = tx.tuples(query.limit(limit))
    return [
        Event(at, token, from_json(who), action, from_json(keys), text) for at, token, who, action, keys, text in rows
    ]


def take_all(tx: Transaction) -> tuple[list[Event], int]:
    """Removes the events and the count of the lost, and returns them as `add` takes them."""
    taken = newest(tx, None, None, None, None)[::-1], lost(tx)
    tx.execute(delete(audit_events))
    tx.execute(delete(counters).where(counters.c.name.in_(COUNTERS)))
    return taken


def aliases_from(tx: Transaction, names: Collection[str]) -> list[Link]:
    """Without the memberships, of which there may be thousands."""
    query = select(identities).where(tx.among(identities.c.principal, names), identities.c.also.startswith("user:"))
    return [Link(*row) for row in tx.tuples(query)]


def keys_of_records(tx: Transaction, pipeline_key: str, record_ids: Collection[str]) -> list[str]:
    is_theirs = (documents.c.pipeline_key == pipeline_key) & tx.among(documents.c.source_record_id, record_ids)
    return tx.scalars(select(documents.c.key).where(is_theirs))


def forget_queries(tx: Transaction, document_ids: Collection[int]) -> None:
    """A query that found a document may quote it. The events stay: a random id tells nothing of what was erased."""
    keys = set(tx.scalars(select(documents.c.key).where(tx.among(documents.c.id, document_ids))))
    asked = select(_events.id, _events.document_keys).where(_events.query.is_not(None))
    rows: Iterable[Any] = tx.execute(asked.execution_options(yield_per=10_000))
    tx.update(audit_events, id=[number for number, shown in rows if not keys.isdisjoint(from_json(shown))], query=None)
