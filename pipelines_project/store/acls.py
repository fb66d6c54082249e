"""Permissions, each kept once under a hash of its content."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import msgspec
from sqlalchemy import select

from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.text import to_json
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import acl_grants, acls

_read_one, _read_many = msgspec.json.Decoder(Acl).decode, msgspec.json.Decoder(tuple[Acl, ...]).decode


def save(tx: Transaction, permissions: Iterable[Permissions]) -> None:
    given = {each.id: each for each in permissions}
    stored = set(tx.scalars(select(acls.c.id).where(tx.among(acls.c.id, given)))) if given else set()
    new = [each for number, each in given.items() if number not in stored]
    tx.insert(
        acls,
        id=[each.id for each in new],
        acl=[to_json(each.acl) for each in new],
        grants=[to_json(each.grants) for each in new],
        restrictions=[to_json(each.restrictions) if each.restrictions else None for each in new],
    )
    grants = [
        (name, each.id, part, len(each.required), can_edit)
        for each in new
        for part, acl in enumerate(each.required)
        for name, can_edit in acl.principals().items()
    ]
    if grants:
        tx.insert(acl_grants, **dict(zip(acl_grants.c.keys(), map(list, zip(*grants, strict=True)), strict=True)))


def load(tx: Transaction, ids: Collection[int]) -> dict[int, Permissions]:
    return {number: decode(*parts) for number, *parts in tx.tuples(select(acls).where(tx.among(acls.c.id, ids)))}


@lru_cache(64)
def decode(acl: str, grants: str, restrictions: str | None) -> Permissions:
    return Permissions(_read_one(acl), _read_one(grants), _read_many(restrictions) if restrictions else ())


def guards(tx: Transaction, pairs: Sequence[tuple[int, int]]) -> list[int]:
    """For each pair, the id of the permissions that require both."""
    unequal = {pair for pair in pairs if pair[0] != pair[1]}
    loaded = load(tx, {number for pair in unequal for number in pair}) if unequal else {}
    both = {pair: loaded[pair[0]].and_also(loaded[pair[1]]) for pair in unequal}
    save(tx, both.values())
    return [both[pair].id if pair in both else pair[0] for pair in pairs]
