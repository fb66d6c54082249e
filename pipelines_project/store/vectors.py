"""Vectors by model and text hash: the cache, and the truth that search reads."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Row, exists, func, select, update

from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.store import memories
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories, documents, vectors
from pipelines_project.store.tables import embedding_models as models
from pipelines_project.store.tables import memories as memory_table

if TYPE_CHECKING:
    from pipelines_project.model.vectors import Windows

# Built once, as every search asks.
_IN_USE = select(models).where(models.c.active, models.c.settings.is_not(None), exists(document_memories.select()))


def active_model(tx: Transaction) -> Row[Any] | None:
    return tx.execute(select(models).where(models.c.active)).first()


def model_in_use(tx: Transaction) -> Row[Any] | None:
    """The active model, unless the index is empty, and so would take any."""
    return tx.execute(_IN_USE).first()


def check_model(tx: Transaction, name: str) -> int | None:
    """The model's id, if it is the index's. Refuses it if the index has chunks under another."""
    active = active_model(tx)
    if active is not None and active.name == name:
        return int(active.id)
    if active is not None and memories.any_live(tx):
        raise ConfigError(
            f"The index was built with embedding model `{active.name}`, but the configuration says `{name}`."
            " Run `pipelines reembed` to switch, or change `embedding` back."
        )
    return None


def adopt_model(tx: Transaction, name: str, settings: str | None = None) -> int:
    """Like `check_model`, but an empty index takes the model as its own."""
    is_active, number = check_model(tx, name), register_model(tx, name, settings)
    return number if is_active else activate(tx, number)


def register_model(tx: Transaction, name: str, settings: str | None = None) -> int:
    known = tx.execute(select(models).where(models.c.name == name)).first()
    number = int(known.id if known else tx.allocate("embedding_models")[0])
    if known is None or (known.settings, known.retired_at) != (settings, None):
        row = {"id": number, "name": name, "active": False, "settings": settings, "retired_at": None}
        tx.upsert(models, ["settings", "retired_at"], **row)
    return number


def activate(tx: Transaction, model_id: int) -> int:
    tx.execute(update(models).where(models.c.retired_at.is_(None)).values(active=False, retired_at=time.time()))
    tx.update(models, id=model_id, active=True, retired_at=None)
    tx.allocate("epoch")
    return model_id


def stored(tx: Transaction, model_id: int, hashes: Collection[str]) -> set[str]:
    return set(
        tx.scalars(select(vectors.c.hash).where(vectors.c.model_id == model_id, tx.among(vectors.c.hash, hashes)))
    )


def require(tx: Transaction, hashes: Collection[str]) -> None:
    """No chunk is published without its vectors, which a purge may have taken since they were looked up."""
    model = active_model(tx)
    if model is not None and model.name != "none" and len(stored(tx, model.id, wanted := set(hashes))) < len(wanted):
        raise UnavailableError("Vectors were removed just before their chunks were published; try again")


def _lacks(model_id: int) -> ColumnElement[bool]:
    return memories.is_live & ~exists().where(vectors.c.model_id == model_id, vectors.c.hash == memory_table.c.hash)


def count_lacking(tx: Transaction, model_id: int) -> int:
    return int(tx.scalar(select(func.count(memory_table.c.id)).where(_lacks(model_id))))


def lacking(tx: Transaction, model_id: int, after: int, limit: int) -> Sequence[Row[Any]]:
    """Live memories that have no vectors of this model."""
    query = select(memory_table).where(_lacks(model_id), memory_table.c.id > after)
    return tx.rows(query.order_by(memory_table.c.id).limit(limit))


def documents_holding(tx: Transaction, memory_ids: Collection[int]) -> list[str]:
    holders = select(document_memories.c.document_id).where(tx.among(document_memories.c.memory_id, memory_ids))
    return tx.scalars(select(documents.c.key).where(documents.c.id.in_(holders)).order_by(documents.c.id))


def save(tx: Transaction, model_id: int, embedded: Mapping[str, "Windows"]) -> None:
    already = stored(tx, model_id, embedded)
    if not (new := {key: windows for key, windows in embedded.items() if key not in already}):
        return
    sizes = [windows.shape[1] for windows in new.values()]
    check_dimensions(tx, model_id, sizes)
    data = [windows.tobytes() for windows in new.values()]
    tx.insert(vectors, model_id=model_id, hash=list(new), dimensions=sizes, windows=data)
    if tx.connection.dialect.name == "postgresql":
        from pipelines_project.store import pgvector

        pgvector.add(tx, model_id, new)


def dimensions(tx: Transaction, model_id: int) -> int | None:
    size: int | None = tx.scalar(select(vectors.c.dimensions).where(vectors.c.model_id == model_id).limit(1))
    return size


def check_dimensions(tx: Transaction, model_id: int, sizes: Collection[int]) -> None:
    if len(found := {*sizes, dimensions(tx, model_id)} - {None}) > 1:
        raise ConfigError(
            f"The embedding model now gives vectors of another size ({' and '.join(map(str, found))})."
            " Give the new model another name, then run `pipelines reembed`."
        )


def _of_memories(model_id: int) -> Any:
    matches = (vectors.c.model_id == model_id) & (vectors.c.hash == memory_table.c.hash)
    return select(memory_table.c.id, vectors.c.windows).join(vectors, matches)


def of_memories(tx: Transaction, model_id: int, ids: Collection[int]) -> list[tuple[int, bytes]]:
    return tx.tuples(_of_memories(model_id).where(tx.among(memory_table.c.id, ids)))


def of_memories_after(tx: Transaction, model_id: int, after: int) -> Iterator[list[tuple[int, bytes]]]:
    query = _of_memories(model_id).where(memories.is_live, memory_table.c.id > after)
    with tx.execute(query.order_by(memory_table.c.id)) as result:
        while rows := result.cursor.fetchmany(5000):
            yield list(rows)
