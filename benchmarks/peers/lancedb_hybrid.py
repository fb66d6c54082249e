"""Serve LanceDB's hybrid search, with the embedder that we use. A caller's token lists their folders."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import lancedb
import numpy as np
import pyarrow.parquet as pq
from job import int8_embedder

NOTES_PER_FOLDER = 500

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--port", type=int)
parser.add_argument("--ef", type=int)
parser.add_argument("--refine", type=int)
options = parser.parse_args()

database = lancedb.connect(options.folder / "lancedb")
if not (options.folder / "lancedb-indexed").exists():
    chunks = pq.read_table(options.folder / "chunks.parquet")
    chunks = chunks.append_column("folder", [np.arange(len(chunks)) // NOTES_PER_FOLDER])
    table = database.create_table("chunks", chunks, mode="overwrite")
    table.create_fts_index("text")
    table.create_scalar_index("folder", index_type="BITMAP")
    table.create_index(metric="cosine", index_type="IVF_HNSW_SQ")
    (options.folder / "lancedb-indexed").touch()
table, embed = database.open_table("chunks"), int8_embedder()


def search(text, folders, mode):
    (vector,) = embed([text])
    query = table.search(query_type="hybrid").vector(vector).text(text) if mode == "hybrid" else table.search(vector)
    query = query.distance_type("cosine").select(["text"]).limit(10)
    if options.ef:
        query = query.ef(options.ef).refine_factor(options.refine)
    return (query if folders == "all" else query.where(f"folder IN ({folders})", prefilter=True)).to_arrow()["text"]


class Handler(BaseHTTPRequestHandler):
    """The least that a server could do: the token is taken on trust, and nothing is logged."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        texts = []
        if asked := dict(parse_qsl(urlsplit(self.path).query)):
            folders = self.headers["Authorization"].removeprefix("Bearer ")
            texts = search(asked["q"], folders, asked["mode"]).to_pylist()
        body = json.dumps({"results": [{"content": text} for text in texts]}).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", options.port), Handler).serve_forever()
