"""Hybrid search of 100,000 chunks beside LanceDB's: over HTTP from the query's text, and in process from its vector.

python -m benchmarks.search FOLDER [--peers-python PYTHON] [--postgres URL]

FOLDER keeps what is built, for the next time.
"""

import argparse
import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import psutil

from benchmarks.measuring import NO_TELEMETRY, PEERS, PIPELINES, free_port, measure
from benchmarks.search_corpus import WARM_UP, build_index, build_notes, load_notes, unit
from pipelines_project.config import load_settings
from pipelines_project.embedding import embedder_for
from pipelines_project.model.access import ADMIN, Caller
from pipelines_project.search import Searcher
from pipelines_project.store import Store

READER = "reader@example.com"


def timed(search, queries) -> list[float]:
    seconds = []
    for text, _ in queries:
        started = time.perf_counter()
        search(text)
        seconds.append(time.perf_counter() - started)
    return seconds


def report(name: str, way: str, caller: str, seconds: list[float], note: str = "") -> None:
    median, p95 = np.percentile(seconds[WARM_UP:], [50, 95]) * 1000
    print(f"{name:9} {way:11} sees {caller:4} median {median:5.1f} ms  p95 {p95:5.1f} ms  {note}", flush=True)


def exact_tens(windows, is_shared, queries) -> dict[str, np.ndarray]:
    """For each caller and query, the numbers of the ten nearest notes."""
    cosines = unit(np.concatenate(windows).astype(np.float32)) @ np.array([v for _, v in queries], np.float32).T
    best = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, windows[:-1])])).T
    return {"all": np.argsort(-best)[:, :10], "1 %": np.argsort(-np.where(is_shared, best, -1))[:, :10]}


@contextmanager
def serving(command: list, cwd: Path):
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], cwd=cwd, env=os.environ | NO_TELEMETRY, **quiet) as server:
        try:
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health")
                    break
                time.sleep(0.1)
            while psutil.cpu_percent(1) > 10:  # until it has loaded its caches
                pass
            yield client
        finally:
            server.terminate()


def time_server(name: str, command: list, cwd: Path, tokens: dict[str, str], queries, exact) -> None:
    """Each caller gets a fresh server, so that no query has been seen before."""
    for caller, token in tokens.items():
        with serving(command, cwd) as client:
            client.headers["Authorization"] = f"Bearer {token}"

            def search(text: str, mode: str = "hybrid", client: httpx.Client = client) -> list[int]:
                results = client.get("/api/memory/search", params={"q": text, "mode": mode}).json()["results"]
                assert len(results) == 10, "the reader must be able to enter FOLDER and every folder above it"
                return [int(result["content"].split()[1]) for result in results]

            seconds = timed(search, queries)
            found = [search(text, "vector") for text, _ in queries]
        recall = np.mean([np.isin(ten, numbers) for ten, numbers in zip(exact[caller], found, strict=True)])
        report(name, "over HTTP", caller, seconds, f"vector recall@10 {recall:.3f}")


def time_searcher(name: str, root: Path, queries) -> None:
    settings = load_settings(root / "agent.yaml")
    embedder = embedder_for(settings)
    with patch.object(embedder, "embed_query", cache(embedder.embed_query)):
        timed(embedder.embed_query, queries)
        for label, caller in {"all": ADMIN, "1 %": Caller(user=READER)}.items():
            searcher = Searcher(Store.open(settings), settings)
            searcher.search("warm", ADMIN)
            searcher.preload()
            report(name, "in process", label, timed(partial(searcher.search, caller=caller), queries))


def new_token(root: Path, *who: str) -> str:
    created = measure([*PIPELINES, "tokens", "create", f"t{time.time_ns()}", *who, "--json"], root)
    return json.loads(created.output)["token"]


def main(options: argparse.Namespace) -> None:
    folder = options.folder.absolute()
    if not (folder / "queries.json").exists():
        build_notes(folder)
    queries, (_, windows, is_shared) = json.loads((folder / "queries.json").read_text()), load_notes(folder)
    exact = exact_tens(windows, is_shared, queries)
    for name, postgres in [("sqlite", None), *([("postgres", options.postgres)] * bool(options.postgres))]:
        if not (root := folder / f"search-{name}").exists():
            build_index(folder, root, postgres)
        tokens = {"all": new_token(root, "--admin"), "1 %": new_token(root, "--as", READER)}
        time_server(name, [*PIPELINES, "serve"], root, tokens, queries, exact)
        time_searcher(name, root, queries)
    if options.peers_python:
        command = [options.peers_python, PEERS / "lancedb_hybrid.py", folder]
        for caller, seconds in json.loads(measure(command).output).items():
            report("lancedb", "in process", caller, seconds)
        exact = exact_tens([unit(each).mean(axis=0, keepdims=True) for each in windows], is_shared, queries)
        time_server("lancedb", command, folder, {"all": "all", "1 %": "few"}, queries, exact)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers-python", type=lambda path: Path(path).absolute())
    parser.add_argument("--postgres", help="a server on which a database may be created")
    main(parser.parse_args())
