"""Read the next page of the feed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from pipelines_project.config import Settings
from pipelines_project.feed import backlog, cursors, lapses
from pipelines_project.model.changes import Access, Change, Changes, Chunk, Delete, Upsert
from pipelines_project.model.document import shown_path
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json
from pipelines_project.model.vectors import unit_vectors
from pipelines_project.store import Store, Transaction, acls, catalog, changes, feed, memories, vectors

DEFAULT_PAGE, MAX_PAGE = 500, 5000
MAX_CHUNKS = 2000
"""In a page, unless one document has more."""


def read(store: Store, settings: Settings, since: str | None = None, limit: int = DEFAULT_PAGE) -> Changes:
    if not 1 <= limit <= MAX_PAGE:
        raise ConfigError(f"limit should be 1 to {MAX_PAGE:,}")
    with lapses.snapshot(store, settings) as tx:
        place, latest = cursors.place_of(tx, since), changes.latest(tx)
        due: Sequence[int | str]
        if place.start is None:
            due = ids = feed.ids_after(tx, place.done, limit + 1)
            rewritten = set(ids)
        else:
            order, rewritten = backlog.between(tx, place.start, place.end)
            due = order[place.done : place.done + limit + 1]
            # Permissions are given as they are now, so if the text has changed since, that must come with them.
            later = backlog.between(tx, place.end, latest).rewritten
            rewritten = {each for each in due if isinstance(each, int) and (each in rewritten or each in later)}
        documents = feed.documents_among(tx, [each for each in due[:limit] if isinstance(each, int)])
        taken = list(_while_small(due[:limit], documents, rewritten))
        page = list(_changes(tx, settings, taken, documents, rewritten))
    if len(taken) == len(due):
        return Changes(page, str(cursors.Place(place.end, place.end)), place.end != latest)
    done = int(taken[-1]) if place.start is None else place.done + len(taken)
    return Changes(page, str(cursors.Place(place.start, place.end, done)), True)


def as_json(page: Changes) -> Json:
    # Six places keep all that the stored bytes hold.
    built: Json = msgspec.to_builtins(page, enc_hook=lambda vectors: vectors.astype(np.float64).round(6).tolist())
    return built


def _while_small(
    due: Sequence[int | str], documents: Mapping[Any, feed.Document], rewritten: Collection[int]
) -> Iterator[int | str]:
    chunks = 0
    for each in due:
        size = documents[each].chunk_count if each in rewritten and each in documents else 0
        if chunks and chunks + size > MAX_CHUNKS:
            return
        chunks += size
        yield each


def _changes(
    tx: Transaction,
    settings: Settings,
    taken: Sequence[int | str],
    documents: Mapping[int, feed.Document],
    rewritten: Collection[int],
) -> Iterator[Change]:
    model = vectors.active_model(tx)
    present = [documents[each] for each in taken if isinstance(each, int) and each in documents]
    whole = [each.id for each in present if each.is_fed and each.id in rewritten]
    chunks = feed.chunks_of(tx, whole, model.id if model else 0)
    yield from (Delete(document_id=each) for each in taken if isinstance(each, str))
    yield from (Delete(document_id=each.key) for each in present if not each.is_fed)
    for each in filter(lambda each: each.is_fed, present):
        permissions = acls.decode(each.acl, each.grants, each.restrictions)
        guarded: Json = {
            "document_id": each.key,
            "agent_id": each.agent_id,
            "project": each.project,
            "pipeline_key": each.pipeline_key,
            "acl_metadata": permissions.reported(),
            "required_grants": permissions.required,
        }
        if each.id not in rewritten:
            yield Access(**guarded)
            continue
        yield Upsert(
            **guarded,
            source_record_id=each.source_record_id,
            external_id=each.external_id,
            title=each.title,
            source_url=each.source_url,
            path=shown_path(each.path, each.connector_id, each.pipeline_key in settings.showing_paths),
            modified_at=each.modified_at,
            metadata=catalog.merged_metadata(each.metadata, each.fields),
            embedding_model=model.name if model and model.name != "none" else None,
            chunks=[_chunk(each.scope_id, chunk) for chunk in chunks[each.id]],
        )


def _chunk(scope_id: int, stored: feed.Chunk) -> Chunk:
    section = memories.first_section(stored.place)
    return Chunk(
        id=memories.public_id(scope_id, stored.hash),
        chunk_index=stored.chunk_index,
        content=stored.content,
        pages=memories.page_numbers(stored.pages),
        section=section.headings,
        table_header=section.table_header,
        vectors=unit_vectors(stored.windows, stored.dimensions) if stored.windows and stored.dimensions else None,
    )
