"""Postgres, with tsvector for keywords and pgvector for nearest neighbours."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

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
from pipelines_project.store.dialect import Columns, Dialect, Index, Mode
from pipelines_project.store.postgres_arrays import array_literal
from pipelines_project.store.postgres_extension import show_to_first_migration
from pipelines_project.store.tables import schema

WRITE_LOCK = int.from_bytes(b"pipeline", signed=True)
INDEXED_CHARACTERS = 400  # of a long column; a row of an index holds 2,700 bytes

# ts_rank of a single word is the sum of 1/n² up to its count, scaled. These thresholds turn it back into the count.
_RANK_THRESHOLDS = [(sum(1 / n**2 for n in range(1, top + 1)) - 0.5 / top**2) / 16.4493406685 for top in range(1, 33)]

_PUNCTUATION_TO_SPACE = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256))
_BULK_ROWS = 100
_GIVEN_WORDS = "unnest(%s::bigint[], %s::text[]) AS given (id, words)"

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
        if mode != "read":
            postgres_lock.take(connection, WRITE_LOCK, is_shared=mode == "beside")
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off")

    def insert(self, connection: Connection, table: Table, columns: Columns, on_conflict: str) -> None:
        names = ", ".join(f'"{name}"' for name in columns)
        statement = f"INSERT INTO {table.name} ({names}) SELECT * FROM {_unnest(connection, table, columns)}"
        connection.exec_driver_sql(f"{statement} {on_conflict}", tuple(map(array_literal, columns.values())))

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

    def add_words(self, connection: Connection, index: Index, rows: Sequence[tuple[int, str]]) -> None:
        # Every look-up reads all of the entries that GIN has yet to sort in, so few may be left so.
        run, is_bulk = connection.exec_driver_sql, len(rows) > _BULK_ROWS
        if rows:
            run(
                f"SET LOCAL gin_pending_list_limit = '{'16MB' if is_bulk else '64kB'}'; SET LOCAL work_mem = '32MB';"
                f" INSERT INTO {index} SELECT id, to_tsvector('pipelines_words', words) FROM {_GIVEN_WORDS}",
                _as_given_words(rows),
            )
        if is_bulk:  # which only the index's owner may ask for
            owned = f"oid = '{index}_by_word'::regclass AND pg_has_role(relowner, 'USAGE')"
            run(f"SELECT gin_clean_pending_list(oid::regclass) FROM pg_class WHERE {owned}")

    def remove_places(self, connection: Connection, ranges: Sequence[tuple[int, int]]) -> None:
        connection.exec_driver_sql(
            "DELETE FROM places WHERE id = ANY(ARRAY(SELECT found.id"
            " FROM unnest(%s::bigint[], %s::bigint[]) AS given (a, z),"
            " LATERAL (SELECT id FROM places WHERE id BETWEEN a AND z OFFSET 0) AS found))",
            tuple(map(array_literal, zip(*ranges, strict=True))),
        )

    def remove_keywords(self, connection: Connection, memories: Sequence[tuple[int, str]]) -> None:
        connection.exec_driver_sql("DELETE FROM keywords WHERE id = ANY(%s)", ([number for number, _ in memories],))

    def compact(self, connection: Connection) -> None:
        names = ", ".join([*schema.tables, "keywords", "places", "vector_windows"])
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        run(f"VACUUM (ANALYZE, INDEX_CLEANUP ON) {names}")  # the planner's statistics quote rows too

    def stems(self, connection: Connection, words: Sequence[str]) -> dict[str, str]:
        query = "SELECT word, lexeme FROM unnest(%s::text[]) AS word, unnest(to_tsvector('pipelines_words', word))"
        return dict(connection.exec_driver_sql(query, (array_literal(words),)).all())

    def stems_in(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> list[tuple[str, int, int]]:
        query = (
            f"SELECT lexeme, id, least(cardinality(positions), {len(_RANK_THRESHOLDS)})"
            f" FROM {_GIVEN_WORDS}, unnest(to_tsvector('pipelines_words', words))"
        )
        return list(map(tuple, connection.exec_driver_sql(query, _as_given_words(rows))))

    def occurrences(self, connection: Connection, index: Index, stems: Collection[str]) -> dict[str, str | None]:
        times = "width_bucket(ts_rank(words, asked), %(ranks)s::real[])" if index == "keywords" else "1"
        found = connection.exec_driver_sql(
            f"SELECT stem, (SELECT rtrim(string_agg(repeat(id || ',', {times}), ''), ',') FROM {index}"
            " WHERE words @@ asked) FROM unnest(%(stems)s::text[], %(asked)s::tsquery[]) AS given (stem, asked)",
            {
                "ranks": array_literal(_RANK_THRESHOLDS),
                "stems": array_literal(stems),
                "asked": array_literal([f"'{stem}'" for stem in stems]),
            },
        )
        return dict(found.all())

    def starting_with(self, connection: Connection, prefix: str) -> dict[str, str]:
        found = connection.exec_driver_sql(
            "SELECT lexeme, rtrim(string_agg(repeat(id || ',', cardinality(positions)), ''), ',')"
            " FROM keywords, unnest(words) WHERE words @@ %s::tsquery AND starts_with(lexeme, %s) GROUP BY lexeme",
            (f"'{prefix}':*", prefix),
        )
        return dict(found.all())


def _as_given_words(rows: Sequence[tuple[int, str]]) -> tuple[Any, Any]:
    """Without punctuation, Postgres's parser can't take a path or an address for one long word."""
    words = [text.encode().translate(_PUNCTUATION_TO_SPACE).decode() for _, text in rows]
    return array_literal([number for number, _ in rows]), array_literal(words)


def _unnest(connection: Connection, table: Table, columns: Columns) -> str:
    arrays = ", ".join(f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
    names = ", ".join(f'"{name}"' for name in columns)
    return f"unnest({arrays}) AS given ({names})"
