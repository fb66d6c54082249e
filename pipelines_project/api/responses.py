"""What responses hold. Times are ISO 8601, in UTC."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pipelines_project.model.document import Op, Status
from pipelines_project.model.runs import RunStatus
from pipelines_project.model.text import Json
from pipelines_project.search import Mode


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow")


class Error(Shape):
    error: str


class Health(Shape):
    status: Literal["ok"]


class Queued(Shape):
    id: str
    status: Literal["queued"]
    job_id: str = Field(alias="jobId")
    replaced: bool = False


class Deduplicated(Shape):
    id: str
    status: Status
    deduplicated: Literal[True]


class Upload(Shape):
    file_name: str = Field(alias="fileName")
    status: Literal["queued", "failed"]
    id: str | None = None
    job_id: str | None = Field(None, alias="jobId")
    error: str | None = None


class Uploaded(Shape):
    files: list[Upload]


class Document(Shape):
    id: str
    source_url: str | None
    source_type: Literal["text", "url", "file"]
    content_type: str | None
    content_hash: str | None
    title: str | None
    status: Status
    error: str | None
    connector_id: str | None
    chunk_count: int
    memory_count: int
    metadata: Json
    agent_id: str
    project: str | None
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    delete_reason: str | None
    hidden: bool
    hidden_reason: str | None
    unread_pages: list[int]
    left_out: list[str]
    created_at: str
    updated_at: str
    completed_at: str | None


class WholeDocument(Document):
    raw_content: str | None


class Page(Shape):
    limit: int
    offset: int


class Documents(Page):
    documents: list[Document]
    total: int


class Chunk(Shape):
    id: str
    content: str
    type: Literal["document_chunk"]
    created_at: str
    chunk_index: int


class Chunks(Shape):
    chunks: list[Chunk]
    count: int


class Deleted(Shape):
    deleted: Literal[True]
    memories_removed: int = Field(alias="memoriesRemoved")


class Job(Shape):
    id: str
    document_id: str
    job_type: Literal["document_ingest"]
    status: Literal["pending", "leased", "completed", "dead"]
    attempts: int
    max_attempts: int
    error: str | None
    created_at: str
    updated_at: str
    leased_at: str | None
    completed_at: str | None


class Result(Shape):
    id: str
    content: str
    score: float
    similarity: float | None
    document_id: str
    title: str | None
    source_url: str | None
    metadata: Json
    pipeline_key: str | None
    source_record_id: str | None
    external_id: str | None
    chunk_index: int
    page: int | None
    path: str | None
    modified_at: str | None
    section: str | None
    table_header: str | None
    context: str = ""


class Results(Shape):
    results: list[Result]
    query: str
    method: Mode


class Change(Shape):
    """An `access` has the grants too, and an `upsert` the whole document with its chunks."""

    op: Op
    document_id: str


class Changes(Shape):
    changes: list[Change]
    cursor: str
    has_more: bool


class Run(Shape):
    pipeline_key: str
    run_id: str
    status: RunStatus
    records_fetched: int
    records_processed: int
    records_skipped: int
    records_failed: int
    records_deleted: int
    acls_updated: int
    chunks_embedded: int
    error: str | None
    started_at: str
    finished_at: str | None


class Runs(Page):
    runs: list[Run]
    total: int


class Pipeline(Shape):
    pipeline_key: str
    source: str
    trigger: str
    sync_mode: str
    agent_id: str
    project: str | None
    dead_letters: int
    last_run: Run | None


class Pipelines(Shape):
    pipelines: list[Pipeline]


class Session(Shape):
    key: str
    created_at: str
    metadata: Json
    output: Json | None


class Sessions(Page):
    sessions: list[Session]


class DeadLetter(Shape):
    id: str
    pipeline_key: str
    source_record_id: str
    status: Literal["pending", "parked", "retrying"]
    error_message: str
    last_run_id: str | None
    attempt_count: int
    origin: Literal["pipeline", "manual"]
    retry_at: str | None
    created_at: str
    updated_at: str


class DeadLetters(Page):
    dead_letters: list[DeadLetter]
