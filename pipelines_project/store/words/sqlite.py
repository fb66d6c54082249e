"""Both indexes are FTS5 tables, read through `fts5vocab`."""

from collections.abc import Collection, Sequence
from itertools import batched

import numpy as np
from msgspec import json

from pipelines_project.model.text import from_json, to_json
from pipelines_project.store.words import Holders, Rows, WordIndexes

_ROWS_AT_ONCE = 5000  # SQLite holds several copies of them


class SqliteWords(WordIndexes):
    def add_keywords(self, rows: Rows) -> None:
        self._add("keywords", rows)

    def remove_keywords(self, rows: Rows) -> None:
        self._run("INSERT INTO keywords (keywords, rowid, words) VALUES ('delete', ?, ?)", list(rows))

    def add_places(self, rows: Rows) -> None:
        self._add("places", rows)

    def remove_places(self, ranges: Sequence[tuple[int, int]]) -> None:
        within = (
            "SELECT places.rowid FROM json_each(?) AS given CROSS JOIN places"
            " WHERE places.rowid BETWEEN json_extract(given.value, '$[0]') AND json_extract(given.value, '$[1]')"
        )
        self._run(f"DELETE FROM places WHERE rowid IN ({within})", (to_json(ranges),))

    def stems(self, words: Sequence[str]) -> dict[str, str]:
        self._stem([(1, " ".join(words))])
        found = self._run("SELECT offset, term FROM temp.query_stems ORDER BY 1")
        return {words[offset]: stem for offset, stem in found}

    def stems_in(self, rows: Rows) -> list[tuple[str, int, int]]:
        self._stem(rows)
        # In one row: the driver gives up the GIL for each, and a busy thread may keep it.
        counted = "SELECT term, doc, count(*) AS times FROM temp.query_stems GROUP BY 1, 2"
        found = self._run(f"SELECT json_group_array(json_array(term, doc, times)) FROM ({counted})")
        return list(from_json(found.scalar()))

    def holders(self, stems: Collection[str]) -> dict[str, Holders]:
        return {stem: _holders(ids) for stem, ids in self._occurrences("keyword_occurrences", stems).items() if ids}

    def holders_by_prefix(self, prefix: str) -> dict[str, Holders]:
        query = "SELECT term, group_concat(doc) FROM keyword_occurrences WHERE term BETWEEN ? AND ? GROUP BY term"
        return {stem: _holders(ids) for stem, ids in self._run(query, (prefix, f"{prefix}\U0010ffff"))}

    def places(self, stems: Collection[str]) -> dict[str, str | None]:
        return self._occurrences("place_occurrences", stems)

    def _add(self, table: str, rows: Rows) -> None:
        for part in batched(rows, _ROWS_AT_ONCE, strict=False):  # in one step, for all of which others have the GIL
            given = "SELECT CAST(key AS INTEGER), value FROM json_each(CAST(? AS TEXT))"
            self._run(f"INSERT INTO {table} (rowid, words) {given}", (json.encode(dict(part)),))

    def _stem(self, rows: Rows) -> None:
        """FTS5 exposes its stemmer only through a table. Each connection has one, which is emptied for each use."""
        self._run("INSERT INTO temp.query (query) VALUES ('delete-all')")
        self._run("INSERT INTO temp.query (rowid, words) VALUES (?, ?)", list(rows))

    def _occurrences(self, table: str, stems: Collection[str]) -> dict[str, str | None]:
        keys = f"SELECT group_concat(doc) FROM {table} WHERE term = value"
        return dict(self._run(f"SELECT value, ({keys}) FROM json_each(?)", (to_json([*stems]),)).all())


def _holders(occurrences: str) -> Holders:
    return Holders.counted(*np.unique(np.fromstring(occurrences, np.uint32, sep=","), return_counts=True))
