"""What is skipped, and what is never paid for twice."""

import os
import shutil

import pytest

from pipelines_project_tests.sync.helpers import outcome, paragraphs


def test_only_changed_records_are_processed(site):
    site.write("a.txt", "alpha")
    site.write("b.txt", "beta")
    assert outcome(site.sync()) == {"processed": 2}
    assert outcome(site.sync()) == {"skipped": 2}
    assert len(site.sessions()) == 2
    site.write("a.txt", "gamma")
    os.utime(site.write("old.txt", "from last year"), (1e9, 1e9))
    assert outcome(site.sync()) == {"processed": 2, "skipped": 1}
    assert (site.found("gamma year"), site.found("alpha")) == (["a.txt", "old.txt"], [])


def test_a_null_watermark_is_never_skipped_but_calls_no_agent_again(site, shelf):
    shelf.put("a", "alpha", version=None)
    assert outcome(site.sync()) == outcome(site.sync()) == {"processed": 1}
    assert shelf.calls == shelf.verdicts == ["a"]


def test_a_touch_or_a_restore_reuses_outputs_and_rejections(site, shelf):
    for texts in (("alpha", "SPAM"), ("alpha", "SPAM"), ("other", "SPAM"), ("alpha", "SPAM")):
        shelf.put("a", texts[0])
        shelf.put("b", texts[1])
        assert outcome(site.sync()) == {"processed": 1, "failed": 1}
    assert sorted(shelf.calls) == sorted(shelf.verdicts) == ["a", "a", "b"]
    assert site.sessions("--record", "a")[0]["reused_from"] is not None


def test_identical_records_in_one_run_are_paid_for_once(site, shelf):
    for key in ("x/good", "y/good"):
        shelf.put(key, "alpha", name="good")
    for key in ("x/bad", "y/bad"):
        shelf.put(key, "BOOM", name="bad")
    assert outcome(site.sync()) == {"processed": 2, "failed": 2}
    assert (sorted(shelf.calls), shelf.verdicts) == (["bad", "good"], ["good"])


def test_a_full_refresh_skips_nothing_and_asks_afresh(site, shelf):
    shelf.put("a", "alpha")
    site.sync()
    assert outcome(site.sync(full_refresh=True)) == {"processed": 1}
    site.pipeline(syncMode="full_refresh")
    assert outcome(site.sync()) == {"processed": 1}
    assert shelf.calls == shelf.verdicts == ["a"] * 3


def test_a_full_refresh_reuses_what_an_interrupted_one_finished(site, shelf):
    shelf.put("a", "alpha")
    shelf.put("b", "beta")
    site.sync()
    shelf.calls.clear()
    shelf.on_call = lambda task: setattr(shelf, "is_provider_down", task.name == "b")
    assert site.sync(full_refresh=True)["status"] == "failed"
    shelf.on_call, shelf.is_provider_down = lambda task: None, False
    assert outcome(site.sync(full_refresh=True)) == {"processed": 2}
    assert shelf.calls == ["a", "b"]


def test_a_touch_rename_or_copy_embeds_nothing(site):
    site.use_model()
    path = site.write("a.txt", paragraphs(20))
    assert site.sync()["chunks_embedded"] > 1
    path.touch()
    shutil.copy(path, site.docs / "copy.txt")
    assert site.sync()["chunks_embedded"] == 0
    (site.docs / "copy.txt").unlink()
    path.rename(site.docs / "b.txt")
    run = site.sync()
    assert (outcome(run), run["chunks_embedded"]) == ({"processed": 1, "deleted": 2}, 0)
    assert site.found("filler", "--mode", "vector") == ["b.txt"]


def test_new_settings_mark_records_outdated_and_redo_nothing_unasked(site, shelf):
    shelf.put("old", paragraphs(10))
    site.sync()
    site.chunking(chunkSize=400, chunkOverlap=0)
    shelf.put("new", paragraphs(10, "other"))
    assert outcome(site.sync()) == {"processed": 1, "skipped": 1}
    assert (site.status()["outdated"], site.documents()["old"]["chunk_count"]) == (1, 1)
    assert outcome(site.sync(outdated=True)) == {"processed": 1, "skipped": 1}
    assert (site.status()["outdated"], site.documents()["old"]["chunk_count"] > 4) == (0, True)
    assert shelf.calls == ["old", "new"]
    site.pipeline(transform={"agent": "extract"})
    assert site.status()["outdated"] == 2


def test_metadata_and_names_change_without_a_session(site, shelf):
    shelf.put("a", "alpha", metadata={"team": "red"})
    site.sync()
    shelf.change("a", metadata={"team": "blue"}, name="renamed")
    assert outcome(site.sync()) == {"skipped": 1}
    assert site.found("alpha", "--where", "team=red") == []
    assert [result["title"] for result in site.search("alpha", "--where", "team=blue")] == ["renamed"]
    assert (len(site.sessions()), site.status()["outdated"]) == (2, 1)
    assert outcome(site.sync(outdated=True)) == {"processed": 1}
    assert site.status()["outdated"] == 0


def test_a_dry_run_counts_and_changes_nothing(site, shelf):
    for key in ("same", "edited", "shared", "gone"):
        shelf.put(key, f"alpha {key}")
    site.sync()
    before = (site.documents(), site.sessions(), list(shelf.calls))
    shelf.put("edited", "beta")
    shelf.put("new", "beta")
    shelf.change("shared", readers=("guest@example.com",))
    shelf.remove("gone")
    dry = site.sync(dry_run=True)
    assert (site.documents(), site.sessions(), shelf.calls) == before
    real = site.sync()
    assert outcome(dry) == outcome(real) == {"processed": 2, "skipped": 2, "deleted": 1}
    assert dry["acls_updated"] == real["acls_updated"] == 1


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_corrected_content_type_is_read_afresh(site, shelf, version):
    shelf.put("a", "<p>alpha</p>", content_type="text/plain", version="v1")
    site.sync()
    shelf.change("a", content_type="text/html", version=version)
    site.sync()
    assert (site.search("alpha")[0]["content"].strip(), outcome(site.sync())) == ("alpha", {"skipped": 1})


@pytest.mark.parametrize("word", ["fine", "SPAM"])
def test_a_file_that_keeps_growing_is_not_stored_again_for_each_version(site, shelf, word):
    text = paragraphs(300)
    for number in range(8):
        shelf.put("log", text := f"{text}\nLine {number} is {word}.")
        shelf.put("copy/log", text, name="log")
        site.sync()
    stored = sum(
        site.sql(f"SELECT coalesce(sum(length(content)), 0) FROM {table}")[0][0] for table in ("texts", "memories")
    )
    assert stored < 3.2 * len(text)
    assert (len(shelf.calls), site.sessions("--record", "log")[1]["output"]["text"]) == (8, text)
