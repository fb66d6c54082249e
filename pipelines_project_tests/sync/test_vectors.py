"""Text is searchable before it is embedded, and no provider or model stands in the way of a revocation."""

import threading

import pytest

from pipelines_project.model.access import ADMIN
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.search import Searcher
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.waiting import eventually

STAFF = ("--as", "staff@example.com", "--mode", "keyword")


@pytest.fixture
def embedded(site, embeddings):
    site.configure(embedding=embeddings.settings("one"), access={"domains": ["example.com"]})
    for word in ("apple", "pear", "plum"):
        site.write(f"{word}.txt", f"ripe {word}")
    site.sync()
    return site


@pytest.mark.parametrize("fault", ["down", "renamed", "swapped", "unset", "agent"])
def test_no_fault_of_a_model_or_an_agent_delays_a_revocation_and_the_run_is_recorded(embedded, embeddings, fault):
    site = embedded
    match fault:
        case "down":
            embeddings.on_request = lambda model, texts: 401
        case "renamed":
            site.configure(embedding={"model": "two"})
        case "swapped":
            embeddings.weights = "retrained"
        case "unset":
            site.configure(embedding={"apiKey": "${NOT_SET_ANYWHERE}"})
        case "agent":
            site.configure(agents={"lost": {"type": "python", "function": "nowhere:work"}})
            site.pipeline(transform={"agent": "lost"})
    (site.docs / "apple.txt").chmod(0o600)
    (site.docs / "pear.txt").unlink()
    site.write("quince.txt", "ripe quince")

    (run,) = site.chain()

    assert site.found("ripe", *STAFF) == ["plum.txt"] + ["quince.txt"] * (fault != "agent")
    assert (run["status"], site.status()["last_run"]["status"], site.dead_letters()) == ("failed", "failed", {})
    assert site.status()["chunks_unembedded"] == (fault != "agent")


def test_a_provider_that_is_down_fails_its_step_alone(embedded, embeddings):
    embeddings.on_request = lambda model, texts: 401
    embedded.write("quince.txt", "quince")
    result = load_pipelines(embedded.path).resolve_job_def("docs_sync").execute_in_process(raise_on_error=False)
    assert [event.step_key for event in result.get_step_failure_events()] == ["docs__chunks.embed_chunks"]
    assert len(result.get_asset_materialization_events()) == 4


def test_a_chunk_is_ranked_by_its_words_until_a_running_searcher_sees_its_vector(embedded, embeddings):
    site, searcher = embedded, Searcher(embedded.store, embedded.settings)
    searcher.search("ripe", ADMIN)
    embeddings.on_request = lambda model, texts: 401 if "ripe quince" in texts else None
    site.write("quince.txt", "ripe quince")
    site.write("z.txt", "later")
    site.sync()

    def best(query):
        return next((hit["title"], hit["similarity"]) for hit in searcher.search(query, ADMIN))

    assert (best("quince ripe"), best("ripe plum")) == (("quince.txt", None), ("plum.txt", 1))
    embeddings.on_request = lambda model, texts: None
    assert site.sync()["chunks_embedded"] == 2
    assert best("quince ripe") == ("quince.txt", 1)


def test_a_sync_takes_over_from_one_that_waits_for_its_vectors(embedded, embeddings):
    site, released = embedded, threading.Event()
    asked = []
    embeddings.on_request = lambda model, texts: "quince" in texts and (asked.append(1) or released.wait(90)) and None
    site.write("quince.txt", "quince")
    with site.spawn("sync") as waiting:
        try:
            eventually(lambda: asked, 90)
            assert site.found("quince", *STAFF) == ["quince.txt"]
            embeddings.on_request = lambda model, texts: None
            (site.docs / "quince.txt").chmod(0o600)
            assert (site.sync()["status"], site.found("quince", *STAFF)) == ("completed", [])
        finally:
            released.set()
        assert waiting.wait(90) == 0


@pytest.mark.parametrize("moves", [True, False])
def test_another_model_of_the_same_name_never_mixes_and_reembed_mends_it(embedded, embeddings, moves, monkeypatch):
    site = embedded
    monkeypatch.setattr("pipelines_project.embedding.recognition.TRUSTED_SECONDS", 0)
    with Embeddings() as elsewhere:
        other = elsewhere if moves else embeddings
        other.weights = "retrained"
        site.configure(embedding=other.settings("one"))
        site.write("quince.txt", "ripe quince")
        assert "pipelines reembed" in site.sync()["error"]
        assert site.search("ripe plum")[0]["similarity"] == (1 if moves else None)
        assert site.json("reembed")["chunks_embedded"] == 4
        assert [site.search(f"ripe {word}")[0]["similarity"] for word in ("plum", "quince")] == [1, 1]


def test_the_same_model_at_another_address_needs_no_reembed(embedded):
    with Embeddings() as elsewhere:
        embedded.configure(embedding=elsewhere.settings("one"))
        embedded.write("quince.txt", "quince")
        assert (embedded.sync()["status"], elsewhere.texts("one")) == ("completed", ["quince"])


def test_a_first_model_needs_no_reembed(site, embeddings):
    site.write("a.txt", "alpha")
    site.sync()
    site.configure(embedding=embeddings.settings("one"))
    assert (site.status()["chunks_unembedded"], site.sync()["chunks_embedded"]) == (1, 1)
