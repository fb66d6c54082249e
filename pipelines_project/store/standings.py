"""Look up what a caller counts as."""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Hashable, Mapping

from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, Caller, principal
from pipelines_project.model.standing import DIRECTORY, RENAMED, SOURCE, Link, Standing, standing_of
from pipelines_project.store import identities
from pipelines_project.store.database import Transaction
from pipelines_project.store.identities import Origin

KEPT_PRINCIPALS = 500_000


class _Remembered:
    """Following 2,000 memberships takes longer than a search. A key holds all that the answer depends on."""

    def __init__(self) -> None:
        self._standings: OrderedDict[Hashable, Standing] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Standing | None:
        return self._standings.get(key)

    def add(self, key: Hashable, standing: Standing) -> None:
        with self._lock:
            if self._standings.setdefault(key, standing) is standing:
                self._size += len(standing.ways) + 50
            while self._size > KEPT_PRINCIPALS:
                self._size -= len(self._standings.popitem(last=False)[1].ways) + 50


_remembered = _Remembered()


def of(
    tx: Transaction, caller: Caller, settings: Settings, prefixes: Mapping[str, str], limits: Mapping[str, float | None]
) -> Standing:
    """`prefixes` has the first key of each renamed pipeline, and `limits` how long each source's groups hold."""
    origins = identities.origins(tx)
    lapsed = frozenset(name for name, origin in origins.items() if has_lapsed(name, origin, settings, limits))
    key = (caller, settings.access.domains, lapsed, *origins.items(), *prefixes.items())
    if standing := _remembered.get(key):
        return standing
    names = {principal("group", group) for group in caller.groups}
    names |= {principal("user", name) for name in (caller.user, *caller.aliases) if name}
    links, reached = _links_from(tx, names | {ORGANISATION} if origins else names, prefixes)
    users = [name for name in reached if name.startswith("user:")]
    refused_by = identities.refusing(tx, users) if origins and users else ()
    standing = standing_of(sorted(names), links, refused_by, lapsed, settings.access.domains)
    if origins:  # without any, nothing tells this store's links from another's
        _remembered.add(key, standing)
    return standing


def age_limit(name: str, origin: Origin, settings: Settings, limits: Mapping[str, float | None]) -> float | None:
    """For how many seconds after a read an origin's links hold."""
    if name.startswith(SOURCE):
        return limits.get(name.removeprefix(SOURCE), 0)
    if name.startswith(DIRECTORY):
        return 0 if origin.is_retired else settings.max_directory_age(name.removeprefix(DIRECTORY), origin.max_age)
    return None


def has_lapsed(name: str, origin: Origin, settings: Settings, limits: Mapping[str, float | None]) -> bool:
    limit = age_limit(name, origin, settings, limits)
    return limit is not None and (limit == 0 or (origin.read_at or 0) < time.time() - limit)


def _links_from(tx: Transaction, names: set[str], prefixes: Mapping[str, str]) -> tuple[list[Link], set[str]]:
    links: list[Link] = []
    reached: set[str] = set()
    while names:
        reached |= names
        links += (found := identities.links_from(tx, names) + _to_former_keys(names, prefixes))
        names = {link.also for link in found} - reached
    return links, reached


def _to_former_keys(names: Collection[str], prefixes: Mapping[str, str]) -> list[Link]:
    """A renamed pipeline's grants keep its first key, and its new one means the same."""
    local = (parts for name in names if len(parts := name.split(":", 2)) == 3) if prefixes else ()
    return [
        Link(f"{kind}:{key}:{name}", f"{kind}:{prefixes[key]}:{name}", RENAMED)
        for kind, key, name in local
        if key in prefixes
    ]
