"""Why someone can or can't read a document. The verdict is `Reader`'s; this only finds the words."""

import time
from collections.abc import Iterator, Mapping, Sequence

from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, PUBLIC, Caller, Permissions, Scope
from pipelines_project.model.document import WHY_HIDDEN
from pipelines_project.model.errors import ConfigError, NotFoundError
from pipelines_project.model.standing import DIRECTORY, Standing
from pipelines_project.model.text import Json, timestamp
from pipelines_project.store import Transaction, access, acls, catalog, identities, standings
from pipelines_project.store.catalog import Document
from pipelines_project.store.identities import Origin

_NAMES_SHOWN = 10
_UNITS = ((86_400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))


def explain(
    tx: Transaction, settings: Settings, user: str, groups: Sequence[str], scope: Scope | None, name: str
) -> Json:
    """`name` is a document's id, record id or URL. Without a scope, the user is taken to be in the document's."""
    document = _find(tx, name)
    own_scope = Scope(document.agent_id, document.project)
    reader = access.Reader(tx, Caller(scope=scope or own_scope, user=user, groups=tuple(groups)), settings)
    unmet = [each.facet for each in reader.conditions if not catalog.meets(tx, document, each)]
    origins = identities.origins(tx)
    permissions = acls.load(tx, {document.acl_id, document.guard_id})
    current, guard = permissions[document.acl_id], permissions[document.guard_id]
    obstacles = [f"It was deleted: {document.delete_reason}"] if document.status == "deleted" else []
    obstacles += [
        words for facet in dict.fromkeys(unmet) for words in _obstacle(facet, document, reader, current, guard)
    ]
    held = dict.fromkeys(
        name for acl in current.required for name in sorted(acl.principals().keys() & reader.principals)
    )
    chains = {name: _chain(name, reader.standing, origins) for name in held}
    grants = [_grant(name, chain) for name, chain in chains.items()]
    if obstacles:
        obstacles += _doubts(tx, settings, reader.standing, origins)
    return {
        "user": user,
        "document_id": document.key,
        "title": document.title,
        "agent_id": document.agent_id,
        "project": document.project,
        "can_read": not obstacles,
        "reasons": obstacles + grants,
        "chains": [{"grant": name, "links": chain} for name, chain in chains.items()],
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
        case "document" if document.pipeline_key in reader.closed_pipelines:
            yield "The user's account in its source is disabled or gone, so they may read only what is public there."
        case "document":
            yield "Its permissions were last read longer ago than `access.maxAclAge` allows. Run the pipeline."
        case "guard" if by := sorted(each for each in reader.standing.refused_by if each.startswith(DIRECTORY)):
            yield f"The user is disabled in, or has left, {' and '.join(by)}, so they may read only what is public."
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
                but = "is a guest" if reader.standing.is_guest else "has no email address in `access.domains`"
                yield f"It is open to the organisation, but the user {but}."


def _doubts(tx: Transaction, settings: Settings, standing: Standing, origins: Mapping[str, Origin]) -> Iterator[str]:
    """What might have given the user more."""
    if standing.ambiguous:
        yield f"The directories disagree about who {_some(sorted(standing.ambiguous))} is, so none of them counts."
    limits = access.source_limits(tx, settings)
    for name, origin in origins.items():
        if claimed := standing.ways.keys() & origin.some_ambiguous:
            yield f"Several people in {name} have the name {_some(sorted(claimed))}, so it stands for none of them."
        if standings.has_lapsed(name, origin, settings, limits):
            yield f"The memberships from {name} don't count: they are retired, or too old ({_age(origin.read_at)})."


def _chain(name: str, standing: Standing, origins: Mapping[str, Origin]) -> list[Json]:
    """From the user to the grant."""
    chain: list[Json] = []
    while link := standing.ways.get(name):
        read_at = origins.get(link.origin, Origin()).read_at
        age = {"read_at": timestamp(read_at), "age_seconds": read_at and round(time.time() - read_at)}
        chain.insert(0, {"from": (name := link.principal), "to": link.also, "origin": link.origin, **age})
    return chain


def _grant(name: str, chain: list[Json]) -> str:
    if name == PUBLIC:
        return "It is open to everyone in its scope."
    if name == ORGANISATION:
        return "It is open to the organisation, and the user has an email address in `access.domains`."
    way = [link["from"] for link in chain] + [name]
    return f"It is shared with {name}" + (f", by way of {' > '.join(way)}." if chain else ".")


def in_words(link: Json) -> str:
    age = link["age_seconds"]
    return f"{link['from']} > {link['to']}: from {link['origin']}" + ("" if age is None else f", read {_ago(age)}")


def _age(read_at: float | None) -> str:
    return "never read" if read_at is None else f"read {_ago(time.time() - read_at)}"


def _ago(seconds: float) -> str:
    size, unit = next(each for each in _UNITS if seconds >= 2 * each[0] or each[0] == 1)
    return f"{seconds // size:,.0f} {unit} ago" if seconds >= 2 else "just now"


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
