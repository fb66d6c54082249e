"""Confluence Cloud: content from its second API, and restrictions and groups from its first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import cached_property

from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.sources.confluence.client import Answer, Rows, segment
from pipelines_project.sources.confluence.site import (
    ANONYMOUS,
    LICENSED,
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

_ACCOUNTS_AT_ONCE = 250
_ACCESS_CLASSES = {
    "anonymous": ANONYMOUS,
    "anonymous-users": ANONYMOUS,
    "all-licensed-users": LICENSED,
    "authenticated-users": LICENSED,
}


class _Space(Answer):
    id: str
    key: str
    current_active_alias: str | None = None
    homepage_id: str | None = None


class _Version(Answer):
    number: int = 0
    created_at: str | None = None


class _Storage(Answer):
    value: str | None = None


class _Body(Answer):
    storage: _Storage | None = None


class _Content(Answer):
    id: str
    status: str
    title: str = ""
    version: _Version | None = None
    space_id: str | None = None
    parent_id: str | None = None
    parent_type: str | None = None
    page_id: str | None = None
    blog_post_id: str | None = None
    file_size: int | None = None
    media_type: str | None = None
    body: _Body | None = None


class _Principal(Answer):
    type: str
    id: str = ""


class _Operation(Answer):
    key: str
    target_type: str


class _Permission(Answer):
    principal: _Principal
    operation: _Operation


class _Assignee(Answer):
    principal_type: str
    principal_id: str


class _Assignment(Answer):
    principal: _Assignee
    role_id: str | None = None


class _Role(Answer):
    id: str
    space_permissions: tuple[str, ...] = ()


class _State(Answer):
    state: str


class _Verdict(Answer):
    has_permission: bool


class _Group(Answer):
    id: str
    name: str = ""


class _User(Answer):
    account_id: str
    account_status: str | None = None
    email: str | None = None
    is_external_collaborator: bool = False


class Cloud(Site):
    has_global_ids = True
    has_one_attachment_list = True
    right_to_read_grants = "A scoped token needs read:space.permission:confluence."

    def spaces(self) -> Iterator[Space]:
        keys = self.settings.space_keys
        wanted = {"keys": ",".join(keys)} if keys else {"status": "current"}
        for space in self.client.rows("/api/v2/spaces", Rows[_Space], **wanted):
            alias = space.current_active_alias  # what a browser shows, once the key has been changed
            yield Space(space.id, alias if alias and alias in keys else space.key, space.homepage_id)

    def contents(self, space: Space, kind: str) -> Iterator[Node]:
        path = f"/api/v2/spaces/{segment(space.id)}/{kind}s"
        return (_node(each, kind) for each in self.client.rows(path, Rows[_Content], status="current"))

    def attachments(self, container: Ref | None) -> Iterator[Node]:
        rows = self.client.rows("/api/v2/attachments", Rows[_Content], status="current")
        return (_node(each, "attachment") for each in rows)

    def node(self, node_id: str, kind: str | None = None, with_body: bool = False) -> Node | None:
        params = {"body-format": "storage"} if with_body else {}
        for each in [kind] if kind else ["attachment"] if node_id.startswith("att") else ["page", "blogpost"]:
            if content := self.client.find(f"/api/v2/{segment(each)}s/{segment(node_id)}", _Content, **params):
                return _node(content, each)
        return None

    def grants(self, space: Space) -> Grants:
        path, held = f"/api/v2/spaces/{segment(space.id)}", defaultdict[Subject | None, set[str]](set)
        for row in self.client.rows(f"{path}/permissions", Rows[_Permission]):
            held[_subject(row.principal.type, row.principal.id)].add(f"{row.operation.key}/{row.operation.target_type}")
        for assigned in self._assignments(path):
            subject = _subject(assigned.principal.principal_type, assigned.principal.principal_id)
            held[subject].update(self._roles.get(assigned.role_id or "", ()))
        return {subject: operations for subject, operations in held.items() if subject}

    def restrictions(self, ref: Ref) -> Restrictions:
        view = self.restriction(ref, "read")
        found = self.client.find(f"/api/v2/{segment(ref.kind)}s/{segment(ref.id)}/restriction-state", _State)
        if found is None:
            return Restrictions(view, self.restriction(ref, "update"))
        if found.state == "OPEN":
            return Restrictions(view, None)
        # A page may be closed to view while its list of readers is empty.
        view = view if found.state == "EDIT_RESTRICTED" else view or frozenset()
        return Restrictions(view, self.restriction(ref, "update") or frozenset())

    def admits_anonymous(self, node_id: str | None) -> bool:
        if node_id is None:
            return False
        question = {"subject": {"type": "user", "identifier": "anonymous"}, "operation": "read"}
        try:
            path = f"/rest/api/content/{segment(node_id)}/permission/check"
            return self.client.post(path, _Verdict, question).has_permission
        except RefusedError as error:
            if not error.is_denial:
                raise
            return False  # only an administrator may ask

    def group_id(self, group: Named) -> str | None:
        return group.id

    def roster(self, spaces: Sequence[Space], pool: Executor) -> tuple[Sequence[Account], Sequence[Members]]:
        groups = self._groups()
        doors = self._site_groups(groups)
        members = list(pool.map(self._members, groups))
        admitted = {user for each in members if each.group in doors for user in each.users}
        # One who has left every group may still be named in a space, and must be known in order to be refused.
        ids = sorted(set[str]().union(*(each.users for each in members), *pool.map(self._named_in, spaces)))
        batches = (ids[start : start + _ACCOUNTS_AT_ONCE] for start in range(0, len(ids), _ACCOUNTS_AT_ONCE))
        users = {user.account_id: user for batch in pool.map(self._users, batches) for user in batch}
        return [_account(users.get(each) or _User(each), each in admitted) for each in ids], members

    def _groups(self, **params: str) -> list[_Group]:
        return list(self.client.rows("/rest/api/group", Rows[_Group], start=0, **params))

    def _site_groups(self, groups: Sequence[_Group]) -> set[str]:
        named = self.settings.site_groups
        if unknown := set(named).difference(*((group.id, group.name) for group in groups)):
            raise ConfigError(f"`siteGroups`: Confluence has no group {', '.join(sorted(unknown))}")
        chosen = [each for each in groups if each.id in named or each.name in named] or self._groups(accessType="user")
        if not chosen:
            raise ConfigError("Confluence names no group that gives access to it. List those groups in `siteGroups`")
        return {group.id for group in chosen}

    def _members(self, group: _Group) -> Members:
        rows = self.client.rows(f"/rest/api/group/{segment(group.id)}/membersByGroupId", Rows[Named], start=0)
        return Members(group.id, [user.account_id for user in rows if user.account_id])

    def _named_in(self, space: Space) -> Sequence[str]:
        with suppress(RecordError):  # the listing closes such a space
            return [subject.id for subject in self.grants(space) if subject.kind == "user"]
        return ()

    def _users(self, ids: Sequence[str]) -> list[_User]:
        return self.client.post("/api/v2/users-bulk", Rows[_User], {"accountIds": ids}).results

    def _assignments(self, space_path: str) -> list[_Assignment]:
        try:
            return list(self.client.rows(f"{space_path}/role-assignments", Rows[_Assignment]))
        except RefusedError as error:
            if error.status not in (400, 404, 501):  # the site doesn't use roles
                raise
            return []

    @cached_property
    def _roles(self) -> dict[str, tuple[str, ...]]:
        return {role.id: role.space_permissions for role in self.client.rows("/api/v2/space-roles", Rows[_Role])}


def _account(user: _User, is_in_site_group: bool) -> Account:
    is_guest = user.is_external_collaborator
    return Account(
        user.account_id, [user.email], user.account_status == "active" and (is_in_site_group or is_guest), is_guest
    )


def _subject(kind: str, name: str) -> Subject | None:
    match kind.lower():
        case "user":
            return Subject("user", name) if name else None
        case "group":
            return Subject("group", name) if name else None
        case "role" | "access_class":
            return _ACCESS_CLASSES.get(name.lower().replace("_", "-"))
    return None


def _node(content: _Content, kind: str) -> Node:
    parents = (
        (content.parent_type or "page", content.parent_id),
        ("page", content.page_id),
        ("blogpost", content.blog_post_id),
    )
    parent = next((Ref(of, parent_id) for of, parent_id in parents if parent_id), None)
    version = content.version or _Version()
    node = Node(
        ref=Ref(kind, content.id),
        title=content.title,
        parent=parent,
        space_id=content.space_id,
        is_current=content.status == "current",
        version=version.number,
        modified_at=version.created_at,
        size=content.file_size,
        media_type=content.media_type,
        body=content.body.storage.value if content.body and content.body.storage else None,
    )
    if kind == "attachment" and parent:  # its own `downloadLink` refuses API tokens
        path = f"/rest/api/content/{segment(parent.id)}/child/attachment/{segment(content.id)}/download"
        node.download = f"{path}?version={version.number}"
    return node
