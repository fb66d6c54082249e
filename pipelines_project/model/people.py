"""People and groups as a directory or a connector reports them, and the links that are made of those."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from msgspec import Struct

from pipelines_project.model.access import ORGANISATION, principal

GUEST = "guest"
"""What a guest is linked to. It grants nothing."""

Links = dict[str, list[str]]
"""From a principal to those that it also counts as. A person's id is linked to itself, which enrols them.

These are lists, with repeats, since sets would take three times the memory.
"""


class Person(Struct, frozen=True, gc=False):
    id: str
    aliases: Sequence[str] = ()
    """Only addresses that the service vouches for: whoever has one gets this person's access."""
    is_disabled: bool = False
    is_guest: bool = False
    """They keep their own grants, and get none of the organisation's."""


class Group(Struct, frozen=True, gc=False):
    """Its direct members. A large one may be given in parts, under the same id."""

    id: str
    aliases: Sequence[str] = ()
    users: Sequence[str] = ()
    groups: Sequence[str] = ()
    has_organisation: bool = False
    """Everyone in the organisation is a member."""


class Roster(Struct):
    links: Links
    people: set[str]
    enabled: set[str]
    """Every name of the people who may read."""
    disabled: set[str]
    ambiguous: list[str]
    """Names that several people or groups claim, which are linked to none."""
    groups: int
    memberships: int


def roster_of(entries: Iterable[Person | Group], joins_names: bool) -> Roster:
    """Only a directory `joins_names` both ways. A connector's account gains nothing from its owner's address."""
    name_of = cache(principal)  # a million memberships share their strings
    links: Links = defaultdict(list)
    claims: dict[str, list[str]] = defaultdict(list)
    people, locked, groups, memberships = set[str](), set[str](), set[str](), 0
    for entry in entries:
        own = name_of(kind := "user" if isinstance(entry, Person) else "group", entry.id)
        for name in {own, *(principal(kind, alias) for alias in entry.aliases if alias)}:
            if own not in claims[name]:
                claims[name].append(own)
        if isinstance(entry, Person):
            people.add(own)
            links[own] += [own, GUEST] if entry.is_guest else [own]
            locked.update([own] * entry.is_disabled)
            continue
        members = [name_of("user", each) for each in entry.users] + [name_of("group", each) for each in entry.groups]
        for member in members + [ORGANISATION] * entry.has_organisation:
            links[member].append(own)
        groups.add(own)
        memberships += len(members)
    enabled, disabled, ambiguous = set[str](), set[str](), list[str]()
    for name, owners in claims.items():
        if len(owners) > 1:
            ambiguous.append(name)
        elif name != owners[0]:
            links[name].append(owners[0])
            if joins_names:
                links[owners[0]].append(name)
        if name in owners:  # an id is its owner's, whoever else claims it
            owners = [name]
        if not locked.isdisjoint(owners):
            disabled.add(name)
        elif len(owners) == 1 and owners[0] in people:
            enabled.add(name)
    for name in ambiguous:  # nor does such a name belong to a group, or stop being a guest's
        if name not in claims[name]:
            links[name] = [also for owner in claims[name] for also in links[owner] if also == GUEST]
    return Roster(links, people, enabled, disabled, sorted(ambiguous), len(groups), memberships)
