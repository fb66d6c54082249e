"""Servers of a test's own, on loopback."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipelines_project_tests import needs
from pipelines_project_tests.waiting import eventually

REPOSITORY = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        needs.program("initdb")
        needs.program("pg_ctl")
        self._folder = folder
        start = [REPOSITORY / ".ci/postgres", folder, str(free_port())]
        self.url = subprocess.run(start, check=True, capture_output=True, text=True).stdout.strip()

    def control(self, action):
        """`immediate` skips the shutdown checkpoint, so the next start has to recover as after a crash."""
        owner = os.stat(self._folder).st_uid
        command = ["pg_ctl", "--pgdata", "data", "--log", "log", "--mode", "immediate", "--wait", action]
        subprocess.run(command, cwd=self._folder, user=owner, check=True, capture_output=True)


@contextmanager
def own_postgres():
    with TemporaryDirectory(prefix="pipelines-postgres-", dir="/tmp") as folder:
        server = Postgres(folder)
        try:
            needs.pgvector(server.url)
            yield server
        finally:
            server.control("stop")


@contextmanager
def own_redis(password):
    """Gives its URL."""
    port = free_port()
    command = [needs.program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with subprocess.Popen([*command, "--requirepass", password], stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port), 90)
            yield f"redis://:{password}@127.0.0.1:{port}/0"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
