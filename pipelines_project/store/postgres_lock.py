"""Taking one of Postgres's advisory locks for a transaction."""

import os
from functools import partial
from itertools import chain, repeat

from psycopg2.errors import LockNotAvailable
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from pipelines_project.model.text import digest
from pipelines_project.runtime.processes import this_machine
from pipelines_project.store import write_lock

_LONG_ATTEMPT_MS = 15_000
_HOLDER = """
    SELECT pid, application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
    AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = %s ORDER BY xact_start
"""


def take(connection: Connection, key: int, is_shared: bool = False) -> None:
    """Call it first in the transaction, which it may roll back."""
    # An attempt that ends loses its place in the queue, and writers that overlap might never leave it a gap.
    waits = chain([write_lock.ATTEMPT_MS] * 2, repeat(_LONG_ATTEMPT_MS))
    write_lock.acquire(lambda: _attempt(connection, key, is_shared, next(waits)), partial(_holder, connection, key))


def _attempt(connection: Connection, key: int, is_shared: bool, milliseconds: int) -> bool:
    try:
        connection.exec_driver_sql(
            # A writer that froze or lost its network must not hold the lock for ever.
            "SET LOCAL idle_in_transaction_session_timeout = '60s';"
            f" SET LOCAL application_name = 'pipelines {os.getpid()} on {_machine()}';"
            f" SET LOCAL lock_timeout = {milliseconds:d};"
            f" SELECT pg_advisory_xact_lock{'_shared' * is_shared}({key:d}); SET LOCAL lock_timeout = DEFAULT"
        )
    except OperationalError as error:
        if not isinstance(error.orig, LockNotAvailable):
            raise
        connection.rollback()
        return False
    return True


def _holder(connection: Connection, key: int) -> write_lock.Holder:
    found = connection.exec_driver_sql(_HOLDER, (key,)).first()
    connection.rollback()
    if found is None:
        return write_lock.UNKNOWN
    backend, application = found
    match application.split():
        case ["pipelines", pid, "on", machine] if machine == _machine() and pid.isdecimal():
            return write_lock.process(int(pid))
    return write_lock.Holder(f"Postgres backend {backend} ({application or 'unnamed'})")


def _machine() -> str:
    """Short, since Postgres keeps 63 bytes of an application's name."""
    return digest(this_machine())[:16]
