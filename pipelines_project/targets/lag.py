"""What a target has yet to be told, worked out from the store alone."""

import time
from contextlib import suppress
from typing import NamedTuple

from pipelines_project.config import Settings
from pipelines_project.feed import backlog, cursors, lapses
from pipelines_project.model.errors import StaleCursorError
from pipelines_project.model.text import Json, timestamp
from pipelines_project.store import Transaction, changes, targets
from pipelines_project.store.targets import State
from pipelines_project.targets.lease import is_held

FIRST_RETRY_SECONDS = 30


class Lag(NamedTuple):
    changed: set[int | str]
    """Documents' ids, and the public ids of those that were erased."""
    copied_to: int | None
    """The last id, while the first copy is unfinished."""


def lag_of(tx: Transaction, settings: Settings, state: State) -> Lag | None:
    """`None` if there is no telling."""
    with suppress(StaleCursorError):
        if state.cursor is not None:
            place, latest = cursors.place_of(tx, state.cursor), changes.latest(tx)
            start = place.start or place.end
            changed = set() if start == latest else set(backlog.between(tx, start, latest).order)
            expired = {each.document_id for each in lapses.untold(tx, settings)}
            return Lag(changed | expired, None if place.start else place.done)
    return None


def report(tx: Transaction, settings: Settings) -> list[Json]:
    """Of those in the settings, and of any other that has a copy."""
    states = targets.every(tx)
    return [_report(tx, settings, name, states.get(name) or State()) for name in {**settings.targets, **states}]


def _report(tx: Transaction, settings: Settings, name: str, state: State) -> Json:
    config = settings.targets.get(name)
    has_moved = config is not None and (state.server, state.part) != (config.server, config.part)
    if has_moved or state.is_spoiled or (lag := lag_of(tx, settings, state)) is None:
        standing, behind = "unbuilt", targets.count_documents(tx)
    else:
        behind = len(lag.changed) + (0 if lag.copied_to is None else targets.count_documents(tx, lag.copied_to))
        standing = "behind" if behind else "current"
    return {
        "name": name,
        "type": config.type if config else state.server.get("type"),
        "configured": config is not None,
        "state": standing,
        "documents_behind": behind,
        "running": is_held(state),
        "caught_up_at": timestamp(state.caught_up_at),
        "error": state.error,
    }


def is_due(tx: Transaction, settings: Settings, name: str, state: State) -> bool:
    waited, interval = time.time() - state.tried_at, settings.target(name).interval.total_seconds()
    if state.failures:
        return bool(waited >= min(FIRST_RETRY_SECONDS * 2 ** min(state.failures - 1, 20), interval))
    return waited >= interval or _report(tx, settings, name, state)["state"] != "current"
