"""A document: one version of a record's or a submission's text, as search serves it."""

from enum import StrEnum
from typing import Literal, get_args

from msgspec import Struct

from pipelines_project.model.content import Chunk, Layout

Status = Literal["queued", "extracting", "chunking", "embedding", "indexing", "done", "failed", "deleted"]
STATUSES: tuple[str, ...] = get_args(Status)
Op = Literal["upsert", "access", "delete"]
"""The kinds of entry in the change log."""

PRIVATE_FOLDERS = ("google_drive", "sharepoint", "box", "confluence")
"""The sources in which a file's reader may not be allowed its folders' names."""


def shown_path(path: str | None, source_type: str | None, may_see_folders: bool) -> str | None:
    return path.rpartition("/")[2] if path and source_type in PRIVATE_FOLDERS and not may_see_folders else path


class Visibility(StrEnum):
    """Any but `OPEN` hides the document, and is the reason."""

    OPEN = "open"
    UNREADABLE = "unreadable"
    MISSING = "missing"
    HELD = "held"
    RETIRED = "retired"
    WRONG_SCOPE = "wrong_scope"
    ENCRYPTED = "encrypted"
    """Only a new version undoes this one."""


WHY_HIDDEN = {
    Visibility.UNREADABLE: "its permissions couldn't be read",
    Visibility.MISSING: "it left its source with many others, which may have moved",
    Visibility.HELD: "it left its source with many others",
    Visibility.RETIRED: "its pipeline is no longer configured",
    Visibility.WRONG_SCOPE: "its pipeline now has another scope",
    Visibility.ENCRYPTED: "its file is now encrypted",
}


class Deletion(StrEnum):
    """Why a document's status is `deleted`, which decides what brings it back."""

    LEFT_SOURCE = "left_source"
    """Its record's return does."""
    BY_HAND = "by_hand"
    """New content does, or a retry."""
    UNTIL_PUBLISHED = "until_published"
    """Any version that passes does."""


class Facade(Struct, frozen=True, array_like=True, gc=False):
    """What a listing can change about a document without a session."""

    acl_id: int
    """The source's permissions now."""
    published_acl_id: int
    """Those of the version that is served. A reader needs both."""
    visibility: Visibility = Visibility.OPEN
    title: str | None = None
    source_url: str | None = None
    metadata: str = "{}"
    path: str | None = None
    modified_at: str | None = None


class KnownDocument(Struct, array_like=True, gc=False):
    id: int
    scope_id: int
    deletion: Deletion | None
    watermark: str | None
    bytes_hash: int | None
    text_id: int | None
    facade: Facade


class Version(Struct, gc=False):
    """What is ready to be served."""

    text_id: int
    layout: Layout
    chunks: list[Chunk]
    fields: str | None = None
