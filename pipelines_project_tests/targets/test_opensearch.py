import json
from base64 import b64encode
from contextlib import closing

import numpy as np
import pytest

from pipelines_project.model.errors import UnavailableError
from pipelines_project.targets import Point
from pipelines_project.targets.opensearch import OpenSearchTarget
from pipelines_project_tests.net.server import Server, _Handler

real = pytest.mark.xdist_group("opensearch")


@real
def test_one_refused_item_keeps_the_cursor_and_quotes_no_text(site, shelf, opensearch):
    mapping = {"mappings": {"properties": {"title": {"type": "long"}}}}
    opensearch.http.put(f"/{opensearch.index}", json=mapping).raise_for_status()
    opensearch.catch_up()
    shelf.put("a", "taken", title="1")
    shelf.put("b", "refused", title="confidential")
    site.sync()
    with pytest.raises(UnavailableError, match=r"refused document \S+: mapper_parsing_exception$"):
        opensearch.catch_up()
    assert opensearch.texts() == ["taken"] and site.json("status")["targets"][0]["documents_behind"] == 2
    shelf.put("b", "mended", title="2")
    site.sync()
    assert "rebuilt" not in opensearch.catch_up() and opensearch.texts() == ["mended", "taken"]


@real
def test_another_index_gets_the_copy_and_the_first_loses_it(site, shelf, opensearch, embeddings):
    site.configure(embedding=embeddings.settings("m"))
    shelf.put("a", "text", metadata={"team": ["legal", 7]})
    site.sync()
    opensearch.catch_up()
    opensearch.add({"content": "foreign"})
    site.configure(targets={"copy": {"index": f"{opensearch.index}-2"}})
    assert opensearch.catch_up()["rebuilt"] == "its address changed" and opensearch.texts() == ["foreign"]
    opensearch.index += "-2"
    (point,) = opensearch.points({"term": {"document_labels": "team=legal"}})
    assert [len(each["window"]) for each in point["vector_64"]] == [64]
    assert "no k-NN" in site.json("check")["targets"][0]["found"]


def test_with_the_knn_plugin_each_window_is_a_nested_vector(site, monkeypatch):
    """Against a fake, since conda-forge's build lacks the plugin."""
    monkeypatch.setattr(_Handler, "do_PUT", _Handler.do_GET, raising=False)
    index = {"pipelines": {"mappings": {}, "settings": {"index": {"knn": "true"}}}}
    missing = (404, {}, b'{"error": {"type": "index_not_found_exception"}}')
    with Server() as server:
        server.default = (200, {}, b'{"items": [{"index": {"status": 201}}]}')
        server.routes["/pipelines"] = [missing, (200, {}, b"{}"), (200, {}, json.dumps(index).encode())]
        site.configure(targets={"copy": {"type": "opensearch", "url": server.url, "username": "u", "password": "pw"}})
        with closing(OpenSearchTarget(site.settings.target("copy"))) as target:
            target.prepare(2)
            target.write([Point("id", {"document_metadata": {}}, np.eye(2, dtype=np.float32))])
    _, made, _, mapped, _, bulk = server.requests
    assert json.loads(made.body) == {"settings": {"index.knn": True}}
    window = {"window": {"type": "knn_vector", "dimension": 2}}
    assert json.loads(mapped.body)["properties"]["vector_2"] == {"type": "nested", "properties": window}
    assert json.loads(bulk.body.splitlines()[1])["vector_2"] == [{"window": [1, 0]}, {"window": [0, 1]}]
    assert bulk.headers["Authorization"] == f"Basic {b64encode(b'u:pw').decode()}"
