"""Where each place in a text went when the text was edited. Unlike `difflib`, it takes time in step with the length."""

import re
from bisect import bisect_left, bisect_right

_WORD = re.compile(r"[^\s\u3000-\u9fff]+|\S")  # in Chinese and Japanese, each character
_AGREEING_WORDS = 3
_NEAREST_WORDS, _FURTHEST_WORDS = 8, 8192


class Alignment:
    def __init__(self, before: str, after: str) -> None:
        old, new = _WORD.findall(before), _WORD.findall(after)
        self._old_offsets = [word.start() for word in _WORD.finditer(before)]
        self._new_offsets = [*(word.start() for word in _WORD.finditer(after)), len(after)]
        self._runs = [(0, 0, 0), *_common_runs(old, new), (len(old), len(new), 0)]
        """Each is where it starts in both texts, and its length, in words."""
        self._run_starts = [start for start, _, _ in self._runs]
        self.keeps_most = 2 * sum(length for _, _, length in self._runs) >= len(old)

    def place(self, offset: int) -> int:
        word = bisect_left(self._old_offsets, offset)
        at = bisect_right(self._run_starts, word) - 1
        old, new, length = self._runs[at]
        if word < old + length or at == len(self._runs) - 1:
            return self._new_offsets[new + word - old]
        next_old, next_new, _ = self._runs[at + 1]  # it lies in what was changed, so go by proportion
        share = (word - old - length) / (next_old - old - length)
        return self._new_offsets[new + length + round(share * (next_new - new - length))]


def _common_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    runs, place = [], (0, 0)
    while True:
        (left, right), length = place, 0
        while left + length < len(old) and right + length < len(new) and old[left + length] == new[right + length]:
            length += 1
        runs.append((left, right, length))
        if (found := _next_agreement(old, left + length, new, right + length)) is None:
            return runs
        place = found


def _next_agreement(old: list[str], left: int, new: list[str], right: int) -> tuple[int, int] | None:
    """The nearest place where the two go on alike. Close by, one word shows that; further off it takes several."""
    reach, size = _NEAREST_WORDS // 2, 1
    while reach <= _FURTHEST_WORDS:
        ahead = {tuple(new[at : at + size]): at for at in reversed(range(right, min(right + reach, len(new))))}
        pairs = [
            (at, ahead[words])
            for at in range(left, min(left + reach, len(old)))
            if (words := tuple(old[at : at + size])) in ahead
        ]
        if pairs:
            return min(pairs, key=sum)
        reach, size = reach * 4, _AGREEING_WORDS
    return None
