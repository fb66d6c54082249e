"""What SQLite and Postgres do differently."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from sqlalchemy import URL, Column, ColumnElement, Connection, Engine, Table

if TYPE_CHECKING:
    from pipelines_project.store.words import WordIndexes

Columns = Mapping[str, Sequence[Any]]
Mode = Literal["read", "alone", "beside"]


class Dialect(ABC):
    @abstractmethod
    def create_engine(self, url: URL) -> Engine: ...

    @abstractmethod
    def begin(self, connection: Connection, mode: Mode) -> None:
        """Start a transaction. A reader sees one snapshot."""

    @abstractmethod
    def insert(self, connection: Connection, table: Table, columns: Columns, on_conflict: str) -> None: ...

    @abstractmethod
    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Set the other columns of the rows that the primary-key columns pick."""

    @abstractmethod
    def delete(self, connection: Connection, table: Table, keys: Columns) -> None: ...

    @abstractmethod
    def among(self, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
        """`IN`, with one parameter however many values there are."""

    @abstractmethod
    def among_given(self, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        """The same for a statement that is built once, and given `listed` values under this name."""

    @abstractmethod
    def listed(self, values: Collection[Any]) -> Any: ...

    @abstractmethod
    def words(self, connection: Connection) -> WordIndexes:
        """Imported by its first use, as most commands need no NumPy."""

    @abstractmethod
    def compact(self, connection: Connection) -> None:
        """Drop what deleted rows left in the indexes and files. Call it outside a transaction."""

    @abstractmethod
    def shredding(self, connection: Connection) -> AbstractContextManager[None]:
        """Rows that are deleted in this block are overwritten, where the database can do that."""

    @abstractmethod
    def flush(self, connection: Connection, table: Table) -> None:
        """Let go of the table's deleted rows, unless a reader needs them. Call it outside a transaction."""

    def next_ids(self, connection: Connection, table: str, count: int) -> list[int] | None:
        """From a sequence, which keeps no other writer waiting, if the database has those."""
        return None

    def skip_used_ids(self, connection: Connection) -> None:
        """After rows and their counters were copied in."""
        return

    def conflict_clause(self, table: Table, replacing: Collection[str]) -> str:
        keys = ", ".join(map(self.indexed, table.primary_key))
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in replacing)
        return f"ON CONFLICT ({keys}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"

    def indexed(self, column: Column[Any]) -> str:
        """What a unique index holds for the column."""
        return f'"{column.name}"'


def by_constancy(columns: Columns) -> tuple[dict[str, Any], dict[str, Sequence[Any]]]:
    """The value of each column that has just one, to be sent once; and the other columns, always with the first."""
    constants = {
        name: values[0]
        for name, values in islice(columns.items(), 1, None)
        if values[0] == values[-1] and values.count(values[0]) == len(values)
    }
    return constants, {name: values for name, values in columns.items() if name not in constants}
