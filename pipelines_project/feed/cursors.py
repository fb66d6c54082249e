"""A follower's place in the feed."""

import base64

import msgspec

from pipelines_project.model.errors import ConfigError, StaleCursorError
from pipelines_project.store import Transaction, changes

_MALFORMED = "That isn't a cursor. Give the `cursor` of the last answer, or none to start."
_AFRESH = "Empty your copy, and start again without a cursor."


class Place(msgspec.Struct, frozen=True, array_like=True):
    """The follower is being brought from `start` to `end`, and has had so much of the way."""

    start: changes.Cursor | None
    """`None` while it is given the whole index."""
    end: changes.Cursor
    done: int = 0
    """In the whole index, the id of the last document. Otherwise a count of changes."""

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")


def place_of(tx: Transaction, cursor: str | None) -> Place:
    """Where the next page starts."""
    if cursor is None:
        return Place(None, changes.latest(tx))
    try:
        place = msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor.strip() + "=="), type=Place)
    except ValueError, msgspec.MsgspecError:
        raise ConfigError(_MALFORMED) from None
    marks = [place.start or place.end, place.end]
    if not all(0 <= number < 2**63 for number in (place.done, *(mark.position for mark in marks))):
        raise ConfigError(_MALFORMED)
    if not all(changes.is_ours(tx, mark) for mark in marks):
        raise StaleCursorError(f"The cursor is older than the change log, or is from another store. {_AFRESH}")
    return Place(place.end, changes.latest(tx)) if place.start == place.end else place
