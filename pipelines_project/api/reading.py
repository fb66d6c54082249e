"""The searches and reads that HTTP and MCP share. Each enters the audit log."""

from typing import Any

from anyio import CapacityLimiter, to_thread

from pipelines_project.access.audit import AuditLog, Visitor
from pipelines_project.config import Settings
from pipelines_project.documents.library import Library
from pipelines_project.model.text import Json
from pipelines_project.search import Mode, Searcher
from pipelines_project.store import Store

# Searches that may wait for the embedding provider have threads of their own, and so can't take those of other routes.
_embedding_threads = CapacityLimiter(40)


class Reading:
    def __init__(self, store: Store, settings: Settings, searcher: Searcher, audit: AuditLog) -> None:
        self._store = store
        self._settings = settings
        self._searcher = searcher
        self._audit = audit

    async def search(self, visitor: Visitor, query: str, mode: Mode, **options: Any) -> Json:
        def find() -> Json:
            found = self._searcher.find(query, visitor.caller, mode=mode, **options)
            self._audit.record(visitor, "search", (each["document_id"] for each in found.results), query)
            return {"results": found.results, "method": found.method}

        return await to_thread.run_sync(find, limiter=None if mode == "keyword" else _embedding_threads)

    def page(self, visitor: Visitor, status: str | None, limit: int, offset: int) -> Json:
        page = self._library(visitor).page(status, limit, offset)
        self._audit.record(visitor, "list", (each["id"] for each in page["documents"]))
        return page

    def document(self, visitor: Visitor, key: str) -> Json:
        document = self._library(visitor).get(key)
        self._audit.record(visitor, "read", [key])
        return document

    def chunks(self, visitor: Visitor, key: str) -> Json:
        chunks = self._library(visitor).chunks(key)
        self._audit.record(visitor, "chunks", [key])
        return chunks

    def _library(self, visitor: Visitor) -> Library:
        return Library(self._store, self._settings, visitor.caller)
