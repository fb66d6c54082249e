import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from pipelines_project.store import copying
from pipelines_project_tests.operations.helpers import count, index_of
from pipelines_project_tests.shelf import Shelf


def fill(site, embeddings):
    shelf = Shelf(site)
    site.configure(embedding=embeddings.settings("one"))
    shelf.put("mine", "running geese 東京", readers=("me@example.com",), metadata={"team": "birds"})
    shelf.put("theirs", "running geese 東京")
    shelf.put("gone", "extinct dodo")
    shelf.put("bad", "BOOM")
    site.sync()
    shelf.remove("gone")
    site.sync()
    return shelf


def test_export(site, embeddings, tmp_path):
    fill(site, embeddings)

    counts = site.json("export", tmp_path)["exported"]

    tables = {file.stem: pd.read_parquet(file) for file in tmp_path.iterdir()}
    assert {name: len(table) for name, table in tables.items()} == counts
    assert counts == {"documents": 2, "chunks": 2, "sessions": len(site.sessions()), "dead_letters": 1}
    assert all(file.stat().st_mode & 0o077 == 0 for file in tmp_path.iterdir())
    chunk = tables["chunks"].set_index("source_record_id").loc["mine"]
    assert (chunk.id, chunk.content) == (site.search("geese")[0]["id"], "running geese 東京")
    assert (list(chunk.required_grants[0]["readers"]), json.loads(chunk.metadata)["team"]) == (
        ["me@example.com"],
        "birds",
    )
    assert np.linalg.norm(chunk.vectors[0]) == pytest.approx(1) and len(chunk.vectors[0]) == 64
    assert set(tables["documents"].raw_content) == {"running geese 東京"}
    assert tables["dead_letters"].iloc[0].created_at.tz is not None


def test_exporting_nothing_and_to_nowhere(sqlite_site, tmp_path):
    assert not any(sqlite_site.json("export", tmp_path, "--pipeline", "docs")["exported"].values())
    assert "vectors" in pd.read_parquet(tmp_path / "chunks.parquet")
    assert "Did you mean `docs`" in sqlite_site.cli("export", tmp_path, "--pipeline", "doc").err
    assert "Can't write" in sqlite_site.cli("export", tmp_path / "chunks.parquet").err


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_a_back_up_restores_into_either_database(site, embeddings, target, new_postgres_url, monkeypatch):
    monkeypatch.setattr(copying, "BATCH_ROWS", 2)
    shelf = fill(site, embeddings)

    def state():
        return index_of(site), site.sessions(), site.dead_letters(), site.search("run 東京", "--as", "me@example.com")

    before, file = state(), site.json("backup")["file"]
    site.close()
    del site.store
    site.configure(store={"url": new_postgres_url() if target == "postgres" else "sqlite:///restored.db"})
    site.json("restore", file)

    assert state() == before
    assert site.found("dodo", "--mode", "keyword") == []
    shelf.put("new", "new words")
    run = site.sync()
    assert (run["records_skipped"], run["records_processed"], run["chunks_embedded"]) == (2, 1, 1)
    assert "isn't empty" in site.cli("restore", file).err
    assert "overwrites nothing" in site.cli("backup", file).err


def test_moving_to_postgres_embeds_nothing(sqlite_site, embeddings, new_postgres_url):
    site = sqlite_site
    fill(site, embeddings)
    embeddings.requests.clear()
    assert "the store itself" in site.cli("restore", ".pipelines/store.db").err

    site.configure(store={"url": new_postgres_url()})
    site.json("restore", ".pipelines/store.db")

    assert (site.json("status")["store"].startswith("postgresql"), site.cli("sync").code) == (True, 3)
    assert embeddings.requests == []
    assert site.found("geese", "--mode", "vector", "--as", "me@example.com") == ["mine"]


def test_a_back_up_taken_during_a_run_carries_on_at_once(site, shelf):
    shelf.put("a", "words")
    shelf.on_call = lambda task: site.cli("backup", "during.db")
    site.sync()
    site.close()
    del site.store

    site.configure(store={"url": "sqlite:///restored.db"})
    site.json("restore", "during.db")

    assert site.sync()["records_processed"] == 1
    assert count(site, "sessions WHERE status = 'pending'") == 0


def test_only_a_store_is_restored(sqlite_site):
    with closing(sqlite3.connect(other := sqlite_site.root / "other.db")) as database:
        database.execute("CREATE TABLE theirs (id)")
    before = other.read_bytes()

    for name in ("other.db", "agent.yaml", "missing.db", "docs"):
        assert "neither a back-up nor" in sqlite_site.cli("restore", name).err
    assert other.read_bytes() == before and not (sqlite_site.root / "missing.db").exists()


@pytest.mark.parametrize("command", [("sync",), ("search", "x"), ("prune",), ("reembed",), ("backup",)])
def test_a_store_from_a_newer_release_is_refused(site, command):
    site.sql("UPDATE pipelines_version SET version_num = '9999'")

    result = site.cli(*command)

    assert (result.code, "from a newer release" in result.err) == (2, True)
