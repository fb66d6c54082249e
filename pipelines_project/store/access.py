"""The one statement of who may read a document."""

import time
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, Integer, Select, and_, func, literal_column, or_, select, true

from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, PUBLIC, Caller, principal
from pipelines_project.model.document import Visibility
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.dialect import Dialect
from pipelines_project.store.tables import acl_grants, documents, identities, pipelines

Facet = Literal["scope", "openness", "guard", "document"]
FACETS: dict[Facet, ColumnElement[int]] = {
    "scope": documents.c.scope_id,
    "openness": (documents.c.visibility == literal_column(f"'{Visibility.OPEN}'")).cast(Integer),
    "guard": documents.c.guard_id,
    "document": documents.c.id,
}
"""The numbers of a document that access depends on."""


class Condition(NamedTuple):
    """A facet must be among some values, or must not be. SQL, a searcher's arrays and `explain` all test these."""

    facet: Facet
    values: list[int] | Select[Any]
    is_among: bool = True

    def as_sql(self) -> ColumnElement[bool]:
        facet, values = FACETS[self.facet], self.values
        test = facet == values[0] if isinstance(values, list) and len(values) == 1 else facet.in_(values)
        return test if self.is_among else ~test


class _Pipeline(Struct, array_like=True):
    key: str
    local_prefix: str | None
    max_acl_age: float | None
    swept_at: float | None
    created_at: float
    oldest_missed: float | None


IS_SERVED = (documents.c.status == "done") & (documents.c.visibility == Visibility.OPEN)
_WAS_MISSED = documents.c.acl_checked_at.is_not(None)
_OLDEST_MISSED = select(func.min(documents.c.acl_checked_at)).where(
    documents.c.pipeline_key == pipelines.c.key, _WAS_MISSED, IS_SERVED
)
_PIPELINES = select(*columns_of(_Pipeline, pipelines, oldest_missed=_OLDEST_MISSED.scalar_subquery()))


class Reader:
    """A caller, widened by the aliases and memberships that hold in one transaction."""

    def __init__(self, tx: Transaction, caller: Caller, settings: Settings) -> None:
        self._tx = tx
        self.caller = caller
        self.principals: set[str] = set()
        self.conditions = [] if caller.scope is None else [Condition("scope", [caller.scope.id])]
        self.depends_on_time = False
        if not caller.admin:
            known = tx.rows(_Pipeline, _PIPELINES)
            prefixes = {each.key: each.local_prefix for each in known if each.local_prefix}
            self.principals = _principals(tx, caller, settings.access.domains, prefixes)
            self.conditions += [
                Condition("openness", [1]),
                Condition("guard", _guards_passed(tx.dialect, frozenset(self.principals))),
            ]
            if (lapsed := _expired(known, settings)) is not None:
                self.conditions.append(Condition("document", lapsed, is_among=False))
                self.depends_on_time = True

    def may_read(self) -> ColumnElement[bool]:
        """A condition on `documents`."""
        return and_(true(), *(each.as_sql() for each in self.conditions))

    def may_edit(self) -> ColumnElement[bool]:
        is_theirs = self._tx.among(acl_grants.c.principal, self.principals)
        editable = select(acl_grants.c.acl_id).where(is_theirs, acl_grants.c.part == 0, acl_grants.c.can_edit)
        return self.may_read() if self.caller.admin else self.may_read() & documents.c.guard_id.in_(editable)


# These statements take longer to build than to run, and the same callers ask again and again.


@lru_cache(256)
def _guards_passed(dialect: Dialect, principals: frozenset[str]) -> Select[Any]:
    granted = select(acl_grants.c.acl_id).where(dialect.among(acl_grants.c.principal, principals))
    in_every_part = func.count(acl_grants.c.part.distinct()) == func.max(acl_grants.c.parts)
    return granted.group_by(acl_grants.c.acl_id).having(in_every_part)


@lru_cache(256)
def _also_counts_as(dialect: Dialect, principals: frozenset[str]) -> Select[Any]:
    return select(identities.c.also).where(dialect.among(identities.c.principal, principals))


def expired(tx: Transaction, settings: Settings | None) -> Select[Any] | None:
    """The documents whose permissions were read too long ago, or `None` if there can't be any.

    Without settings, the limits are those that each pipeline last ran under.
    """
    return _expired(tx.rows(_Pipeline, _PIPELINES), settings)


def permissions_read_at(tx: Transaction, key: str) -> float | None:
    """When the pipeline's oldest permissions were read, once a sweep has read them all."""
    found = tx.row(_Pipeline, _PIPELINES.where(pipelines.c.key == key))
    return min(filter(None, (found.swept_at, found.oldest_missed)), default=None) if found else None


def _expired(known: Iterable[_Pipeline], settings: Settings | None) -> Select[Any] | None:
    tests = []
    for each in known:
        limit = settings.max_acl_age(each.key, each.max_acl_age) if settings else each.max_acl_age
        if limit is None:
            continue
        cutoff, is_its = time.time() - limit, documents.c.pipeline_key == each.key
        if (each.swept_at or each.created_at) < cutoff:
            swept_at = documents.c.created_at if each.swept_at is None else each.swept_at
            tests.append(is_its & (func.coalesce(documents.c.acl_checked_at, swept_at) < cutoff))
        elif each.oldest_missed is not None and each.oldest_missed < cutoff:
            tests.append(is_its & _WAS_MISSED & (documents.c.acl_checked_at < cutoff))
    return select(documents.c.id).where(or_(*tests)).correlate(None) if tests else None


def _principals(tx: Transaction, caller: Caller, domains: Iterable[str], prefixes: Mapping[str, str]) -> set[str]:
    named = {principal("group", group) for group in caller.groups}
    named |= {principal("user", caller.user)} if caller.user else set()
    held: set[str] = set()
    while named:
        named |= _under_former_keys(named, prefixes)
        held |= named
        named = set(tx.scalars(_also_counts_as(tx.dialect, frozenset(named)))) - held
    endings = tuple(f"@{domain.lower().removeprefix('@')}" for domain in domains)
    is_ours = any(name.startswith("user:") and name.endswith(endings) for name in held)
    return held | ({PUBLIC, ORGANISATION} if is_ours else {PUBLIC})


def _under_former_keys(names: Collection[str], prefixes: Mapping[str, str]) -> set[str]:
    """A renamed pipeline's grants keep its first key, and its new one means the same."""
    local = (parts for name in names if len(parts := name.split(":", 2)) == 3) if prefixes else ()
    return {f"{kind}:{prefixes[key]}:{name}" for kind, key, name in local if key in prefixes}
