"""Store a directory of 100,000 people with a million memberships, and then again with one in a hundred changed.

python -m benchmarks.people [--postgres URL]
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path
from uuid import UUID

from benchmarks.measuring import measure, new_project
from pipelines_project.access.origins import read_into
from pipelines_project.config import load_settings
from pipelines_project.sources import Group, Person
from pipelines_project.store import Store

PEOPLE, GROUPS, MEMBERS = 100_000, 10_000, 100


def an_id(number: int) -> str:
    return str(UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


def directory(edition: int):
    for number in range(PEOPLE):
        yield Person(an_id(number), [f"p{number}@example.com", f"p{number}@mail.example.com"], number % 50 == edition)
    for number in range(GROUPS):
        draw = random.Random(number + (number % 100 == 0) * edition * GROUPS)
        users = list(map(an_id, draw.sample(range(PEOPLE), MEMBERS)))
        yield Group(an_id(PEOPLE + number), [f"g{number}@example.com"], users, [an_id(PEOPLE + number // 2)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", help="a server on which a database may be created")
    parser.add_argument("--store", nargs=2, help=argparse.SUPPRESS)  # the process that is measured
    options = parser.parse_args()
    if options.store:
        read_into(Store.open(load_settings(options.store[0])), "directory:company", directory(int(options.store[1])))
        sys.exit()
    for name, postgres in [("sqlite", None), *([("postgres", options.postgres)] * bool(options.postgres))]:
        with tempfile.TemporaryDirectory() as folder:
            config = new_project(Path(folder, "people"), Path(folder), "none", postgres) / "agent.yaml"
            for edition, step in enumerate(("first read", "1 % changed")):
                took = measure([sys.executable, "-m", "benchmarks.people", "--store", config, str(edition)])
                print(f"{name:9} {step:12} {took.seconds:5.1f} s  {took.megabytes:.0f} MB", flush=True)
