"""Opening the store, and transactions on it."""

import threading
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from sqlalchemy import URL, ColumnElement, Connection, CursorResult, Executable, FromClause, Table, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from pipelines_project.config import Settings
from pipelines_project.model.errors import ConfigError, UnavailableError, keep_secret
from pipelines_project.runtime.signals import terminal_stops
from pipelines_project.store import migrations
from pipelines_project.store.dialect import Columns, Dialect
from pipelines_project.store.tables import counters

if TYPE_CHECKING:
    from pipelines_project.store.words import WordIndexes


_COLLISIONS = ("23505", "40P01")  # Postgres's codes for a duplicate key and a deadlock


class _Collision(UnavailableError):
    pass


class Transaction:
    """The bulk methods take a list per column; any other value is used for every row."""

    def __init__(self, connection: Connection, dialect: Dialect, is_beside: bool = False) -> None:
        self.is_beside = is_beside
        self._highest_ids: dict[str, int] = {}
        self.connection = connection
        self.dialect = dialect
        self.among = dialect.among
        self.last_writes: list[Callable[[], None]] = []
        """Made just before the commit."""
        self.shredded: set[Table] = set()
        """Tables whose deleted rows should leave the database's files once this commits."""

    @property
    def words(self) -> WordIndexes:
        return self.dialect.words(self.connection)

    def execute(self, statement: Executable, **values: Any) -> CursorResult[Any]:
        return self.connection.execute(statement, values or None)

    def rows[Row: msgspec.Struct](self, kind: type[Row], statement: Executable) -> list[Row]:
        """`kind` is an `array_like` struct, with a field for each column."""
        return typed(kind, self.tuples(statement))

    def row[Row: msgspec.Struct](self, kind: type[Row], statement: Executable) -> Row | None:
        return next(iter(self.rows(kind, statement)), None)

    def tuples(self, statement: Executable, **values: Any) -> list[Any]:
        """The driver's own rows, for reads large enough that wrapping them would show."""
        with self.execute(statement, **values) as result:
            return list(result.cursor.fetchall())

    def in_parts(self, statement: Executable, size: int) -> Iterator[Sequence[Any]]:
        """Without this, Postgres's driver holds all the rows at once."""
        with self.execute(statement.execution_options(yield_per=size)) as result:
            yield from result.partitions()

    def scalar(self, statement: Executable) -> Any:
        return self.execute(statement).scalar()

    def scalars(self, statement: Executable, **values: Any) -> list[Any]:
        return [value for (value,) in self.tuples(statement, **values)]

    def numbers(self, statement: Executable) -> Sequence[int]:
        """At eight bytes each, for a million of them."""
        with self.execute(statement) as result:
            return array("q", (number for (number,) in iter(result.cursor.fetchone, None)))

    def insert(self, table: Table, /, **columns: Any) -> None:
        if filled := _fill(columns):
            self.dialect.insert(self.connection, table, filled, "")

    def upsert(self, table: Table, replacing: Collection[str] = (), /, **columns: Any) -> None:
        """Insert; where the primary key exists, change only the columns named in `replacing`."""
        if filled := _fill(columns):
            self.dialect.insert(self.connection, table, filled, self.dialect.conflict_clause(table, replacing))

    def update(self, table: Table, /, **columns: Any) -> None:
        if filled := _fill(columns):
            self.dialect.update(self.connection, table, filled)

    def delete(self, table: Table, /, **key: Any) -> None:
        if filled := _fill(key):
            self.dialect.delete(self.connection, table, filled)

    def allocate(self, table: str, count: int = 1) -> Sequence[int]:
        """New ids, which rise and are never reused. Writers that work side by side may commit theirs in any order."""
        if not (count and (ids := self.dialect.next_ids(self.connection, table, count))):
            return self.count_on(table, count)
        self._highest_ids[table] = ids[-1]
        return ids

    def commit(self) -> None:
        for write in self.last_writes:
            write()
        for name, highest in sorted(self._highest_ids.items()):  # last and in order, as this locks the counters
            self.connection.exec_driver_sql(
                f"INSERT INTO {counters.name} VALUES ('{name}', {highest:d})"
                f" ON CONFLICT (name) DO UPDATE SET value = greatest({counters.name}.value, {highest:d})"
            )
        self.connection.commit()

    def count_on(self, counter: str, count: int = 1) -> range:
        """Numbers that rise in the order of commits, as the counter stays locked until then."""
        if not count:
            return range(0)
        last: int = self.connection.exec_driver_sql(
            f"INSERT INTO {counters.name} VALUES ('{counter}', {count:d})"
            f" ON CONFLICT (name) DO UPDATE SET value = {counters.name}.value + {count:d} RETURNING value"
        ).scalar_one()
        return range(last - count + 1, last + 1)


