"""Everything that a caller counts as, worked out from the links that their names lead to."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from pipelines_project.model.access import ORGANISATION, PUBLIC, address_endings
from pipelines_project.model.people import GUEST

CSV, RENAMED, DIRECTORY, SOURCE = "csv", "rename", "directory:", "source:"
"""Where links come from. A directory's name follows its prefix, and a pipeline's first key follows `SOURCE`."""


class Link(NamedTuple):
    principal: str
    also: str
    origin: str


class Standing(Struct, frozen=True, dict=True, eq=False):
    ways: Mapping[str, Link | None]
    """Each principal that they hold, with the last link of the shortest way to it."""
    refused_by: frozenset[str] = frozenset()
    """The origins in which they are disabled. A directory closes everything, and a source its own documents."""
    is_guest: bool = False
    ambiguous: frozenset[str] = frozenset()
    """Their names that directories tie to more than one person."""

    @property
    def is_disabled(self) -> bool:
        return any(origin.startswith(DIRECTORY) for origin in self.refused_by)

    @cached_property
    def principals(self) -> frozenset[str]:
        return frozenset([PUBLIC] if self.is_disabled else [PUBLIC, *self.ways])


def standing_of(
    names: Collection[str],
    links: Collection[Link],
    refused_by: Iterable[str],
    lapsed: Collection[str],
    domains: Iterable[str],
) -> Standing:
    """A `lapsed` origin's links give nothing, though they still show who is a guest."""
    current = [link for link in links if link.origin not in lapsed and link.also != GUEST]
    ambiguous = _ambiguous(current)
    usable = [link for link in current if not (link.principal in ambiguous and link.origin.startswith(DIRECTORY))]
    shared = _shared_addresses(links)
    ways, is_guest = _earned(names, usable, shared), any(link.also == GUEST for link in links)
    endings = address_endings(domains)
    if not is_guest and any(name.startswith("user:") and name.endswith(endings) for name in ways):
        ways = _earned([*names, ORGANISATION], usable, shared)
    return Standing(ways, frozenset(refused_by), is_guest, frozenset(ambiguous & ways.keys()))


def reached_from(starts: Iterable[str], links: Iterable[Link]) -> dict[str, Link | None]:
    onward = defaultdict(list)
    for link in sorted(links):
        onward[link.principal].append(link)
    ways: dict[str, Link | None] = dict.fromkeys(starts)
    queue = deque(ways)
    while queue:
        for link in onward.get(queue.popleft(), ()):
            if link.also not in ways:
                ways[link.also] = link
                queue.append(link.also)
    return ways


def _shared_addresses(links: Collection[Link]) -> list[set[Link]]:
    """For each address that groups of several directories have, the links to it from those groups."""
    to_groups = {link for link in links if link.origin.startswith(DIRECTORY) and link.also.startswith("group:")}
    claims = defaultdict(set)
    for link in to_groups:
        if "@" in link.also and Link(link.also, link.principal, link.origin) in to_groups:
            claims[link.also].add(link)
    return [each for each in claims.values() if len(each) > 1]


def _earned(starts: Collection[str], links: Collection[Link], shared: list[set[Link]]) -> dict[str, Link | None]:
    """A shared address goes only to a member of all its groups: whoever can make a group might take another's."""
    withheld = set[Link]().union(*shared)
    ways = reached_from(starts, (link for link in links if link not in withheld))
    unearned = [each for each in shared if any(link.principal not in ways for link in each)]
    return ways if len(unearned) == len(shared) else _earned(starts, links, unearned)


def _ambiguous(links: Iterable[Link]) -> set[str]:
    """One directory may give one person the addresses that another gives to two."""
    aliases = [link for link in links if link.origin.startswith(DIRECTORY) and link.also.startswith("user:")]
    people = [link for link in aliases if link.principal == link.also]
    ambiguous: set[str] = set()
    for person in people:
        names = reached_from([person.principal], aliases)
        if sum(other.origin == person.origin and other.principal in names for other in people) > 1:
            ambiguous.update(names)
    return ambiguous
