"""Fill the keyword indexes, and each chunk's sections, from what is stored. No source, agent or model is needed."""

from collections.abc import Iterator

from pipelines_project.documents.sections import Outline
from pipelines_project.extraction.outline import outline_of
from pipelines_project.model.content import Chunk, Section
from pipelines_project.store import Transaction, memories, refilling, texts


def reindex(tx: Transaction, with_sections: bool) -> None:
    """The indexes must be empty."""
    if with_sections:
        _find_sections(tx)
    refilling.refill(tx)


def _find_sections(tx: Transaction) -> None:
    for documents in refilling.every_document(tx):
        for number, text_id, content_type in documents:
            if text_id and outline_of("# A", content_type or ""):  # its text is Markdown
                text = texts.load(tx, [text_id]).get(text_id, "")
                outline, chunks = (
                    Outline(text, outline_of(text, content_type)),
                    memories.chunks_of(tx, [number])[number],
                )
                memories.set_sections(tx, number, dict(_sections(text, outline, chunks)))


def _sections(text: str, outline: Outline, chunks: list[Chunk]) -> Iterator[tuple[int, tuple[Section, ...]]]:
    start = -1
    for index, chunk in enumerate(chunks):
        if (start := text.find(chunk.content, start + 1)) < 0:
            return
        if sections := outline.within(start, start + len(chunk.content)):
            yield index, sections
