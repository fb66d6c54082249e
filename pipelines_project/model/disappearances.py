"""Whether records that left their source are deleted, or are too many to believe."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from pipelines_project.model.lifecycle import Notice
from pipelines_project.model.record import Presence

FEW = 10


class Trace(Struct, array_like=True, gc=False):
    """Enough of a record to tell whether it moved or was excluded."""

    id: str
    presence: Presence
    since: float = 0.0
    bytes_hash: int | None = None
    text_id: int | None = None
    name: str | None = None
    location: str | None = None


class Census(Struct, frozen=True, kw_only=True):
    others: int
    """Records that were known before these left, and aren't among them."""
    unseen: int = 0
    """How many of the others the source lacks too, in a run that looks only at some."""
    lists_nothing: bool = False
    awaited: int = 0
    """New records that haven't been read yet. Each may be a missing one in another place."""
    some_returned: bool = False


class Verdict(Struct):
    notices: dict[str, Notice]
    moved: int = 0


def weigh(missing: Sequence[Trace], arrivals: Sequence[Trace], census: Census) -> Verdict:
    moved = _moved(missing, arrivals)
    held = [each.id for each in missing if each.presence is Presence.HELD]
    fresh = [each.id for each in missing if each.presence is not Presence.HELD]
    still_held, lost = ([each for each in ids if each not in moved] for ids in (held, fresh))

    def is_large(count: int) -> bool:
        is_empty = census.lists_nothing and census.others <= census.unseen
        absent = count + census.unseen
        return count > 0 and (is_empty or (absent > FEW and 2 * absent > census.others + len(fresh)))

    notices = dict.fromkeys([*held, *fresh], Notice.GONE)
    if len(still_held) > FEW or (len(still_held) == len(held) and not census.some_returned):
        notices |= dict.fromkeys(still_held, Notice.HELD)
    if is_large(len(lost) - census.awaited):
        notices |= dict.fromkeys(lost, Notice.HELD)
    elif is_large(len(lost)):
        notices |= dict.fromkeys(fresh, Notice.MISSING)
    return Verdict(notices, sum(notices[each] is Notice.GONE for each in moved))


def _moved(missing: Sequence[Trace], arrivals: Sequence[Trace]) -> set[str]:
    """Each arrival accounts for one missing record with the same bytes, or where those aren't known, text."""
    by_bytes, by_text = Counter(each.bytes_hash for each in arrivals), Counter(each.text_id for each in arrivals)
    moved = set()
    for each in missing:
        unclaimed, content = (by_text, each.text_id) if each.bytes_hash is None else (by_bytes, each.bytes_hash)
        if content is not None and unclaimed[content]:
            unclaimed[content] -= 1
            moved.add(each.id)
    return moved
