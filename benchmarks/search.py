"""Hybrid search over HTTP, beside LanceDB's: idle, just after a start, and while texts are submitted.

python -m benchmarks.search FOLDER [--notes N] [--peers-python PYTHON] [--postgres URL] [--only NAME ...]

FOLDER keeps what is built, for the next time.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode
from uuid import uuid4

import numpy as np
import psutil

from benchmarks import corpus
from benchmarks.measuring import NO_TELEMETRY, PEERS, PIPELINES, free_port
from benchmarks.search_corpus import WARM_UP, build_index, build_notes, crowds_among, load_notes, unit
from pipelines_project.access.audit import AuditLog, Visitor
from pipelines_project.config import load_settings
from pipelines_project.model.access import Caller, Scope
from pipelines_project.store import Store, identities, tokens

FILTERS = {"where": {"where": "year>=2020"}, "under": {"under": "7"}, "context": {"context": 1, "per_document": 1}}


class Server:
    def __init__(self, port: int, process: subprocess.Popen, started: float) -> None:
        self.port, self.process, self.connection = port, process, HTTPConnection("127.0.0.1", port)
        while process.poll() is None:
            with suppress(OSError), closing(self.connection):
                self.get("/health", "")
                break
            time.sleep(0.05)
        self.start_seconds = time.perf_counter() - started

    def get(self, path: str, token: str) -> bytes:
        self.connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        return self.connection.getresponse().read()

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def settle(self) -> None:
        """Until it has loaded its caches."""
        while psutil.Process(self.process.pid).cpu_percent(1) > 2:
            pass
        self.connection.close()

    def ask(self, queries, crowd: list[str], **options) -> tuple[list[float], list[list[int]]]:
        """The callers take turns. Returns the times, and the numbers of the notes that were found."""
        seconds, found = [], []
        for (text, _), token in zip(queries, cycle(crowd)):
            started = time.perf_counter()
            answer = self.get(f"/api/memory/search?{urlencode({'q': text, 'mode': 'hybrid', **options})}", token)
            seconds.append(time.perf_counter() - started)
            found.append([int(result["content"].split()[1]) for result in json.loads(answer)["results"]])
        return seconds, found


@contextmanager
def serving(command: list, cwd: Path):
    for path in filter(Path.is_file, [*cwd.glob(".pipelines/store.db"), *cwd.glob("lancedb/**/*")]):
        path.read_bytes()  # into the page cache
    port, quiet, started = (
        free_port(),
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
        time.perf_counter(),
    )
    with subprocess.Popen([*command, "--port", str(port)], cwd=cwd, env=os.environ | NO_TELEMETRY, **quiet) as process:
        try:
            yield Server(port, process, started)
        finally:
            process.terminate()


def report(name: str, case: str, seconds: list[float], note: str = "") -> None:
    median, p95 = np.percentile(seconds, [50, 95]) * 1000
    print(f"{name:9} {case:28} median {median:5.1f} ms  p95 {p95:5.1f} ms  {note}", flush=True)


def exact_cosines(windows, queries) -> np.ndarray:
    """By query and note."""
    asked, parts = np.array([vector for _, vector in queries], np.float32).T, []
    for part in (windows[start : start + 20_000] for start in range(0, len(windows), 20_000)):
        cosines = unit(np.concatenate(part).astype(np.float32)) @ asked
        parts.append(np.maximum.reduceat(cosines, np.cumsum([0, *map(len, part[:-1])])))
    return np.vstack(parts).T


def recall(found: list[list[int]], cosines: np.ndarray, crowd: list[list[int]]) -> str:
    folders = np.arange(cosines.shape[1]) // corpus.NOTES_PER_FOLDER
    tens = (np.argsort(np.where(np.isin(folders, seen), -row, 1))[:10] for row, seen in zip(cosines, cycle(crowd)))
    return f"vector recall@10 {np.mean([np.isin(*pair) for pair in zip(tens, found, strict=True)]):.3f}"


def compare(name: str, command: list, cwd: Path, crowds: dict[str, list[str]], queries, cosines) -> None:
    """Each crowd gets a fresh server, so that no query has been seen before."""
    for crowd, seen in crowds_among(cosines.shape[1]).items():
        with serving(command, cwd) as server:
            server.settle()
            seconds = server.ask(queries, crowds[crowd])[0][WARM_UP:]
            found = server.ask(queries, crowds[crowd], mode="vector")[1]
            held = f"{server.peak_megabytes():.0f} MB, listening after {server.start_seconds:.0f} s"
        report(name, crowd, seconds, f"{recall(found, cosines, seen)}, {held}")


def under_strain(name: str, root: Path, crowds: dict[str, list[str]], queries) -> None:
    with serving([*PIPELINES, "serve"], root) as server:
        first = server.ask(queries[:50], crowds["all"])[0]
        report(name, "the first 50 after a start", first, f"which took {server.start_seconds:.1f} s")
        server.settle()
        server.ask(queries, crowds["all"])  # from here on, every row has the same words cached
        for crowd in ("all", "in 2,000 groups", "50 callers"):
            report(name, f"again, {crowd}", server.ask(queries, crowds[crowd])[0])
        for option, given in FILTERS.items():
            seconds = server.ask(queries, crowds["50 callers"], **given)[0]
            report(name, f"... with {option}", seconds, f"the first {seconds[0] * 1000:.0f} ms")
        submitter = [sys.executable, "-m", "benchmarks.submitter", str(server.port), crowds["all"][0]]
        with subprocess.Popen(submitter, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as submitting:
            time.sleep(1)
            seconds = server.ask(queries * 2, crowds["50 callers"])[0]
            report(name, "... while texts are submitted", seconds, submitting.communicate()[0].strip())
        print(f"{name:9} the server held {server.peak_megabytes():.0f} MB")


def audit_cost(name: str, root: Path) -> None:
    """Far less than the noise between two servers, so it is timed by itself: a second's searches, and their write."""
    settings, keys, started = load_settings(root / "agent.yaml"), [str(uuid4()) for _ in range(10)], 0.0
    with closing(Store.open(settings)) as store:
        for turn in range(21):
            started = started if turn > 1 else time.perf_counter()
            with AuditLog(store, settings.audit) as log:
                for number in range(100):
                    log.record(Visitor("token", Caller(user=f"50 callers {number % 50}")), "search", keys, "query")
    print(f"{name:9} the audit log takes {(time.perf_counter() - started) / 2000 * 1000:.3f} ms for each search")


