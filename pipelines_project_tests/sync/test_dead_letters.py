"""Failures: one letter per record, retries, parking, and what fails a whole run."""

import os

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.sources.files.connector import FilesConnector
from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.sync.helpers import outcome


def test_bad_files_name_their_cause_and_the_others_finish(site, monkeypatch):
    site.chunking(maxContentBytes=1024)
    site.write("good.txt", "x" * 1024)
    site.write("long.txt", "x" * 1025)
    site.write("binary.txt", bytes(range(256)) * 3)
    os.truncate(site.write("huge.txt", ""), MAX_FILE_BYTES + 1)
    vanishing, listing = site.write("vanishing.txt", "now you see it"), FilesConnector.list

    def list_then_remove(*arguments):
        pages = list(listing(*arguments))
        vanishing.unlink()
        return iter(pages)

    monkeypatch.setattr(FilesConnector, "list", list_then_remove)
    run = site.sync()
    assert (run["status"], outcome(run)) == ("completed", {"processed": 1, "failed": 4})
    causes = {
        "long.txt": "maxContentBytes",
        "binary.txt": "binary",
        "huge.txt": "too large",
        "vanishing.txt": "vanished",
    }
    for name, letter in site.dead_letters().items():
        assert causes[name] in letter["error_message"]


def test_a_failed_update_keeps_the_last_good_version(site, shelf):
    shelf.put("a", "alpha")
    site.sync()
    shelf.put("a", "beta BOOM")
    site.sync()
    assert (site.found("alpha"), site.found("beta")) == (["a"], [])


def test_a_repeat_updates_the_letter_and_the_third_parks_the_record(site, shelf):
    shelf.put("a", "BOOM")
    site.sync()
    first = site.dead_letters()["a"]
    runs = [site.sync() for _ in range(4)]
    assert [outcome(run) for run in runs] == [{"failed": 1}] * 4
    letter = site.dead_letters()["a"]
    assert (letter["id"], letter["attempt_count"], letter["last_run_id"]) == (first["id"], 3, runs[1]["run_id"])
    assert (letter["status"], letter["origin"], len(site.sessions())) == ("parked", "pipeline", 3)
    site.sync(retry=True)
    site.sync()
    assert len(shelf.calls) == 4
    site.chunking(chunkSize=500)
    site.sync()
    assert len(shelf.calls) == 5
    shelf.put("a", "fixed")
    assert (outcome(site.sync()), site.dead_letters()) == ({"processed": 1}, {})


def test_a_retry_takes_only_the_chosen_letters(site, shelf):
    for key in ("a", "b", "gone", "fine"):
        shelf.put(key, f"alpha {key}")
    shelf.broken = {"a", "b", "gone"}
    first = site.sync()
    shelf.broken, statuses = set(), []
    shelf.remove("gone")
    site.json("dead-letters", "add", "docs", "--record", "fine")
    assert site.dead_letters()["fine"]["origin"] == "manual"
    shelf.on_call = lambda task: statuses.extend(
        site.sql("SELECT source_record_id FROM dead_letters WHERE status = 'retrying'")
    )
    assert outcome(site.sync(retry=True, records=("a",))) == {"processed": 1}
    assert outcome(site.sync(retry=True, retry_origin="manual")) == {"processed": 1}
    assert statuses == [("a",), ("fine",)]
    assert outcome(site.sync(retry=True, retry_run_id="another")) == {}
    assert outcome(site.sync(retry=True, retry_run_id=first["run_id"])) == {"processed": 1, "deleted": 1}
    assert (site.dead_letters(), site.found("alpha")) == ({}, ["a", "b", "fine"])


def test_deleting_the_record_removes_its_letter(site, shelf):
    shelf.put("a", "BOOM")
    shelf.put("b", "fine")
    site.sync()
    shelf.remove("a")
    site.sync()
    assert site.dead_letters() == {}


def test_a_provider_that_is_down_fails_the_run_and_blames_no_record(site, shelf):
    shelf.put("a", "alpha")
    shelf.is_provider_down = True
    for _ in range(4):
        assert "the provider is down" in site.sync()["error"]
    assert (site.dead_letters(), {each["metadata"]["status"] for each in site.sessions()}) == ({}, {"failed"})
    shelf.is_provider_down = False
    assert outcome(site.sync()) == {"processed": 1}


def test_runs_of_a_pipeline_never_overlap(site, shelf):
    refusals = []

    def launch_another(task):
        with site.spawn("sync") as rival:
            refusals.append((rival.communicate()[1], rival.returncode))

    shelf.put("a", "alpha")
    shelf.on_call = launch_another
    assert outcome(site.sync()) == {"processed": 1}
    assert [("already running" in error, code) for error, code in refusals] == [(True, 1)]


def test_a_delta_fetches_failed_and_hidden_records_again_by_id(site):
    shelf = Shelf(site, permissionSweep="P1D")
    for key in ("failing", "hidden", "quiet", "gone"):
        shelf.put(key, f"alpha {key}")
    shelf.broken = {"failing"}
    site.sync()
    shelf.change("hidden", readers=None)
    shelf.remove("gone")
    assert outcome(site.sync()) == {"failed": 2, "deleted": 1}
    shelf.broken, shelf.items["hidden"].readers = set(), ("owner@example.com",)
    assert outcome(site.sync()) == {"processed": 1, "skipped": 1}
    assert (site.found("alpha", "--as", "owner@example.com"), site.dead_letters()) == (
        ["failing", "hidden", "quiet"],
        {},
    )
    assert outcome(site.sync()) == {}


def test_a_failed_run_does_not_move_the_cursor(site):
    shelf = Shelf(site, permissionSweep="P1D")
    shelf.put("a", "alpha")
    site.sync()
    for text in ("beta", "gamma"):
        shelf.put("b", text)
    shelf.put("c", "gamma too")
    shelf.breaks_after = 2
    assert outcome(site.sync()) == {"processed": 1}
    shelf.breaks_after = None
    assert outcome(site.sync()) == {"processed": 1, "skipped": 1}
    assert site.found("gamma") == ["b", "c"]
