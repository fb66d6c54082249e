"""A pipeline that leaves its configuration, and one that changes its key."""

import time

import pytest
import yaml

from pipelines_project.upkeep.pruning import prune
from pipelines_project_tests.sync.helpers import outcome

STAFF = ("--as", "staff@example.com")


@pytest.fixture
def synced(site):
    site.configure(access={"domains": ["example.com"]})
    site.write("a.txt", "alpha")
    site.sync()
    return site


def change_key(site, old, new):
    site.configure(pipelines={old: None, new: site.config["pipelines"][old]})


def test_a_key_that_left_is_hidden_and_reopens_under_the_permissions_of_that_day(synced):
    site, document = synced, synced.documents()["a.txt"]["id"]
    site.write("b.txt", "alpha too")
    site.sync()
    change_key(site, "docs", "papers")
    (site.docs / "a.txt").chmod(0o600)

    result = site.cli("sync")
    assert (result.code, "`docs`" in result.err, "retired" in result.err) == (0, True, True)
    assert [(hit["pipeline_key"], hit["title"]) for hit in site.search("alpha", *STAFF)] == [("papers", "b.txt")]
    assert [(each["pipeline_key"], each["retired"]) for each in site.json("status")["other_pipelines"]] == [
        ("docs", True)
    ]
    prune(site.store, time.time())

    change_key(site, "papers", "docs")
    assert outcome(site.sync()) == {"processed": 1, "skipped": 1}
    assert [(hit["pipeline_key"], hit["title"]) for hit in site.search("alpha", *STAFF)] == [("docs", "b.txt")]
    assert site.search("alpha", "--where", "title=a.txt")[0]["document_id"] == document


def test_a_key_that_returns_to_a_broken_source_stays_hidden(synced):
    pipeline = synced.config["pipelines"]["docs"]
    synced.configure(pipelines={"docs": None})
    assert "retired" in synced.cli("sync").err
    synced.pipeline(**pipeline)
    synced.docs.rename(synced.root / "away")
    assert (synced.sync()["status"], synced.found("alpha", *STAFF)) == ("failed", [])


def test_only_the_configuration_that_last_synced_a_pipeline_retires_it(synced):
    site = synced
    theirs = site.config | {"pipelines": {"theirs": site.config["pipelines"]["docs"]}}
    (site.root / "theirs.yaml").write_text(yaml.safe_dump(theirs))
    site.json("sync", "--config", "theirs.yaml")
    site.json("sync")
    assert sorted(each["pipeline_key"] for each in site.json("documents", "list", *STAFF)["documents"]) == [
        "docs",
        "theirs",
    ]
    assert "theirs.yaml" in site.cli("status").out

    site.sql("UPDATE pipelines SET configuration = NULL")
    assert site.json("sync")["retired"] == {"theirs": 1}


def test_a_dry_run_retires_nothing(synced):
    change_key(synced, "docs", "papers")
    synced.json("sync", "--dry-run")
    assert synced.found("alpha", *STAFF) == ["a.txt"]


def test_a_rename_keeps_documents_ids_history_and_local_names(synced):
    site, owner = synced, synced.docs.owner()
    site.write("a.txt", "alpha", mode=0o600)
    site.write("broken.pdf", "%PDF-1.4 cut")
    site.sync()
    (site.root / "people.csv").write_text(f"relation,from,to\nalias,ann@example.org,docs:{owner}\n")
    site.json("identities", "import", "people.csv")
    before, sessions = site.documents()["a.txt"]["id"], len(site.sessions())

    site.json("rename", "docs", "papers")
    assert "renamed to `papers`" in site.cli("sync").err
    change_key(site, "docs", "papers")

    assert (len(site.sessions("papers")), site.dead_letters()["broken.pdf"]["pipeline_key"]) == (sessions, "papers")
    run = site.sync("papers")
    assert (outcome(run), run["acls_updated"]) == ({"skipped": 1, "failed": 1}, 0)
    for user in ("ann@example.org", f"docs:{owner}", f"papers:{owner}"):
        assert [(hit["document_id"], hit["pipeline_key"]) for hit in site.search("alpha", "--as", user)] == [
            (before, "papers")
        ]


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("typo", "x", "no pipeline"), ("docs", "twin", "purge"), ("docs", "a b", "key")]
)
def test_a_rename_that_would_lose_something_is_refused(sqlite_site, old, new, cause):
    sqlite_site.pipeline("twin", source={"type": "files", "path": "docs"})
    sqlite_site.json("sync")
    result = sqlite_site.cli("rename", old, new)
    assert (result.code, cause in result.err) == (2, True)
