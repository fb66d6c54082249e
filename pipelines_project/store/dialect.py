"""What SQLite and Postgres do differently."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal

from sqlalchemy import URL, Column, ColumnElement, Connection, Engine, Table

Columns = Mapping[str, Sequence[Any]]
Mode = Literal["read", "alone", "beside"]
Index = Literal["keywords", "places"]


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
    def add_words(self, connection: Connection, index: Index, rows: Sequence[tuple[int, str]]) -> None: ...

    @abstractmethod
    def remove_places(self, connection: Connection, ranges: Sequence[tuple[int, int]]) -> None:
        """Each range holds its first key and its last."""

    @abstractmethod
    def remove_keywords(self, connection: Connection, memories: Sequence[tuple[int, str]]) -> None: ...

    @abstractmethod
    def compact(self, connection: Connection) -> None:
        """Drop what deleted rows left in the indexes and files. Call it outside a transaction."""

    @abstractmethod
    def stems(self, connection: Connection, words: Sequence[str]) -> dict[str, str]:
        """By word, as the index has it."""

    @abstractmethod
    def stems_in(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> list[tuple[str, int, int]]:
        """What `add_words` would index: each stem, with a key and how often that has it."""

    @abstractmethod
    def occurrences(self, connection: Connection, index: Index, stems: Collection[str]) -> dict[str, str | None]:
        """By stem: keys, separated by commas. A memory's is there as often as it holds the stem."""

    @abstractmethod
    def starting_with(self, connection: Connection, prefix: str) -> dict[str, str]:
        """The same for each of the memories' stems that start so."""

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
