"""A local model is used as its own files say, or refused."""

import json
import os
import re

import numpy as np
import pytest

from pipelines_project import Index, embedding
from pipelines_project.embedding import embedder_for, local, recognition
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.vectors import quantize
from pipelines_project_tests.embedding.tiny_models import Hub, described, states, write_files, write_model

PEAR = states("a ripe pear")
CLS = described(pooling_mode_cls_token=True)
PROMPTS = {"query": "query: ", "passage": "passage: "}


@pytest.fixture
def load(sqlite_site):
    def load(files=None, settings=None, **graph):
        write_model(sqlite_site.root / "model", files, **graph)
        sqlite_site.configure(embedding={"provider": "local", "model": "model", **(settings or {})})
        return embedder_for(sqlite_site.settings)

    return load


def is_near(windows, expected):
    return np.abs(np.ravel(windows) - quantize(expected).astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (CLS, PEAR[0]),
        (described("Normalize", pooling_mode_mean_tokens=True), PEAR.mean(axis=0)),
        (described(pooling_mode_max_tokens=True), PEAR.max(axis=0)),
        (described(pooling_mode_lasttoken=True), PEAR[-1]),
        (described(pooling_mode_weightedmean_tokens=True), np.arange(1, 6) @ PEAR),
        (
            described(pooling_mode_cls_token=True, pooling_mode_mean_sqrt_len_tokens=True),
            [*PEAR[0], *PEAR.sum(0) / 5**0.5],
        ),
        (described(pooling_mode="cls"), PEAR[0]),
        ({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}, PEAR[0]),
        ({}, PEAR.mean(axis=0)),
        ({"config.json": {"_name_or_path": "sentence-transformers/all-MiniLM-L6-v2"}}, PEAR.mean(axis=0)),
    ],
)
def test_pooling_follows_the_files(load, files, expected):
    embedder = load(files)
    assert is_near(embedder.embed(["a ripe pear"])[0], expected)
    assert is_near(embedder.embed_query("a ripe pear"), expected)


@pytest.mark.parametrize(
    ("settings", "query", "document"),
    [
        ({}, "query : pear", "passage : pear"),
        ({"queryPrefix": "", "documentPrefix": "ripe "}, "pear", "ripe pear"),
    ],
)
def test_prefixes_default_to_the_models_own(load, settings, query, document):
    embedder = load(described(prompts=PROMPTS, pooling_mode="mean"), settings)
    assert is_near(embedder.embed_query("pear"), states(query).mean(axis=0))
    assert is_near(embedder.embed(["pear"])[0], states(document).mean(axis=0))


def test_a_prompt_may_be_left_out_of_the_mean(load):
    embedder = load(described(prompts=PROMPTS, pooling_mode="mean", include_prompt=False))
    assert is_near(embedder.embed_query("pear"), states("query : pear")[3:].mean(axis=0))


def test_each_window_has_the_prefix_and_fits_the_model(load):
    short = {"sentence_bert_config.json": {"max_seq_length": 8, "do_lower_case": True}}
    (windows,) = load(described(prompts=PROMPTS, pooling_mode="cls") | short).embed(["Pear " * 4 + "PLUM " * 4])
    assert is_near(windows, quantize([states(f"passage : {word * 4}")[0] for word in ("pear ", "plum ")]).ravel())


@pytest.mark.parametrize(("config", "first"), [({"model_type": "qwen3"}, 0), ({"model_type": "xlm-roberta"}, 2)])
def test_a_graph_may_take_positions(load, config, first):
    embedder = load(CLS | {"config.json": config}, inputs=["attention_mask", "position_ids"])
    assert is_near(embedder.embed_query("ripe pear"), states("ripe pear", first)[0])


@pytest.mark.parametrize("files", [{}, described("Dense", pooling_mode="mean")])
def test_a_graph_may_give_the_finished_vector(load, files):
    embedder = load(files, finished="ReduceMax")
    assert is_near(embedder.embed_query("a ripe pear"), PEAR.max(axis=0)) and embedder.variant


def test_a_finished_vector_that_is_the_mean_keeps_stored_vectors(load):
    assert load(finished="ReduceMean").variant == ""


@pytest.mark.parametrize(
    ("files", "graph", "message"),
    [
        (described("Dense", pooling_mode="mean"), {}, "needs Dense"),
        (described(pooling_mode="attention"), {}, "needs attention"),
        ({"modules.json": CLS["modules.json"]}, {}, "no pooling"),
        ({"modules.json": "{broken"}, {}, "can't read"),
        ({"README.md": "---\r\nbase_model:\r\n- acme/cls\r\n---"}, {}, "comes from `acme/cls`.*embedding.pooling"),
        ({"config.json": {"_name_or_path": "acme/cls"}}, {}, "comes from `acme/cls`"),
        (CLS, {"inputs": ["past_key_values.0.key"]}, "takes `past_key_values"),
        ({}, {"output": "logits"}, "scores, not vectors"),
    ],
)
def test_what_cannot_be_followed_is_refused(load, files, graph, message):
    with pytest.raises(ConfigError, match=message):
        load(files, **graph)


