import signal
import subprocess
import sys

from pipelines_project.targets import filter_for
from pipelines_project_tests import embeddings as fake

KILLED_AT_THE_SECOND_WRITE = """
import os, signal
from pipelines_project.config import load_settings
from pipelines_project.store import Store
from pipelines_project.targets import applying, catching_up, qdrant

applying.BATCH_BYTES, write, writes = 1, qdrant.QdrantTarget.write, iter([True, False])
qdrant.QdrantTarget.write = lambda *given: write(*given) if next(writes) else os.kill(os.getpid(), signal.SIGKILL)
catching_up.catch_up(Store.open(settings := load_settings()), settings, "copy")
"""


def test_it_is_searched_by_meaning_also_after_a_model_of_another_size(site, shelf, qdrant, embeddings, monkeypatch):
    def nearest(model):
        vector, where = fake._vector(model, "pears"), filter_for("copy", user="owner@example.com", config=site.path)
        with qdrant.client() as client:
            found = client.query_points("pipelines", [vector], using=f"vector_{len(vector)}", query_filter=where)
        return [each.payload["content"] for each in found.points]

    site.configure(embedding=embeddings.settings("first"))
    shelf.put("a", "apples")
    shelf.put("p", "pears")
    shelf.put("s", "secret pears", readers=("ann@example.com",))
    site.sync()
    qdrant.catch_up()
    assert nearest("first") == ["pears", "apples"]
    monkeypatch.setattr(fake, "DIMENSIONS", 48)
    site.configure(embedding=embeddings.settings("second"))
    site.json("reembed")
    assert qdrant.catch_up()["rebuilt"] == "the embedding model changed"
    assert nearest("second") == ["pears", "apples"]


def test_a_kill_mid_copy_loses_nothing_and_frees_the_lease(site, shelf, qdrant):
    qdrant.catch_up()
    for name in "abc":
        shelf.put(name, f"text {name}")
    site.sync()
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_SECOND_WRITE], cwd=site.root)
    assert killed.returncode == -signal.SIGKILL and len(qdrant.texts()) == 1
    assert qdrant.catch_up() == {"documents_written": 3, "acls_updated": 0, "documents_deleted": 0}
    assert qdrant.texts() == ["text a", "text b", "text c"]
