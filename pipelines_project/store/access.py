"""The one statement of who may read a document."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, Integer, Select, and_, func, literal_column, or_, select, true

from pipelines_project.config import Settings
from pipelines_project.model.access import PUBLIC, Caller
from pipelines_project.model.document import Visibility
from pipelines_project.model.standing import SOURCE, Standing
from pipelines_project.store import standings
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.dialect import Dialect
from pipelines_project.store.tables import acl_grants, documents, pipelines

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
    retired_at: float | None
    oldest_missed: float | None

    @property
    def first_key(self) -> str:
        return self.local_prefix or self.key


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
        self.standing = Standing({})
        self.closed_pipelines: list[str] = []
        """Those in whose source the caller is disabled, and so may read only what is public."""
        self.conditions = [] if caller.scope is None else [Condition("scope", [caller.scope.id])]
        if caller.admin:
            return
        known = tx.rows(_Pipeline, _PIPELINES)
        prefixes = {each.key: each.local_prefix for each in known if each.local_prefix}
        self.standing = standings.of(tx, caller, settings, prefixes, _limits(known, settings))
        self.closed_pipelines = [each.key for each in known if SOURCE + each.first_key in self.standing.refused_by]
        self.conditions += [Condition("openness", [1]), Condition("guard", _guards_passed(tx.dialect, self.principals))]
        if (lapsed := _expired(known, settings)) is not None:
            self.conditions.append(Condition("document", lapsed, is_among=False))
        if self.closed_pipelines:
            is_private = documents.c.guard_id.not_in(_guards_passed(tx.dialect, frozenset([PUBLIC])))
            closed = select(documents.c.id).where(documents.c.pipeline_key.in_(self.closed_pipelines), is_private)
            self.conditions.append(Condition("document", closed.correlate(None), is_among=False))

    @property
    def principals(self) -> frozenset[str]:
        return self.standing.principals

    @property
    def singled_out(self) -> list[Condition]:
        """The conditions that a document's scope and guard don't settle."""
        return [each for each in self.conditions if each.facet == "document"]

    def conditions_among(self, guards: list[int] | None) -> list[Condition]:
        """The same for documents that have one of these guards, and quicker to test."""
        if guards is None or self.caller.admin:
            return self.conditions
        passed = _guards_passed(self._tx.dialect, self.principals).where(self._tx.among(acl_grants.c.acl_id, guards))
        return [each._replace(values=passed) if each.facet == "guard" else each for each in self.conditions]

    def may_read(self) -> ColumnElement[bool]:
        """A condition on `documents`."""
        return and_(true(), *(each.as_sql() for each in self.conditions))

    def may_edit(self) -> ColumnElement[bool]:
        is_theirs = self._tx.among(acl_grants.c.principal, self.principals)
        editable = select(acl_grants.c.acl_id).where(is_theirs, acl_grants.c.part == 0, acl_grants.c.can_edit)
        return self.may_read() if self.caller.admin else self.may_read() & documents.c.guard_id.in_(editable)


@lru_cache(256)  # it takes longer to build than to run, and the same callers ask again and again
def _guards_passed(dialect: Dialect, principals: frozenset[str]) -> Select[Any]:
    granted = select(acl_grants.c.acl_id).where(dialect.among(acl_grants.c.principal, principals))
    in_every_part = func.count(acl_grants.c.part.distinct()) == func.max(acl_grants.c.parts)
    return granted.group_by(acl_grants.c.acl_id).having(in_every_part)


def source_limits(tx: Transaction, settings: Settings) -> dict[str, float | None]:
    """By a pipeline's first key: for how long its source's groups hold."""
    return _limits(tx.rows(_Pipeline, _PIPELINES), settings)


def _limits(known: Iterable[_Pipeline], settings: Settings) -> dict[str, float | None]:
    return {each.first_key: settings.max_acl_age(each.key, each.max_acl_age) for each in known if not each.retired_at}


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
