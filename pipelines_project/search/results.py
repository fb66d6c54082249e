"""A chunk that was found, with what a citation needs."""

from collections.abc import Sequence

from pipelines_project.model.document import shown_path
from pipelines_project.model.text import Json, from_json
from pipelines_project.model.words import fold
from pipelines_project.search.query import Query, flat
from pipelines_project.search.ranking import Ranked
from pipelines_project.store import catalog, memories
from pipelines_project.store.retrieval import Hit


def result(hit: Hit, ranked: Ranked, query: Query, may_see_folders: bool) -> Json:
    pages, sections = from_json(hit.pages), memories.sections_in(hit.place)
    section = sections[_matching_part(hit.content, [each.start for each in sections], query)] if sections else None
    return {
        "id": memories.public_id(hit.scope_id, hit.hash),
        "content": hit.content,
        "score": round(ranked.score, 6),
        "similarity": None if ranked.cosine is None else round(ranked.cosine, 4),
        "document_id": hit.key,
        "title": hit.title,
        "source_url": hit.source_url,
        "metadata": catalog.merged_metadata(hit.metadata, hit.fields),
        "pipeline_key": hit.pipeline_key,
        "source_record_id": hit.source_record_id,
        "external_id": hit.external_id,
        "path": shown_path(hit.path, hit.connector_id, may_see_folders),
        "modified_at": hit.modified_at,
        "chunk_index": hit.chunk_index,
        "page": pages[_matching_part(hit.content, [start for _, start in pages], query)][0] if pages else None,
        "section": section and section.headings,
        "table_header": section and section.table_header,
    }


def joined(chunks: Sequence[str], overlap: int) -> str:
    """With what each repeats of the one before left out. They may have been cut under another `overlap`."""
    text = chunks[0]
    for chunk in chunks[1:]:
        sizes = (overlap, *range(min(len(text), len(chunk)) - 1, 19, -1), 0)
        text += chunk[next(size for size in sizes if text.endswith(chunk[:size])) :]
    return text


def _matching_part(content: str, starts: list[int], query: Query) -> int:
    """Of the parts that start there, the one with the query's phrase, or most of its words, or most of the chunk."""
    if len(starts) == 1:
        return 0
    parts = [content[start:end] for start, end in zip(starts, [*starts[1:], len(content)], strict=True)]
    beginnings = [word[: max(5, len(word) - 3)] for word in query.words]  # so that other forms count

    def fit(index: int) -> tuple[int, int, int]:
        phrases, folded = sum(phrase in flat(parts[index]) for phrase in query.phrases), fold(parts[index])
        return phrases, sum(each in folded for each in beginnings), len(folded)

    return max(range(len(parts)), key=fit)
