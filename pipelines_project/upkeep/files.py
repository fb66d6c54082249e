"""The store to and from files: Parquet for other tools, and a SQLite file as a back-up."""

import os
from contextlib import closing
from pathlib import Path

from pipelines_project.config import Settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import ConfigError
from pipelines_project.store import Store, copying
from pipelines_project.upkeep.staging import staged


def export_parquet(store: Store, settings: Settings, folder: Path, key: str | None) -> dict[str, int]:
    """Four files, from one snapshot. Returns each one's number of rows."""
    import pyarrow.parquet as pq

    from pipelines_project.store import export

    counts = {}
    with staged(settings, folder) as staging, store.read() as tx:
        for read in (export.documents, export.chunks, export.sessions, export.dead_letters):
            batches, path = read(tx, key), staging / f"{read.__name__}.parquet"
            path.touch(0o600)  # it holds everyone's documents
            counts[read.__name__] = 0
            with pq.ParquetWriter(path, batches.schema, compression="zstd") as writer:
                for batch in batches:
                    writer.write_batch(batch)
                    counts[read.__name__] += batch.num_rows
    return counts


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
    with closing(Store.in_file(path)) as source:
        copied = copying.copy(source, store)
    Vectorizer(store, settings).tune()
    return copied
