"""Keywords are postings in plain tables, and places are a `tsvector` under GIN.

GIN finds the rows that have a word, but how often each has it takes a visit to the row, which is too slow for a common
word. So each batch of memories is a segment, with a row for each stem that holds all of its postings there.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, islice

import numpy as np

from pipelines_project.store.postgres_arrays import array_literal
from pipelines_project.store.words import Holders, Rows, WordIndexes
from pipelines_project.store.words.inversion import POSTING, Inverted, invert, stemmed, words_in

TIERS, MERGED_AT_ONCE = [4, 32, 256, 2048], 8
"""In memories. When so many segments are in one tier, they become one. Those above the last are left alone."""

_IN_ANY_SEGMENT = "segment = ANY(ARRAY(SELECT id FROM keyword_segments))"  # which lets the key serve
_MERGE = """
    WITH old AS (DELETE FROM keyword_segments WHERE id = ANY(%(ids)s) RETURNING first_id, last_id, members),
    new AS (
        INSERT INTO keyword_segments (first_id, last_id, members)
        SELECT min(first_id), max(last_id), string_agg(members, '') FROM old RETURNING id
    ),
    parts AS (DELETE FROM keywords WHERE segment = ANY(%(ids)s) RETURNING stem, postings)
    INSERT INTO keywords SELECT (SELECT id FROM new), stem, string_agg(postings, '') FROM parts GROUP BY stem
