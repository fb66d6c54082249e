import time

import dagster as dg
import pytest

from pipelines_project.documents.ingester import Batch
from pipelines_project.documents.submitting import Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.orchestration.build import build_definitions
from pipelines_project.orchestration.instance import project_instance
from pipelines_project.orchestration.upkeep import PRUNE_JOB
from pipelines_project.store import pruning
from pipelines_project.sync.run import Run
from pipelines_project.upkeep.pruning import prune
from pipelines_project_tests.operations.helpers import count, dump, index_of


def prune_all(site):
    return prune(site.store, time.time())


def test_history_and_deleted_content_go_and_the_index_stays(site, shelf, embeddings):
    site.configure(embedding=embeddings.settings("one"))
    shelf.put("edited", "earlier wording", readers=("former@example.com",))
    shelf.put("removed", "vanished wording")
    shelf.put("touched", "steady wording")
    shelf.put("rejected", "SPAM")
    shelf.put("broken", "good wording")
    site.sync()
    shelf.put("edited", "later wording", readers=("owner@example.com",))
    shelf.put("touched", "steady wording")
    shelf.put("broken", "BOOM")
    shelf.remove("removed")
    site.sync()
    index, latest = index_of(site), site.sessions("--record", "touched")[:2]

    assert [kind for kind, removed in prune(site.store, time.time() - 3600).items() if removed] == ["acls"]  # a guard
    removed = prune_all(site)

    assert (removed["documents"], removed["runs"], removed["chunks"], removed["vectors"]) == (1, 1, 2, 2)
    assert not any(word in dump(site) for word in ("earlier", "vanished", "former@"))
    assert index_of(site) == index
    assert site.sessions("--record", "touched") == latest  # with the output of a session that is gone
    assert [each["metadata"]["status"] for each in site.sessions("--record", "broken")] == [
        *("failed", "succeeded", "succeeded")
    ]
    assert not any(prune_all(site).values())

    shelf.calls.clear()
    shelf.put("touched", "steady wording")
    assert (site.sync()["chunks_embedded"], shelf.calls) == (0, ["broken"])


@pytest.mark.parametrize("version", ["v1", None])
def test_a_document_deleted_by_hand_stays_deleted(site, shelf, version):
    shelf.put("a", "unwanted", version=version)
    site.sync()
    site.json("documents", "delete", site.documents()["a"]["id"], "--reason", "no")

    prune_all(site)
    site.sync(full_refresh=True)

    assert site.found("unwanted") == []


def test_a_record_that_left_lately_comes_back_for_free(site, shelf, embeddings):
    site.configure(embedding=embeddings.settings("one"))
    shelf.put("a", "alpha")
    shelf.put("b", "beta")
    site.sync()
    cutoff, item = time.time(), shelf.remove("a")
    site.sync()

    prune(site.store, cutoff)
    shelf.items["a"] = item

    assert (site.sync()["chunks_embedded"], sorted(shelf.calls)) == (0, ["a", "b"])


def test_pruning_before_every_commit_of_a_run_takes_nothing_that_it_needs(site, shelf, embeddings, monkeypatch):
    site.configure(embedding=embeddings.settings("one"))
    shelf.put("a", "first words")
    site.sync()
    shelf.put("a", "second words")
    site.sync()
    shelf.put("a", "first words", readers=("new@example.com",))
    shelf.put("b", "fresh words", readers=("newer@example.com",))
    for name, commit in (("commit", Run.commit), ("commit_beside", Run.commit_beside)):
        monkeypatch.setattr(
            Run, name, lambda *given, commit=commit, **more: (prune_all(site), commit(*given, **more))[1]
        )

    assert site.sync()["records_processed"] == 2

    assert site.found("first", "--mode", "vector", "--as", "new@example.com") == ["a"]
    assert site.found("fresh", "--mode", "vector", "--as", "newer@example.com") == ["b"]


def test_pruning_before_every_commit_of_the_worker_takes_nothing_that_it_needs(site, embeddings, monkeypatch):
    site.configure(embedding=embeddings.settings("one"))
    (receipt,) = submit(
        site.store, site.settings, [Submission(caller=ADMIN, source_type="file", upload=b"quokka", title="a.txt")]
    )
    commit = Batch.commit
    monkeypatch.setattr(Batch, "commit", lambda batch: (prune_all(site), commit(batch))[1])

    assert DocumentWorker(site.store, site.settings).drain()["done"] == 1

    assert prune_all(site)["jobs"] == 1
    assert site.json("documents", "show", receipt["id"])["raw_content"] == "quokka"
    assert site.search("quokka", "--mode", "vector")[0]["similarity"] == 1


@pytest.mark.parametrize("step", [pruning.outputs, pruning.texts, pruning.acls, pruning.vectors])
def test_what_comes_back_into_use_while_it_is_being_pruned_stays(site, shelf, embeddings, monkeypatch, step):
    site.configure(embedding=embeddings.settings("one"))
    for text, reader in (("first", "one@example.com"), ("second", "two@example.com")):
        shelf.put("a", text, readers=(reader,))
        site.sync()
    pruning.acls(site.store)  # the guard that required both
    pruning.sessions(site.store, time.time())
    pruning.deleted_chunks(site.store, time.time())
    if step is not pruning.outputs:
        pruning.outputs(site.store)
    in_batches = pruning._in_batches

    def sync_first(store, found, remove):
        assert found
        shelf.put("a", "first", readers=("one@example.com",))
        site.sync()
        return in_batches(store, found, remove)

    monkeypatch.setattr(pruning, "_in_batches", sync_first)

    assert step(site.store) == 0
    assert site.found("first", "--mode", "vector", "--as", "one@example.com") == ["a"]


def test_a_frequent_schedule_leaves_nothing_that_grows(sqlite_site):
    site = sqlite_site

    def sizes_after(runs):
        for number in range(runs):
            site.write("a.txt", f"version {runs} {number}")
            site.json("sync")
        site.json("prune", "--older-than", 0)
        with project_instance(site.settings) as instance:
            events = len(instance.fetch_materializations(dg.AssetKey(["docs", "documents"]), 100).records)
            history = (instance.get_runs_count(), events)
        tables = ("sessions", "pipeline_runs", "handles", "batches", "outputs", "texts", "memories", "documents")
        return *history, *(count(site, table) for table in tables)

    assert sizes_after(2) == (once := sizes_after(1))
    assert once[:2] == (1, 1)


def test_the_scheduled_job_prunes_and_leaves_other_jobs_alone(sqlite_site):
    site = sqlite_site
    site.configure(retention={"days": 0})
    site.write("a.txt", "words")
    definitions = build_definitions(site.settings)

    @dg.job
    def theirs():
        pass

    with project_instance(site.settings) as instance:
        for _ in range(2):
            site.json("sync")
            theirs.execute_in_process(instance=instance)
        schedule = definitions.resolve_schedule_def(f"{PRUNE_JOB}_schedule")
        assert definitions.resolve_job_def(schedule.job_name).execute_in_process(instance=instance).success
        assert sorted(run.job_name for run in instance.get_runs()) == ["docs_sync", PRUNE_JOB, "theirs", "theirs"]
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    assert count(site, "pipeline_runs") == 1
