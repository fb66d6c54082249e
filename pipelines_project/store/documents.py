"""Writing documents' rows and links. Only `documents.apply` calls these."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import case, delete, select, update

from pipelines_project.model.access import Scope
from pipelines_project.model.actions import Description
from pipelines_project.model.document import Deletion, Status, Version, Visibility
from pipelines_project.model.text import to_json
from pipelines_project.store import memories, places
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import documents, memory_jobs


def create(tx: Transaction, scope: Scope, keys: list[str], **columns: Any) -> Sequence[int]:
    ids, now = tx.allocate("documents", len(keys)), time.time()
    defaults = {"visibility": Visibility.OPEN, "chunk_count": 0, "memory_count": 0}
    tx.insert(documents, id=ids, key=keys, created_at=now, updated_at=now, **placed_in(scope) | defaults | columns)
    return ids


def revise(tx: Transaction, ids: list[int], **columns: Any) -> None:
    tx.update(documents, id=ids, updated_at=time.time(), **columns)


def placed_in(scope: Scope) -> dict[str, Any]:
    return {"scope_id": scope.id, "agent_id": scope.agent, "project": scope.project}


def guarded_by(acl_ids: list[int] | list[int | None]) -> dict[str, Any]:
    return dict.fromkeys(("acl_id", "published_acl_id", "guard_id"), acl_ids)


def described(descriptions: Collection[Description]) -> dict[str, Any]:
    return {name: [getattr(each, name) for each in descriptions] for name in Description.__struct_fields__}


def advance(tx: Transaction, ids: list[int], status: Status, error: str | None) -> None:
    """One that is done stays so, and is served, while its next version comes along."""
    is_done, chosen = documents.c.status == "done", update(documents).where(_among(tx, ids))
    steps = {"status": case((is_done, "done"), else_=status), "next_status": case((is_done, status))}
    tx.execute(chosen.values(**steps, error=error, updated_at=time.time()))


def take_over(tx: Transaction, replacements: Mapping[int, Description]) -> None:
    if replacements:
        revise(tx, list(replacements), **described(replacements.values()), next_status=None)
        newest = dict.fromkeys(("published_acl_id", "guard_id"), documents.c.acl_id)
        tx.execute(update(documents).where(_among(tx, replacements)).values(newest))


def serving(versions: Sequence[Version]) -> dict[str, Any]:
    """The columns of documents that are done."""
    return {
        "status": "done",
        "error": None,
        "completed_at": time.time(),
        "text_id": [each.text_id for each in versions],
        "fields": [each.fields for each in versions],
        "title": [each.layout.title for each in versions],
        "content_type": [each.layout.content_type for each in versions],
        "unread_pages": [to_json(pages) if (pages := each.layout.unread_pages) else None for each in versions],
        "left_out": [to_json(parts) if (parts := each.layout.left_out) else None for each in versions],
        "chunk_count": [len(each.chunks) for each in versions],
        "memory_count": [len({chunk.hash for chunk in each.chunks}) for each in versions],
    }


def mark_deleted(tx: Transaction, ids: list[int], deletion: Deletion, reason: str | list[str]) -> int:
    """Returns how many memories went with them. One that left its source keeps its links, for its return."""
    if not ids:
        return 0
    emptied = {"chunk_count": 0, "memory_count": 0, "next_status": None}
    revise(tx, ids, status="deleted", deletion=deletion, delete_reason=reason, **emptied)
    linked = memories.linked(tx, ids) if deletion is Deletion.LEFT_SOURCE else memories.unlink(tx, ids)
    return memories.remove_orphans(tx, linked)


def undelete(tx: Transaction, ids: Collection[int]) -> None:
    """They must have kept their links."""
    if not ids:
        return
    scopes: Mapping[int, int] = dict(tx.tuples(select(documents.c.id, documents.c.scope_id).where(_among(tx, ids))))
    chunks = memories.chunks_of(tx, ids)
    revise(
        tx,
        list(chunks),
        status="done",
        deletion=None,
        delete_reason=None,
        chunk_count=[len(each) for each in chunks.values()],
        memory_count=[len({chunk.hash for chunk in each}) for each in chunks.values()],
    )
    previous = memories.unlink(tx, ids)
    for scope_id in set(scopes.values()):
        its = {number: each for number, each in chunks.items() if scopes[number] == scope_id}
        memories.link(tx, memories.keep(tx, scope_id, its.values()), its)
    memories.remove_orphans(tx, previous)


def scrub(tx: Transaction, ids: list[int]) -> None:
    places.forget(tx, ids)
    revise(tx, ids, text_id=None, title=None, path=None, fields=None, left_out=None, metadata="{}")


def erase(tx: Transaction, ids: Collection[int]) -> list[str]:
    """Returns their public ids."""
    if not ids:
        return []
    memories.remove_orphans(tx, memories.unlink(tx, ids))
    places.forget(tx, ids)
    tx.execute(delete(memory_jobs).where(tx.among(memory_jobs.c.document_id, ids)))
    return tx.scalars(delete(documents).where(_among(tx, ids)).returning(documents.c.key))


def change_pipeline(tx: Transaction, old: str, new: str) -> list[int]:
    moved = update(documents).where(documents.c.pipeline_key == old).values(pipeline_key=new)
    return tx.scalars(moved.returning(documents.c.id))


def _among(tx: Transaction, ids: Collection[int]) -> Any:
    return tx.among(documents.c.id, ids)
