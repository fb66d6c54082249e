"""Put the chunks in sight in order, by their words and their meaning."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pipelines_project.search.keyword import Scores
from pipelines_project.search.neighbours import Neighbours
from pipelines_project.search.vector import best
from pipelines_project.search.visibility import Ids, View

CANDIDATES = 50
"""From each ranking, at first."""
DEEPER = 5
LEADERS, LIKE_THE_LEADERS = 10, 0.5
"""The best few chunks say more of the subject than a short query does, so a chunk gains by being like them."""
BESIDE_A_BETTER = 0.97
"""What is left of a chunk's score when its neighbour scores more. They overlap, so a near tie goes to a new place."""


class Meaning(NamedTuple):
    nearest: Callable[[int, list[int]], Neighbours]
    """So many of the nearest memories, and these others."""
    weight: float
    """What a cosine of 1 is worth, where having each of the query's words is worth about 1."""


class Ranked(NamedTuple):
    link: int
    score: float
    cosine: float | None


def ranked(view: View, words: Scores | None, meaning: Meaning | None, per_document: int | None) -> Iterator[Ranked]:
    """Each memory once, through its best link.

    The order is settled in rounds that go ever deeper, whatever the caller takes, so pages neither skip nor repeat.
    """
    seen, shown, depth = set[int](), Counter[int](), CANDIDATES
    while True:
        is_last, found = depth >= view.count, 0
        for each in _round(view, words, meaning, depth):
            memory, document, _ = view.locate(each.link)
            if memory in seen or (per_document and shown[document] >= per_document):
                continue
            if (found := found + 1) > depth and not is_last:
                break
            seen.add(memory)
            shown[document] += 1
            yield each
        if is_last:
            return
        depth *= DEEPER


def _round(view: View, words: Scores | None, meaning: Meaning | None, depth: int) -> Iterator[Ranked]:
    by_words = [] if words is None else _best_memories(view, words, depth)
    near = meaning.nearest(depth, by_words) if meaning else None
    links = view.links_of([*by_words, *(near.cosines if near else ())])
    memories = view.memories[links].tolist()
    by_meaning = _in_order(near.cosines if near else {}, memories)
    if words is None:
        scores = by_meaning
    elif meaning and near and near.cosines:
        scores = _fused(words[links], memories, near, meaning.weight)
    else:
        links, by_meaning = links[words[links] > 0], by_meaning[words[links] > 0]
        scores = words[links]
    scores = scores if words is None else _spread_out(scores, view.keys[links])
    for row in np.lexsort((links, -scores.round(9))).tolist():
        yield Ranked(int(links[row]), float(scores[row]), None if np.isnan(by_meaning[row]) else float(by_meaning[row]))


def _fused(words: Scores, memories: list[int], near: Neighbours, weight: float) -> Scores:
    """Neither side is scaled up to its best, so one that finds little counts for little."""
    scores = words + weight * _filled_in(_in_order(near.cosines, memories), words)
    rising = sorted(zip(scores.round(9).tolist(), memories, strict=True))
    best_of = {memory: score for score, memory in rising if memory in near.cosines}
    least = sorted(best_of.values())[-LEADERS:][0]  # with all that tie for the last place, since ids mustn't decide
    likeness = near.likeness_to([memory for memory, score in best_of.items() if score >= least])
    scores += weight * LIKE_THE_LEADERS * _filled_in(_in_order(likeness, memories), words)
    return scores / (1 + weight * (1 + LIKE_THE_LEADERS))


def _spread_out(scores: Scores, keys: Ids) -> Scores:
    are_neighbours, rise = np.diff(keys) == 1, np.diff(scores.round(9))
    is_outdone = np.zeros(len(scores), np.bool_)
    is_outdone[:-1] = are_neighbours & (rise > 0)
    is_outdone[1:] |= are_neighbours & (rise < 0)
    return np.where(is_outdone, scores * BESIDE_A_BETTER, scores)


def _in_order(cosines: dict[int, float], memories: list[int]) -> Scores:
    return np.array([cosines.get(memory, np.nan) for memory in memories])


def _best_memories(view: View, scores: Scores, count: int) -> list[int]:
    matches, links = np.flatnonzero(scores > 0), count
    while True:
        memories = list(dict.fromkeys(view.memories[best(matches, scores[matches], links)].tolist()))
        if len(memories) >= count or links >= len(matches):
            return memories[:count]
        links *= DEEPER  # many documents share these chunks


def _filled_in(cosines: Scores, words: Scores) -> Scores:
    """A chunk whose vectors are still to come is taken to rank by meaning as it does by words."""
    has_one = ~np.isnan(cosines)
    return np.where(has_one, cosines, np.interp(words, np.sort(words[has_one]), np.sort(cosines[has_one])))
