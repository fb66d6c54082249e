"""Failures: one letter per record, retries, parking, and what fails a whole run."""

import os
import random
from functools import reduce

import pytest

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.errors import RecordError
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
    assert "no run `none-such`" in site.sync(retry=True, retry_run_id="none-such")["error"]
    assert outcome(site.sync(retry=True, retry_run_id=first["run_id"])) == {"processed": 1}
    assert (site.dead_letters(), site.found("alpha")) == ({}, ["a", "b", "fine"])


def test_adding_a_record_that_has_failed_keeps_its_cause(site, shelf):
    shelf.put("a", "BOOM")
    shelf.put("b", "fine")
    site.sync()
    cause = site.dead_letters()["a"]["error_message"]
    for message in ("first", "second"):
        site.json("dead-letters", "add", "--record", "a", "--record", "b", "--message", message)
    assert {key: each["error_message"] for key, each in site.dead_letters().items()} == {"a": cause, "b": "second"}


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


def test_a_passing_fault_parks_a_record_for_a_while_only(site, shelf):
    shelf.put("a", "alpha")
    shelf.unfetchable = {"a": OSError("503 Service Unavailable")}
    for _ in range(3):
        assert site.sync()["status"] == "completed"
    site.sql("UPDATE records SET retry_at = retry_at + 600")
    letter = site.dead_letters()["a"]
    assert (letter["status"], bool(letter["retry_at"]), site.sync()["records_parked"]) == ("parked", True, 1)
    assert "parked" in site.cli("status").out
    shelf.unfetchable = {}
    site.sql("UPDATE records SET retry_at = retry_at - 601")
    assert (outcome(site.sync()), site.dead_letters()) == ({"processed": 1}, {})


@pytest.mark.parametrize(
    ("error", "healthy", "status"),
    [(OSError("503"), 0, "failed"), (OSError("503"), 1, "completed"), (RecordError("too odd"), 0, "completed")],
)
def test_five_passing_faults_and_no_success_fail_the_run(site, shelf, error, healthy, status):
    for number in range(5 + healthy):
        shelf.put(str(number), "alpha")
    shelf.unfetchable = dict.fromkeys("01234", error)
    assert (site.sync()["status"], len(site.dead_letters())) == (status, 5)


def test_a_parked_record_that_counts_as_failed_has_its_letter_though_it_was_dismissed(site, shelf):
    shelf.put("a", "SPAM")
    for _ in range(3):
        site.sync()
    cause = site.dead_letters()["a"]["error_message"]
    site.json("dead-letters", "dismiss", "--all")
    assert outcome(site.sync()) == {"failed": 1}
    assert [(each["error_message"], each["status"]) for each in site.dead_letters().values()] == [(cause, "parked")]


def test_no_id_name_or_metadata_fails_another_record(site, shelf):
    noise = random.Random(1).randbytes(3000).hex()
    nested = reduce(lambda inner, _: [inner], range(500), [])
    shelf.put("plain", "alpha")
    shelf.put(f"{noise}/1", "alpha long", readers=(f"{noise}@example.com",), metadata={noise: noise})
    shelf.put(f"{noise}/2", "alpha BOOM")
    shelf.put("deep", "alpha", metadata={"a": nested})
    shelf.put("mixed", "alpha", metadata={1: "a", "b": 2})
    shelf.put("typed", "alpha", name=7)
    assert outcome(site.sync()) == {"processed": 2, "failed": 4}
    assert sorted(site.dead_letters()) == sorted([f"{noise}/2", "deep", "mixed", "typed"])
    assert site.found("long", "--as", f"{noise}@example.com") == [f"{noise}/1"]
    shelf.put(f"{noise}/2", "alpha mended")
    assert outcome(site.sync()) == {"processed": 1, "skipped": 2, "failed": 3}
    shelf.remove(f"{noise}/1")
    site.sync()
    assert site.found("alpha") == sorted([f"{noise}/2", "plain"])
