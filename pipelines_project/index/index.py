"""`Index`. It checks its arguments, and calls what the command line, HTTP and MCP call."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack, cast

import msgspec
from pydantic import Field, InstanceOf, StrictBool, StrictStr, validate_call

from pipelines_project import feed
from pipelines_project.config import Settings, load_settings
from pipelines_project.documents.drafts import NewDocument, too_large
from pipelines_project.documents.file_roots import FileRoots
from pipelines_project.documents.library import MAX_PAGE, Library
from pipelines_project.documents.submitting import accepted, submit
from pipelines_project.index.arguments import Who, as_config_errors, caller_of
from pipelines_project.index.shapes import Chunk, Document, Documents, Hit, Receipt
from pipelines_project.index.waiting import CLOSED, Waiter
from pipelines_project.model.changes import Changes
from pipelines_project.model.document import Status
from pipelines_project.model.errors import ConfigError, ForbiddenError
from pipelines_project.model.filters import Where
from pipelines_project.search import Mode, Searcher
from pipelines_project.store import Store

if TYPE_CHECKING:
    from pipelines_project.feed.tables import Rows
else:
    Rows = Any  # Arrow is slow to import, and only `chunk_table` needs it

_Seconds = Annotated[float, Field(ge=0)]


def _checked[Method: Callable[..., Any]](method: Method) -> Method:
    """The index must be open, and the arguments as they are annotated."""
    validated = validate_call(method)

    @wraps(method)
    def call(self: Index, /, *arguments: Any, **named: Any) -> Any:
        if self.closed:
            raise ConfigError(CLOSED)
        with as_config_errors():
            return validated(self, *arguments, **named)

    return cast(Method, call)


class Index:
    """Thread-safe. Keep one, since it holds what makes searches quick.

    Every call says whom it is for: `user=`, perhaps with `groups=`, or `admin=True`. `agent=` and `project=` choose
    the scope. The name is taken on trust, so it must come from your own sign-in.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._searcher = Searcher(store, settings)
        self._file_roots = FileRoots(store, settings)
        self._waiter = Waiter(store, settings)

    @classmethod
    def open(cls, path: str | Path | None = None) -> Self:
        """By default `PIPELINES_CONFIG`, or else `agent.yaml`."""
        settings = load_settings(path)
        return cls(Store.open(settings), settings)

    def close(self) -> None:
        self._waiter.close()
        self._store.close()

    @property
    def closed(self) -> bool:
        return self._waiter.closed.is_set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @_checked
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        mode: Mode = "hybrid",
        where: Where | None = None,
        under: str | None = None,
        offset: int = 0,
        context: int = 0,
        per_document: int | None = None,
        **who: Unpack[Who],
    ) -> list[Hit]:
        """The best chunks first."""
        found = self._searcher.find(
            query,
            caller_of(who),
            limit,
            mode,
            where,
            under=under,
            offset=offset,
            context=context,
            per_document=per_document,
        )
        return msgspec.convert([each | {"method": found.method} for each in found.results], list[Hit])

    @_checked
    def get(self, document_id: str, **who: Unpack[Who]) -> Document:
        """With its text. One that the caller may not read is not found."""
        return msgspec.convert(self._library(who).get(document_id), Document)

    @_checked
    def documents(
        self,
        *,
        status: Status | None = None,
        limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 50,
        offset: Annotated[int, Field(ge=0, lt=2**31)] = 0,
        **who: Unpack[Who],
    ) -> Documents:
        """A page, newest first."""
        return msgspec.convert(self._library(who).page(status, limit, offset), Documents)

    @_checked
    def chunks(self, document_id: str, **who: Unpack[Who]) -> list[Chunk]:
        return msgspec.convert(self._library(who).chunks(document_id)["chunks"], list[Chunk])

    @_checked
    def submit(
        self,
        text: StrictStr | None = None,
        *,
        url: str | None = None,
        file: StrictStr | InstanceOf[bytes] | Path | None = None,
        title: str | None = None,
        external_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        acl: Mapping[str, Any] | None = None,
        content_type: str | None = None,
        connector_id: str | None = None,
        wait: StrictBool = False,
        timeout: _Seconds = 300,
        **who: Unpack[Who],
    ) -> Receipt:
        """A text, perhaps with a `url` as its link; a `url` to fetch; or a `file`, as bytes or a path in
        `api.fileRoots`. It is committed when this returns, and with `wait`, searchable too."""
        caller, limit = caller_of(who), self._settings.documents.max_content_bytes
        if (file is None) == (text is None and url is None):
            raise ConfigError("Give a text, a `url` or a `file`")
        source = {"source_type": "url" if text is None else "text", "content": text, "url": url}
        if file is not None:  # bytes are checked as an empty text is, and then take its place
            source = (
                {"source_type": "text", "content": ""}
                if isinstance(file, bytes)
                else {"source_type": "file", "url": os.fspath(file)}
            )
        named = {"title": title, "external_id": external_id, "content_type": content_type, "connector_id": connector_id}
        draft = NewDocument.model_validate(
            source | named | {"metadata": metadata and dict(metadata), "acl": acl and dict(acl)}
        )
        submission = draft.submission(caller, self._file_roots, limit)
        if isinstance(file, bytes):
            if len(file) > limit:
                raise too_large("file", limit)
            submission = msgspec.structs.replace(submission, source_type="file", text=None, upload=file)
        receipt = msgspec.convert(accepted(submit(self._store, self._settings, [submission])[0]), Receipt)
        if not wait:
            return receipt
        self._waiter.until_searchable(receipt.id, timeout)
        return replace(receipt, status="done")

    @_checked
    def wait(self, document_id: str, *, timeout: _Seconds = 300, **who: Unpack[Who]) -> None:
        """Until a submitted document is searchable. From now until it closes, this index also runs a worker."""
        self._waiter.until_searchable(self._library(who).get(document_id)["id"], timeout)

    @_checked
    def delete(self, document_id: str, *, reason: str, **who: Unpack[Who]) -> None:
        """For its submitter, owners and editors, and admins."""
        self._library(who).delete(document_id, reason)

    @_checked
    def changes(self, since: str | None = None, *, limit: int = feed.DEFAULT_PAGE, **who: Unpack[Who]) -> Changes:
        """A page of the change feed. Without a cursor, it starts with today's index."""
        _require_everything(who)
        return feed.read(self._store, self._settings, since, limit)

    @_checked
    def chunk_table(self, since: str | None = None, *, pipeline: str | None = None, **who: Unpack[Who]) -> Rows:
        """Every chunk with its vectors and grants, or those of the documents that changed since a cursor."""
        _require_everything(who)
        from pipelines_project.feed import tables

        return tables.stream(self._store, self._settings, "chunks", pipeline, since)

    def _library(self, who: Who) -> Library:
        return Library(self._store, self._settings, caller_of(who))


def _require_everything(who: Who) -> None:
    if not (caller := caller_of(who)).admin or caller.scope is not None:
        raise ForbiddenError("This covers everyone's documents, so it needs admin=True, and no `agent` or `project`")
