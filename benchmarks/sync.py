"""Whole-process syncs of this product beside its peers, on the same folders.

python -m benchmarks.sync --peers-python PYTHON [WORKLOAD ...] [--tools NAME ...] [--postgres URL]
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.from_ui import measure_from_ui
from benchmarks.measuring import PEERS, PIPELINES, Measured, measure, new_project
from pipelines_project.config import load_settings
from pipelines_project.store import Store


class Workload(NamedTuple):
    notes: int = 0
    """Without notes, the texts are synced as they are, with the model."""
    peer_chunk_size: int = 2000
    steps: tuple[str, ...] = ("first sync", "no change", "edited")
    tools: tuple[str, ...] = ("pipelines", "langchain", "llamaindex", "cocoindex")


WORKLOADS = {
    "manual": Workload(),
    # At 800 characters, the peer embeds it all too.
    "manual-800": Workload(peer_chunk_size=800, steps=("first sync",), tools=("pipelines", "langchain-int8")),
    "notes": Workload(notes=100_000),
    "million": Workload(notes=1_000_000, tools=("pipelines",)),
}


def prepare(
    tool: str, workload: Workload, options: argparse.Namespace, docs: Path, state: Path
) -> Callable[[], Measured]:
    if tool == "embedding-alone":
        return partial(measure, [sys.executable, "-m", "benchmarks.embedding_alone", docs])
    if not tool.startswith("pipelines"):
        settings = ["--no-model"] if workload.notes else ["--chunk-size", str(workload.peer_chunk_size)]
        peer, *variants = tool.split("-")
        settings += [f"--{each}" for each in variants]
        return partial(measure, [options.peers_python, PEERS / f"with_{peer}.py", docs, state, *settings])
    new_project(state, docs, "none" if workload.notes else "local", options.postgres if "postgres" in tool else None)
    if tool == "pipelines-ui":
        return partial(measure_from_ui, state, f"{docs.name}_sync")
    return partial(measure, [*PIPELINES, "sync", "--json"], state)


def last_published(root: Path) -> float:
    """When keyword search first found everything, but for the moment that its commit took."""
    with closing(Store.open(load_settings(root / "agent.yaml"))) as store, store.read() as tx:
        return tx.connection.exec_driver_sql("SELECT max(completed_at) FROM documents").scalar()


def run(name: str, workload: Workload, options: argparse.Namespace, folder: Path) -> None:
    docs = folder / "docs"
    if workload.notes:
        corpus.cut_notes(options.texts, docs, workload.notes)
    else:
        corpus.copy_texts(options.texts, docs, options.every)
    tools = {
        tool: prepare(tool, workload, options, docs, folder / f"{name}-{tool}")
        for tool in options.tools or (*workload.tools, *["pipelines-postgres"] * bool(options.postgres))
    }
    for step in workload.steps:
        if step == "edited":
            corpus.edit(docs, 0.01 if workload.notes else 0.1)
        for tool, sync in tools.items():
            corpus.warm(docs)
            os.sync()  # so that no run pays for the writes of the one before
            started, took = time.time(), sync()
            if step == "no change" and took.seconds < 20:  # it can be repeated, and noise is much of a short run
                took = sorted([took, sync(), sync()])[1]
            row = {
                "workload": name,
                "step": step,
                "tool": tool,
                "seconds": round(took.seconds, 2),
                "MB": round(took.megabytes),
            }
            if tool in ("pipelines", "pipelines-postgres"):
                (summary,) = json.loads(took.output)["runs"]
                row |= {count: summary[count] for count in ("records_processed", "records_skipped", "chunks_embedded")}
                if step == "first sync":
                    row["searchable_after"] = round(last_published(folder / f"{name}-{tool}") - started, 2)
            print(json.dumps(row), flush=True)
        tools.pop("embedding-alone", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--peers-python", type=lambda path: Path(path).absolute())
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=[*Workload().tools, "pipelines-postgres", "pipelines-ui", "embedding-alone", "langchain-int8"],
    )
    parser.add_argument("--postgres", help="a server on which pipelines-postgres may create databases")
    parser.add_argument("--texts", type=Path, default=corpus.MANUAL, help="a folder of .txt files")
    parser.add_argument("--every", type=int, default=1, help="with the model, take only each nth file")
    options = parser.parse_args()
    for name in options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            run(name, WORKLOADS[name], options, Path(folder))


if __name__ == "__main__":
    main()
