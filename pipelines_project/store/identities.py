"""Aliases and memberships, as links from a principal to another that it also counts as. Each has its origin."""

import time
from collections.abc import Collection, Iterator, Set
from itertools import groupby
from operator import itemgetter

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, literal_column, select

from pipelines_project.model.people import Links
from pipelines_project.model.standing import CSV, Link
from pipelines_project.model.text import to_json
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import acl_grants, disabled_people, documents, identities, identity_origins

Pair = tuple[str, str]
_ROWS_AT_ONCE = 50_000


class Origin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of the last read of a directory, of a source's groups, or of the CSV file."""

    read_at: float | None = None
    """When the last complete read began."""
    people: int = 0
    disabled: int = 0
    groups: int = 0
    memberships: int = 0
    ambiguous: int = 0
    some_ambiguous: tuple[str, ...] = ()
    held: int = 0
    """People who went missing all at once, and whose leaving isn't confirmed."""
    error: str | None = None
    """Why the latest read failed."""
    max_age: float | None = None
    """In seconds, for readers whose configuration lacks the directory."""
    configuration: str | None = None
    """The one that last read it, which alone may retire it."""
    place: str | None = None
    """A hash of where a source is. Its groups mean nothing elsewhere."""
    is_retired: bool = False


_read_origin = msgspec.json.Decoder(Origin).decode
_ORIGINS = select(identity_origins.c.name, identity_origins.c.state)


def origins(tx: Transaction) -> dict[str, Origin]:
    return {name: _read_origin(state) for name, state in tx.tuples(_ORIGINS)}


def save_origin(tx: Transaction, name: str, origin: Origin) -> None:
    """Call it with every change to the origin's rows: readers keep what they worked out until an origin changes."""
    tx.upsert(identity_origins, ("read_at", "state"), name=name, read_at=origin.read_at, state=to_json(origin))


def every(tx: Transaction) -> list[Link]:
    return [Link(*row) for row in tx.tuples(select(identities).where(identities.c.principal != identities.c.also))]


def links_from(tx: Transaction, names: Collection[str]) -> list[Link]:
    return [Link(*row) for row in tx.tuples(select(identities).where(tx.among(identities.c.principal, names)))]


def pairs(tx: Transaction, origin: str) -> Iterator[Pair]:
    query = select(identities.c.principal, identities.c.also).where(identities.c.origin == origin)
    for rows in tx.in_parts(query.order_by(identities.c.principal), _ROWS_AT_ONCE):
        yield from map(tuple, rows)


def people(tx: Transaction, origin: str) -> set[str]:
    is_enrolled = (identities.c.origin == origin) & (identities.c.principal == identities.c.also)
    return set(tx.scalars(select(identities.c.principal).where(is_enrolled)))


def names_of(tx: Transaction, origin: str, ids: Collection[str]) -> set[str]:
    """These people's ids and aliases."""
    query = select(identities.c.principal).where(identities.c.origin == origin, tx.among(identities.c.also, ids))
    return set(tx.scalars(query)) if ids else set()


def replace(tx: Transaction, origin: str, links: Links) -> tuple[int, int]:
    """Writes only what differs, and uses up `links`. Returns how many were added, and how many removed."""
    stale = []
    for name, rows in groupby(pairs(tx, origin), itemgetter(0)):
        had, wanted = {also for _, also in rows}, set(links.pop(name, ()))
        stale += [(name, also) for also in had - wanted]
        if lacking := wanted - had:
            links[name] = list(lacking)
    tx.delete(identities, principal=[name for name, _ in stale], also=[also for _, also in stale], origin=origin)
    names, added = sorted(name for name, alsos in links.items() if alsos), 0
    for start in range(0, len(names), step := _ROWS_AT_ONCE // 10):
        new = [(name, also) for name in names[start : start + step] for also in sorted(set(links.pop(name)))]
        tx.insert(identities, principal=[name for name, _ in new], also=[also for _, also in new], origin=origin)
        added += len(new)
    return added, len(stale)


def replace_imported(tx: Transaction, links: Collection[Pair]) -> tuple[int, int]:
    onward: Links = {}
    for name, also in links:
        onward.setdefault(name, []).append(also)
    save_origin(tx, CSV, Origin(read_at=time.time()))
    return replace(tx, CSV, onward)


def refusing(tx: Transaction, names: Collection[str]) -> list[str]:
    """The origins in which any of these is disabled."""
    return tx.scalars(select(disabled_people.c.origin).where(tx.among(disabled_people.c.principal, names)))


def mark(tx: Transaction, origin: str, disabled: Set[str], enabled: Set[str]) -> None:
    """A name stays disabled until someone who isn't has it again."""
    marked = set(tx.scalars(select(disabled_people.c.principal).where(disabled_people.c.origin == origin)))
    tx.delete(disabled_people, principal=sorted(marked & enabled), origin=origin)
    tx.insert(disabled_people, principal=sorted(disabled - enabled - marked), origin=origin)


def count_marks(tx: Transaction, origin: str) -> int:
    (count,) = tx.scalars(select(func.count()).where(disabled_people.c.origin == origin))
    return int(count)


def forget(tx: Transaction, origin: str) -> None:
    for table, column in ((identities, "origin"), (disabled_people, "origin"), (identity_origins, "name")):
        tx.execute(delete(table).where(table.c[column] == origin))


def granted(tx: Transaction) -> list[str]:
    """Every principal that a searchable document is shared with."""
    in_use = select(documents.c.guard_id).where(documents.c.status == "done")
    return tx.scalars(select(acl_grants.c.principal).where(acl_grants.c.acl_id.in_(in_use)).distinct())


def held_by_users(tx: Transaction) -> set[str]:
    """Every user in the table, and all that users are linked to directly."""
    of_user = func.substr(identities.c.principal, 1, 5) == literal_column("'user:'")
    return set(
        tx.scalars(select(identities.c.also).where(of_user).union(select(identities.c.principal).where(of_user)))
    )


def links_from_groups(tx: Transaction) -> list[Link]:
    of_user = func.substr(identities.c.principal, 1, 5) == literal_column("'user:'")
    return [Link(*row) for row in tx.tuples(select(identities).where(~of_user))]
