"""The change log, and those who follow it."""

import json

from pipelines_project.documents.submitting import Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.search import Searcher
from pipelines_project.store import tables


def test_every_kind_of_change_is_logged_by_id_alone(site, shelf, embeddings):
    def logged(change):
        (before,) = site.sql("SELECT coalesce(max(position), 0) FROM changes")[0]
        change()
        entries = site.sql(f"SELECT op, document_ids FROM changes WHERE position > {before} ORDER BY position")
        return [(op, *json.loads(ids)) for op, ids in entries]

    def synced(change):
        return logged(lambda: (change(), site.sync()))

    site.configure(embedding=embeddings.settings("one"))
    assert synced(lambda: [shelf.put(key, f"alpha {key}") for key in "ab"]) == [("upsert", 1, 2)] * 2  # then vectors
    assert synced(lambda: None) == []
    assert synced(lambda: shelf.change("a", readers=("ann@example.com",))) == [("access", 1)]
    assert synced(lambda: shelf.change("a", readers=None)) == [("delete", 1)]
    assert synced(lambda: shelf.change("a", readers=())) == [("upsert", 1)]
    assert synced(lambda: shelf.remove("a")) == [("delete", 1)]
    (receipt,) = submit(site.store, site.settings, [Submission(caller=ADMIN, source_type="text", text="alpha")])
    assert logged(DocumentWorker(site.store, site.settings).drain) == [("upsert", 3)]
    assert logged(lambda: site.json("documents", "delete", receipt["id"], "--reason", "no")) == [("delete", 3)]
    assert logged(lambda: site.json("purge", "--document", receipt["id"])) == [("delete", 3)]
    assert site.sql("SELECT erased_keys FROM changes WHERE erased_keys IS NOT NULL") == [(f'["{receipt["id"]}"]',)]
    assert logged(lambda: site.json("rename", "docs", "papers")) == [("upsert", 1, 2)]


def test_a_searcher_notices_that_its_store_was_emptied_and_filled_from_another(site, new_site, embeddings):
    other = new_site()
    for each, fruits in ((site, ("bananas", "cherries")), (other, ("cherries", "bananas"))):
        each.configure(embedding=embeddings.settings("one"))
        for fruit in fruits:
            each.write(f"{fruit}.txt", fruit)
            each.sync()
    searcher = Searcher(site.store, site.settings)
    assert searcher.search("bananas", ADMIN)[0]["content"] == "bananas"

    for table in tables.schema.tables:
        site.sql(f"DELETE FROM {table}")
    site.sql(
        "DELETE FROM keywords" if site.store.is_postgres else "INSERT INTO keywords (keywords) VALUES ('delete-all')"
    )
    site.json("restore", other.store.files[0])
    site.sql("UPDATE counters SET value = 1 WHERE name = 'epoch'")  # as it was, so that only the history differs

    assert [searcher.search("bananas", ADMIN, mode=mode)[0]["content"] for mode in ("keyword", "vector")] == [
        "bananas"
    ] * 2
