"""Read and delete documents on a caller's behalf."""

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply
from pipelines_project.model.access import Caller
from pipelines_project.model.actions import Delete
from pipelines_project.model.document import STATUSES, Deletion
from pipelines_project.model.errors import ConfigError, ForbiddenError, NotFoundError
from pipelines_project.model.text import Json, clean
from pipelines_project.store import Store, Transaction, catalog, jobs
from pipelines_project.store.access import Reader

MAX_PAGE = 500


class Library:
    def __init__(self, store: Store, settings: Settings, caller: Caller) -> None:
        self._store = store
        self._settings = settings
        self._caller = caller

    def page(self, status: str | None = None, limit: int = 50, offset: int = 0) -> Json:
        if status is not None and status not in STATUSES:
            raise ConfigError(f"status should be one of {', '.join(STATUSES)}")
        with self._store.read() as tx:
            return catalog.page(tx, self._reader(tx), min(limit, MAX_PAGE), offset, status=status)

    def get(self, key: str) -> Json:
        with self._store.read() as tx:
            document = self._find(tx, key)
            return catalog.describe(document, self._caller.admin) | {"raw_content": catalog.raw_content(tx, document)}

    def chunks(self, key: str) -> Json:
        with self._store.read() as tx:
            chunks = catalog.chunks(tx, self._find(tx, key))
        return {"chunks": chunks, "count": len(chunks)}

    def job(self, key: str) -> Json:
        with self._store.read() as tx:
            if (job := jobs.describe(tx, self._reader(tx), clean(key))) is None:
                raise NotFoundError("Job not found")
        return job

    def delete(self, key: str, reason: str) -> Json:
        if not reason.strip():
            raise ConfigError("reason is required")
        with self._store.write() as tx:
            document = self._find(tx, key)
            if not catalog.is_editable(tx, self._reader(tx), document):
                raise ForbiddenError("Only a document's submitter, owners and editors, and admins, may delete it")
            deletion = [] if document.deletion is Deletion.BY_HAND else [Delete(document.id, clean(reason))]
            removed = apply(tx, deletion).memories_removed
        return {"deleted": True, "memoriesRemoved": removed}

    def _reader(self, tx: Transaction) -> Reader:
        return Reader(tx, self._caller, self._settings)

    def _find(self, tx: Transaction, key: str) -> catalog.Document:
        """What the caller may not see doesn't exist."""
        if (document := catalog.find(tx, self._reader(tx), clean(key))) is None:
            raise NotFoundError("Document not found")
        return document