def new_tokens(root: Path, notes: int) -> dict[str, list[str]]:
    """People are in their folders' groups. One of them is in many more."""
    crowds = crowds_among(notes) | {"in 2,000 groups": [list(range(2000))]}
    people = {crowd: [f"{crowd} {number}" for number in range(len(seen))] for crowd, seen in crowds.items()}
    pairs = (pair for crowd in crowds for pair in zip(people[crowd], crowds[crowd], strict=True))
    with closing(Store.open(load_settings(root / "agent.yaml"))) as store, store.write() as tx:
        identities.replace_imported(tx, [(f"user:{name}", f"group:team-{n}") for name, seen in pairs for n in seen])
        return {
            crowd: [tokens.create(tx, f"{time.time_ns()}", kind="standard", scope=Scope(), user=name) for name in names]
            for crowd, names in people.items()
        }


def main(options: argparse.Namespace) -> None:
    folder = options.folder.absolute()
    if not (folder / "queries.json").exists():
        build_notes(folder, options.notes)
    queries, (_, windows) = json.loads((folder / "queries.json").read_text()), load_notes(folder)
    for name, postgres in [("sqlite", None), *([("postgres", options.postgres)] * bool(options.postgres))]:
        if not {name, f"{name}-strain"} & set(options.only):
            continue
        if not (root := folder / f"search-{name}").exists():
            build_index(folder, root, postgres)
        crowds = new_tokens(root, len(windows))
        if name in options.only:
            compare(name, [*PIPELINES, "serve"], root, crowds, queries, exact_cosines(windows, queries))
        if f"{name}-strain" in options.only:
            under_strain(name, root, crowds, queries)
            audit_cost(name, root)
    if options.peers_python and "lancedb" in options.only:
        cosines = exact_cosines([unit(each).mean(axis=0, keepdims=True) for each in windows], queries)
        crowds = {
            crowd: [",".join(map(str, folders)) for folders in seen]
            for crowd, seen in crowds_among(len(windows)).items()
        }
        for name, tuning in {"lancedb": [], "... tuned": ["--ef", "400", "--refine", "4"]}.items():
            command = [options.peers_python, PEERS / "lancedb_hybrid.py", folder, *tuning]
            compare(name, command, folder, crowds | {"all": ["all"]}, queries, cosines)


if __name__ == "__main__":
    parts = ["sqlite", "sqlite-strain", "postgres", "postgres-strain", "lancedb"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--notes", type=int, default=100_000, help="when FOLDER is first built")
    parser.add_argument("--peers-python", type=lambda path: Path(path).absolute())
    parser.add_argument("--postgres", help="a server on which a database may be created")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    main(parser.parse_args())
