"""How each origin of people and groups stands, and what to do about it."""

import time
from collections.abc import Iterator

from pipelines_project.config import Settings
from pipelines_project.model.standing import DIRECTORY, SOURCE
from pipelines_project.model.text import Json, timestamp
from pipelines_project.store import Transaction, access, identities, pipelines, standings
from pipelines_project.store.identities import Origin

COUNTS = ("people", "disabled", "groups", "memberships", "ambiguous", "held")
_NAMES_SHOWN = 10


def report(tx: Transaction, settings: Settings) -> dict[str, Json]:
    """By origin. A directory that was never read is among them."""
    limits = access.source_limits(tx, settings)
    keys = {SOURCE + (each.local_prefix or each.key): each.key for each in pipelines.every(tx)}
    rows = {}
    for name, origin in (
        {DIRECTORY + name: Origin() for name in settings.directories} | identities.origins(tx)
    ).items():
        row = {
            "origin": name,
            **{count: getattr(origin, count) for count in COUNTS},
            "ambiguous_names": list(origin.some_ambiguous),
            "read_at": timestamp(origin.read_at),
            "age_seconds": origin.read_at and max(0, round(time.time() - origin.read_at)),
            "max_age_seconds": standings.age_limit(name, origin, settings, limits),
            "expired": origin.read_at is not None and standings.has_lapsed(name, origin, settings, limits),
            "retired": origin.is_retired and name.removeprefix(DIRECTORY) not in settings.directories,
            "error": origin.error,
        }
        is_source, short_name = name.startswith(SOURCE), keys.get(name) or name.partition(":")[2]
        rows[name] = row | {
            "advice": list(_advice(row, f"pipelines {'' if is_source else 'identities '}sync {short_name}"))
        }
    return rows


def _advice(row: Json, command: str) -> Iterator[str]:
    if row["retired"]:
        yield retirement_in_words(row["origin"])
        return
    if row["error"]:
        yield f"the last read failed, and changed nothing: {row['error']}"
    elif row["read_at"] is None:
        yield f"has never been read: {command}"
    if row["expired"]:
        yield f"its memberships are too old to count (access.maxAclAge): {command}"
    if row["held"]:
        yield (
            f"{row['held']:,} people went missing at once, and read only what is public. They regain access if they"
            f" return; if they really have left: {command} --allow-empty"
        )
    if row["ambiguous"]:
        some = ", ".join(row["ambiguous_names"][:_NAMES_SHOWN]) + (", ..." if row["ambiguous"] > _NAMES_SHOWN else "")
        yield f"{row['ambiguous']:,} names belong to several people or groups, so they stand for none: {some}"


def retirement_in_words(origin: str) -> str:
    return (
        "is no longer configured, so it is retired and its memberships don't count. Whom it disabled stays so."
        f" To erase it: pipelines identities forget {origin}"
    )
