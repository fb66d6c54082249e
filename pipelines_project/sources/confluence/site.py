"""What the two deployments have in common: the things on a site, and the questions that each answers its own way."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import ClassVar, NamedTuple

from msgspec import Struct

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.errors import RecordError
from pipelines_project.sources.confluence.client import Answer, Batch, Client, Rows, segment
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.drives.sharing import Kind


class Space(NamedTuple):
    id: str
    key: str
    home: str | None = None


class Ref(NamedTuple):
    kind: str
    id: str


class Node(Struct, kw_only=True, gc=False):
    """A page, blog post or attachment, or what else stands in a space's tree, such as a folder."""

    ref: Ref
    title: str
    parent: Ref | None
    """For an attachment, its container."""
    space_id: str | None
    is_current: bool
    version: int
    modified_at: str | None
    size: int | None = None
    media_type: str | None = None
    body: str | None = None
    download: str | None = None
    """The path of this very version of an attachment."""


class Subject(NamedTuple):
    kind: Kind
    id: str = ""


ANONYMOUS, LICENSED = Subject("public"), Subject("organisation")
Grants = Mapping[Subject, set[str]]
"""Who holds which operations on a space, such as `read/space`."""


class Restrictions(NamedTuple):
    """A node's own. `None` restricts nothing, and an empty set admits nobody."""

    view: frozenset[Subject] | None
    edit: frozenset[Subject] | None


class Account(NamedTuple):
    id: str
    emails: Sequence[str | None]
    may_enter: bool
    is_guest: bool = False


class Members(NamedTuple):
    group: str
    users: Sequence[str] = ()
    groups: Sequence[str] = ()


class Named(Answer):
    """A user or a group, as either deployment gives it."""

    id: str | None = None
    name: str | None = None
    account_id: str | None = None
    user_key: str | None = None


class _Restricted(Answer):
    user: Rows[Named]
    group: Rows[Named]


class _Restriction(Batch):
    restrictions: _Restricted

    @property
    def lists(self) -> Sequence[Sequence[object]]:
        return self.restrictions.user.results, self.restrictions.group.results


class Site(ABC):
    has_global_ids: ClassVar[bool]
    """Whether the ids of users and groups mean the same outside this site."""
    has_one_attachment_list: ClassVar[bool]
    right_to_read_grants: ClassVar[str]

    def __init__(self, client: Client, settings: ConfluenceSettings) -> None:
        self.client, self.settings = client, settings

    @abstractmethod
    def spaces(self) -> Iterator[Space]:
        """At least those that the settings ask for."""

    @abstractmethod
    def contents(self, space: Space, kind: str) -> Iterator[Node]:
        """Its current pages or blog posts, without bodies."""

    @abstractmethod
    def attachments(self, container: Ref | None) -> Iterator[Node]:
        """The whole site's, if it `has_one_attachment_list`."""

    @abstractmethod
    def node(self, node_id: str, kind: str | None = None, with_body: bool = False) -> Node | None: ...

    @abstractmethod
    def grants(self, space: Space) -> Grants: ...

    @abstractmethod
    def restrictions(self, ref: Ref) -> Restrictions: ...

    @abstractmethod
    def admits_anonymous(self, node_id: str | None) -> bool:
        """Whether the site honours a space's grant to anonymous visitors, on this unrestricted node."""

    @abstractmethod
    def roster(self, spaces: Sequence[Space], pool: Executor) -> tuple[Sequence[Account], Sequence[Members]]: ...

    @abstractmethod
    def group_id(self, group: Named) -> str | None: ...

    def download(self, attachment: Node) -> bytes:
        if not (attachment.download or "").startswith("/"):
            raise RecordError("Confluence gave no download link on its own site")
        response = self.client.request(str(attachment.download), max_bytes=MAX_FILE_BYTES)
        is_web_page = response.headers.get("content-type", "").startswith("text/html")
        if is_web_page and attachment.media_type != "text/html" and len(response.body) != attachment.size:
            raise RecordError("Confluence sent a web page in place of the attachment. It may be a sign-in page")
        return response.body

    def restriction(self, ref: Ref, operation: str) -> frozenset[Subject] | None:
        path = f"/rest/api/content/{segment(ref.id)}/restriction/byOperation/{operation}"
        subjects: set[Subject] = set()
        for batch in self.client.batches(path, _Restriction, start=0, expand="restrictions.user,restrictions.group"):
            users, groups = batch.restrictions.user.results, batch.restrictions.group.results
            subjects.update(Subject("user", user.account_id or user.user_key or "") for user in users)
            subjects.update(Subject("group", self.group_id(group) or "") for group in groups)
        # One who can't be named is admitted nowhere, but still makes it a restriction.
        return frozenset(subject for subject in subjects if subject.id) if subjects else None
