"""Two pipelines' first syncs into one Postgres at once, watched through the server's own view of its sessions.

python -m benchmarks.writers URL [--notes 20000]
"""

import argparse
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import psycopg2
import yaml

from benchmarks import corpus
from benchmarks.measuring import PIPELINES, measure, new_project

SAMPLE = """
    SELECT count(DISTINCT application_name) FILTER (WHERE backend_xid IS NOT NULL),
           count(*) FILTER (WHERE wait_event_type = 'Lock')
    FROM pg_stat_activity WHERE datname = current_database()
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("postgres", help="a server on which a database may be created")
parser.add_argument("--notes", type=int, default=20_000, help="in each pipeline")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    corpus.cut_notes(corpus.MANUAL, docs := Path(folder, "docs"), 2 * options.notes)
    root = new_project(Path(folder, "writers"), docs, "none", options.postgres)
    config = yaml.safe_load((root / "agent.yaml").read_text())
    (pipeline,) = config["pipelines"].values()
    halves = {"even": "*[02468].txt", "odd": "*[13579].txt"}
    config["pipelines"] = {
        key: pipeline | {"source": pipeline["source"] | {"include": [names]}} for key, names in halves.items()
    }
    (root / "agent.yaml").write_text(yaml.safe_dump(config))
    measure([*PIPELINES, "sync", "--dry-run"], root)  # makes the tables
    connection, seen, started = psycopg2.connect(config["store"]["url"]), Counter(), time.perf_counter()
    connection.autocommit = True
    syncs = [subprocess.Popen([*PIPELINES, "sync", key], cwd=root, stdout=subprocess.DEVNULL) for key in halves]
    while any(each.poll() is None for each in syncs):
        (cursor := connection.cursor()).execute(SAMPLE)
        writing, waiting = cursor.fetchone()
        seen.update(writing=writing > 0, both=writing > 1, waiting=waiting > 0)
        time.sleep(0.05)
    assert not any(each.returncode for each in syncs)
both, waiting = seen["both"] / seen["writing"], seen["waiting"] / seen["writing"]
print(f"{time.perf_counter() - started:.1f} s. While any wrote, both did {both:.0%}, and one waited {waiting:.0%}")
