"""Postgres."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Engine,
    Table,
    any_,
    bindparam,
    cast,
    create_engine,
    event,
    func,
    literal,
    literal_column,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.types import NullType

from pipelines_project.model.text import from_json
from pipelines_project.store import postgres_lock
from pipelines_project.store.dialect import Columns, Dialect, Mode, by_constancy
from pipelines_project.store.postgres_arrays import array_literal
from pipelines_project.store.postgres_extension import show_to_first_migration
from pipelines_project.store.tables import schema

if TYPE_CHECKING:
    from pipelines_project.store.words import WordIndexes

WRITE_LOCK = int.from_bytes(b"pipeline", signed=True)
INDEXED_CHARACTERS = 400  # of a long column; a row of an index holds 2,700 bytes

_PLANNING = "SET LOCAL jit = off"  # compiling a statement would take longer than running it

event.listen(Table, "after_create", show_to_first_migration)


class Postgres(Dialect):
    def create_engine(self, url: URL) -> Engine:
        return create_engine(
            url.set(drivername="postgresql+psycopg2"),
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            pool_pre_ping=True,
            max_overflow=20,
            hide_parameters=True,
        )

    def begin(self, connection: Connection, mode: Mode) -> None:
        if mode == "read":
            connection.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PLANNING}")
        else:
            postgres_lock.take(connection, WRITE_LOCK, is_shared=mode == "beside")
            connection.exec_driver_sql(_PLANNING)

    def insert(self, connection: Connection, table: Table, columns: Columns, on_conflict: str) -> None:
        constants, varying = by_constancy(columns)
        names = ", ".join(f'"{name}"' for name in constants | varying)
        given = [f"%s::{_type(connection, table, name)}" for name in constants]
        given += [f"unnest(%s::{_type(connection, table, name)}[])" for name in varying]  # in FROM, it would be spooled
        statement = f"INSERT INTO {table.name} ({names}) SELECT {', '.join(given)}"
        values = (*constants.values(), *map(array_literal, varying.values()))
        connection.exec_driver_sql(f"{statement} {on_conflict}", values)

    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        keys = [column.name for column in table.primary_key]
        long_keys = [column.name for column in table.primary_key if column.info.get("is_long")]
        changes = ", ".join(f'"{name}" = given."{name}"' for name in columns if name not in keys)
        match = " AND ".join(f'{table.name}."{key}" = given."{key}"' for key in keys)
        for key in long_keys:
            match += f" AND left({table.name}.{key}, {INDEXED_CHARACTERS}) = left(given.{key}, {INDEXED_CHARACTERS})"
        statement = f"UPDATE {table.name} SET {changes} FROM {_unnest(connection, table, columns)} WHERE {match}"
        connection.exec_driver_sql(statement, tuple(map(array_literal, columns.values())))

    def delete(self, connection: Connection, table: Table, keys: Columns) -> None:
        match = " AND ".join(f'{table.name}."{key}" = given."{key}"' for key in keys)
        statement = f"DELETE FROM {table.name} USING {_unnest(connection, table, keys)} WHERE {match}"
        connection.exec_driver_sql(statement, tuple(map(array_literal, keys.values())))

    def among(self, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
        def any_of(given: Collection[Any]) -> ColumnElement[Any]:
            return any_(cast(literal(array_literal(given), NullType()), ARRAY(column.type)))

        if not (isinstance(column, Column) and column.info.get("is_long")):
            return column == any_of(values)
        start = func.left(column, literal_column(str(INDEXED_CHARACTERS)))
        starts = [value[:INDEXED_CHARACTERS] for value in values]
        is_near = start == any_of(starts)
        return is_near & (column == any_of(values)) if INDEXED_CHARACTERS in map(len, starts) else is_near

    def among_given(self, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        return column == any_(cast(bindparam(name, type_=NullType()), ARRAY(column.type)))

    def listed(self, values: Collection[Any]) -> Any:
        return array_literal(values)

    def next_ids(self, connection: Connection, table: str, count: int) -> list[int]:
        query = f"SELECT json_agg(nextval('pipelines_{table}_ids'))::text FROM generate_series(1, {count:d})"
        return sorted(from_json(connection.exec_driver_sql(query).scalar()))

    def skip_used_ids(self, connection: Connection) -> None:
        sequence = "to_regclass('pipelines_' || name || '_ids')"
        connection.exec_driver_sql(f"SELECT setval({sequence}, value) FROM counters WHERE value > 0")

    def indexed(self, column: Column[Any]) -> str:
        name = super().indexed(column)
        return f"left({name}, {INDEXED_CHARACTERS}), md5({name})" if column.info.get("is_long") else name

    def shredding(self, connection: Connection) -> AbstractContextManager[None]:
        return nullcontext()

    def flush(self, connection: Connection, table: Table) -> None:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"VACUUM {table.name}")

    def words(self, connection: Connection) -> WordIndexes:
        from pipelines_project.store.words.postgres import PostgresWords

        return PostgresWords(connection)

    def compact(self, connection: Connection) -> None:
        names = ", ".join([*schema.tables, "keywords", "keyword_segments", "places", "vector_windows"])
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        run(f"VACUUM (ANALYZE, INDEX_CLEANUP ON) {names}")  # the planner's statistics quote rows too


def _unnest(connection: Connection, table: Table, columns: Columns) -> str:
    arrays = ", ".join(f"%s::{_type(connection, table, name)}[]" for name in columns)
    names = ", ".join(f'"{name}"' for name in columns)
    return f"unnest({arrays}) AS given ({names})"


def _type(connection: Connection, table: Table, column: str) -> str:
    return table.c[column].type.compile(connection.dialect)
