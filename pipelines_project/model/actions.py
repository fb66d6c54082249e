"""Everything that can happen to a record or a document. `lifecycle` chooses, and `documents.apply` carries out."""

from msgspec import Struct

from pipelines_project.model.access import Permissions, Scope
from pipelines_project.model.document import Facade, Op, Status, Version, Visibility
from pipelines_project.model.record import ListedRecord, Presence


class Action(Struct, gc=False):
    pass


# Whether there is work. Each listed record gets one of these.


class Skip(Action):
    record: ListedRecord


class Process(Action):
    record: ListedRecord
    afresh: bool = False
    owed_at: float | None = None
    """What has been owed longest goes first."""


class Defer(Action):
    """Remember it for a later run."""

    record: ListedRecord
    afresh: bool
    owed_at: float


class Park(Action):
    """It counts as failed, under its dead letter, and gets no session."""

    record_id: str
    error: str
    is_parked: bool = True
    """Otherwise it only waits for the next chain of runs."""
    retry_at: float | None = None


class Refuse(Action):
    """Its permissions or metadata can't be read. It is dead-lettered until they can."""

    record: ListedRecord


# Who may read it, and whether it is still there.


class Regrant(Action):
    record_id: str
    document_id: int
    facade: Facade
    changes_acl: bool = False
    op: Op = "access"
    """What it comes to for a copy of the index."""


class Hide(Action):
    record_id: str
    presence: Presence


class Hold(Action):
    record_id: str


class Conceal(Action):
    document_id: int
    visibility: Visibility


class Remove(Action):
    """It left its source. Its document is deleted, but keeps all that its return needs."""

    record_id: str
    document_id: int | None = None


class Restore(Action):
    """It is present again. `document_id` is set if its leaving deleted one."""

    record_id: str
    was: Presence
    document_id: int | None = None


class Remember(Action):
    """So that the next run can tell by the fingerprint alone."""

    record: ListedRecord
    form: int | None
    inputs_changed: bool


class Distrust(Action):
    """Its watermarks came from another source."""

    record_id: str
    document_id: int | None


class Pardon(Action):
    """A deletion by hand no longer keeps the next version out."""

    document_id: int


# How an attempt ended.


class Publish(Action):
    record: ListedRecord
    version: Version
    document_id: int | None


class Discard(Action):
    """The record succeeds with no document."""

    record: ListedRecord
    document_id: int | None


class Withhold(Action):
    """The record succeeds, and its document stays deleted."""

    record: ListedRecord
    document_id: int


class Fail(Action):
    record: ListedRecord
    error: str
    failures: int
    is_parked: bool = False
    retry_at: float | None = None


# Submissions, and what operators do.


class Description(Struct, frozen=True, kw_only=True):
    """What a submitter says of a document. Each is a column of it."""

    source_type: str
    source_url: str | None
    url_key: int | None
    title: str | None
    content_type: str | None
    connector_id: str | None
    metadata: str


class Submit(Action):
    key: str
    scope: Scope
    permissions: Permissions
    description: Description
    external_id: str | None
    text: str | None


class Resubmit(Action):
    """A new version is on its way. Until it is complete the last one is served, to those who may read both."""

    document_id: int
    permissions: Permissions
    published_acl_id: int


class Advance(Action):
    """A submission's next step."""

    document_id: int
    status: Status
    error: str | None = None


class Complete(Action):
    document_id: int
    scope: Scope
    version: Version
    replacement: Description | None = None


class Delete(Action):
    """By hand."""

    document_id: int
    reason: str


class Scrub(Action):
    """Erase what a deleted document holds, and keep only the fact that it was deleted."""

    document_id: int


class Erase(Action):
    document_id: int


class Rename(Action):
    old_key: str
    new_key: str


class Embedded(Action):
    """Its vectors arrived or changed."""

    document_id: int


class Lapse(Action):
    """Its permissions grew too old, or are fresh again. Time did that, so this only tells the log's followers."""

    document_id: int
    has_lapsed: bool
