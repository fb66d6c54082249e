"""What reaches a target when one document among many has its permissions changed.

    python -m benchmarks.targets [--documents 100000] [--opensearch URL]

Without a server, the target drops what it is given, so the times are our side's alone. The vectors come from the
tests' embeddings server, since only their number matters.
"""

import argparse
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import yaml

from benchmarks import corpus
from benchmarks.measuring import PIPELINES, measure
from pipelines_project.config import load_settings
from pipelines_project.store import Store
from pipelines_project.targets import Target, kinds
from pipelines_project.targets.catching_up import catch_up
from pipelines_project_tests.embeddings import Embeddings


class Sink(Target):
    write = update = delete = lambda *_: None


def counted(root: Path, title: str) -> None:
    counts = Counter(writes=0, points=0, vectors=0)

    @contextmanager
    def opener(settings, config):
        with kinds.opened(settings, config) as target:
            yield (spy := Mock(wraps=target))
        points = [point for call in spy.write.call_args_list for point in call.args[0]]
        counts["writes"] += spy.write.call_count + spy.update.call_count + spy.delete.call_count
        counts["points"] += len(points)
        counts["vectors"] += sum(len(each.vectors) for each in points if each.vectors is not None)

    settings = load_settings(root / "with_target.yaml")
    with closing(Store.open(settings)) as store:
        started = time.perf_counter()
        result = catch_up(store, settings, "copy", opener=opener)
    print(f"{title}: {time.perf_counter() - started:.2f} s, {dict(counts)}, {result}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--opensearch", metavar="URL", help="Its index `pipelines-benchmark` is written to.")
    options = parser.parse_args()
    target = {"type": "python", "class": "benchmarks.targets:Sink"}
    if options.opensearch:
        target = {"type": "opensearch", "url": options.opensearch, "index": "pipelines-benchmark"}
    with TemporaryDirectory() as folder, Embeddings() as embeddings:
        (root := Path(folder)).chmod(0o755)
        corpus.cut_notes(corpus.MANUAL, root / "notes", options.documents)
        config = {
            "embedding": embeddings.settings("words"),
            "pipelines": {"notes": {"source": {"type": "files", "path": "notes"}}},
        }
        (root / "agent.yaml").write_text(yaml.safe_dump(config))
        (root / "with_target.yaml").write_text(yaml.safe_dump(config | {"targets": {"copy": target}}))
        measure([*PIPELINES, "sync"], root)
        counted(root, f"First copy of {options.documents:,} documents")
        counted(root, "No change")
        (root / "notes/0/0.txt").chmod(0o600)
        measure([*PIPELINES, "sync"], root)
        counted(root, "One permission change")


if __name__ == "__main__":
    main()
