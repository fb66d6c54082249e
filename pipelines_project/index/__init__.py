"""The index, for other Python programs: `Index`, what it returns, and what it raises."""

from pipelines_project.index.index import Index
from pipelines_project.index.shapes import Chunk, Document, Documents, Hit, Receipt
from pipelines_project.model.changes import Access, Changes, Delete, Upsert
from pipelines_project.model.errors import (
    ConfigError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    PipelinesError,
    RecordError,
    StaleCursorError,
    UnavailableError,
)
from pipelines_project.net.errors import TooLargeError

__all__ = [
    "Access",
    "Changes",
    "Chunk",
    "ConfigError",
    "ConflictError",
    "Delete",
    "Document",
    "Documents",
    "ForbiddenError",
    "Hit",
    "Index",
    "NotFoundError",
    "PipelinesError",
    "Receipt",
    "RecordError",
    "StaleCursorError",
    "TooLargeError",
    "UnavailableError",
    "Upsert",
]
