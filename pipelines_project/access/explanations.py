"""Why someone can or can't read a document. The verdict is `Reader`'s; this only finds the words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipelines_project.access import identities
from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, PUBLIC, Caller, Permissions, Scope, principal
from pipelines_project.model.errors import ConfigError, NotFoundError
from pipelines_project.model.text import Json
from pipelines_project.store import Transaction, access, catalog

_NAMES_SHOWN = 10


def explain(
    tx: Transaction, settings: Settings, user: str, groups: Sequence[str], scope: Scope | None, name: str
) -> Json:
    """`name` is a document's id, record id or URL. Without a scope, the user is taken to be in the document's."""
    document = _find(tx, name)
    own_scope = Scope(document.agent_id, document.project)
    reader = access.Reader(tx, Caller(scope=scope or own_scope, user=user, groups=tuple(groups)), settings.access)
    is_allowed = catalog.find(tx, reader, document.key) is not None
    ways = identities.reached_from(tx, [principal("user", user), *(principal("group", each) for each in groups)])
    permissions = access.load(tx, {document.acl_id, document.published_acl_id})
    current, published = permissions[document.acl_id], permissions[document.published_acl_id]
    obstacles = list(_obstacles(document, reader, own_scope, current, published))
    if not is_allowed and not obstacles:
        obstacles = ["Its permissions were last read longer ago than `access.maxAclAge`. Run the pipeline."]
    grants = [_grant(each, ways) for each in sorted(current.grants.principals().keys() & reader.principals)]
    return {
        "user": user,
        "document_id": document.key,
        "title": document.title,
        "agent_id": document.agent_id,
        "project": document.project,
        "can_read": is_allowed and document.status != "deleted",
        "reasons": obstacles + grants,
        "principals": sorted(reader.principals),
        "granted_to": sorted(current.grants.principals()),
    }


def _find(tx: Transaction, name: str) -> Any:
    found = catalog.named(tx, name)
    found = [each for each in found if each.status != "deleted"] or found[:1]
    if not found:
        raise NotFoundError(f"No document has the id, record id or URL `{name}`")
    if len(found) > 1:
        raise ConfigError(f"Several documents match. Give one id: {_some([each.key for each in found])}")
    return found[0]


def _obstacles(
    document: Any, reader: access.Reader, scope: Scope, current: Permissions, published: Permissions
) -> Iterator[str]:
    granted = current.grants.principals()
    if document.status == "deleted":
        yield f"It was deleted: {document.delete_reason}"
    if reader.caller.scope != scope:
        yield f"It is in another scope: agent `{scope.agent}`, project `{scope.project or '-'}`."
    if document.hidden:
        yield "It is hidden, because its permissions couldn't be read."
    if reader.principals.isdisjoint(granted):
        yield f"No grant matches this user. It is shared with: {_some(sorted(granted)) or 'nobody'}."
        if ORGANISATION in granted:
            yield "It is open to the organisation, but the user has no email address in `access.domains`."
        if (current.acl.principals().keys() - granted.keys()) & {PUBLIC, ORGANISATION}:
            yield "The source also shares it by link or with another domain, which grants nothing here."
    elif reader.principals.isdisjoint(published.grants.principals()):
        yield "An older version is served until the new one is published, and that one wasn't shared with this user."


def _grant(name: str, ways: Mapping[str, str | None]) -> str:
    if name == PUBLIC:
        return "It is open to everyone in its scope."
    if name == ORGANISATION:
        return "It is open to the organisation, and the user has an email address in `access.domains`."
    way = [name]
    while previous := ways[way[-1]]:
        way.append(previous)
    return f"It is shared with {name}" + (f", by way of {' > '.join(reversed(way))}." if len(way) > 1 else ".")


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
