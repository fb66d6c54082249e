"""What SQLite and Postgres do differently."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import URL, Column, ColumnElement, Connection, Engine, Table

Columns = Mapping[str, Sequence[Any]]


class Dialect(ABC):
    @abstractmethod
    def create_engine(self, url: URL) -> Engine: ...

    @abstractmethod
    def begin(self, connection: Connection, write: bool) -> None:
        """Start a transaction. A reader sees one snapshot; writers take turns."""

    @abstractmethod
    def insert(self, connection: Connection, table: Table, columns: Columns, on_conflict: str) -> None: ...

    @abstractmethod
    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Set the other columns of the rows that the primary-key columns pick."""

    @abstractmethod
    def among(self, column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
        """`IN`, with one parameter however many values there are."""

    @abstractmethod
    def json_matches(self, column: ColumnElement[Any], field: str, texts: list[str]) -> ColumnElement[bool]:
        """Whether the field of a JSON object, or an item of it if it is a list, reads as one of `texts`."""

    @abstractmethod
    def add_keywords(self, connection: Connection, memories: Sequence[tuple[int, str]]) -> None: ...

    @abstractmethod
    def remove_keywords(self, connection: Connection, memories: Sequence[tuple[int, str]]) -> None: ...

    @abstractmethod
    def compact(self, connection: Connection) -> None:
        """Drop what deleted rows left in the indexes and files. Call it outside a transaction."""

    @abstractmethod
    def stems(self, connection: Connection, words: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def occurrences(self, connection: Connection, stem: str, after: int) -> str | None:
        """Memory ids above `after`, separated by commas, each as often as it holds the stem."""

    @abstractmethod
    def shredding(self, connection: Connection) -> AbstractContextManager[None]:
        """Rows that are deleted in this block are overwritten, where the database can do that."""

    @abstractmethod
    def flush(self, connection: Connection, table: Table) -> None:
        """Let go of the table's deleted rows, unless a reader needs them. Call it outside a transaction."""

    def conflict_clause(self, table: Table, replacing: Collection[str]) -> str:
        keys = ", ".join(map(self.indexed, table.primary_key))
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in replacing)
        return f"ON CONFLICT ({keys}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"

    def indexed(self, column: Column[Any]) -> str:
        """What a unique index holds for the column."""
        return f'"{column.name}"'
