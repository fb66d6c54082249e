"""What is deleted, and what never is."""

import shutil

from pipelines_project.sources import Gap
from pipelines_project_tests.sync.helpers import outcome, paragraphs

OWNER = ("--as", "owner@example.com")


def test_a_removed_file_leaves_both_indexes_and_can_come_back(site):
    site.use_model()
    site.write("cats.txt", "Cats purr and chase mice.")
    site.write("tax.txt", "The tax return is due in April.")
    site.sync()
    (site.docs / "cats.txt").unlink()
    assert outcome(site.sync()) == {"skipped": 1, "deleted": 1}
    assert (site.found("cats", "--mode", "keyword"), site.found("cats", "--mode", "vector")) == ([], ["tax.txt"])
    site.write("cats.txt", "Cats purr and chase mice.")
    site.sync()
    for mode in ("keyword", "vector"):
        assert site.found("cats", "--mode", mode, "--limit", 1) == ["cats.txt"]


def test_a_listing_that_breaks_off_deletes_nothing_and_processes_what_it_had(site, shelf):
    for key in "abc":
        shelf.put(key, f"alpha {key}")
    site.sync()
    shelf.put("a", "beta")
    shelf.breaks_after = 1
    run = site.sync()
    assert (run["status"], run["error"], outcome(run)) == ("failed", "the shelf fell over", {"processed": 1})
    assert (site.found("beta"), site.found("alpha")) == (["a"], ["b", "c"])


def test_an_unmounted_or_empty_folder_deletes_nothing_unless_allowed(site):
    site.write("a.txt", "alpha")
    site.sync()
    shutil.rmtree(site.docs)
    run = site.sync()
    assert run["status"] == "failed"
    assert (str(site.docs) in run["error"], site.found("alpha")) == (True, ["a.txt"])
    site.docs.mkdir()
    assert "--allow-empty" in site.sync()["error"]
    assert (site.found("alpha"), list(site.documents())) == ([], ["a.txt"])
    assert outcome(site.sync(allow_empty=True)) == {"deleted": 1}
    assert site.sync()["status"] == "completed"


def test_a_gap_stops_deletions_only_there_and_a_denied_one_hides(site, shelf):
    for key in ("slow/a", "locked/b", "open/c", "open/d"):
        shelf.put(key, f"alpha {key}")
    site.sync()
    shelf.remove("open/d")
    shelf.gaps = [Gap("slow/", "timed out"), Gap("locked/", "denied", denied=True)]
    run = site.sync()
    assert (run["status"], outcome(run), len(run["unlisted"])) == ("completed", {"skipped": 1, "deleted": 1}, 2)
    assert site.found("alpha", *OWNER) == ["open/c", "slow/a"]
    shelf.gaps = []
    assert outcome(site.sync()) == {"skipped": 3}
    assert site.found("alpha", *OWNER) == ["locked/b", "open/c", "slow/a"]


def test_records_that_drop_out_for_a_run_come_back_for_free(site, shelf):
    site.use_model()
    shelf.put("kept", "alpha")
    shelf.put("mount/a", "beta")
    site.sync()
    item = shelf.remove("mount/a")
    site.sync()
    shelf.items["mount/a"] = item
    run = site.sync()
    assert (outcome(run), run["chunks_embedded"], len(shelf.calls)) == ({"skipped": 2}, 0, 2)
    assert site.found("beta", "--mode", "keyword") == ["mount/a"]


def test_a_pipeline_deletes_only_its_own_documents(site):
    site.pipeline("twin", source={"type": "files", "path": "docs"})
    site.write("a.txt", "alpha")
    site.sync()
    site.sync("twin")
    (site.docs / "a.txt").unlink()
    site.sync(allow_empty=True)
    assert [result["pipeline_key"] for result in site.search("alpha")] == ["twin"]


def test_an_update_swaps_all_chunks_and_keeps_the_id(site):
    site.chunking(chunkSize=200, chunkOverlap=0)
    site.write("a.txt", paragraphs(10))
    site.sync()
    before = site.documents()["a.txt"]
    site.write("a.txt", paragraphs(3))
    site.sync()
    chunks = site.json("documents", "chunks", before["id"])["chunks"]
    assert (before["chunk_count"], [chunk["chunk_index"] for chunk in chunks]) == (10, [0, 1, 2])
    assert len(site.search("filler")) == 3


def test_a_document_deleted_by_hand_stays_deleted_until_it_changes_or_is_retried(site, shelf):
    for key in "ab":
        shelf.put(key, f"alpha {key}")
    site.sync()
    for document in site.documents().values():
        assert site.json("documents", "delete", document["id"], "--reason", "wrong")["memoriesRemoved"] == 1
    site.sync()
    site.sync(full_refresh=True)
    assert site.found("alpha") == []
    shelf.put("a", "alpha again")
    site.sync()
    assert site.found("alpha") == ["a"]
    site.json("dead-letters", "add", "--record", "b")
    site.sync(retry=True)
    assert site.found("alpha") == ["a", "b"]


def test_a_discard_removes_the_old_document(site, shelf):
    for text, expected in (("alpha", ["a"]), ("alpha DISCARD", []), ("alpha", ["a"])):
        shelf.put("a", text)
        assert outcome(site.sync()) == {"processed": 1}
        assert site.found("alpha") == expected


def test_only_new_content_revives_a_document_deleted_by_hand(site):
    path = site.write("a.txt", "alpha")
    site.sync()
    site.json("documents", "delete", site.documents()["a.txt"]["id"], "--reason", "wrong")
    for disturb in (lambda: path.chmod(0o644), path.touch, lambda: (site.root / "link").hardlink_to(path)):
        disturb()
        assert (outcome(site.sync()), site.found("alpha")) == ({"processed": 1}, [])
    site.write("a.txt", "alpha again")
    site.sync()
    assert site.found("alpha") == ["a.txt"]