def typed[Row: msgspec.Struct](kind: type[Row], rows: Sequence[Sequence[Any]]) -> list[Row]:
    return msgspec.convert(rows, list[kind], strict=False)  # type: ignore[valid-type]  # SQLite's booleans are numbers


def columns_of[Row: msgspec.Struct](
    kind: type[Row], *tables: FromClause, **named: ColumnElement[Any]
) -> list[ColumnElement[Any]]:
    """A column for each field: the one given by name, else that of the first table that has it."""
    return [
        named[field] if field in named else next(table.c[field] for table in tables if field in table.c)
        for field in kind.__struct_fields__
    ]


def matching(table: Table, **values: Any) -> list[ColumnElement[bool]]:
    """Conditions for the filters that were given."""
    return [table.c[name] == value for name, value in values.items() if value is not None]


def _fill(columns: dict[str, Any]) -> Columns:
    count = next((len(values) for values in columns.values() if isinstance(values, list | range)), 1)
    filled = {
        name: values if isinstance(values, list | range) else [values] * count for name, values in columns.items()
    }
    return filled if count else {}


class Store:
    def __init__(self, url: str | URL, root: Path) -> None:
        self.url, self.dialect = _resolve(url, root)
        self._turn = threading.Lock()  # threads queue here, which is fairer than the database's polling
        try:
            self.engine = self.dialect.create_engine(self.url)
        except OSError as error:
            raise ConfigError(f"store.url: can't create {self.url.database}: {error.strerror}") from None
        with self.read() as tx:
            is_current = migrations.is_current(tx.connection)
        if not is_current:
            with self.write() as tx:
                if stale := migrations.upgrade(tx.connection):
                    from pipelines_project.documents.reindexing import reindex

                    reindex(tx, with_sections="words" in stale)

    @classmethod
    def open(cls, settings: Settings) -> Store:
        settings.require("store")
        return cls(settings.store.url.get_secret_value(), settings.root)

    @classmethod
    def in_file(cls, path: Path) -> Store:
        return cls(URL.create("sqlite", database=str(path.absolute())), Path())

    @property
    def is_postgres(self) -> bool:
        return self.url.get_backend_name() == "postgresql"

    @property
    def files(self) -> tuple[Path, ...]:
        endings = () if self.is_postgres else ("", "-wal", "-shm")
        return tuple(Path(f"{self.url.database}{ending}") for ending in endings)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.connect() as connection:
            self.dialect.begin(connection, "read")
            yield Transaction(connection, self.dialect)

    @contextmanager
    def write(self, beside: bool = False) -> Iterator[Transaction]:
        """Every other writer waits for this one, so make no network or model call inside it.

        On Postgres, those that write `beside` each other don't wait. They must keep to rows of their own.
        """
        beside = beside and self.is_postgres
        with nullcontext() if beside else self._turn, terminal_stops.deferred(), self.connect() as connection:
            self.dialect.begin(connection, "beside" if beside else "alone")
            yield (tx := Transaction(connection, self.dialect, beside))
            tx.commit()
            for table in tx.shredded:
                self.dialect.flush(connection, table)

    def write_beside[Result](self, work: Callable[[Transaction], Result]) -> Result:
        """For work that may meet another writer's at a shared text, chunk or ACL. Then it is done again, alone."""
        with suppress(_Collision), self.write(beside=True) as tx:
            return work(tx)
        with self.write() as tx:
            return work(tx)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:  # after its first line, the driver's message may quote a row
            cause = str(error.orig).strip().partition("\n")[0]
            kind = _Collision if getattr(error.orig, "pgcode", None) in _COLLISIONS else UnavailableError
            raise kind(f"The store at {self.url.set(query={})} failed: {cause}") from None

    def close(self) -> None:
        self.engine.dispose()


def _resolve(text: str | URL, root: Path) -> tuple[URL, Dialect]:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = URL.create("unknown")
    keep_secret(str(url.password or ""))
    if url.get_backend_name() in ("postgres", "postgresql"):
        from pipelines_project.store.postgres import Postgres

        return url.set(drivername="postgresql"), Postgres()
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        from pipelines_project.store.sqlite import Sqlite

        return URL.create("sqlite", database=str((root / Path(str(url.database)).expanduser()).resolve())), Sqlite()
    raise ConfigError("store.url: should be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE")
