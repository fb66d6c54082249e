import pytest

from pipelines_project.documents.submitting import Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.search import Searcher
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.operations.helpers import count, dump


@pytest.fixture
def indexed(site, embeddings):
    site.configure(embedding=embeddings.settings("old"))
    for word in ("apple", "pear", "plum"):
        site.write(f"{word}.txt", word)
    site.sync()
    return site


def is_exact(results):
    """A query and a chunk of the same text have the same vector only under the same model."""
    return (results[0]["content"], results[0]["similarity"]) == ("pear", 1.0)


def test_a_model_of_the_same_size_fails_the_embedding_step_until_reembed(indexed, embeddings):
    site, running = indexed, Searcher(indexed.store, indexed.settings)
    assert is_exact(running.search("pear", ADMIN))
    site.configure(embedding=embeddings.settings("new"))

    refused = site.cli("sync")
    assert (refused.code, "pipelines reembed" in refused.err, embeddings.texts("new")) == (2, True, [])
    assert site.json("status")["needs_reembed"]
    assert site.json("reembed")["chunks_embedded"] == 3

    embeddings.on_request = lambda model, texts: 401 if model == "old" else None
    assert is_exact(site.search("pear")) and is_exact(running.search("pear", ADMIN))
    assert site.sync()["records_skipped"] == 3
    assert site.json("reembed")["chunks_embedded"] == 0


def test_it_resumes_and_search_is_served_meanwhile(indexed, embeddings, monkeypatch):
    site = indexed
    monkeypatch.setattr("pipelines_project.documents.vectorizer.CHUNKS_PER_SAVE", 1)
    site.configure(embedding=embeddings.settings("new"))
    embeddings.on_request = lambda model, texts: 401 if model == "new" and embeddings.texts("new") else None

    assert site.cli("reembed").code == 1
    assert is_exact(site.search("pear"))

    embeddings.on_request = lambda model, texts: None
    assert site.json("reembed")["chunks_embedded"] == 2
    assert sorted(embeddings.texts("new")) == ["apple", "pear", "plum"]


def test_a_running_worker_follows_the_switch(indexed, embeddings):
    site, worker = indexed, DocumentWorker(indexed.store, indexed.settings)
    site.configure(embedding=embeddings.settings("new"))
    site.json("reembed")

    submit(site.store, site.settings, [Submission(caller=ADMIN, source_type="text", text="quince")])

    assert worker.drain()["done"] == 1
    assert embeddings.texts("new")[-1] == "quince"


def test_a_search_that_the_switch_overtakes_starts_again(indexed, embeddings):
    site, running = indexed, Searcher(indexed.store, indexed.settings)
    site.configure(embedding=embeddings.settings("new"))
    embeddings.on_request = lambda model, texts: site.cli("reembed").code if model == "old" else None

    assert is_exact(running.search("pear", ADMIN, mode="vector"))
    assert embeddings.answered[-1] == ("new", ["pear"])


def test_chunks_that_arrive_under_the_old_model_are_caught_up(indexed, embeddings):
    site = indexed

    def sync_under_the_old_model(model, texts):
        embeddings.on_request = lambda model, texts: None
        site.configure(embedding=embeddings.settings("old"))
        site.write("late.txt", "quince")
        site.sync()
        site.configure(embedding=embeddings.settings("new"))

    site.configure(embedding=embeddings.settings("new"))
    embeddings.on_request = sync_under_the_old_model

    assert site.json("reembed")["chunks_embedded"] == 4
    assert site.search("quince", "--mode", "vector")[0]["similarity"] == 1.0


def test_to_none_and_back_and_to_the_real_model(indexed, embeddings):
    site = indexed
    site.configure(embedding={"provider": "none"})
    site.json("reembed")
    site.write("late.txt", "quince")
    assert site.sync()["chunks_embedded"] == 0
    running = Searcher(site.store, site.settings)

    site.configure(embedding=embeddings.settings("old"))
    assert site.search("pear")[0]["similarity"] is None
    assert site.json("reembed")["chunks_embedded"] == 1
    assert is_exact(running.search("pear", ADMIN, mode="vector"))

    site.configure(embedding={"provider": "local", "model": None, "baseUrl": None})
    assert site.json("reembed")["chunks_embedded"] == 4
    assert site.json("prune", "--older-than", 0)["removed"]["vectors"] == 4
    assert is_exact(running.search("pear", ADMIN)) and count(site, "vectors") == 4


def test_a_refused_chunk_stops_the_switch_and_names_its_document(indexed, embeddings):
    site = indexed
    site.configure(embedding=embeddings.settings("new"))
    embeddings.on_request = lambda model, texts: 400 if "plum" in texts else None

    result = site.cli("reembed")

    assert (result.code, site.documents()["plum.txt"]["id"] in result.err) == (1, True)
    assert site.json("status")["embedding_model"] == "openai:old"


def test_a_key_is_never_stored_or_sent_to_another_server(sqlite_site, embeddings):
    site = sqlite_site
    site.configure(embedding=embeddings.settings("old", apiKey="first-secret"))
    site.write("a.txt", "pear")
    site.sync()
    assert "first-secret" not in dump(site)

    site.configure(embedding={"model": "new"})
    assert is_exact(site.search("pear"))
    with Embeddings() as elsewhere:
        site.configure(embedding=elsewhere.settings("new", apiKey="second-secret"))
        assert site.search("pear")[0]["similarity"] is None  # by keywords, until the switch
        site.json("reembed")
        assert is_exact(site.search("pear"))
    assert {request.headers["Authorization"] for request in embeddings.requests} == {"Bearer first-secret"}


def test_a_running_worker_follows_a_switch_to_no_model(indexed, embeddings):
    site, worker = indexed, DocumentWorker(indexed.store, indexed.settings)
    site.configure(embedding={"provider": "none"})
    site.json("reembed")
    submit(site.store, site.settings, [Submission(caller=ADMIN, source_type="text", text="quince")])
    assert (worker.drain()["done"], site.json("status")["embedding_model"]) == (1, "none")
