"""Turn batches of files into text."""

import os
import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib.util import find_spec
from typing import NamedTuple

from pipelines_project.extraction.formats import identify
from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.parser_process import Outcome, as_result, attempt
from pipelines_project.extraction.pool import Pool
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import clean

type Results[Key] = list[tuple[Key, Extracted | RecordError]]

_VERSION = 1  # raise it when every format would give other text; each also has a version of its own

# Work is weighed in bytes, plus a charge for each file. A job is long enough to hide the cost of sending it, and
# short enough to spread a batch over the cores.
_JOB_WEIGHT = 1 << 20
_PLAIN = ("text", "markdown")
_PARSER_CHARGE = _JOB_WEIGHT // 8
_CHARGES = dict.fromkeys(_PLAIN, _JOB_WEIGHT // 256) | {"pdf": _JOB_WEIGHT}  # a scan can take minutes
_JOBS_AHEAD_PER_CORE = 12
_BYTES_AHEAD = 256 << 20


class Extractor:
    def __init__(
        self, max_content_bytes: int, *, ocr: bool = True, seconds: float = 120, memory_bytes: int = 3 << 30
    ) -> None:
        """`seconds` and `memory_bytes` are what one file may take. OCR is used only if its extra is installed."""
        self.max_content_bytes = max_content_bytes
        self._options = Options(max_content_bytes, ocr and find_spec("rapidocr") is not None, seconds, memory_bytes)
        self._lock = threading.Lock()
        self._pool: Pool | None = None

    @property
    def fingerprint(self) -> str:
        """Changes when the same bytes would give other text."""
        return f"{_VERSION}+ocr" if self._options.ocr else f"{_VERSION}"

    def stream[Key](self, batches: Iterable[list[tuple[Key, File]]]) -> Generator[Results[Key]]:
        """One result per file, in any order and any grouping. Reads only a bounded way ahead."""
        running: _Running[Key] = _Running()
        allowance = _JOB_WEIGHT  # this much plain text is read here sooner than a process starts
        try:
            for batch in _with_failure_as_value(batches):
                if isinstance(batch, Exception):
                    yield from running.drain()  # what was fetched before the failure still counts
                    raise batch
                results: Results[Key] = [(key, _too_large()) for key, file in batch if len(file.data) > MAX_FILE_BYTES]
                for job in _split(batch):
                    if job.plain and job.weight < allowance and not running:
                        allowance -= job.weight
                        results += job.results([attempt(file, self._options) for file in job.files])
                        continue
                    pool = self._started_pool()
                    running.add(pool.submit(job.files), job)
                    while running.is_full(pool.size):
                        results += running.finished(block=True)
                    if results and not job.plain:  # plain text waits for its batch: it is quick, and hardly grows
                        yield results
                        results = []
                if results := results + running.finished(block=False):
                    yield results
            yield from running.drain()
        finally:
            running.cancel()

    def close(self) -> None:
        """Stop the parser processes. A later `stream` starts new ones."""
        with self._lock:
            pool, self._pool = self._pool, None
        if pool and pool.owner == os.getpid():
            pool.close()

    def _started_pool(self) -> Pool:
        with self._lock:
            if self._pool is None or self._pool.owner != os.getpid():  # a pool's threads don't survive a fork
                self._pool = Pool(self._options)
            return self._pool


class _Job[Key](NamedTuple):
    keys: list[Key]
    files: list[File]
    weight: int
    plain: bool
    """Whether the files need only decoding, which can't hang or crash."""

    def results(self, outcomes: list[Outcome]) -> Results[Key]:
        return [(key, as_result(outcome)) for key, outcome in zip(self.keys, outcomes, strict=True)]


class _Running[Key]:
    """The jobs of one stream that are in the pool."""

    def __init__(self) -> None:
        self._jobs: dict[Future[list[Outcome]], _Job[Key]] = {}

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def add(self, future: Future[list[Outcome]], job: _Job[Key]) -> None:
        self._jobs[future] = job

    def is_full(self, cores: int) -> bool:
        jobs = self._jobs.values()
        return len(jobs) >= cores * _JOBS_AHEAD_PER_CORE or sum(job.weight for job in jobs) > _BYTES_AHEAD

    def finished(self, block: bool) -> Results[Key]:
        done, _ = wait(self._jobs, timeout=None if block else 0, return_when=FIRST_COMPLETED)
        return [result for future in done for result in self._jobs.pop(future).results(future.result())]

    def drain(self) -> Iterator[Results[Key]]:
        while self._jobs:
            yield self.finished(block=True)

    def cancel(self) -> None:
        for future in self._jobs:
            future.cancel()


def _split[Key](batch: list[tuple[Key, File]]) -> Iterator[_Job[Key]]:
    keys: list[Key] = []
    files: list[File] = []
    weight, plain = 0, True
    for key, file in batch:
        if len(file.data) > MAX_FILE_BYTES:
            continue
        if not (file.name.isascii() and (file.content_type or "").isascii()):  # a lone surrogate can't be sent
            file = File(clean(file.name), file.data, file.content_type and clean(file.content_type), file.is_typed)
        keys.append(key)
        files.append(file)
        kind = identify(file)
        plain = plain and kind in _PLAIN
        weight += len(file.data) + _CHARGES.get(kind, _PARSER_CHARGE)
        if weight >= _JOB_WEIGHT:
            yield _Job(keys, files, weight, plain)
            keys, files, weight, plain = [], [], 0, True
    if files:
        yield _Job(keys, files, weight, plain)


def _with_failure_as_value[Key](
    batches: Iterable[list[tuple[Key, File]]],
) -> Iterator[list[tuple[Key, File]] | Exception]:
    try:
        yield from batches
    except Exception as error:
        yield error


def _too_large() -> RecordError:
    return RecordError(f"The file is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it, or exclude it.")
