"""Strike syncs at seeded random moments, and check that no record is lost, doubled or half-published.

    python -m pipelines_project_tests.operations.faults --kills 100 --restarts 10 --full-disks 10

The seed fixes the files, their changes and the delays. Where in a run a delay falls depends on the machine.
"""

import argparse
import resource
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pipelines_project.documents.chunking import chunk
from pipelines_project.store import export, runs
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.operations.helpers import count
from pipelines_project_tests.operations.servers import own_postgres
from pipelines_project_tests.site import Site
from pipelines_project_tests.waiting import eventually

FILES = 80


class Trial:
    """A folder that keeps changing, and what its index may hold."""

    def __init__(self, site, embeddings, seed):
        self.site, self.embeddings, self.random = site, embeddings, Random(seed)
        self.current, self.versions, self.document_ids = {}, defaultdict(set), {}
        self.outcomes = Counter()
        self._seconds = 0.0  # how long a run takes
        site.configure(embedding=embeddings.settings("one"), execution={"shards": 3})
        site.chunking(chunkSize=200, chunkOverlap=20)
        site.pipeline(verification={"type": "agent", "agent": "quality"})
        self.change()
        self.recover()

    def change(self):
        for name in self.random.sample([f"{number}.txt" for number in range(FILES)], FILES // 2):
            if name in self.current and self.random.random() < 0.2:
                (self.site.docs / name).unlink()
                del self.current[name]
                self.document_ids.pop(name, None)
                continue
            stamp = f"File {name} in version {self.random.getrandbits(40)}"
            lines = [f"{stamp} has something to say in line {line}." for line in range(self.random.randint(1, 20))]
            self.current[name] = "\n".join(lines)
            self.versions[name].add(self.current[name])
            self.site.write(name, self.current[name])

    def _start(self):
        """A sync, once it has taken the lease."""
        before, process = count(self.site, "pipeline_runs"), self.site.spawn("sync")
        eventually(lambda: count(self.site, "pipeline_runs") > before or process.poll() is not None, 90)
        assert count(self.site, "pipeline_runs") > before, f"The sync didn't start: {process.communicate()[1]}"
        return process

    def _latest_run(self):
        with self.site.store.read() as tx:
            return runs.summaries(tx, limit=1)[0]

    def strike(self, fault):
        """Tries until the fault meets a run that is under way."""
        while True:
            self.change()
            with self._start() as process:
                time.sleep(self.random.uniform(0, self._seconds))
                if (run := self._latest_run())["status"] != "running":
                    process.communicate()
                    self._seconds *= 0.8
                    continue
                with fault(process):
                    errors = process.communicate(timeout=120)[1]
            assert "Traceback" not in errors, errors
            self.outcomes[f"struck while {_stage(run)}"] += 1
            self.outcomes[f"exit code {process.returncode}"] += 1
            self.check()
            return

    def check(self):
        """What holds at every moment. Returns each record's text as it is served."""
        site, pieces = self.site, defaultdict(list)
        with site.store.read() as tx:
            documents, chunks = (read(tx).read_all().to_pylist() for read in (export.documents, export.chunks))
        for each in chunks:
            pieces[each["document_id"]].append(each["content"])
        ids, chunking = {each["source_record_id"]: each["id"] for each in documents}, site.settings.documents
        assert len(ids) == len(documents), "a record is doubled"
        assert self.document_ids.items() <= ids.items(), "a record is lost"
        for each in documents:
            assert each["raw_content"] in self.versions[each["source_record_id"]]
            assert pieces[each["id"]] == [c.content for c in chunk(each["raw_content"], chunking)], "half-published"
        with site.store.read() as tx:
            indexed = {(number,) for each in tx.words.holders_by_prefix("").values() for number in each.ids.tolist()}
        found = (
            "SELECT id FROM memories WHERE deleted_at IS NULL",
            "SELECT DISTINCT memory_id FROM document_memories JOIN documents ON id = document_id WHERE status = 'done'",
        )
        assert all(set(site.sql(query)) == indexed for query in found), "the keyword index is out of step"
        claimed = "records LEFT JOIN documents d ON d.id = document_id WHERE outcome = 'succeeded'"
        assert not count(site, f"{claimed} AND coalesce(d.watermark, '') != records.watermark"), "a false success"
        self.document_ids = {name: key for name, key in ids.items() if name in self.current}
        return {each["source_record_id"]: each["raw_content"] for each in documents}

    def recover(self):
        """One ordinary sync must put everything right."""
        with self._start() as process:
            started, errors = time.monotonic(), process.communicate()[1]
        assert process.returncode == 0, errors
        assert self.check() == self.current
        assert not self.site.status()["chunks_unembedded"], "a chunk has no vector"
        for left in ("sessions WHERE status = 'pending'", "dead_letters", "batches"):
            assert not count(self.site, left), left
        with self.site.store.read() as tx:
            for run in runs.summaries(tx, limit=1000):
                outcomes = sum(run[f"records_{name}"] for name in ("processed", "skipped", "failed"))
                assert run["status"] != "running" and run["records_fetched"] == outcomes
        self._seconds = time.monotonic() - started

    def run(self, fault, times):
        for number in range(1, times + 1):
            self.strike(fault)
            if number == times or self.random.random() < 0.2:
                self.change()
                self.recover()
        embedded = self.embeddings.texts("one")
        return dict(sorted(self.outcomes.items())) | {
            "chunks embedded": len(set(embedded)),
            "of these, twice": len(embedded) - len(set(embedded)),
        }


def _stage(run):
    reached = (
        ("embedding", "chunks_queued"),
        ("publishing", "records_processed"),
        ("judging", "records_judged"),
        ("transforming", "records_queued"),
    )
    return next((stage for stage, counter in reached if run.get(counter)), "listing or comparing")


@contextmanager
def kill(process):
    process.kill()
    yield


@contextmanager
def restart(server, process):
    server.control("restart")
    yield


@contextmanager
def refuse_writes(process):
    """A full disk, as far as one can have it without being root."""
    with suppress(ProcessLookupError):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
    yield


@contextmanager
def fill(folder, process):
    with suppress(OSError), open(folder / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    yield
    (folder / "filler").unlink()


@contextmanager
def _small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder], check=True)
    try:
        yield partial(fill, folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=0, help="half on SQLite, half on Postgres")
    parser.add_argument("--restarts", type=int, default=0, help="of a Postgres server that this script starts")
    parser.add_argument("--full-disks", type=int, default=0, help="on SQLite")
    parser.add_argument("--tmpfs", action="store_true", help="fill a real file system; needs root")
    given = parser.parse_args()
    for name, on_postgres, times in (
        ("kills", False, given.kills - given.kills // 2),
        ("kills", True, given.kills // 2),
        ("restarts", True, given.restarts),
        ("full disks", False, given.full_disks),
    ):
        if not times:
            continue
        with ExitStack() as stack:
            root = Path(stack.enter_context(TemporaryDirectory(prefix="pipelines-faults-")))
            server = stack.enter_context(own_postgres()) if on_postgres else None
            fault = {"kills": kill, "restarts": partial(restart, server), "full disks": refuse_writes}[name]
            if name == "full disks" and given.tmpfs:
                fault = stack.enter_context(_small_disk(root / ".pipelines"))
            site = stack.enter_context(closing(Site(root, server and server.url)))
            report = Trial(site, stack.enter_context(Embeddings()), given.seed).run(fault, times)
        print(f"{times} {name} on {'Postgres' if on_postgres else 'SQLite'}: all checks held. {report}", flush=True)


if __name__ == "__main__":
    main()
