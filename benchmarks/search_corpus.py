"""Notes with vectors, for the search benchmark.

Embedding them would take long, so only the manual is embedded. Each note is a stretch of one of its chunks, with the
vectors of that stretch's windows, jittered.
"""

import json
import random
import re
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks import corpus
from benchmarks.measuring import PIPELINES, measure, new_project
from pipelines_project.config import load_settings
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.embedding import embedder_for
from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.text import digest
from pipelines_project.model.vectors import quantize
from pipelines_project.sources import Connector, End, Fetched, Page, Record
from pipelines_project.store import Store, vectors

DIMENSIONS, QUERIES, WARM_UP = 384, 200, 10


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def build_notes(folder: Path, notes: int = 100_000) -> None:
    if not (manual := folder / "manual").exists():
        new_project(manual, corpus.MANUAL, "local")
    measure([*PIPELINES, "sync"], manual)
    settings = load_settings(manual / "agent.yaml")
    with Store.open(settings).read() as tx:
        query = "SELECT content, windows FROM memories JOIN vectors USING (hash) WHERE length(content) > 1100"
        chunks = tx.connection.exec_driver_sql(query).all()
    draw, noise, texts, windows = random.Random(3), np.random.default_rng(3), [], []
    for number in range(notes):
        content, data = draw.choice(chunks)
        start, rows = draw.randrange(len(content) - 1000), np.frombuffer(data, np.int8).reshape(-1, DIMENSIONS)
        rows = rows[start * len(rows) // len(content) :][: -(-1000 * len(rows) // len(content))]
        windows.append(quantize(unit(rows) + 0.4 * unit(noise.normal(size=rows.shape))))
        texts.append(f"Note {number}\n\n{content[start : start + 1000]}")
    means = np.array([unit(each).mean(axis=0) for each in windows], np.float32)
    columns = {
        "text": texts,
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
    return table["text"].to_pylist(), windows


def crowds_among(notes: int) -> dict[str, list[list[int]]]:
    """For each crowd, the folders of each caller in it. The fifty see from one in a hundred to nearly all."""
    draw, folders = random.Random(5), range(notes // corpus.NOTES_PER_FOLDER)
    fifty = [draw.sample(folders, len(folders) * percent // 100 or 1) for percent in (1, 5, 20, 50, 95) * 10]
    return {"all": [list(folders)], "1 %": [list(folders[::100])], "50 callers": fifty}


class Notes(Connector):
    """Each folder is shared with a group of its own."""

    def list(self, state, sweep):
        yield Page(records=[self._record(number) for number in range(len(self._texts))])
        yield End()

    def fetch(self, record_id, listed=None):
        return Fetched(self._record(number := int(Path(record_id).stem)), self._texts[number].encode())

    @cached_property
    def _texts(self):
        return pq.read_table(self.settings.options["file"])["text"].to_pylist()

    def _record(self, number):
        folder, name = number // corpus.NOTES_PER_FOLDER, f"{number}.txt"
        return Record(f"{folder}/{name}", name, None, "1", _shared_with(folder), {}, {"year": 2000 + number % 25})


@cache
def _shared_with(folder: int) -> Permissions:
    return Permissions.of(Acl(group_readers=(f"team-{folder}",)))


def build_index(folder: Path, root: Path, postgres: str | None) -> None:
    """The sync finds every vector in its cache."""
    path = new_project(root, folder, "local", postgres) / "agent.yaml"
    source = {"type": "python", "class": f"{__name__}:Notes", "options": {"file": str(folder / "chunks.parquet")}}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"pipelines": {"notes": {"source": source}}}))
    settings, (texts, windows) = load_settings(path), load_notes(folder)
    store = Store.open(settings)
    model = Vectorizer(store, settings).index_model().id
    for start in range(0, len(texts), 2000):
        with store.write() as tx:
            vectors.save(
                tx,
                model,
                dict(zip(map(digest, texts[start : start + 2000]), windows[start : start + 2000], strict=True)),
            )
    took = measure([*PIPELINES, "sync", "--config", path], Path(__file__).parent.parent)
    print(f"{root.name}: synced in {took.seconds:.0f} s", flush=True)
