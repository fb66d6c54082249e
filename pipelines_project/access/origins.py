"""Store what a directory or a connector says of people. Only a complete read changes anything."""

import time
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from pipelines_project.model.disappearances import FEW
from pipelines_project.model.errors import describe
from pipelines_project.model.people import Group, Person, Roster, roster_of
from pipelines_project.model.standing import DIRECTORY
from pipelines_project.store import Store, Transaction, identities
from pipelines_project.store.identities import Origin

AMBIGUOUS_SHOWN = 100


def read_into(
    store: Store, name: str, entries: Iterable[Person | Group], allow_empty: bool = False, **facts: Any
) -> Origin:
    """`facts` are fields of the origin. What `entries` raises is noted there too, and raised again."""
    began = time.time()
    try:
        roster = roster_of(entries, joins_names=name.startswith(DIRECTORY))
    except Exception as error:
        with store.write() as tx:
            before = identities.origins(tx).get(name, Origin(**facts))
            identities.save_origin(tx, name, replace(before, error=describe(error)))
        raise
    with store.write() as tx:
        before = identities.origins(tx).get(name, Origin())
        if began < (before.read_at or 0) <= time.time():  # a later read overtook this one
            return before
        origin = Origin(
            read_at=began,
            people=len(roster.people),
            disabled=len(roster.people & roster.disabled),
            groups=roster.groups,
            memberships=roster.memberships,
            ambiguous=len(roster.ambiguous),
            some_ambiguous=tuple(roster.ambiguous[:AMBIGUOUS_SHOWN]),
            held=_replace(tx, name, roster, may_hold=name.startswith(DIRECTORY) and not allow_empty, held=before.held),
            **facts,
        )
        identities.save_origin(tx, name, origin)
    return origin


def _replace(tx: Transaction, name: str, roster: Roster, may_hold: bool, held: int) -> int:
    """Whoever has left is disabled, since grants to their address would still match. Returns how many are held."""
    known = identities.people(tx, name)
    missing = known - roster.people
    identities.mark(tx, name, roster.disabled | identities.names_of(tx, name, missing), roster.enabled)
    is_large = not roster.people or (len(missing) > FEW and (held > 0 or 2 * len(missing) > len(known)))
    kept = missing if may_hold and is_large else set()
    for person in kept:  # still enrolled, so the next read misses them too
        roster.links[person].append(person)
    identities.replace(tx, name, roster.links)
    return len(kept)


def retire_directories(store: Store, configured: Iterable[str], configurations: set[str | None]) -> list[str]:
    """Those that have left their configuration give nothing more. Whom they disabled stays so."""

    def departed(tx: Transaction) -> dict[str, Origin]:
        return {
            name: origin
            for name, origin in identities.origins(tx).items()
            if name.startswith(DIRECTORY) and name not in kept
            if origin.configuration in configurations and not origin.is_retired
        }

    kept = {DIRECTORY + name for name in configured}
    with store.read() as tx:
        if not departed(tx):
            return []
    with store.write() as tx:
        for name, origin in (retired := departed(tx)).items():
            identities.save_origin(tx, name, replace(origin, is_retired=True))
    return [name.removeprefix(DIRECTORY) for name in retired]
