"""Files and megabytes a second for each format, beside markitdown.

    uv venv PEER && uv pip install --python PEER --compile-bytecode "markitdown[pdf,docx,pptx,xlsx,xls,outlook]"
    python benchmarks/formats.py FOLDER --markitdown PEER/bin/python

Each side gets a warm process on every core, reads the files from disk, and hands the text back to its parent.
Only files that both sides read are timed. The mix is all of those, each the same number of times.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

CORES = os.process_cpu_count() or 1

Side = Callable[[list[str]], list[str]]
"""Reads files, and returns those that gave text."""


def ours() -> Side:
    from pipelines_project.extraction import Extractor
    from pipelines_project.model.content import Extracted, File

    extractor = Extractor(10 << 20, ocr=False)

    def read(paths: list[str]) -> list[str]:
        groups = (paths[start : start + 64] for start in range(0, len(paths), 64))
        batches = ([(path, File(path, Path(path).read_bytes())) for path in group] for group in groups)
        results = (result for results in extractor.stream(batches) for result in results)
        return [path for path, result in results if isinstance(result, Extracted) and result.text]

    return read


def markitdown() -> Side:
    processes = ProcessPoolExecutor(CORES)

    def read(paths: list[str]) -> list[str]:
        texts = processes.map(_convert, paths, chunksize=max(1, len(paths) // (CORES * 16)))
        return [path for path, text in zip(paths, texts, strict=True) if text.strip()]

    return read


def _convert(path: str) -> str:
    try:
        return str(_converter().convert_local(path).markdown)
    except Exception:
        return ""


@cache
def _converter() -> Any:
    from markitdown import MarkItDown  # type: ignore[import-not-found]

    return MarkItDown()


def serve(read: Side) -> None:
    for line in sys.stdin:
        paths = json.loads(line)
        start = time.perf_counter()
        done = read(paths)
        print(json.dumps([time.perf_counter() - start, done]), flush=True)


class Runner:
    """One side, under its own Python."""

    def __init__(self, python: str, side: str) -> None:
        self.process = subprocess.Popen(
            [python, __file__, "--serve", side],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        )

    def read(self, paths: list[str]) -> tuple[float, list[str]]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(paths), file=self.process.stdin, flush=True)
        seconds, done = json.loads(self.process.stdout.readline())
        return seconds, done


def compare(folder: Path, peer_python: str, least_files: int, runs: int) -> None:
    paths = sorted(str(path) for path in folder.rglob("*") if path.is_file())
    sides = {"ours": Runner(sys.executable, "ours"), "markitdown": Runner(peer_python, "markitdown")}
    readable = {name: set(side.read(paths)[1]) for name, side in sides.items()}
    shared = [path for path in paths if all(path in done for done in readable.values())]
    if not shared:
        sys.exit("No file was read by both sides. Check the folder, and that markitdown is installed.")
    groups = defaultdict(list)
    for path in shared:
        groups[Path(path).suffix.lower().lstrip(".") or "none"].append(path)

    print(f"{CORES} cores, median of {runs}. Of {len(paths)} files, both sides read {len(shared)}.")
    for name, done in readable.items():
        print(f"Only {name} read: {', '.join(sorted(Path(path).name for path in done - set(shared))) or 'none'}")
    print("\n| Format | Files | Ours, files/s | Ours, MB/s | markitdown, files/s | markitdown, MB/s | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for kind, group in [*sorted(groups.items()), ("mix", shared)]:
        work = group * -(-least_files // len(group))
        megabytes = sum(map(os.path.getsize, work)) / 1e6
        # The sides take turns, so that both meet the same load. The first round warms them.
        rounds = [[side.read(work)[0] for side in sides.values()] for _ in range(runs + 1)][1:]
        mine, theirs = map(statistics.median, zip(*rounds, strict=True))
        rates = " | ".join(f"{len(work) / seconds:,.0f} | {megabytes / seconds:.2f}" for seconds in (mine, theirs))
        print(f"| {kind} | {len(group)} | {rates} | {theirs / mine:.1f}x |", flush=True)
    for side in sides.values():
        side.process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--markitdown", metavar="PYTHON", help="the Python of a virtual environment with markitdown")
    parser.add_argument("--files", type=int, default=64, help="repeat a format's files until there are this many")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--serve", choices=["ours", "markitdown"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(ours() if arguments.serve == "ours" else markitdown())
    elif arguments.folder and arguments.markitdown:
        compare(arguments.folder, arguments.markitdown, arguments.files, arguments.runs)
    else:
        parser.error("give a folder and --markitdown")


if __name__ == "__main__":
    main()
