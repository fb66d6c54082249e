"""Write Arrow batches to a Parquet file, with the settings that suit our tables."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def write(batches: pa.RecordBatchReader, path: Path) -> int:
    """Returns the number of rows."""
    # Vectors are most of the work, hardly compress, and are never filtered by their range. And in the other
    # columns, compression finds the repeats that a dictionary would.
    others = [name for name in _leaves(batches.schema) if not name.startswith("vectors.")]
    options = {"compression": dict.fromkeys(others, "zstd"), "write_statistics": others, "use_dictionary": False}
    path.touch(0o600)  # it holds everyone's documents
    rows = 0
    with pq.ParquetWriter(path, batches.schema, **options) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += batch.num_rows
    return rows


def _leaves(schema: pa.Schema) -> list[str]:
    """Parquet's own names for the columns, by which its settings go."""
    pq.write_metadata(schema, empty := pa.BufferOutputStream())
    return [column.path for column in pq.read_metadata(pa.BufferReader(empty.getvalue())).schema]
