import random

import dagster as dg
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines_project import Index
from pipelines_project.index import ConfigError, StaleCursorError
from pipelines_project.model.text import timestamp
from pipelines_project.model.vectors import unit_vectors
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.store import columns
from pipelines_project_tests.pages import examples
from pipelines_project_tests.shelf import Shelf

ANN = "ann@example.com"


def served(rows):
    return sorted((row for row in rows if not row["hidden"]), key=lambda row: (row["document_id"], row["chunk_index"]))


def test_any_earlier_table_with_its_changes_is_todays(site, shelf, embeddings, monkeypatch):
    monkeypatch.setattr(columns, "BATCH_ROWS", 2)
    site.configure(access={"maxAclAge": "PT1H"}, embedding=embeddings.settings("one"))
    earlier = []

    def check():
        whole = index.chunk_table(admin=True)
        rows = whole.batches.read_all().to_pylist()
        earlier.append((whole.cursor, served(rows)))
        for cursor, copy in earlier:
            changed = index.chunk_table(cursor, admin=True).batches.read_all().to_pylist()
            assert not any(row["content"] for row in changed if row["hidden"])
            replaced = {row["document_id"] for row in changed}
            assert served([*(row for row in copy if row["document_id"] not in replaced), *changed]) == served(rows)
        assert changed == []
        return {row["content"] for row in served(rows)}

    with Index.open(site.path) as index:
        assert check() == set()
        for name in "abcde":
            shelf.put(name, name)
        site.sync()
        assert check() == set("abcde")
        shelf.put("a", "new")
        shelf.change("b", readers=(ANN,))
        shelf.change("c", readers=None)
        shelf.remove("d")
        site.sync()
        assert check() == {"new", "b", "e"}
        site.sql("UPDATE pipelines SET swept_at = swept_at - 7200")
        assert check() == set()
        shelf.change("c", readers=(ANN,))
        site.sync()
        index.submit("posted", user=ANN, wait=True)
        assert check() == {"new", "b", "c", "e", "posted"}
        assert site.cli("purge", "docs", "--yes").code == 0
        assert check() == {"posted"}


def test_export_since_leaves_the_whole_and_refuses_what_it_cannot_follow(sqlite_site, new_site, tmp_path):
    site = sqlite_site
    gone = site.write("gone.txt", "Dodos")
    site.write("kept.txt", "Geese")
    site.sync()
    cursor = site.json("export", tmp_path)["cursor"]
    assert cursor == site.json("changes")["cursor"]
    gone_id = site.documents()["gone.txt"]["id"]
    gone.unlink()
    site.write("zoo/a.md", "# Otters\n\nThey float.")
    site.sync()
    with Index.open(site.path) as index:
        index.delete(index.submit("another's", user=ANN, wait=True).id, reason="old", user=ANN)
        index.submit("posted", external_id="7", user=ANN, wait=True)
        assert index.chunk_table(cursor, admin=True).to_pandas().external_id.dropna().tolist() == ["7"]
        with pytest.raises(ConfigError, match="partway"):
            index.chunk_table(index.changes(limit=1, admin=True).cursor, admin=True)
        with pytest.raises(StaleCursorError):
            index.chunk_table(new_site().json("changes")["cursor"], admin=True)

    answer = site.json("export", tmp_path, "--since", cursor, "--pipeline", "docs")

    table = pq.read_table(tmp_path / "changed_chunks.parquet")
    assert answer == {"exported": {"changed_chunks": 2}, "cursor": table.schema.metadata[b"cursor"].decode()}
    removed, added = table.to_pylist()
    assert {name: value for name, value in removed.items() if value is not None} == {
        "document_id": gone_id,
        "hidden": True,
    }
    (hit,) = site.search("otters")
    for name in ("id", "path", "modified_at", "section"):
        assert added[name] == hit[name] is not None, name
    assert "isn't a cursor" in site.cli("export", tmp_path, "--since", "").err
    assert set(pd.read_parquet(tmp_path / "chunks.parquet").content) == {"Dodos", "Geese"}


def test_the_docs_examples_and_an_asset_that_goes_on_from_its_last_cursor(sqlite_site, monkeypatch):
    monkeypatch.chdir(sqlite_site.root)
    shelf, page, instance = Shelf(sqlite_site), {"__name__": __name__}, dg.DagsterInstance.ephemeral()
    for name in "abc":
        shelf.put(name, name)
    sqlite_site.sync()
    for program in examples("changes.md"):
        exec(program, page)
    assert (
        sorted(each["chunks"][0].content for each in page["copy"].values())
        == sorted(page["chunks"].content)
        == [*"abc"]
    )

    @dg.asset(ins={"rows": dg.AssetIn(["docs", "chunks"], metadata={"since": page["cursor"]})})
    def fixed(rows: pa.Table):
        return rows["content"].to_pylist()

    @dg.asset(ins={"rows": dg.AssetIn(["docs", "chunks"], metadata={"since_last": "chunk_copy"})})
    def pending(rows: pa.RecordBatchReader):
        return rows.read_all().num_rows

    own = dg.Definitions(assets=[page["chunk_copy"], fixed, pending], resources={"io_manager": dg.mem_io_manager})
    job = dg.Definitions.merge(load_pipelines(sqlite_site.path), own).resolve_implicit_global_asset_job_def()

    def run(name):
        result = job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey(name)])
        return sorted(pd.read_parquet("copy.parquet").content) if name == "chunk_copy" else result.output_for_node(name)

    assert run("chunk_copy") == [*"abc"]
    shelf.put("a", "new")
    shelf.remove("b")
    sqlite_site.sync()
    assert (run("pending"), run("chunk_copy"), run("pending"), run("fixed")) == (2, ["c", "new"], 0, [None, "new"])
    for metadata, remedy in [({}, "no `cursor`"), ({"cursor": page["cursor"]}, "wipe the materializations")]:
        sqlite_site.sql("DELETE FROM changes WHERE position < (SELECT max(position) FROM changes)")
        instance.report_runless_asset_event(dg.AssetMaterialization("chunk_copy", metadata=metadata))
        with pytest.raises(dg.Failure, match=remedy):
            run("chunk_copy")


def test_whole_columns_hold_what_single_values_do():
    draw = random.Random(1)
    seconds = [None, *(1.8e9 + draw.randrange(10**6) / 1000 - draw.random() * 1e-6 for _ in range(500))]
    assert [each and each.isoformat(timespec="milliseconds") for each in columns.times(seconds).to_pylist()] == [
        *map(timestamp, seconds)
    ]
    stored = [draw.randbytes(8 * draw.randrange(4)) or None for _ in range(50)]
    for given, made in zip(stored, columns.windows(stored, 8).to_pylist(), strict=True):
        assert made is None if given is None else np.array_equal(made, unit_vectors(given, 8))
