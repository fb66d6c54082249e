"""The store to and from files: Parquet for other tools, and a SQLite file as a back-up."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipelines_project.config import Settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.store import Store, copying


def export_parquet(store: Store, folder: Path, key: str | None) -> dict[str, int]:
    """Four files, from one snapshot. Returns each one's number of rows."""
    import pyarrow.parquet as pq

    from pipelines_project.store import export

    counts = {}
    with _staging(folder) as staging, store.read() as tx:
        for read in (export.documents, export.chunks, export.sessions, export.dead_letters):
            batches, path = read(tx, key), staging / f"{read.__name__}.parquet"
            path.touch(0o600)  # it holds everyone's documents
            counts[read.__name__] = 0
            with pq.ParquetWriter(path, batches.schema, compression="zstd") as writer:
                for batch in batches:
                    writer.write_batch(batch)
                    counts[read.__name__] += batch.num_rows
    return counts


def back_up(store: Store, path: Path) -> dict[str, int]:
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists already; a back-up overwrites nothing")
    with _staging(path.parent) as staging, closing(Store.in_file(staging / path.name)) as target:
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


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Files written here move into `folder` once all are whole."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            yield Path(staging)
            for file in list(Path(staging).iterdir()):
                file.replace(folder / file.name)
    except OSError as error:
        raise UnavailableError(f"Can't write to {folder}: {error.strerror or error}") from None
