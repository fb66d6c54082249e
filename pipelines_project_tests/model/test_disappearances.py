"""When records that left are deleted, and when they are held."""

from collections import Counter

import pytest

from pipelines_project.model.disappearances import Census, Trace, weigh
from pipelines_project.model.record import Presence


def traces(count, presence=Presence.PRESENT, content=None):
    return [Trace(f"{presence} {n}", presence, bytes_hash=n if content is None else content) for n in range(count)]


HELD = traces(20, Presence.HELD)

CASES = {
    "ten are few, however many there were": (traces(10), [], Census(others=1), {"GONE": 10}),
    "half isn't too many": (traces(11), [], Census(others=11), {"GONE": 11}),
    "over ten and over half is": (traces(11), [], Census(others=10), {"HELD": 11}),
    "so is all of an empty source": (traces(1), [], Census(others=0, lists_nothing=True), {"HELD": 1}),
    "those that moved don't count": (traces(30), traces(20), Census(others=0), {"GONE": 30}),
    "the rest still do": (traces(30), traces(5), Census(others=0), {"GONE": 5, "HELD": 25}),
    "one copy explains one record": (
        traces(30, content=1),
        traces(1, content=1),
        Census(others=0),
        {"GONE": 1, "HELD": 29},
    ),
    "unread newcomers may be moves": (traces(30), [], Census(others=0, awaited=25), {"MISSING": 30}),
    "unless they are too few": (traces(30), [], Census(others=0, awaited=5), {"HELD": 30}),
    "a retry counts those that it didn't ask for": (traces(1), [], Census(others=30, unseen=29), {"HELD": 1}),
    "a hold outlasts the source's growth": (HELD, [], Census(others=900), {"HELD": 20}),
    "a small one too": (HELD[:3], [], Census(others=900), {"HELD": 3}),
    "it ends when all but a few return": (HELD[:3], [], Census(others=17, some_returned=True), {"GONE": 3}),
    "and delays no other deletion": (HELD + traces(1), [], Census(others=1), {"HELD": 20, "GONE": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_weigh(case):
    missing, arrivals, census, expected = CASES[case]
    assert Counter(notice.name for notice in weigh(missing, arrivals, census).notices.values()) == expected
