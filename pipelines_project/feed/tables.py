"""The store as tables: whole, or the chunks that changed since a cursor. Either comes with the cursor to go on from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pipelines_project.config import Settings
from pipelines_project.feed import backlog, cursors, lapses
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import clean
from pipelines_project.store import Store, Transaction, changes, export, pipelines

if TYPE_CHECKING:
    import pandas as pd

NAMES = ("documents", "chunks", "sessions", "dead_letters")


@dataclass(frozen=True)
class Rows:
    batches: pa.RecordBatchReader
    """They can be read once."""
    cursor: str

    def to_pandas(self) -> pd.DataFrame:
        frame: pd.DataFrame = self.batches.read_pandas()
        frame.attrs["cursor"] = self.cursor
        return frame


class Snapshot:
    def __init__(self, tx: Transaction, settings: Settings, key: str | None, since: str | None) -> None:
        if key is not None and pipelines.get(tx, clean(key)) is None:
            settings.pipeline(key)
        self._tx, self._key, self._open_paths = tx, key, settings.showing_paths
        latest = changes.latest(tx)
        self.cursor = str(cursors.Place(latest, latest))
        self._changed = None
        if since is not None:
            if (start := cursors.place_of(tx, since).start) is None:
                raise ConfigError("That cursor is from partway through the whole index. Read the feed's other pages.")
            self._changed = backlog.between(tx, start, latest).order

    def read(self, table: str) -> pa.RecordBatchReader:
        """The cursor is in the schema's metadata too, and so in any table or file that is made of the rows."""
        rows = self._rows(table)
        return pa.RecordBatchReader.from_batches(rows.schema.with_metadata({"cursor": self.cursor}), rows)

    def _rows(self, table: str) -> pa.RecordBatchReader:
        if table == "chunks" and self._changed is not None:
            return export.changed_chunks(self._tx, self._key, self._open_paths, self._changed)
        if table in ("documents", "chunks"):
            return (export.chunks if table == "chunks" else export.documents)(self._tx, self._key, self._open_paths)
        return (export.sessions if table == "sessions" else export.dead_letters)(self._tx, self._key)


@contextmanager
def snapshot(store: Store, settings: Settings, key: str | None, since: str | None) -> Iterator[Snapshot]:
    """`key` is a pipeline's, or `None` for everything."""
    with lapses.snapshot(store, settings) as tx:
        yield Snapshot(tx, settings, key, since)


def stream(store: Store, settings: Settings, table: str, key: str | None, since: str | None) -> Rows:
    """From a snapshot that lasts until the last batch is read."""

    def heading_then_batches() -> Iterator[Any]:
        with snapshot(store, settings, key, since) as taken:
            rows = taken.read(table)
            yield rows.schema, taken.cursor
            yield from rows

    schema, cursor = next(batches := heading_then_batches())
    return Rows(pa.RecordBatchReader.from_batches(schema, batches), cursor)
