"""Confluence Data Center, from 9.1, which first tells a space's permissions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

from msgspec import field

from pipelines_project.model.errors import ConfigError, TransientError
from pipelines_project.sources.confluence.client import Answer, Links, Rows, segment
from pipelines_project.sources.confluence.site import (
    ANONYMOUS,
    Account,
    Grants,
    Members,
    Named,
    Node,
    Ref,
    Restrictions,
    Site,
    Space,
    Subject,
)
from pipelines_project.sources.drives.api import RefusedError

_BREAKS_A_PATH = re.compile(r"[/\\;%]|^\.+$")


class _Space(Answer):
    key: str


class _Version(Answer):
    number: int
    when: str | None = None


class _Storage(Answer):
    value: str


class _Body(Answer):
    storage: _Storage | None = None


class _Holder(Answer):
    id: str | int
    type: str = "page"


class _Extensions(Answer):
    file_size: int | None = None
    media_type: str | None = None


class _Content(Answer):
    id: str
    type: str
    status: str
    title: str
    version: _Version
    space: _Space | None = None
    ancestors: list[_Holder] | None = None
    container: _Holder | None = None
    body: _Body | None = None
    extensions: _Extensions = field(default_factory=_Extensions)
    links: Links = field(name="_links", default_factory=Links)


class _Operation(Answer):
    operation_key: str
    target_type: str

    def __str__(self) -> str:
        return f"{self.operation_key}/{self.target_type}"


class _Subject(Named):
    type: str | None = None


class _Permission(Answer):
    operation: _Operation
    subject: _Subject = field(default_factory=_Subject)


class _User(Answer):
    user_key: str | None = None
    username: str | None = None
    email: str | None = None
    status: str | None = None


class _Group(Answer):
    name: str


class DataCenter(Site):
    has_global_ids = False
    has_one_attachment_list = False
    right_to_read_grants = "This needs Data Center 9.1 or later, and the token of one who administers the space."

    def spaces(self) -> Iterator[Space]:
        keys = self.settings.space_keys
        wanted: dict[str, Any] = {"spaceKey": keys} if keys else {"status": "current"}
        return (
            Space(each.key, each.key) for each in self.client.rows("/rest/api/space", Rows[_Space], start=0, **wanted)
        )

    def contents(self, space: Space, kind: str) -> Iterator[Node]:
        wanted = {"spaceKey": space.key, "type": kind, "status": "current", "expand": "version,ancestors,space"}
        return map(_node, self.client.rows("/rest/api/content/scan", Rows[_Content], **wanted))

    def attachments(self, container: Ref | None) -> Iterator[Node]:
        assert container
        path = f"/rest/api/content/{segment(container.id)}/child/attachment"
        return (_node(each, container) for each in self.client.rows(path, Rows[_Content], start=0, expand="version"))

    def node(self, node_id: str, kind: str | None = None, with_body: bool = False) -> Node | None:
        expand = "version,ancestors,space,container" + ",body.storage" * with_body
        content = self.client.find(f"/rest/api/content/{segment(node_id)}", _Content, expand=expand)
        return _node(content) if content else None

    def grants(self, space: Space) -> Grants:
        path, held = f"/rest/api/space/{segment(space.key)}/permissions", defaultdict[Subject, set[str]](set)
        for row in self.client.get(path, list[_Permission]):
            if row.subject.type == "user" and row.subject.user_key:
                held[Subject("user", row.subject.user_key)].add(str(row.operation))
            elif row.subject.type == "group" and (group := self.group_id(row.subject)):
                held[Subject("group", group)].add(str(row.operation))
        return {**held, ANONYMOUS: self._anonymous_operations(path)}

    def restrictions(self, ref: Ref) -> Restrictions:
        return Restrictions(self.restriction(ref, "read"), self.restriction(ref, "update"))

    def admits_anonymous(self, node_id: str | None) -> bool:
        return self._is_open_to_anonymous

    def group_id(self, group: Named) -> str | None:
        """Names ignore case here, and a grant may spell one otherwise than its directory does."""
        return group.name and group.name.lower()

    def roster(self, spaces: Sequence[Space], pool: Executor) -> tuple[Sequence[Account], Sequence[Members]]:
        users = list(self.client.rows("/rest/api/user/list", Rows[_User], start=0, expand="status"))
        emails = {
            user.user_key: user.email for user in self._if_offered("/rest/api/admin/users/list/active", Rows[_User])
        }
        accounts = [
            # Any other status is that of one who is disabled, deleted, or not allowed to use Confluence.
            Account(key, [user.email or emails.get(key), user.username], (user.status or "").lower() == "current")
            for user in users
            if (key := user.user_key)
        ]
        admitted = [account.id for account in accounts if account.may_enter]
        if not admitted:
            raise ConfigError("Confluence lists no current user. The token must be an administrator's")
        names = [group.name for group in self.client.rows("/rest/api/group", Rows[_Group], start=0)]
        members = list(pool.map(self._members, names))
        if awkward := {name.lower() for name in names if _BREAKS_A_PATH.search(name)}:
            for key, groups in zip(admitted, pool.map(self._groups_of, admitted), strict=True):
                members += [Members(group, [key]) for group in groups & awkward]
        return accounts, members

    def _members(self, name: str) -> Members:
        if _BREAKS_A_PATH.search(name):  # its users are found from their side
            users, groups = [], self._if_offered("/rest/api/group/groupmember", Rows[_Group], groupName=name)
        else:
            path = f"/rest/api/group/{segment(name)}"
            users = [
                each.user_key for each in self.client.rows(f"{path}/member", Rows[_User], start=0) if each.user_key
            ]
            groups = self._if_offered(f"{path}/groupmember", Rows[_Group])
        return Members(name.lower(), users, [group.name.lower() for group in groups])

    def _groups_of(self, key: str) -> set[str]:
        return {
            each.name.lower() for each in self.client.rows("/rest/api/user/memberof", Rows[_Group], start=0, key=key)
        }

    def _if_offered[T](self, path: str, shape: type[Rows[T]], **params: str) -> list[T]:
        """Nothing, from a version that lacks the route."""
        try:
            return list(self.client.rows(path, shape, start=0, **params))
        except RefusedError as error:
            if error.status != 404:
                raise
            return []

    @cached_property
    def _is_open_to_anonymous(self) -> bool:
        try:
            return "use/application" in self._anonymous_operations("/rest/api/permissions")
        except RefusedError as error:
            if not error.is_denial:
                raise
            return False  # only an administrator may ask

    def _anonymous_operations(self, path: str) -> set[str]:
        return {str(row.operation) for row in self.client.find(f"{path}/anonymous", list[_Permission]) or ()}


def _node(content: _Content, container: Ref | None = None) -> Node:
    if content.type == "page" and content.ancestors is None:
        raise TransientError(f"Confluence didn't give the ancestors of the page {content.id}")
    above = content.ancestors[-1] if content.ancestors else None
    holder = content.container if content.type == "attachment" else above
    return Node(
        ref=Ref(content.type, content.id),
        title=content.title,
        parent=container or (Ref(holder.type, str(holder.id)) if holder else None),
        space_id=content.space.key if content.space else None,
        is_current=content.status == "current",
        version=content.version.number,
        modified_at=content.version.when,
        size=content.extensions.file_size,
        media_type=content.extensions.media_type,
        body=content.body.storage.value if content.body and content.body.storage else None,
        download=content.links.download,
    )
