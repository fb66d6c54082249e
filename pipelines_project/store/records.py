"""What each pipeline knows of its source's records."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, func, select, text

from pipelines_project.model.disappearances import Trace
from pipelines_project.model.document import Facade, KnownDocument
from pipelines_project.model.record import KnownRecord, ListedRecord, Outcome, Presence
from pipelines_project.model.text import from_json
from pipelines_project.store.database import Transaction, columns_of, typed
from pipelines_project.store.tables import UNSETTLED, documents, records

_ID = records.c.source_record_id
_WITH_DOCUMENT = records.outerjoin(documents, documents.c.id == records.c.document_id)
_OWN = columns_of(KnownRecord, records, id=_ID, document=_ID)[:-1]
_DOCUMENT = columns_of(KnownDocument, documents, facade=_ID)[:-1]
_KNOWN = select(*_OWN, *_DOCUMENT, *columns_of(Facade, documents)).select_from(_WITH_DOCUMENT)
_TRACES = select(*columns_of(Trace, records, documents, id=_ID)).select_from(_WITH_DOCUMENT)


def _chosen(tx: Transaction, key: str, ids: Collection[str]) -> ColumnElement[bool]:
    return (records.c.pipeline_key == key) & tx.among(_ID, ids)


def _unsettled[Query: Select[*tuple[Any, ...]]](query: Query, key: str, *presences: Presence) -> Query:
    """SQLite prefers the partial index only given its order, and its condition as it spells it."""
    chosen = (records.c.pipeline_key == key, records.c.presence.in_(presences or Presence), text(UNSETTLED))
    return query.where(*chosen).order_by(records.c.presence)


def fingerprints(tx: Transaction, key: str, ids: Collection[str] | None = None) -> set[int]:
    chosen = records.c.pipeline_key == key if ids is None else _chosen(tx, key, ids)
    joined = tx.scalar(select(func.aggregate_strings(records.c.fingerprint.cast(Text), ",")).where(chosen))
    return set(from_json(f"[{joined or ''}]"))


def known(tx: Transaction, key: str, ids: Collection[str]) -> dict[str, KnownRecord]:
    own, both = len(_OWN), len(_OWN) + len(_DOCUMENT)
    rows = tx.tuples(_KNOWN.where(_chosen(tx, key, ids))) if ids else []
    nested = [(*row[:own], None if row[own] is None else (*row[own:both], row[both:])) for row in rows]
    return {record.id: record for record in typed(KnownRecord, nested)}


def total(tx: Transaction, key: str) -> int:
    """Of those that aren't gone."""
    everything = tx.scalar(select(func.count()).where(records.c.pipeline_key == key))
    return int(everything) - count_by_presence(tx, key)[Presence.GONE]


def count_by_presence(tx: Transaction, key: str) -> dict[Presence, int]:
    """Of all but the present ones."""
    query = _unsettled(select(records.c.presence, func.count()), key).group_by(records.c.presence)
    counts = dict(tx.tuples(query))
    return {presence: counts.get(presence, 0) for presence in Presence if presence is not Presence.PRESENT}


def count_owed(tx: Transaction, key: str) -> int:
    query = _unsettled(select(func.count(records.c.owed_at)), key, Presence.PRESENT, Presence.UNREADABLE)
    return sum(tx.scalars(query.group_by(records.c.presence)))


def total_and_outdated(tx: Transaction, key: str, settings: Collection[str]) -> tuple[int, int]:
    """Of those that aren't gone, in one scan."""
    is_old = ~tx.among(records.c.settings, settings) | records.c.inputs_changed
    outdated = (records.c.outcome == Outcome.SUCCEEDED) & is_old
    chosen = (records.c.pipeline_key == key, records.c.presence != Presence.GONE)
    [counts] = tx.tuples(select(func.count(), func.count().filter(outdated)).where(*chosen))
    return counts[0], counts[1]


def all_ids(tx: Transaction, key: str) -> list[str]:
    return tx.scalars(select(_ID).where(records.c.pipeline_key == key))


def locations(tx: Transaction, key: str) -> Iterator[tuple[str, str | None]]:
    """Of those that aren't gone."""
    query = select(_ID, records.c.location).where(records.c.pipeline_key == key, records.c.presence != Presence.GONE)
    with tx.execute(query) as result:
        while rows := result.cursor.fetchmany(10_000):
            yield from rows


def ids_with(tx: Transaction, key: str, *presences: Presence) -> list[str]:
    """Of the present ones, only those that failed or are owed."""
    return tx.scalars(_unsettled(select(_ID), key, *presences))


def owed_times(tx: Transaction, key: str) -> list[float]:
    query = _unsettled(select(records.c.owed_at), key).where(records.c.owed_at >= 0)
    return sorted(set(tx.scalars(query.group_by(records.c.presence, records.c.owed_at))))


def traces(tx: Transaction, key: str, ids: Collection[str]) -> list[Trace]:
    """Of those that aren't gone."""
    return tx.rows(Trace, _TRACES.where(_chosen(tx, key, ids), records.c.presence != Presence.GONE)) if ids else []


def arrivals(tx: Transaction, key: str, since: float) -> tuple[list[Trace], int]:
    """The records that came at that time or later, and how many of them haven't been tried."""
    chosen = (records.c.pipeline_key == key, records.c.presence == Presence.PRESENT, records.c.since >= since)
    untried = tx.scalar(select(func.count()).where(*chosen, records.c.outcome == Outcome.UNTRIED))
    return tx.rows(Trace, _TRACES.where(*chosen)), int(untried)


def document_ids(tx: Transaction, key: str, ids: Collection[str]) -> list[int]:
    return tx.scalars(select(records.c.document_id).where(_chosen(tx, key, ids), records.c.document_id.is_not(None)))


def save(tx: Transaction, key: str, listed: Sequence[ListedRecord], now: float, **values: Any) -> None:
    """Create the records that are new, and set these values on all. The fingerprint is cleared unless it is given."""
    values = {"fingerprint": None} | values
    new = {"presence": Presence.PRESENT, "since": now, "outcome": Outcome.UNTRIED, "failures": 0}
    new |= {"owed_afresh": False, "inputs_changed": False}
    place = {"name": [each.name for each in listed], "location": [each.location for each in listed]}
    ids = [each.id for each in listed]
    tx.upsert(records, list(values), pipeline_key=key, source_record_id=ids, **new | place | values)


def revise(tx: Transaction, key: str, ids: list[str], **columns: Any) -> None:
    tx.update(records, pipeline_key=key, source_record_id=ids, **columns)
