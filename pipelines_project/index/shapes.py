"""What `Index` returns: the HTTP API's shapes, with attributes."""

from dataclasses import dataclass
from datetime import datetime

from pipelines_project.model.document import Status
from pipelines_project.model.text import Json
from pipelines_project.search import Mode


@dataclass(frozen=True, kw_only=True)
class Hit:
    id: str
    content: str
    context: str | None = None
    """With its neighbours, if the search asked for them."""
    score: float
    similarity: float | None
    method: Mode
    """A hybrid search is a keyword search while there is no vector for its query."""
    document_id: str
    title: str | None
    source_url: str | None
    path: str | None
    modified_at: str | None
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    metadata: Json
    chunk_index: int
    page: int | None
    section: str | None
    table_header: str | None

    @property
    def citation(self) -> str:
        """Such as `Handbook (hr/handbook.pdf), page 3, Leave > Sabbatical`. It is plain text."""
        title, place = self.title, self.path or self.source_url or self.external_id
        name = f"{title} ({place})" if title and place and not place.endswith(title) else place or title
        within = f"page {self.page}" if self.page else None, None if self.section == title else self.section
        return ", ".join(filter(None, (name or self.document_id, *within)))


@dataclass(frozen=True, kw_only=True)
class Document:
    id: str
    status: Status
    error: str | None
    title: str | None
    source_type: str
    source_url: str | None
    content_type: str | None
    content_hash: str | None
    connector_id: str | None
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    agent_id: str
    project: str | None
    metadata: Json
    chunk_count: int
    memory_count: int
    hidden: bool
    hidden_reason: str | None
    delete_reason: str | None
    unread_pages: list[int]
    left_out: list[str]
    created_at: datetime
    updated_at: datetime
    completed_at: datetime | None
    raw_content: str | None = None
    """Its text, which a list leaves out."""


@dataclass(frozen=True, kw_only=True)
class Documents:
    documents: list[Document]
    total: int


@dataclass(frozen=True, kw_only=True)
class Chunk:
    id: str
    chunk_index: int
    content: str


@dataclass(frozen=True, kw_only=True)
class Receipt:
    id: str
    status: Status
    replaced: bool = False
    """A document had this `external_id`."""
    deduplicated: bool = False
    """The URL or path was submitted before, and nothing changed."""
    warning: str | None = None
