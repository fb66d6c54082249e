"""Chunks, kept once per scope as memories, and their links to documents."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import batched

from sqlalchemy import delete, exists, select, update

from pipelines_project.model.content import Chunk, Section
from pipelines_project.model.text import digest, from_json, to_json
from pipelines_project.model.words import indexed_form
from pipelines_project.store import places
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import document_memories as links
from pipelines_project.store.tables import documents, memories

_ORPHANS_AT_ONCE = 1000  # until a statement ends, SQLite holds a copy of each page that it changes

is_live = memories.c.deleted_at.is_(None)
is_linked = exists().where(links.c.memory_id == memories.c.id)


def public_id(scope_id: int, text_hash: str) -> str:
    """Unlike the row's id, this doesn't betray that someone else's document held the chunk first."""
    return digest(f"{scope_id}:{text_hash}")


def linked(tx: Transaction, document_ids: Collection[int]) -> set[int]:
    return set(tx.scalars(select(links.c.memory_id).where(tx.among(links.c.document_id, document_ids))))


def unlink(tx: Transaction, document_ids: Collection[int]) -> set[int]:
    """Returns the memories that were linked, for `remove_orphans`."""
    if not document_ids:
        return set()
    places.forget_sections(tx, document_ids)
    return set(
        tx.scalars(delete(links).where(tx.among(links.c.document_id, document_ids)).returning(links.c.memory_id))
    )


def chunks_of(tx: Transaction, document_ids: Collection[int]) -> dict[int, list[Chunk]]:
    query = select(links.c.document_id, memories.c.content, memories.c.hash, links.c.pages, links.c.place)
    query = query.join(memories, memories.c.id == links.c.memory_id).where(tx.among(links.c.document_id, document_ids))
    chunks: dict[int, list[Chunk]] = {number: [] for number in document_ids}
    for number, content, text_hash, pages, place in tx.tuples(query.order_by(links.c.document_id, links.c.chunk_index)):
        chunks[number].append(Chunk(content, text_hash, tuple(map(tuple, from_json(pages) or ())), sections_in(place)))
    return chunks


def keep(tx: Transaction, scope_id: int, chunks: Iterable[Sequence[Chunk]]) -> dict[str, int]:
    """By hash, the memory of each. Those that the scope lacks are made, and must then be linked."""
    new = {chunk.hash: chunk for each in chunks for chunk in each}
    stored = select(memories.c.hash, memories.c.id).where(is_live, memories.c.scope_id == scope_id)
    if tx.is_beside:  # so that no other writer takes them for orphans
        stored = stored.with_for_update(read=True)
    ids: dict[str, int] = dict(tx.tuples(stored.where(tx.among(memories.c.hash, new))))
    for key in ids:
        del new[key]
    if new_ids := tx.allocate("memories", len(new)):
        words = (each.words or indexed_form(each.content) for each in new.values())
        tx.words.add_keywords(list(zip(new_ids, words, strict=True)))
        tx.last_writes.insert(0, tx.words.tidy)
        tx.insert(memories, id=new_ids, scope_id=scope_id, hash=list(new), content=[c.content for c in new.values()])
        ids.update(zip(new, new_ids, strict=True))
    return ids


def link(tx: Transaction, ids: Mapping[str, int], chunks: Mapping[int, Sequence[Chunk]]) -> None:
    """Link documents that have no links to their chunks. `ids` are from `keep`."""
    flat = [chunk for each in chunks.values() for chunk in each]
    tx.insert(
        links,
        document_id=[number for number, each in chunks.items() for _ in each],
        chunk_index=[index for each in chunks.values() for index in range(len(each))],
        memory_id=[ids[chunk.hash] for chunk in flat],
        length=[len(chunk.content) for chunk in flat],
        pages=[to_json(chunk.pages) if chunk.pages else None for chunk in flat],
        place=[to_json(chunk.sections) if chunk.sections else None for chunk in flat],
    )
    numbered = ((number, index, chunk) for number, each in chunks.items() for index, chunk in enumerate(each))
    places.add_sections(tx, {(number, index): chunk.sections for number, index, chunk in numbered if chunk.sections})


def stems_of(tx: Transaction, ids: Collection[int]) -> list[tuple[str, int, int]]:
    """Each stem in these memories, with a memory and how often that has it."""
    contents = tx.tuples(select(memories.c.id, memories.c.content).where(tx.among(memories.c.id, ids)))
    return tx.words.stems_in([(number, indexed_form(text)) for number, text in contents])


def set_sections(tx: Transaction, document_id: int, by_index: Mapping[int, Sequence[Section]]) -> None:
    tx.update(links, document_id=document_id, chunk_index=[*by_index], place=[*map(to_json, by_index.values())])


def sections_in(place: str | None) -> tuple[Section, ...]:
    return tuple(Section(*each) for each in from_json(place) or ())


def first_section(place: str | None) -> Section:
    """The first that has a name, since a chunk may start with the marks before its heading."""
    return next((each for each in sections_in(place) if each.headings or each.table_header), Section(0, None, None))


def page_numbers(pages: str | None) -> list[int]:
    return [page for page, _ in from_json(pages) or ()]


def remove_orphans(tx: Transaction, ids: Collection[int]) -> int:
    """Soft-delete those of these memories that only deleted documents link to, if any do.

    Without a link a memory's text is of no use, and goes at once. Its row stays, to keep its vectors for a while.
    """
    if not ids:
        return 0
    if tx.is_beside:  # waits for the writers that are linking or unlinking them, whose links the next statement sees
        tx.execute(select(memories.c.id).where(tx.among(memories.c.id, ids)).order_by("id").with_for_update())
    is_served = is_linked.where(documents.c.id == links.c.document_id, documents.c.status != "deleted")
    removed = []
    for part in batched(sorted(ids), _ORPHANS_AT_ONCE, strict=False):
        chosen = update(memories).where(tx.among(memories.c.id, part))
        orphaned = chosen.where(is_live, ~is_served).values(deleted_at=time.time())
        removed += tx.tuples(orphaned.returning(memories.c.id, memories.c.content))
        tx.execute(chosen.where(~is_linked).values(content=""))
    if removed:
        tx.words.remove_keywords([(number, indexed_form(text)) for number, text in sorted(removed)])
    return len(removed)