"""


class PostgresWords(WordIndexes):
    def add_keywords(self, rows: Rows) -> None:
        if rows:
            members, inverted = np.array([key for key, _ in rows], "<u4"), invert(rows)
            segment = self._run(
                "INSERT INTO keyword_segments (first_id, last_id, members) VALUES (%s, %s, %s) RETURNING id",
                (int(members.min()), int(members.max()), members.tobytes()),
            )
            self._insert(segment.scalar_one(), inverted)

    def remove_keywords(self, rows: Rows) -> None:
        """At once, so that no word outlives its text."""
        words = dict(rows)
        for segment, members in self._locked_segments(words):
            gone = np.intersect1d(members, list(words))
            stems = stemmed({word for key in gone.tolist() for word in words_in(words.pop(key))})
            taken = self._run(
                "DELETE FROM keywords WHERE segment = %s AND stem = ANY(%s::text[]) RETURNING stem, postings",
                (segment, array_literal(stems)),
            )
            self._insert(segment, _without(gone, dict(taken.all())))
            if len(kept := np.setdiff1d(members, gone)):
                self._run("UPDATE keyword_segments SET members = %s WHERE id = %s", (kept.tobytes(), segment))
            else:
                self._run("DELETE FROM keyword_segments WHERE id = %s", (segment,))

    def _locked_segments(self, wanted: Collection[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Until none has any that are still wanted, since one may be merged into another while it is waited for."""
        select = "SELECT id, members FROM keyword_segments WHERE"
        while ids := list(wanted):
            near = self._run(f"{select} first_id <= %s AND last_id >= %s", (max(ids), min(ids)))
            holding = [segment for segment, members in near if np.isin(np.frombuffer(members, "<u4"), ids).any()]
            if not holding:
                return
            for segment, members in self._run(f"{select} id = ANY(%s) ORDER BY id FOR UPDATE", (holding,)).all():
                yield segment, np.frombuffer(members, "<u4")

    def _insert(self, segment: int, inverted: Inverted) -> None:
        sizes = inverted.sizes * POSTING.itemsize
        self._run(
            "INSERT INTO keywords SELECT %s, stem, substr(decode(%s, 'base64'), after + 1, size)"
            " FROM unnest(%s::text[], %s::int[], %s::int[]) AS given (stem, after, size)",
            (
                segment,
                b64encode(inverted.postings.tobytes()).decode(),
                *map(array_literal, (inverted.stems, (sizes.cumsum() - sizes).tolist(), sizes.tolist())),
            ),
        )

    def tidy(self) -> None:
        tiers = defaultdict(list)
        query = "SELECT width_bucket(length(members) / 4, %s), id FROM keyword_segments WHERE length(members) / 4 < %s"
        for tier, segment in self._run(query, (TIERS, TIERS[-1])):
            tiers[tier].append(segment)
        for ids in (each for each in tiers.values() if len(each) >= MERGED_AT_ONCE):
            free = "SELECT id FROM keyword_segments WHERE id = ANY(%s) LIMIT %s FOR UPDATE SKIP LOCKED"
            if len(locked := self._run(free, (ids, 2 * MERGED_AT_ONCE)).scalars().all()) > 1:
                self._run(_MERGE, {"ids": locked})

    def add_places(self, rows: Rows) -> None:
        if not rows:
            return
        words = [words_in(text) for _, text in rows]
        stems = iter(stemmed(word for each in words for word in each))
        # Every look-up reads all of the entries that GIN has yet to sort in, so few may be left so.
        self._run(
            "SET LOCAL gin_pending_list_limit = '64kB';"
            " INSERT INTO places SELECT id, array_to_tsvector(string_to_array(stems, ' '))"
            " FROM unnest(%s::bigint[], %s::text[]) AS given (id, stems)",
            (array_literal([key for key, _ in rows]), array_literal([" ".join(islice(stems, len(n))) for n in words])),
        )

    def remove_places(self, ranges: Sequence[tuple[int, int]]) -> None:
        self._run(
            "DELETE FROM places WHERE id = ANY(ARRAY(SELECT found.id"
            " FROM unnest(%s::bigint[], %s::bigint[]) AS given (a, z),"
            " LATERAL (SELECT id FROM places WHERE id BETWEEN a AND z OFFSET 0) AS found))",
            tuple(map(array_literal, zip(*ranges, strict=True))),
        )

    def stems(self, words: Sequence[str]) -> dict[str, str]:
        return dict(zip(words, stemmed(word.encode() for word in words), strict=True))

    def stems_in(self, rows: Rows) -> list[tuple[str, int, int]]:
        stems, postings, sizes = invert(rows)
        owners = np.repeat(np.arange(len(stems)), sizes).tolist()
        return [(stems[owner], key, times) for owner, (key, times) in zip(owners, postings.tolist(), strict=True)]

    def holders(self, stems: Collection[str]) -> dict[str, Holders]:
        return self._holders("stem = given", stems)

    def holders_by_prefix(self, prefix: str) -> dict[str, Holders]:
        return self._holders("stem BETWEEN given AND given || chr(1114111)", [prefix])

    def _holders(self, matches: str, given: Collection[str]) -> dict[str, Holders]:
        found = self._run(
            "SELECT found.* FROM unnest(%s::text[]) AS given, LATERAL (SELECT stem, string_agg(postings, '')"
            f" FROM keywords WHERE {_IN_ANY_SEGMENT} AND {matches} GROUP BY stem) AS found",
            (array_literal(given),),
        )
        postings = ((stem, np.frombuffer(data, POSTING)) for stem, data in found)
        return {stem: Holders(each["id"].copy(), each["count"].copy()) for stem, each in postings}

    def places(self, stems: Collection[str]) -> dict[str, str | None]:
        found = self._run(
            "SELECT stem, (SELECT string_agg(id::text, ',') FROM places WHERE words @@ asked)"
            " FROM unnest(%s::text[], %s::tsquery[]) AS given (stem, asked)",
            (array_literal(stems), array_literal([f"'{stem}'" for stem in stems])),
        )
        return dict(found.all())


def _without(ids: np.ndarray, by_stem: dict[str, bytes]) -> Inverted:
    postings = np.frombuffer(b"".join(by_stem.values()), POSTING)
    owners = np.repeat(np.arange(len(by_stem)), [len(each) // POSTING.itemsize for each in by_stem.values()])
    stays = ~np.isin(postings["id"], ids)
    sizes = np.bincount(owners[stays])
    return Inverted(list(compress(by_stem, sizes)), postings[stays], sizes[sizes > 0])