def test_pooling_can_be_set_where_the_files_are_missing(load):
    embedder = load({"config.json": {"_name_or_path": "acme/cls"}}, {"pooling": "cls"})
    assert is_near(embedder.embed_query("a ripe pear"), PEAR[0])


def test_an_export_on_the_hub_brings_its_weights_and_follows_its_origin(sqlite_site, tmp_path):
    site, card = sqlite_site, {"README.md": "---\nbase_model: acme/cls\n---"}
    write_model(tmp_path / "hub/mirrored/cls", card, weights_beside="model.onnx_data")
    write_files(tmp_path / "hub/acme/cls", CLS)
    site.configure(embedding={"provider": "local", "model": "mirrored/cls"})
    with Hub(tmp_path / "hub") as hub:
        variables = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "cache")}
        for _ in range(2):
            hub.requests.clear()
            out, err = site.spawn("check", "--json", env=variables).communicate()
            assert "pooling cls" in json.loads(out)["embedding"]["found"], out + err
    assert hub.requests == []  # only the first use needs the network


@pytest.mark.parametrize("has_probe", [True, False])
def test_vectors_made_another_way_never_mix_and_the_operator_is_told(sqlite_site, load, monkeypatch, has_probe):
    site = sqlite_site
    load()
    site.write("a.txt", "ripe pear")
    site.sync()
    if has_probe:
        site.write("b.txt", "plum")
    else:
        site.sql("UPDATE embedding_models SET probe = NULL")
    write_files(site.root / "model", CLS)
    monkeypatch.setattr(recognition, "LEAST_COSINE", -1)  # however alike the two ways are
    monkeypatch.setattr(recognition, "_probed", {})
    monkeypatch.setattr(embedding, "_loaded", {})

    assert "pipelines reembed" in site.sync()["error"]
    assert "pipelines reembed" in site.cli("check").out
    searched = site.cli("search", "pear", "--json")
    assert (searched.json["method"], "pipelines reembed" in searched.err) == ("keyword", True)
    assert site.json("reembed")["chunks_embedded"] == 1 + has_probe
    assert site.search("ripe pear")[0]["similarity"] == 1


def test_the_default_model_keeps_its_stored_settings_and_its_vectors(sqlite_site):
    site = sqlite_site
    site.use_model()
    site.write("a.txt", "alpha")
    site.sync()
    site.sql("UPDATE embedding_models SET probe = NULL")
    assert json.loads(site.settings.embedding.public_json) == {
        "provider": "local",
        "model": "Xenova/all-MiniLM-L6-v2",
        "baseUrl": "https://api.openai.com/v1",
        "windowSize": 2000,
    }
    run = site.sync()
    assert (run["status"], run["chunks_embedded"], site.search("alpha")[0]["similarity"]) == ("completed", 0, 1)


def test_a_model_without_a_probe_is_known_by_a_chunk_without_markup(sqlite_site, monkeypatch):
    site = sqlite_site
    site.use_model()
    site.write("table.txt", "| `a` | **b** |")
    site.write("prose.txt", "Lunch is served at noon, upstairs.")
    with monkeypatch.context() as earlier:
        earlier.setattr(local, "_MARKUP", re.compile("(?!)"))  # as those models were used
        site.sync()
    site.sql("UPDATE embedding_models SET probe = NULL")
    site.configure(embedding={"windowSize": 1500})
    run = site.sync()
    assert (run["error"], run["chunks_embedded"]) == (None, 0)


def test_a_searcher_follows_a_new_store_whose_model_has_the_old_ones_id(sqlite_site, load):
    site = sqlite_site
    site.write("a.txt", "a ripe pear")
    load()
    site.sync()
    with Index.open(site.path) as index:
        assert index.search("a ripe pear", admin=True, mode="vector")[0].similarity > 0.999
        files = site.store.files
        site.close()
        for file in files:
            file.unlink(missing_ok=True)
        site.configure(embedding={"pooling": "max"})
        site.json("sync")
        assert index.search("a ripe pear", admin=True, mode="vector")[0].similarity > 0.999


def test_markup_is_not_embedded(load):
    embedder = load()
    (marked,), (plain,) = embedder.embed(["| **a** | [`ripe()`] |\n====\n<pear>"]), embedder.embed(["a ripe pear"])
    assert np.array_equal(marked, plain)
