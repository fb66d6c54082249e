"""What the change feed gives. Each change states how a document is now, so applying one twice does no harm."""

from typing import ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pipelines_project.model.access import Acl
from pipelines_project.model.document import Op
from pipelines_project.model.text import Json


class _Change(Struct, kw_only=True, tag_field="op", gc=False):
    op: ClassVar[Op]
    document_id: str


class Delete(_Change, tag="delete"):
    """It is deleted or hidden. The follower may never have had it."""

    op = "delete"


class _Guarded(_Change, kw_only=True):
    agent_id: str
    project: str | None
    pipeline_key: str | None
    acl_metadata: Acl
    required_grants: tuple[Acl, ...]
    """A reader needs a grant in every one."""


class Access(_Guarded, tag="access"):
    """Only its permissions changed."""

    op = "access"


class Chunk(Struct, kw_only=True, gc=False):
    id: str
    chunk_index: int
    content: str
    pages: list[int]
    section: str | None
    table_header: str | None
    vectors: NDArray[np.float32] | None
    """A row of length 1 for each window of the text. `None` until they arrive, which is another upsert."""


class Upsert(_Guarded, kw_only=True, tag="upsert"):
    """Replaces all that the follower has of it."""

    op = "upsert"
    source_record_id: str | None
    external_id: str | None
    title: str | None
    source_url: str | None
    path: str | None
    """As its readers may see it."""
    modified_at: str | None
    metadata: Json
    embedding_model: str | None
    chunks: list[Chunk]


Change = Delete | Access | Upsert


class Changes(Struct):
    changes: list[Change]
    cursor: str
    """Keep it once these are applied, and ask again with it."""
    has_more: bool
