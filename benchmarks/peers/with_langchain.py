"""LangChain's indexing API, in large batches, writing Arrow straight to LanceDB."""

import lancedb
import numpy as np
import pyarrow as pa
from job import DIMENSIONS, MODEL, Job, int8_embedder
from langchain_classic.indexes import SQLRecordManager
from langchain_core.documents import Document
from langchain_core.indexing import index
from langchain_core.vectorstores import VectorStore
from langchain_text_splitters.character import RecursiveCharacterTextSplitter

SCHEMA = pa.schema([("id", pa.string()), ("text", pa.string()), ("vector", pa.list_(pa.float32(), DIMENSIONS))])


class WriteOnlyTable(VectorStore):
    def __init__(self, job):
        self.table = lancedb.connect(job.database).create_table("chunks", schema=SCHEMA, exist_ok=True)
        self.embed = lambda texts: np.ones((len(texts), DIMENSIONS))
        if job.int8:
            self.embed = int8_embedder()
        elif not job.no_model:
            from langchain_huggingface import HuggingFaceEmbeddings

            self.embed = HuggingFaceEmbeddings(model_name=MODEL).embed_documents

    def add_documents(self, documents, ids, **_):
        texts = [each.page_content for each in documents]
        column = pa.FixedSizeListArray.from_arrays(np.asarray(self.embed(texts), np.float32).ravel(), DIMENSIONS)
        self.table.add(pa.table([ids, texts, column], schema=SCHEMA))

    def delete(self, ids, **_):
        self.table.delete(f"id IN ({', '.join(map(repr, ids))})")

    def similarity_search(self, *_, **__):
        raise NotImplementedError

    from_texts = similarity_search


def sync(job):
    manager = SQLRecordManager("benchmark", db_url=f"sqlite:///{job.state / 'records.db'}")
    manager.create_schema()
    split = RecursiveCharacterTextSplitter(chunk_size=job.chunk_size, chunk_overlap=job.overlap).split_text
    pieces = (Document(piece, metadata={"path": path}) for path, text in job.texts() for piece in split(text))
    return index(
        pieces,
        manager,
        WriteOnlyTable(job),
        batch_size=1000,
        cleanup="full",
        source_id_key="path",
        key_encoder="sha256",
    )


if __name__ == "__main__":
    print(sync(Job.from_arguments()))
