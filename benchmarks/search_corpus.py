"""100,000 notes with vectors, for the search benchmark.

Embedding them would take long, so only the manual is embedded. Each note is a stretch of one of its chunks, with the
vectors of that stretch's windows, jittered.
"""

import json
import random
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import corpus
from benchmarks.measuring import PIPELINES, measure, new_project
from pipelines_project.config import load_settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.embedding import embedder_for
from pipelines_project.model.text import digest
from pipelines_project.model.vectors import quantize
from pipelines_project.store import Store, vectors

NOTES, DIMENSIONS, QUERIES, WARM_UP = 100_000, 384, 200, 10


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def build_notes(folder: Path) -> None:
    manual = new_project(folder / "manual", corpus.MANUAL, "local")
    measure([*PIPELINES, "sync"], manual)
    settings = load_settings(manual / "agent.yaml")
    with Store.open(settings).read() as tx:
        query = "SELECT content, windows FROM memories JOIN vectors USING (hash) WHERE length(content) > 1100"
        chunks = tx.connection.exec_driver_sql(query).all()
    draw, noise, texts, windows = random.Random(3), np.random.default_rng(3), [], []
    for number in range(NOTES):
        content, data = draw.choice(chunks)
        start, rows = draw.randrange(len(content) - 1000), np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS)
        rows = rows[start * len(rows) // len(content) :][: -(-1000 * len(rows) // len(content))]
        windows.append(quantize(unit(rows) + 0.4 * unit(noise.normal(size=rows.shape))))
        texts.append(f"Note {number}\n\n{content[start : start + 1000]}")
        corpus.write_note(folder / "notes", number, texts[-1])
    means = np.array([unit(each).mean(axis=0) for each in windows], np.float32)
    is_shared = [number // corpus.NOTES_PER_FOLDER % 100 == 0 for number in range(NOTES)]
    columns = {
        "text": texts,
        "reader": ["few" if shared else "all" for shared in is_shared],
        "vector": pa.FixedSizeListArray.from_arrays(means.ravel(), DIMENSIONS),
    }
    pq.write_table(pa.table(columns), folder / "chunks.parquet")
    pq.write_table(pa.table({"windows": [each.tobytes() for each in windows]}), folder / "windows.parquet")
    sentences = [found for content, _ in chunks for found in re.findall(r"(?<=\. )[A-Z][a-z ,]{30,90}(?=\.)", content)]
    embed = embedder_for(settings).embed_query
    queries = [(text, unit(embed(text)).tolist()) for text in draw.sample(sorted(set(sentences)), QUERIES + WARM_UP)]
    (folder / "queries.json").write_text(json.dumps(queries))


def load_notes(folder: Path):
    table = pq.read_table(folder / "chunks.parquet")
    stored = pq.read_table(folder / "windows.parquet")["windows"].to_pylist()
    windows = [np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS) for data in stored]
    return table["text"].to_pylist(), windows, np.array(table["reader"].to_pylist()) == "few"


def build_index(folder: Path, root: Path, postgres: str | None) -> None:
    """One folder in a hundred is open to the organisation; the sync finds every vector in its cache."""
    for part in (folder / "notes").iterdir():
        part.chmod(0o755 if int(part.name) % 100 == 0 else 0o750)
    with (new_project(root, folder / "notes", "local", postgres) / "agent.yaml").open("a") as config:
        config.write("access: {domains: [example.com]}\n")
    settings, (texts, windows, _) = load_settings(root / "agent.yaml"), load_notes(folder)
    store = Store.open(settings)
    model = Vectorizer(store, settings).index_model().id
    for start in range(0, NOTES, 2000):
        with store.write() as tx:
            vectors.save(tx, model, dict(zip(map(digest, texts[start : start + 2000]), windows[start:], strict=False)))
    print(f"{root.name}: synced in {measure([*PIPELINES, 'sync'], root).seconds:.0f} s", flush=True)
