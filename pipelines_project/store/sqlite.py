"""SQLite, with FTS5 for keywords."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, cast

from msgspec import json
from sqlalchemy import URL, ColumnElement, Connection, Engine, Table, bindparam, create_engine, event
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from pipelines_project.model.errors import UnavailableError
from pipelines_project.model.text import from_json, to_json
from pipelines_project.runtime.signals import terminal_stops
from pipelines_project.store import migrations
from pipelines_project.store.dialect import Columns, Dialect, Index, Mode
from pipelines_project.store.sqlite_file import FileConnection, SqliteFile

ROWS_PER_STATEMENT = 500, 25, 1


class _Items(FunctionElement[Any]):
    """The items of a JSON array. SQLAlchemy's own `table_valued` takes longer to build than most queries to run."""

    inherit_cache = True


@compiles(_Items)
def _select_items(items: _Items, compiler: SQLCompiler, **options: Any) -> str:
    return f"(SELECT value FROM json_each({compiler.process(items.clauses, **options)}))"


class Sqlite(Dialect):
    _file: SqliteFile

    def create_engine(self, url: URL) -> Engine:
        self._file = SqliteFile(Path(str(url.database)))
        self._file.create_if_missing()
        pool = {"max_overflow": -1, "pool_use_lifo": True}  # each connection that is used fills a cache of its own
        engine = create_engine(url, creator=self._file.connect, hide_parameters=True, **pool)
        event.listen(engine, "connect", _configure)
        event.listen(engine, "checkout", self._file.check)
        return engine

    def begin(self, connection: Connection, mode: Mode) -> None:
        if self._file.was_replaced:  # migrating the new one is left to the command that is making it
            if not migrations.is_current(connection):
                raise UnavailableError("The store's new file isn't ready. Any `pipelines` command prepares it.")
            self._file.was_replaced = False
        if mode != "read":
            self._file.run_in_turn(_driver(connection), "BEGIN IMMEDIATE")
            if not connection.in_transaction():
                connection.begin()  # so that SQLAlchemy ends it, even if no statement follows
        else:
            connection.exec_driver_sql("BEGIN")

    def insert(self, connection: Connection, table: Table, columns: Columns, on_conflict: str) -> None:
        # Many rows to a statement, in few shapes, so that all stay compiled. A constant is bound once for all.
        constants = {name: values[0] for name, values in columns.items() if _is_constant(values)}
        varying = {name: values for name, values in columns.items() if name not in constants}
        names, width = ", ".join(f'"{name}"' for name in constants | varying), len(varying)
        row = ", ".join([*(f"?{number + 1}" for number in range(len(constants))), *"?" * width])
        flat, shared = tuple(chain.from_iterable(zip(*varying.values(), strict=True))), tuple(constants.values())
        done, total = 0, len(next(iter(columns.values())))
        for rows in ROWS_PER_STATEMENT:
            starts = range(done, total - rows + 1, rows)
            if groups := [shared + flat[start * width : (start + rows) * width] for start in starts]:
                statement = f"INSERT OR ROLLBACK INTO {table.name} ({names}) VALUES {', '.join([f'({row})'] * rows)}"
                connection.exec_driver_sql(f"{statement} {on_conflict}", groups)
                done += len(groups) * rows

    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        keys = [column.name for column in table.primary_key]
        others = [name for name in columns if name not in keys]
        changes, match = ", ".join(f'"{name}" = ?' for name in others), " AND ".join(f'"{key}" = ?' for key in keys)
        rows = list(zip(*(columns[name] for name in others + keys), strict=True))
        connection.exec_driver_sql(f"UPDATE {table.name} SET {changes} WHERE {match}", rows)

    def delete(self, connection: Connection, table: Table, keys: Columns) -> None:
        match = " AND ".join(f'"{key}" = ?' for key in keys)
        connection.exec_driver_sql(f"DELETE FROM {table.name} WHERE {match}", list(zip(*keys.values(), strict=True)))

    def among(self, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
        return column.bool_op("IN")(_Items(self.listed(values)))

    def among_given(self, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        return column.bool_op("IN")(_Items(bindparam(name)))

    def listed(self, values: Collection[Any]) -> str:
        return to_json(list(values))

    def add_words(self, connection: Connection, index: Index, rows: Sequence[tuple[int, str]]) -> None:
        if rows:  # in one step, for all of which other threads have the GIL
            given = "SELECT CAST(key AS INTEGER), value FROM json_each(CAST(? AS TEXT))"
            connection.exec_driver_sql(f"INSERT INTO {index} (rowid, words) {given}", (json.encode(dict(rows)),))

    def remove_keywords(self, connection: Connection, memories: Sequence[tuple[int, str]]) -> None:
        forget = "INSERT INTO keywords (keywords, rowid, words) VALUES ('delete', ?, ?)"
        connection.exec_driver_sql(forget, list(memories))

    def remove_places(self, connection: Connection, ranges: Sequence[tuple[int, int]]) -> None:
        within = (
            "SELECT places.rowid FROM json_each(?) AS given CROSS JOIN places"
            " WHERE places.rowid BETWEEN json_extract(given.value, '$[0]') AND json_extract(given.value, '$[1]')"
        )
        connection.exec_driver_sql(f"DELETE FROM places WHERE rowid IN ({within})", (to_json(ranges),))

    def compact(self, connection: Connection) -> None:
        with terminal_stops.deferred():
            self._file.run_in_turn(
                _driver(connection),
                "INSERT INTO keywords (keywords) VALUES ('optimize')",  # until then, FTS5 only notes a deletion
                "INSERT INTO places (places) VALUES ('optimize')",
                "PRAGMA temp_store = FILE",  # or VACUUM would build its copy in memory
                "VACUUM",
            )
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        connection.invalidate()  # and with it the setting
        if is_busy:
            raise UnavailableError("A long read keeps the erased pages in the store's files. Run this again after it.")

    @contextmanager
    def shredding(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql("PRAGMA secure_delete = ON")
        yield
        connection.exec_driver_sql("PRAGMA secure_delete = FAST")

    def flush(self, connection: Connection, table: Table) -> None:
        connection.exec_driver_sql("PRAGMA busy_timeout = 2000")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.invalidate()  # and with it the setting

    def stems(self, connection: Connection, words: Sequence[str]) -> dict[str, str]:
        # FTS5 exposes its stemmer only through a table. Each connection has one, which is emptied for each use.
        run = connection.exec_driver_sql
        run("INSERT INTO temp.query (query) VALUES ('delete-all')")
        run("INSERT INTO temp.query (rowid, words) VALUES (1, ?)", (" ".join(words),))
        return {words[offset]: stem for offset, stem in run("SELECT offset, term FROM temp.query_stems ORDER BY 1")}

    def stems_in(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> list[tuple[str, int, int]]:
        run = connection.exec_driver_sql
        run("INSERT INTO temp.query (query) VALUES ('delete-all')")
        run("INSERT INTO temp.query (rowid, words) VALUES (?, ?)", list(rows))
        # In one row: the driver gives up the GIL for each, and a busy thread may keep it.
        counted = "SELECT term, doc, count(*) AS times FROM temp.query_stems GROUP BY 1, 2"
        return list(from_json(run(f"SELECT json_group_array(json_array(term, doc, times)) FROM ({counted})").scalar()))

    def occurrences(self, connection: Connection, index: Index, stems: Collection[str]) -> dict[str, str | None]:
        keys = f"SELECT group_concat(doc) FROM {index[:-1]}_occurrences WHERE term = value"
        return dict(connection.exec_driver_sql(f"SELECT value, ({keys}) FROM json_each(?)", (to_json([*stems]),)).all())

    def starting_with(self, connection: Connection, prefix: str) -> dict[str, str]:
        query = "SELECT term, group_concat(doc) FROM keyword_occurrences WHERE term BETWEEN ? AND ? GROUP BY term"
        return dict(connection.exec_driver_sql(query, (prefix, f"{prefix}\U0010ffff")).all())


def _driver(connection: Connection) -> FileConnection:
    return cast(FileConnection, connection.connection.driver_connection)


def _is_constant(values: Sequence[Any]) -> bool:
    return bool(values[0] == values[-1]) and values.count(values[0]) == len(values)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        """
        PRAGMA synchronous = FULL;
        PRAGMA cache_size = -65536;
        PRAGMA cache_spill = 12000; -- pages: a large batch is written once, at its commit
        PRAGMA temp_store = MEMORY;
        PRAGMA wal_autocheckpoint = 8000;
        PRAGMA secure_delete = FAST;
        PRAGMA journal_size_limit = 134217728;
        CREATE VIRTUAL TABLE temp.query USING fts5(words, content='', columnsize=0, tokenize='porter ascii');
        CREATE VIRTUAL TABLE temp.query_stems USING fts5vocab(temp, query, instance);
        """
    )
