"""Records that leave their source can come back, and too many at once are held."""

import shutil
import time

import pytest

from pipelines_project.upkeep.pruning import prune
from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.sync.helpers import outcome


@pytest.fixture
def mounted(site):
    """Twelve files in `mount/`, and one beside it."""
    site.write("top.txt", "alpha top")
    for number in range(12):
        site.write(f"mount/{number}.txt", f"alpha {number}")
    site.sync()
    return site


def unmount(site):
    (site.docs / "mount").rename(site.root / "away")
    (site.docs / "mount").mkdir()


def remount(site):
    (site.docs / "mount").rmdir()
    (site.root / "away").rename(site.docs / "mount")


def ids(site):
    return {name: document["id"] for name, document in site.documents().items()}


def test_an_unmounted_folder_is_held_while_all_else_syncs_and_returns_as_it_was(mounted):
    site = mounted
    site.json("documents", "delete", ids(site)["mount/0.txt"], "--reason", "no")
    before = ids(site)
    unmount(site)
    site.write("top.txt", "beta top")

    result = site.cli("sync")
    assert (result.code, "12 records" in result.err, "--allow-empty" in result.err) == (1, True, True)
    assert (site.found("alpha"), site.found("beta"), site.status()["held"]) == ([], ["top.txt"], 12)
    assert "--allow-empty" in site.cli("status").out
    prune(site.store, time.time())
    assert site.sync()["status"] == "failed"

    remount(site)
    run = site.sync()
    assert (run["status"], outcome(run), ids(site)) == ("completed", {"skipped": 13}, before)
    assert len(site.found("alpha", "--limit", 50)) == 11


def test_new_files_never_outvote_a_hold_and_the_operator_ends_it(mounted):
    site = mounted
    unmount(site)
    for batch in range(2):
        for number in range(30):
            site.write(f"new/{batch}-{number}.txt", f"gamma {batch} {number}")
        assert (site.sync()["records_held"], site.found("alpha")) == (12, ["top.txt"])
    assert outcome(site.sync(allow_empty=True)) == {"skipped": 61, "deleted": 12}
    assert site.sync()["status"] == "completed"


def test_a_mistyped_path_is_held_and_correcting_it_keeps_the_ids(mounted):
    site, before = mounted, ids(mounted)
    (site.root / "other").mkdir()
    (site.root / "other/stray.txt").write_text("gamma")
    site.pipeline(source={"path": "other"})
    assert (site.sync()["records_held"], site.found("alpha")) == (13, [])
    site.pipeline(source={"path": "docs"})
    assert (site.sync()["status"], ids(site)) == ("completed", before)


@pytest.mark.parametrize("move", [shutil.move, lambda old, new: (shutil.copytree(old, new), shutil.rmtree(old))])
def test_records_that_moved_are_not_held(mounted, move):
    move(mounted.docs / "mount", mounted.docs / "moved")
    result = mounted.cli("sync", "--json")
    assert (result.code, result.err) == (0, "")
    assert outcome(result.json["runs"][0]) == {"processed": 12, "skipped": 1, "deleted": 12}


def test_a_move_that_takes_several_runs_is_not_held(sqlite_site):
    site, shelf = sqlite_site, Shelf(sqlite_site)
    for number in range(12):
        shelf.put(f"old/{number}", f"alpha {number}")
    site.sync()
    for number in range(12):
        shelf.put(f"new/{number}", shelf.remove(f"old/{number}").text)
    site.pipeline(maxRunTime="PT0.001S")
    shelf.on_call = lambda task: time.sleep(0.03)
    runs = site.chain()
    assert (len(runs) > 1, {run["status"] for run in runs}) == (True, {"completed"})
    assert sum(run["records_deleted"] for run in runs) == len(site.documents()) == 12


@pytest.mark.parametrize("source", [{"exclude": ["mount/"]}, {"include": ["nothing"]}])
def test_records_that_the_settings_exclude_are_deleted_and_that_is_said(mounted, source):
    mounted.pipeline(source=source)
    result = mounted.cli("sync")
    assert (result.code, "Records deleted: 1" in result.err, mounted.status()["held"]) == (0, True, 0)


@pytest.mark.parametrize("options", [{"retry": True}, {"records": ("mount/1.txt",)}])
def test_a_run_of_chosen_records_is_held_as_any_sync_is(mounted, options):
    site, before = mounted, ids(mounted)
    site.json("dead-letters", "add", "--record", "mount/1.txt")
    unmount(site)
    run = site.sync(**options)
    assert (run["status"], run["records_deleted"], list(site.dead_letters())) == ("failed", 0, ["mount/1.txt"])
    assert "mount/1.txt" not in site.found("alpha", "--limit", 50)
    remount(site)
    assert (site.sync()["status"], ids(site), len(site.found("alpha", "--limit", 50))) == ("completed", before, 13)


def test_a_feed_that_deletes_most_records_is_held(site):
    shelf = Shelf(site, permissionSweep="P1D")
    for number in range(14):
        shelf.put(str(number), f"alpha {number}")
    site.sync()
    for number in range(12):
        shelf.remove(str(number))
    assert [site.sync().get("records_held") for _ in range(2)] == [12, 12]
    assert (outcome(site.sync(allow_empty=True)), site.found("alpha")) == ({"deleted": 12}, ["12", "13"])


def test_a_record_returns_with_its_last_good_version_and_its_deletion_until_it_is_pruned(site, shelf, embeddings):
    site.configure(embedding=embeddings.settings("one"))
    for key in ("stays", "failing", "deleted"):
        shelf.put(key, f"alpha {key}")
    site.sync()
    before = ids(site)
    site.json("documents", "delete", before.pop("deleted"), "--reason", "no")
    shelf.put("failing", "SPAM")
    site.sync()
    calls = len(shelf.calls + shelf.verdicts)

    def leave_and_return(meanwhile):
        items = {key: shelf.remove(key) for key in ("failing", "deleted")}
        site.sync()
        assert site.found("alpha", "--mode", "keyword") == ["stays"]
        meanwhile()
        shelf.items |= items
        return site.sync()

    run = leave_and_return(lambda: prune(site.store, time.time() - 60))
    assert (ids(site), run["chunks_embedded"], len(shelf.calls + shelf.verdicts)) == (before, 0, calls)
    assert site.search("alpha failing", "--mode", "vector")[0]["similarity"] == 1
    leave_and_return(lambda: prune(site.store, time.time()))
    assert site.found("alpha", "--mode", "keyword") == ["deleted", "stays"]


def test_a_moved_files_old_document_keeps_no_chunk_alive(site):
    site.write("a.txt", "alpha")
    site.sync()
    (site.docs / "a.txt").rename(site.docs / "b.txt")
    site.sync()
    assert site.json("documents", "delete", ids(site)["b.txt"], "--reason", "no")["memoriesRemoved"] == 1
