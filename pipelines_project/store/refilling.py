"""Fill the indexes of words from the rows that they index, after a copy or a migration."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Select, select

from pipelines_project.model.words import indexed_form
from pipelines_project.store import memories, places, tables
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories as links

BATCH_ROWS = 5000


def refill(tx: Transaction) -> None:
    """They must be empty."""
    for rows in _in_batches(tx, select(*tables.memories.c["id", "content"]).where(memories.is_live)):
        tx.words.add_keywords([(number, indexed_form(text)) for number, text in rows])
    for rows in every_document(tx):
        places.rename(tx, ids := [number for number, _, _ in rows])
        placed = select(*links.c["document_id", "chunk_index", "place"]).where(links.c.place.is_not(None))
        chunks = tx.tuples(placed.where(tx.among(links.c.document_id, ids)))
        places.add_sections(tx, {(number, index): memories.sections_in(place) for number, index, place in chunks})


def every_document(tx: Transaction) -> Iterator[list[Any]]:
    """Batches of ids, each with its text's id and its content type."""
    return _in_batches(tx, select(*tables.documents.c["id", "text_id", "content_type"]))


def _in_batches(tx: Transaction, query: Select[*tuple[Any, ...]]) -> Iterator[list[Any]]:
    batch, key = [(0,)], query.selected_columns[0]
    while batch := tx.tuples(query.where(key > batch[-1][0]).order_by(key).limit(BATCH_ROWS)):
        yield batch
