"""Aliases and group memberships, as links from a principal to another that it also counts as."""

from collections.abc import Collection

from sqlalchemy import delete, select

from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import acl_grants, documents, identities

Link = tuple[str, str]


def links(tx: Transaction) -> set[Link]:
    return {(name, also) for name, also in tx.tuples(select(identities.c.principal, identities.c.also))}


def replace(tx: Transaction, new: Collection[Link]) -> None:
    tx.execute(delete(identities))
    tx.insert(identities, principal=[name for name, _ in new], also=[also for _, also in new])


def granted(tx: Transaction) -> list[str]:
    """Every principal that a searchable document is shared with."""
    in_use = select(documents.c.guard_id).where(documents.c.status == "done")
    return tx.scalars(select(acl_grants.c.principal).where(acl_grants.c.acl_id.in_(in_use)).distinct())
