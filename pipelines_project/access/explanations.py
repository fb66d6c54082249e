"""Why someone can or can't read a document. The verdict is `Reader`'s; this only finds the words."""

from collections.abc import Iterator, Mapping, Sequence

from pipelines_project.access import identities
from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, PUBLIC, Caller, Permissions, Scope, principal
from pipelines_project.model.document import WHY_HIDDEN
from pipelines_project.model.errors import ConfigError, NotFoundError
from pipelines_project.model.text import Json
from pipelines_project.store import Transaction, access, acls, catalog
from pipelines_project.store.catalog import Document

_NAMES_SHOWN = 10


def explain(
    tx: Transaction, settings: Settings, user: str, groups: Sequence[str], scope: Scope | None, name: str
) -> Json:
    """`name` is a document's id, record id or URL. Without a scope, the user is taken to be in the document's."""
    document = _find(tx, name)
    own_scope = Scope(document.agent_id, document.project)
    reader = access.Reader(tx, Caller(scope=scope or own_scope, user=user, groups=tuple(groups)), settings)
    unmet = [each.facet for each in reader.conditions if not catalog.meets(tx, document, each)]
    ways = identities.reached_from(tx, [principal("user", user), *(principal("group", each) for each in groups)])
    permissions = acls.load(tx, {document.acl_id, document.guard_id})
    current, guard = permissions[document.acl_id], permissions[document.guard_id]
    obstacles = [f"It was deleted: {document.delete_reason}"] if document.status == "deleted" else []
    obstacles += [words for facet in unmet for words in _obstacle(facet, document, reader, current, guard)]
    held = dict.fromkeys(
        name for acl in current.required for name in sorted(acl.principals().keys() & reader.principals)
    )
    grants = [_grant(each, ways) for each in held]
    return {
        "user": user,
        "document_id": document.key,
        "title": document.title,
        "agent_id": document.agent_id,
        "project": document.project,
        "can_read": not obstacles,
        "reasons": obstacles + grants,
        "principals": sorted(reader.principals),
        "granted_to": sorted(current.grants.principals()),
    }


def _find(tx: Transaction, name: str) -> Document:
    found = catalog.named(tx, name)
    found = [each for each in found if each.status != "deleted"] or found[:1]
    if not found:
        raise NotFoundError(f"No document has the id, record id or URL `{name}`")
    if len(found) > 1:
        raise ConfigError(f"Several documents match. Give one id: {_some([each.key for each in found])}")
    return found[0]


def _obstacle(
    facet: access.Facet, document: Document, reader: access.Reader, current: Permissions, guard: Permissions
) -> Iterator[str]:
    match facet:
        case "scope":
            yield f"It is in another scope: agent `{document.agent_id}`, project `{document.project or '-'}`."
        case "openness":
            yield f"It is hidden, because {WHY_HIDDEN[document.visibility]}."
        case "document":
            yield "Its permissions were last read longer ago than `access.maxAclAge` allows. Run the pipeline."
        case "guard":
            failed = next(acl for acl in guard.required if reader.principals.isdisjoint(acl.principals()))
            granted = failed.principals()
            if failed not in current.required:
                yield "An older version is served until the new one is published, and it wasn't shared with this user."
            elif failed != current.grants:
                yield f"It is also restricted to: {_some(sorted(granted)) or 'nobody'}."
            else:
                yield f"No grant matches this user. It is shared with: {_some(sorted(granted)) or 'nobody'}."
                if (current.acl.principals().keys() - granted.keys()) & {PUBLIC, ORGANISATION}:
                    yield "The source also shares it by link or with another domain, which grants nothing here."
            if ORGANISATION in granted and failed in current.required:
                yield "It is open to the organisation, but the user has no email address in `access.domains`."


def _grant(name: str, ways: Mapping[str, str | None]) -> str:
    if name == PUBLIC:
        return "It is open to everyone in its scope."
    if name == ORGANISATION:
        return "It is open to the organisation, and the user has an email address in `access.domains`."
    way = [name]
    while previous := ways.get(way[-1]):
        way.append(previous)
    return f"It is shared with {name}" + (f", by way of {' > '.join(reversed(way))}." if len(way) > 1 else ".")


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
