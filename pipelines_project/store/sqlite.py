"""SQLite."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import URL, ColumnElement, Connection, Engine, Table, bindparam, create_engine, event
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from pipelines_project.model.errors import UnavailableError
from pipelines_project.model.text import to_json
from pipelines_project.runtime.signals import terminal_stops
from pipelines_project.store import migrations
from pipelines_project.store.dialect import Columns, Dialect, Mode, by_constancy
from pipelines_project.store.sqlite_file import FileConnection, SqliteFile

if TYPE_CHECKING:
    from pipelines_project.store.words import WordIndexes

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
        # Many rows to a statement, in few shapes, so that all stay compiled.
        constants, varying = by_constancy(columns)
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

    def words(self, connection: Connection) -> WordIndexes:
        from pipelines_project.store.words.sqlite import SqliteWords

        return SqliteWords(connection)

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


def _driver(connection: Connection) -> FileConnection:
    return cast(FileConnection, connection.connection.driver_connection)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        """
        PRAGMA synchronous = FULL;
        PRAGMA cache_size = -32768;
        PRAGMA cache_spill = 12000; -- pages: a large batch is written once, at its commit
        PRAGMA temp_store = MEMORY;
        PRAGMA wal_autocheckpoint = 8000;
        PRAGMA secure_delete = FAST;
        PRAGMA journal_size_limit = 134217728;
        CREATE VIRTUAL TABLE temp.query USING fts5(words, content='', columnsize=0, tokenize='porter ascii');
        CREATE VIRTUAL TABLE temp.query_stems USING fts5vocab(temp, query, instance);
        """
    )
