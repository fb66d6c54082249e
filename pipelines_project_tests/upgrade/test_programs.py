"""The programs in the release's docs run, unchanged, on today's code."""

import re
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml


@pytest.fixture
def blocks(released_code):
    def of(page, language="python"):
        return re.findall(rf"```{language}\n(.*?)```", (released_code / "docs" / page).read_text(), re.DOTALL)

    return of


def passed(site, test):
    """How many tests of this program pass. None may fail."""
    (site.root / "test_program.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "test_program.py"]
    run = subprocess.run(command, cwd=site.root, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    return int(re.search(r"(\d+) passed", run.stdout)[1])


def synced(site, key):
    """In a process of its own, since other tests have modules of the same names."""
    with site.spawn("sync", key) as process:
        errors = process.communicate()[1]
    assert process.returncode in (0, 3), errors
    return site.documents()


def test_the_test_of_an_op(blocks, sqlite_site):
    _, test = blocks("dagster.md")
    sqlite_site.write("a.txt", "Otters hold hands.")

    assert passed(sqlite_site, test) == 1


def test_the_host_project(blocks, sqlite_site, monkeypatch):
    host, _ = blocks("dagster.md")
    sqlite_site.write("short.txt", "Otters hold hands.")
    sqlite_site.write("long.txt", " ".join(f"Otter {number} floats." for number in range(500)))
    (sqlite_site.root / "host.py").write_text(host)
    monkeypatch.chdir(sqlite_site.root)

    result = runpy.run_path("host.py")["defs"].resolve_implicit_global_asset_job_def().execute_in_process()

    assert result.output_for_node("longest_documents") == ["long.txt", "short.txt"]


def test_the_connector_and_its_harness(blocks, sqlite_site):
    site, (connector, test) = sqlite_site, blocks("sources/python.md")
    (site.root / "notes.py").write_text(connector)
    site.configure(**yaml.safe_load(*blocks("sources/python.md", "yaml")))
    with closing(sqlite3.connect(site.root / "notes.db", isolation_level=None)) as notes:
        notes.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, title, body, version, reader)")
        notes.execute("INSERT INTO notes VALUES (7, 'Leave', 'Parental leave is twenty weeks.', 1, 'ann@example.com')")

    assert passed(site, test) >= 10
    assert list(synced(site, "notes")) == ["7"]
    assert [site.found("parental", "--as", f"{name}@example.com") for name in ("ann", "bob")] == [["7"], []]


def test_the_agents_and_their_test(blocks, sqlite_site):
    site, (_, functions, test) = sqlite_site, blocks("agents.md")
    (site.root / "my_agents.py").write_text(functions)
    site.configure(**yaml.safe_load(next(each for each in blocks("agents.md", "yaml") if "my_agents" in each)))
    site.pipeline(transform={"agent": "invoices"}, verification={"type": "agent", "agent": "plausible"})
    for name, text in {"small.txt": "Total: 42", "huge.txt": "Total: 2000000", "letter.txt": "Dear all"}.items():
        site.write(name, text)

    assert passed(site, test) == 1
    assert {name: each["metadata"] for name, each in synced(site, "docs").items()} == {"small.txt": {"total": 42}}
    assert list(site.dead_letters()) == ["huge.txt"]
