"""How much of a query each chunk has, in its text and in what places it.

The sums are done here, so that both databases rank alike and no score reflects a document that is out of sight.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines_project.model.languages import COMPOUNDING, FUNCTION_WORDS, UNKNOWN
from pipelines_project.model.words import LANGUAGE_MARK, PART_LENGTH, PART_MARK
from pipelines_project.search.postings import Postings
from pipelines_project.search.query import Query, flat, language_by_script
from pipelines_project.search.visibility import Ids, View
from pipelines_project.store import Transaction, retrieval
from pipelines_project.store.places import FIRST_CHUNK, PRIVATE_PATH, SLOTS
from pipelines_project.store.words import Holders

Scores = NDArray[np.float64]

K1, B = 1.2, 0.75
IN_A_COMPOUND = 0.3
"""How much of an occurrence a word is, inside a longer one."""
AS_A_WHOLE = 2
"""How many words a code is."""
IN_A_PLACE = 0.5
"""What a word in a chunk's name or headings adds, where one in its text adds about 1."""
NAMED = 0.25
"""What a word adds that only this document has in its name. A long question that names its document still means it."""
SHORTEST_STEM, LONGEST_ENDING = 4, 4
MAX_PHRASE_HOLDERS = 2000


class Keywords:
    """One search's look at the keyword indexes."""

    def __init__(self, tx: Transaction, postings: Postings, query: Query, view: View) -> None:
        self._tx, self._postings, self._query, self._view = tx, postings, query, view

    def scores(self, without_folders: Callable[[], Ids]) -> Scores:
        """By link: BM25 as a share of the query's weight, so 1 is about each word once. Zero for no match."""
        view, by_memory = self._view, np.zeros(len(self._view.lengths))
        if not self._query.words:  # only symbols, which aren't indexed
            by_memory[retrieval.memories_containing(self._tx, self._query.text)] = 1.0
            return by_memory[view.memories]
        rarities: dict[str, float] = {}
        stems = self._tx.words.stems([*self._query.words, *self._query.pairs])
        self._postings.of(self._tx, {stems[word] for word in self._query.words if word in stems})  # in one trip
        emphasis = self._emphasis(stems)
        for word in self._query.words:
            if (stem := stems.get(word)) and stem not in rarities:
                ids, counts = self._occurrences(word, stem)
                lengths = view.lengths.take(ids := ids.astype(np.intp))
                if not lengths.all():
                    kept = np.flatnonzero(lengths > 0)
                    ids, counts, lengths = ids.take(kept), counts.take(kept), lengths.take(kept)
                weights = counts / (lengths * (K1 * B / view.average_length) + K1 * (1 - B) + counts)
                rarities[stem] = _rarity(len(ids), view.count) * emphasis.get(word, 1)
                np.add.at(by_memory, ids, weights * (rarities[stem] * (K1 + 1)))
        total = sum(rarities.values()) or 1.0
        scores: Scores = by_memory[view.memories] / total
        shares = {stem: rarity / total for stem, rarity in rarities.items()}
        pairs = {stems[pair]: 1 / len(shares) for pair in self._query.pairs if pair in stems}
        self._add_places(scores, pairs | shares, without_folders)
        return scores

    def _emphasis(self, stems: dict[str, str]) -> dict[str, float]:
        """If a code is in sight as it was typed, that is what was meant, more than its parts in any order."""
        emphasis: dict[str, float] = {}
        for code, parts in self._query.codes.items():
            if (stem := stems.get(code)) and self._view.visible[self._holders(stem).ids].any():
                emphasis |= dict.fromkeys(parts, IN_A_COMPOUND) | {code: AS_A_WHOLE}
        return emphasis

    def phrase_holders(self, scores: Scores) -> list[int] | None:
        """The best memories that have each phrase that any has. `None` if there is no such phrase."""
        holders = None
        for phrase in self._query.phrases:
            possible = self._view.visible.copy()
            for stem in self._tx.words.stems(Query(phrase).words).values():
                has_it = np.zeros_like(possible)
                has_it[self._holders(stem).ids] = True
                possible &= has_it
            links = np.flatnonzero(possible[self._view.memories])
            ids = dict.fromkeys(self._view.memories[links[np.argsort(-scores[links], kind="stable")]].tolist())
            holders = self._having(phrase, [each for each in ids if holders is None or each in holders]) or holders
        return list(holders) if holders else None

    def _having(self, phrase: str, ids: list[int]) -> set[int]:
        found: set[int] = set()
        for start in range(0, len(ids), MAX_PHRASE_HOLDERS):
            contents = retrieval.contents(self._tx, ids[start : start + MAX_PHRASE_HOLDERS])
            found.update(number for number, content in contents.items() if phrase in flat(content))
            if len(found) >= MAX_PHRASE_HOLDERS:
                break
        return found

    def _holders(self, stem: str) -> Holders:
        return self._postings.of(self._tx, [stem])[stem]

    def _starting_with(self, prefix: str) -> dict[str, Holders]:
        return self._postings.starting_with(self._tx, prefix)

    def _occurrences(self, word: str, english_stem: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """All is stemmed as English. In a chunk of another language, a word is also its stem there, and any ending."""
        exact, others = self._holders(english_stem), list[tuple[Holders, float, NDArray[np.bool_]]]()
        script = language_by_script(word)
        is_english = self._query.language == "english" and self._view.visible.take(exact.ids).any()
        may_be_foreign = word.isalpha() and word.isascii() and not is_english
        languages = {script: self._view.visible} if script else self._languages() if may_be_foreign else {}
        for language, is_in_it in languages.items():
            stem = word if language == UNKNOWN else self._query.stem(word, language)
            if language != UNKNOWN and len(stem) >= SHORTEST_STEM - 1:
                longest = len(stem) + (LONGEST_ENDING if len(stem) >= SHORTEST_STEM else 2)
                forms = self._starting_with(stem).items()
                others += [(each, 1, is_in_it) for form, each in forms if len(form) <= longest and form != english_stem]
            if language in COMPOUNDING and len(stem) >= SHORTEST_STEM:
                parts = self._starting_with(PART_MARK + stem[:PART_LENGTH]).values()
                others += [(each, IN_A_COMPOUND, is_in_it) for each in parts]
        found = [
            (each.ids[kept], each.counts[kept] * weight)
            for each, weight, is_in_it in others
            if (kept := is_in_it.take(each.ids)).any()
        ]
        if not found:
            return exact
        ids, counts = (np.concatenate(column) for column in zip(exact, *found, strict=True))
        totals = np.bincount(ids, counts)
        return (holders := np.flatnonzero(totals > 0)), totals[holders]

    def _languages(self) -> dict[str, NDArray[np.bool_]]:
        """Besides English: each that a chunk in sight is in, and by memory id, which are."""
        if "languages" not in self._view.cache:
            found = self._view.cache["languages"] = {}
            for mark, holders in sorted(self._starting_with(LANGUAGE_MARK).items()):
                language, is_in_it = mark.removeprefix(LANGUAGE_MARK)[:-1], np.zeros_like(self._view.visible)
                is_in_it[holders.ids] = self._view.visible[holders.ids]
                if is_in_it.any() and (language in FUNCTION_WORDS or language == UNKNOWN):  # a text may hold any word
                    found[language] = is_in_it
        return dict(self._view.cache["languages"])

    def _add_places(self, scores: Scores, shares: dict[str, float], without_folders: Callable[[], Ids]) -> None:
        if not (found := {stem: keys for stem, keys in self._postings.places(self._tx, shares).items() if len(keys)}):
            return
        view, (documents, sizes) = self._view, self._view.documents
        by_words, by_names, by_numbers = np.zeros((3, len(documents)))
        for stem, keys in found.items():
            share = shares[stem]
            if len(under := _positions(view.keys, keys)):  # a heading stands in for a word that the text lacks
                lacking = under[~np.isin(view.memories[under], self._holders(stem).ids)]
                scores[lacking] += IN_A_PLACE * share / math.log10(9 + len(under))  # less, the more it stands over
            if (is_private := keys % SLOTS == PRIVATE_PATH).any():
                if "without_folders" not in view.cache:
                    view.cache["without_folders"] = without_folders()
                keys = keys[~(is_private & np.isin(keys // SLOTS, view.cache["without_folders"]))]
            named = _positions(documents, np.unique(keys[keys % SLOTS < FIRST_CHUNK] // SLOTS))
            by_words[named] += share
            telling = _rarity(len(named), len(documents)) / _rarity(1, len(documents))
            (by_numbers if stem.isdigit() else by_names)[named] += NAMED * telling
        if by_words.any():  # a number tells documents of one name apart, but names none by itself
            # A query that is nearly all name asks for that file, of which the vectors know nothing.
            by_words = IN_A_PLACE * (by_words + np.minimum(by_words, 1) ** 4)
            scores += np.repeat(by_words + by_names + by_numbers * (by_names > 0), sizes)


def _rarity(holders: int, among: int) -> float:
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def _positions(ordered: Ids, wanted: Ids) -> Ids:
    """Of those that are there."""
    positions = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    found: Ids = positions[ordered[positions] == wanted]
    return found
