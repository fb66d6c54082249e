"""Wait for a submitted document, and do the work meanwhile, since no server may be running."""

import threading
import time
from contextlib import ExitStack

from pipelines_project.config import Settings
from pipelines_project.documents.library import Library
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.store import Store

CLOSED = "This Index is closed. Use it inside its `with` block, or open another."


class Waiter:
    """Thread-safe. The first wait starts a worker, which all share until `close`."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._library = Library(store, settings, ADMIN)
        self._worker: DocumentWorker | None = None
        self._running = ExitStack()
        self._lock = threading.Lock()
        self.closed = threading.Event()

    def until_searchable(self, key: str, seconds: float) -> None:
        deadline, pause = time.monotonic() + seconds, 0.005
        self._work()
        while (document := self._library.get(key))["status"] != "done":
            if (status := document["status"]) in ("failed", "deleted"):
                raise RecordError(
                    f"Document {key} {'was deleted' if status == 'deleted' else 'failed: ' + document['error']}"
                )
            if time.monotonic() >= deadline:
                raise UnavailableError(
                    f"Document {key} is still {status} after {seconds:g} seconds. It is kept, and a worker will go on"
                    " with it. If something is down, the log names it."
                )
            if self.closed.wait(pause := min(1.5 * pause, 0.5)):
                raise ConfigError(CLOSED)

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            self._running.close()

    def _work(self) -> None:
        with self._lock:
            if self.closed.is_set():
                raise ConfigError(CLOSED)
            if self._worker is None:
                self._worker = DocumentWorker(self._store, self._settings)
                self._running.enter_context(self._worker.running())
            for quick in (True, False):
                self._worker.wake(quick)
