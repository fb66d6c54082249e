"""LanceDB's hybrid search: timed in process with the query vectors given, or served with the model on `--port`."""

import argparse
import json
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import lancedb
import pyarrow.parquet as pq
from job import MODEL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--port", type=int)
options = parser.parse_args()

database = lancedb.connect(options.folder / "lancedb")
if not (options.folder / "lancedb-indexed").exists():
    table = database.create_table("chunks", pq.read_table(options.folder / "chunks.parquet"), mode="overwrite")
    table.create_fts_index("text")
    table.create_scalar_index("reader", index_type="BITMAP")
    table.create_index(metric="cosine", index_type="IVF_HNSW_SQ")
    (options.folder / "lancedb-indexed").touch()
table = database.open_table("chunks")


def search(text, vector, reader, mode="hybrid"):
    query = table.search(query_type="hybrid").vector(vector).text(text) if mode == "hybrid" else table.search(vector)
    query = query.distance_type("cosine").select(["text"]).limit(10)
    return (query.where("reader = 'few'", prefilter=True) if reader == "few" else query).to_arrow()["text"]


def seconds(*arguments):
    started = time.perf_counter()
    search(*arguments)
    return time.perf_counter() - started


class Handler(BaseHTTPRequestHandler):
    """The least that a server could do: the token is taken on trust."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        texts = []
        if asked := dict(parse_qsl(urlsplit(self.path).query)):
            reader = self.headers["Authorization"].removeprefix("Bearer ")
            texts = search(asked["q"], model.encode(asked["q"]), reader, asked["mode"]).to_pylist()
        body = json.dumps({"results": [{"content": text} for text in texts]}).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if options.port:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL)
    HTTPServer(("127.0.0.1", options.port), Handler).serve_forever()
queries, readers = json.loads((options.folder / "queries.json").read_text()), {"all": "all", "1 %": "few"}
print(json.dumps({caller: [seconds(*query, reader) for query in queries] for caller, reader in readers.items()}))
