"""`pipelines export` of 100,000 records with vectors.

python -m benchmarks.export FOLDER [--runs 3]

FOLDER keeps what is built, and may be that of `benchmarks.search`.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import PIPELINES, measure
from benchmarks.search_corpus import build_index, build_notes


def cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def main(folder: Path, runs: int) -> None:
    if not (folder / "queries.json").exists():
        build_notes(folder)
    if not (root := folder / "search-sqlite").exists():
        build_index(folder, root, None)
    measure([*PIPELINES, "status"], root)  # so that no run includes a migration
    for _ in range(runs):
        with TemporaryDirectory(dir=folder) as target:
            before = cpu_seconds()
            seconds, megabytes, _ = measure([*PIPELINES, "export", target], root)
            written = sum(file.stat().st_size for file in Path(target).iterdir()) / 1e6
        print(
            f"{seconds:.1f} s, {cpu_seconds() - before:.1f} s of CPU, {megabytes:.0f} MB held, {written:.0f} MB written"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    main(options.folder.absolute(), options.runs)
