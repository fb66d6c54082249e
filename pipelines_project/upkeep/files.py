"""The store to and from files: Parquet for other tools, and a SQLite file as a back-up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipelines_project.config import Settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.store import Store, copying, migrations
from pipelines_project.upkeep.staging import backups_folder, staged


def export_parquet(
    store: Store, settings: Settings, folder: Path, key: str | None, since: str | None = None
) -> tuple[dict[str, int], str]:
    """From one snapshot. Returns each file's number of rows, and the cursor to go on from."""
    from pipelines_project.feed import tables
    from pipelines_project.upkeep import parquet

    # Changes have a name of their own, so that they can't replace the whole.
    files = {name: name for name in tables.NAMES} if since is None else {"changed_chunks": "chunks"}
    with tables.snapshot(store, settings, key, since) as snapshot, staged(settings, folder) as staging:
        counts = {
            name: parquet.write(snapshot.read(table), staging / f"{name}.parquet") for name, table in files.items()
        }
    return counts, snapshot.cursor


def back_up(store: Store, settings: Settings, path: Path) -> dict[str, int]:
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists already; a back-up overwrites nothing")
    with staged(settings, path.parent) as staging, closing(Store.in_file(staging / path.name)) as target:
        return copying.copy(store, target)


def restore(store: Store, settings: Settings, path: Path) -> dict[str, int]:
    """From a back-up, or from a SQLite store's own file."""
    if not copying.is_store_file(path):
        raise ConfigError(f"{path} is neither a back-up nor a SQLite store")
    if path.resolve() in store.files:
        raise ConfigError(f"{path} is the store itself. Set store.url to the new store first.")
    with _safe_to_open(store, settings, path) as file, closing(Store.in_file(file)) as source:
        copied = copying.copy(source, store)
    Vectorizer(store, settings).tune()
    return copied


@contextmanager
def _safe_to_open(store: Store, settings: Settings, path: Path) -> Iterator[Path]:
    """The file, or a copy if opening would migrate it, after which the release that made it couldn't read it."""
    query = f"SELECT version_num FROM {migrations.VERSION_TABLE}"
    with closing(sqlite3.connect(path)) as original, store.read() as tx:
        is_older = original.execute(query).fetchone()[0] < tx.connection.exec_driver_sql(query).scalar()
    if not is_older:
        yield path
        return
    with staged(settings, backups_folder(settings)) as staging, TemporaryDirectory(dir=staging) as folder:
        try:
            with closing(sqlite3.connect(path)) as original, closing(sqlite3.connect(f"{folder}/copy.db")) as copy:
                original.backup(copy)
        except sqlite3.Error as error:
            raise UnavailableError(f"Can't copy {path} into {staging.parent} to update its format: {error}") from None
        yield Path(folder, "copy.db")
