import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from pipelines_project.config.sources.python import PythonSettings
from pipelines_project.sources import Context, Group, connect

PAGE = Path(__file__).parents[3] / "docs/sources/python.md"


@pytest.fixture
def example(tmp_path):
    blocks = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for name, text in zip(("notes.py", "agent.yaml", "test_notes.py", "teams.py"), blocks, strict=True):
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_example_passes_the_suite(example):
    run = subprocess.run([sys.executable, "-m", "pytest", "test_notes.py"], cwd=example, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= 10


def test_the_example_syncs(example, sqlite_site):
    site = sqlite_site
    (example / "notes.py").rename(site.root / "notes.py")
    site.configure(**yaml.safe_load((example / "agent.yaml").read_text()))
    with closing(sqlite3.connect(site.root / "notes.db", isolation_level=None)) as notes:
        notes.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, title, body, version, reader)")
        notes.execute("INSERT INTO notes VALUES (7, 'Leave', 'Parental leave is twenty weeks.', 1, 'ann@example.com')")
        assert site.json("sync", "notes")["runs"][0]["records_processed"] == 1
        assert site.found("parental", "--as", "ann@example.com") == ["7"]
        assert site.found("parental", "--as", "bob@example.com") == []

        notes.execute("UPDATE notes SET reader = 'bob@example.com'")
        [run] = site.json("sync", "notes")["runs"]
    assert (run["records_skipped"], run["acls_updated"]) == (1, 1)
    assert site.found("parental", "--as", "ann@example.com") == []
    assert site.found("parental", "--as", "bob@example.com") == ["7"]


TITLES = [".NET upgrade", "Clean cache.tmp", "Upload logo.png", "Export report.pdf", "CI/CD is slow"]


def test_a_row_is_no_file_whatever_its_title(example, sqlite_site):
    site = sqlite_site
    (example / "notes.py").rename(site.root / "notes.py")
    site.configure(**yaml.safe_load((example / "agent.yaml").read_text()))
    with closing(sqlite3.connect(site.root / "notes.db", isolation_level=None)) as notes:
        notes.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, title, body, version, reader)")
        notes.executemany("INSERT INTO notes VALUES (?, ?, 'Words', 1, NULL)", list(enumerate(TITLES)))
    with site.spawn("sync", "notes") as sync:
        assert sync.wait() == 0
    assert sorted(document["title"] for document in site.documents().values()) == sorted(TITLES)


def test_the_example_reports_its_groups(example, monkeypatch):
    monkeypatch.syspath_prepend(example)
    sys.modules.pop("notes", None)
    with closing(sqlite3.connect(example / "notes.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE members AS SELECT 'ops' AS team, 'ann@example.com' AS email")
    source = {"type": "python", "class": "teams:NotesWithTeams", "options": {"database": "notes.db"}}
    with closing(connect(PythonSettings.model_validate(source), Context(pipeline_key="notes", root=example))) as notes:
        assert list(notes.people()) == [Group("notes:ops", users=["ann@example.com"])]
    del sys.modules["notes"]  # other tests have a module of that name
