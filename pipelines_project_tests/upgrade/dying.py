"""Opens the store, and is killed after the Nth statement that writes. With -1, that is the one that sets the format."""

import os
import signal
import sys
from pathlib import Path

from sqlalchemy import Engine, event

from pipelines_project.config import load_settings
from pipelines_project.store import Store

if __name__ == "__main__":
    statements = []

    @event.listens_for(Engine, "after_cursor_execute")
    def count(connection, cursor, statement, *_):
        if not statement.lstrip().startswith(("ALTER", "CREATE", "DELETE", "DROP", "INSERT", "UPDATE")):
            return
        if connection.dialect.name == "sqlite":  # so that uncommitted pages reach the disk, as a large store's do
            for setting in ("cache_size", "cache_spill"):
                cursor.connection.execute(f"PRAGMA {setting} = 1")
        statements.append(statement)
        if len(statements) == int(sys.argv[1]) or (sys.argv[1] == "-1" and "pipelines_version" in statement):
            os.kill(os.getpid(), signal.SIGKILL)

    Store.open(load_settings(Path("agent.yaml"))).close()
