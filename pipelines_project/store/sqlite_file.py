"""The store's SQLite file: making it, locking it, and noticing when another takes its place.

SQLite finds a file's write-ahead log by name. Left alone, it would go on writing to a deleted file, and would apply
that file's log to the next one of the same name.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import InvalidatePoolError

from pipelines_project.model.errors import UnavailableError
from pipelines_project.runtime.file_locks import FileId, file_id, is_there, locks_on, open_files
from pipelines_project.runtime.signals import terminal_stops
from pipelines_project.store import write_lock

_WRITE_LOCK_BYTE = 120  # of the -shm file, by SQLite's file format
_REPLACED = "its file was deleted or replaced"


class FileConnection(sqlite3.Connection):
    """Knows which files it opened."""

    path: Path
    opened: FileId | None
    log: dict[Path, FileId | None]

    def is_current(self) -> bool:
        return file_id(self.path) == self.opened

    def commit(self) -> None:
        if self.is_current():
            super().commit()
        if not self.is_current():
            raise sqlite3.OperationalError(_REPLACED)

    def close(self) -> None:
        with terminal_stops.deferred():  # the last to close locks the file, and copies the log into it
            super().close()


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._shm = Path(f"{path}-shm")
        self._log = (Path(f"{path}-wal"), self._shm)
        self._last_opened: FileId | None = None
        self.was_replaced = False

    def create_if_missing(self) -> None:
        if is_there(self._path):
            return
        # The store holds everyone's documents, so only its owner may open it.
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._alone():
            if not is_there(self._path):
                self._remove_log()
                self._path.touch(mode=0o600)

    def connect(self) -> FileConnection:
        """Never creates the file."""
        if (opened := file_id(self._path)) is None:
            raise sqlite3.OperationalError("its file no longer exists")
        if opened != self._last_opened and self._has_anothers_log():
            with self._alone():
                if self._has_anothers_log():
                    self._remove_log()
        self._last_opened = opened
        uri = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            uri, uri=True, isolation_level=None, check_same_thread=False, factory=FileConnection
        )
        connection.path, connection.opened = self._path, opened
        self.run_in_turn(
            connection,
            "PRAGMA page_size = 16384",  # only a new file takes it
            "PRAGMA journal_mode = WAL",
            "PRAGMA schema_version",  # any read opens the log
        )
        connection.log = {file: file_id(file) for file in self._log}
        if not connection.is_current():
            connection.close()
            raise sqlite3.OperationalError(_REPLACED)
        return connection

    def check(self, connection: FileConnection, *_: object) -> None:
        """Before each use. Has the pool connect afresh if the file isn't the one that was opened."""
        if connection.is_current():
            return
        self.was_replaced, self._last_opened = True, None  # once the old file is closed, a new one may get its id
        with suppress(sqlite3.Error):  # a file that was only moved keeps its last commits
            connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
        if self._path.exists():
            with self._alone():
                for file, opened in connection.log.items():
                    if file_id(file) == opened:
                        file.unlink(missing_ok=True)
        raise InvalidatePoolError(_REPLACED)

    def run_in_turn(self, connection: sqlite3.Connection, *statements: str) -> None:
        """Statements that may have to wait for a lock, and are safe to repeat."""

        def attempt() -> bool:
            deadline = time.monotonic() + write_lock.ATTEMPT_MS / 1000
            while True:
                try:
                    for statement in statements:
                        connection.execute(statement).fetchall()
                    return True
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.01)  # the switch to WAL ignores the busy timeout

        connection.execute(f"PRAGMA busy_timeout = {write_lock.ATTEMPT_MS}")
        try:
            write_lock.acquire(attempt, self._holder)
        except sqlite3.Error as error:
            raise UnavailableError(f"The store at sqlite:///{self._path} failed: {error}") from None
        finally:
            connection.execute(f"PRAGMA busy_timeout = {write_lock.PATIENCE_SECONDS * 1000}")

    def _holder(self) -> write_lock.Holder:
        locks = [lock for lock in locks_on(self._shm) if lock.first_byte <= _WRITE_LOCK_BYTE <= lock.last_byte]
        writers = (lock.pid for lock in (*locks, *locks_on(self._path)) if lock.is_exclusive)
        return next(map(write_lock.process, writers), write_lock.UNKNOWN)

    def _has_anothers_log(self) -> bool:
        """Whether the log is in use, and only by processes that have some other file open in this one's place."""
        file, shm = file_id(self._path), file_id(self._shm)
        users = [open_files(pid) for pid in {lock.pid for lock in locks_on(self._shm)}]
        return bool(users) and all(shm in files and file not in files for files in users)

    def _remove_log(self) -> None:
        for file in self._log:
            file.unlink(missing_ok=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """So that nobody removes the log that another process has just begun."""
        with terminal_stops.deferred():
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
            finally:
                os.close(folder)
