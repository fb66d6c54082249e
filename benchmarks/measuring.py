"""Time a whole process, and watch the memory of it and its children."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import psutil
import yaml

PIPELINES = [sys.executable, "-m", "pipelines_project"]
PEERS = Path(__file__).parent / "peers"
NO_TELEMETRY = {"COCOINDEX_DISABLE_USAGE_TRACKING": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(command: list, cwd: Path | None = None) -> Measured:
    started, peak, done = time.perf_counter(), 0, threading.Event()
    process = psutil.Popen(
        command, cwd=cwd, env=os.environ | NO_TELEMETRY, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.2):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - started
    done.set()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{errors[-3000:]}")
    return Measured(seconds, peak / 1e6, output)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def new_project(root: Path, docs: Path, provider: str, postgres: str | None = None) -> Path:
    """What `pipelines init` writes, judge included, with this embedding provider and store."""
    root.mkdir(parents=True)
    subprocess.run([*PIPELINES, "init", docs], cwd=root, check=True, capture_output=True)
    extra = {"embedding": {"provider": provider}}
    if postgres:
        extra["store"] = {
            "url": _new_database(postgres, f"benchmark_{root.name}_{crc32(bytes(root.absolute())):x}".replace("-", "_"))
        }
    with (root / "agent.yaml").open("a") as config:
        yaml.safe_dump(extra, config)
    return root


def _new_database(server: str, name: str) -> str:
    import psycopg2

    connection = psycopg2.connect(server)
    connection.autocommit = True
    for statement in (f"DROP DATABASE IF EXISTS {name}", f"CREATE DATABASE {name}"):
        connection.cursor().execute(statement)
    connection.close()
    return f"{server.rpartition('/')[0]}/{name}"
