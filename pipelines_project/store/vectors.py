"""Vectors by model and text hash: the cache, and the truth that search reads."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlalchemy import ColumnElement, exists, func, select, update

from pipelines_project.model.errors import UnavailableError
from pipelines_project.store import memories
from pipelines_project.store.access import IS_SERVED
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories as links
from pipelines_project.store.tables import documents, vectors
from pipelines_project.store.tables import embedding_models as models
from pipelines_project.store.tables import memories as memory_table

if TYPE_CHECKING:
    from pipelines_project.model.vectors import Windows


class Model(Struct, frozen=True, array_like=True):
    id: int
    name: str
    active: bool
    settings: str | None
    probe: bytes | None


_MODELS = select(*models.c[Model.__struct_fields__]).order_by(models.c.active.desc(), models.c.id.desc())
_ACTIVE = _MODELS.where(models.c.active)  # built once, as every search asks
_HOLDS_MEMORY = (links.c.memory_id == memory_table.c.id, documents.c.id == links.c.document_id)


def active_model(tx: Transaction) -> Model | None:
    return tx.row(Model, _ACTIVE)


def all_models(tx: Transaction) -> list[Model]:
    """The active one first."""
    return tx.rows(Model, _MODELS)


def register_model(tx: Transaction, number: int | None, name: str, settings: str, probe: bytes | None) -> int:
    number = number or tx.count_on("embedding_models")[0]
    described = {"name": name, "settings": settings, "probe": probe, "retired_at": None}
    tx.upsert(models, described, id=number, active=False, **described)
    return number


def activate(tx: Transaction, model_id: int) -> None:
    tx.execute(update(models).where(models.c.retired_at.is_(None)).values(active=False, retired_at=time.time()))
    tx.update(models, id=model_id, active=True, retired_at=None)
    tx.count_on("epoch")


def shortest_embedded(tx: Transaction, model_id: int, count: int) -> list[tuple[str, bytes]]:
    """The texts and vectors of so many live chunks."""
    query = select(memory_table.c.content, vectors.c.windows).where(*_embedded_by(model_id), memories.is_live)
    return tx.tuples(query.order_by(func.length(memory_table.c.content)).limit(count))


def is_in_use(tx: Transaction, model_id: int) -> bool:
    return bool(tx.scalar(select(exists().where(*_embedded_by(model_id), memories.is_live))))


def _embedded_by(model_id: int) -> tuple[ColumnElement[bool], ...]:
    return vectors.c.model_id == model_id, vectors.c.hash == memory_table.c.hash


def stored(tx: Transaction, model_id: int, hashes: Collection[str]) -> set[str]:
    return set(
        tx.scalars(select(vectors.c.hash).where(vectors.c.model_id == model_id, tx.among(vectors.c.hash, hashes)))
    )


def require(tx: Transaction, hashes: Collection[str]) -> None:
    """No submission is done without its vectors, which a purge may have taken since they were looked up."""
    model = active_model(tx)
    if model is not None and model.name != "none" and len(stored(tx, model.id, wanted := set(hashes))) < len(wanted):
        raise UnavailableError("Vectors were removed just before their chunks were published; try again")


def _lacking(model_id: int) -> Any:
    """Ordered, so that the two indexes are merged: that takes a third of the time of a lookup for each memory."""
    live, embedded = select(memory_table.c.hash).where(memories.is_live), select(vectors.c.hash)
    hashes = live.correlate(None).except_(embedded.where(vectors.c.model_id == model_id)).order_by("hash")
    return select(memory_table.c.id).where(memories.is_live, memory_table.c.hash.in_(hashes))


def lacking(tx: Transaction, model_id: int, pipeline_key: str | None = None) -> list[int]:
    """The live memories that have no vectors of this model: all, or a pipeline's and the submitted ones."""
    ids = sorted(tx.scalars(_lacking(model_id)))
    if pipeline_key is None or not ids:
        return ids
    is_its = func.coalesce(documents.c.pipeline_key, pipeline_key) == pipeline_key
    theirs = select(links.c.memory_id).join(documents, documents.c.id == links.c.document_id).where(is_its, IS_SERVED)
    return sorted(set(tx.scalars(theirs.where(tx.among(links.c.memory_id, ids)))))


def count_lacking(tx: Transaction, model_id: int) -> dict[str | None, int]:
    """The chunks that search can't find by meaning, by pipeline."""
    query = select(documents.c.pipeline_key, func.count()).join(links, links.c.document_id == documents.c.id)
    chosen = query.where(links.c.memory_id.in_(_lacking(model_id)), IS_SERVED)
    return dict(tx.tuples(chosen.group_by(documents.c.pipeline_key)))


def texts_of(tx: Transaction, memory_ids: Collection[int]) -> dict[str, str]:
    """By hash, of those that are still live."""
    query = select(memory_table.c.hash, memory_table.c.content).order_by(memory_table.c.id)
    return dict(tx.tuples(query.where(tx.among(memory_table.c.id, memory_ids), memories.is_live)))


def holders(tx: Transaction, hashes: Collection[str] | None) -> list[tuple[str, int, str]]:
    """Each of these chunks, or of all, with the id and public id of each document that holds it."""
    query = select(memory_table.c.hash, documents.c.id, documents.c.key).where(*_HOLDS_MEMORY, memories.is_live)
    query = query.where(documents.c.status == "done")
    return tx.tuples(query if hashes is None else query.where(tx.among(memory_table.c.hash, hashes)))


def save(tx: Transaction, model_id: int, embedded: Mapping[str, Windows]) -> None:
    already = stored(tx, model_id, embedded)
    if not (new := {key: windows for key, windows in embedded.items() if key not in already}):
        return
    sizes, data = [windows.shape[1] for windows in new.values()], [windows.tobytes() for windows in new.values()]
    tx.insert(vectors, model_id=model_id, hash=list(new), dimensions=sizes, windows=data)
    if tx.connection.dialect.name == "postgresql":
        from pipelines_project.store import pgvector

        pgvector.add(tx, model_id, new)


def dimensions(tx: Transaction, model_id: int) -> int | None:
    size: int | None = tx.scalar(select(vectors.c.dimensions).where(vectors.c.model_id == model_id).limit(1))
    return size


def _of_memories(model_id: int) -> Any:
    return select(memory_table.c.id, vectors.c.windows).where(*_embedded_by(model_id))


def of_memories(tx: Transaction, model_id: int, ids: Collection[int]) -> list[tuple[int, bytes]]:
    return tx.tuples(_of_memories(model_id).where(tx.among(memory_table.c.id, ids)))


def of_all_memories(tx: Transaction, model_id: int) -> Iterator[Sequence[tuple[int, bytes]]]:
    query = _of_memories(model_id).where(memories.is_live).order_by(memory_table.c.id)
    return tx.in_parts(query, 2000)
