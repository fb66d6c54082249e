"""The access rule as a target's own filter, so that another application enforces what our search does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pipelines_project.config import Settings, load_settings
from pipelines_project.model.access import PUBLIC, Caller, Scope
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.store import Store, Transaction, targets
from pipelines_project.store.access import Reader
from pipelines_project.targets import kinds
from pipelines_project.targets.applying import in_copy
from pipelines_project.targets.conditions import Above, AnyOf, Condition, Filter
from pipelines_project.targets.lag import lag_of
from pipelines_project.targets.points import DOCUMENT, GRANT_PARTS, GRANTS, PIPELINE, SCOPE, grant

MAX_WITHHELD = 10_000
"""Of one pipeline's documents. Past that, a filter keeps out the whole pipeline."""


def filter_for(name: str, *, config: str | Path | None = None, **who: Any) -> Any:
    """`filter_in`, with the project opened for this one call."""
    settings = load_settings(config)
    with closing(Store.open(settings)) as store:
        return filter_in(store, settings, name, **who)


def filter_in(
    store: Store,
    settings: Settings,
    name: str,
    *,
    user: str | None = None,
    groups: Collection[str] = (),
    admin: bool = False,
    agent: str | None = None,
    project: str | None = None,
) -> Any:
    """What this caller may read in the target, as its queries take it. Ask again for each request."""
    if isinstance(groups, str):
        raise ConfigError("`groups` should be a list of names")
    if (admin is True) == bool(user or groups):
        raise ConfigError("Say who is asking: give `user` or `groups`, or else `admin=True`")
    scope = None if admin is True and agent is None and project is None else Scope(agent or "default", project)
    caller = Caller(scope=scope, user=user, groups=tuple(groups), admin=admin is True)
    with store.read() as tx:
        state = targets.every(tx).get(name) or targets.State()
        if name not in settings.targets and state.server.get("type") in kinds.BUILT_IN:  # it is defined in Python
            kind = kinds.built_in(state.server["type"])
        else:
            kind = kinds.class_of(settings, settings.target(name))
        if (lag := lag_of(tx, settings, state)) is None:
            raise UnavailableError(f"Target `{name}` has no copy that can be trusted. Run: pipelines targets sync")
        reader = Reader(tx, caller, settings)
        where = Filter([*in_copy(state.copy).clauses, *_rule(reader, state.grant_parts)])
        return kind.translate(where.also(*_withheld(tx, reader, lag.changed)))


def _rule(reader: Reader, parts: int) -> Iterator[list[Condition]]:
    def passes(part: int, principals: Iterable[str]) -> list[Condition]:
        return [AnyOf(GRANTS, [grant(part, each) for each in sorted(principals)]), Above(GRANT_PARTS, part, True)]

    if scope := reader.caller.scope:
        yield [AnyOf(SCOPE, [str(scope.id)])]
    if reader.caller.admin:
        return
    yield [Above(GRANT_PARTS, parts, negated=True)]  # one with more may arrive before the filter is used
    for part in range(parts):
        yield passes(part, reader.principals)
        if reader.closed_pipelines:
            yield [AnyOf(PIPELINE, reader.closed_pipelines, negated=True), *passes(part, [PUBLIC])]


def _withheld(tx: Transaction, reader: Reader, changed: Collection[int | str]) -> Iterator[Condition]:
    """What the reader has lost since the target last heard."""
    lost: dict[str | None, list[str]] = defaultdict(list, {None: [each for each in changed if isinstance(each, str)]})
    ids = [each for each in changed if isinstance(each, int)]
    for document, pipeline in targets.unreadable_among(tx, ids, reader.may_read()):
        lost[pipeline].append(document)
    for pipeline, documents in lost.items():
        if pipeline and len(documents) > MAX_WITHHELD:
            yield AnyOf(PIPELINE, [pipeline], negated=True)
        else:
            for start in range(0, len(documents), MAX_WITHHELD):
                yield AnyOf(DOCUMENT, documents[start : start + MAX_WITHHELD], negated=True)
