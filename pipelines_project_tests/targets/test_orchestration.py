"""Targets in Dagster and on the command line."""

import dagster as dg
import pytest

from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.store import targets
from pipelines_project_tests.net.server import Server


def down(_):
    raise OSError("down, with target-secret")


def test_a_target_that_is_down_fails_alone_and_catches_up_later(site, shelf, memory):
    shelf.put("a", "text")
    memory.before = down
    result = site.cli("sync", "--json")
    assert result.code == 0 and "Target copy failed" in result.err and "target-secret" not in result.err + result.out
    assert [each["status"] for each in (*result.json["runs"], *result.json["targets"])] == ["completed", "failed"]
    assert "the last catch-up failed: OSError: down" in site.cli("status").out
    assert site.cli("targets", "sync").code == 1
    memory.before, shelf.breaks_after = lambda _: None, 0
    assert site.cli("sync").code == 1 and memory.texts() == ["text"]  # a failed sync is followed too
    assert "copied afresh" in site.cli("targets", "sync", "copy", "--rebuild").out
    (standing,) = site.json("status")["targets"]
    assert (standing["state"], standing["error"]) == ("current", None)
    assert site.json("prune", "--older-than", 0)["removed"]["dagster_runs"] == 3
    assert "Did you mean `copy`" in site.cli("targets", "sync", "cop").err


def test_the_sensor_launches_when_behind_and_on_a_timer_and_backs_off(site, shelf, memory):
    site.configure(targets=None)
    defs = load_pipelines(site.path, targets={"copy": memory.settings})
    job, instance = defs.resolve_job_def("pipelines_target_copy"), dg.DagsterInstance.ephemeral()
    asset = defs.resolve_assets_def(["pipelines_targets", "copy"])
    assert dg.AssetKey(["docs", "chunks"]) in asset.dependency_keys
    assert "target-secret" not in repr(defs.resources) + str(defs.resources["pipelines_target_copy"].__doc__)

    def is_due(after=0):
        with targets.revising(site.store, "copy") as state:
            state.tried_at -= after
        with dg.build_sensor_context(instance, definitions=defs, resources=defs.resources) as context:
            return bool(defs.resolve_sensor_def("pipelines_targets").evaluate_tick(context).run_requests)

    def run():
        return job.execute_in_process(instance=instance, raise_on_error=False).success

    assert is_due() and run() and not is_due() and is_due(after=900) and run()
    shelf.put("a", "text")
    site.sync()
    memory.before = down
    assert is_due() and not run() and not is_due() and is_due(after=31)
    assert not run() and not is_due(after=31) and is_due(after=31)
    memory.before = lambda _: None
    assert run() and memory.texts() == ["text"] and not is_due()

    shelf.put("a", "from the lineage")
    memory.before = down
    everything = dg.Definitions.merge(defs, dg.Definitions(jobs=[dg.define_asset_job("all")])).resolve_job_def("all")
    result = everything.execute_in_process(instance=instance, raise_on_error=False)
    assert result.get_failed_step_keys() == {"pipelines_targets__copy"}
    assert site.status()["last_run"]["status"] == "completed" and site.found("lineage") == ["a"]


@pytest.mark.parametrize("kind", [{"type": "opensearch", "username": "u", "password": "${KEY}"}, {"apiKey": "${KEY}"}])
@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_check_tries_each_and_shows_no_secret(site, kind, monkeypatch):
    with Server() as server:
        server.default = (401, {}, b'{"error": "wrong: target-key"}')
        site.configure(targets={"copy": {"type": "qdrant", "url": server.url} | kind})
        assert "KEY is set neither" in site.cli("check").out and site.cli("status").code == 0
        monkeypatch.setenv("KEY", "target-key")
        result = site.cli("check")
    assert result.code == 1 and "401" in result.out and "target-key" not in result.out
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"type": "opensearch", "url": "https://u:hidden@example.com"}, "should hold no credentials"),
        ({"type": "opensearch", "url": "example.com"}, "should start with http"),
        ({"type": "opensearch", "url": "https://example.com", "index": "logs-*"}, "one plain name"),
        ({"type": "qdrant"}, "either `url` or `path`"),
        ({"type": "qdrant", "path": "q", "colection": "c"}, "Did you mean `collection`"),
    ],
)
def test_a_mistake_is_named(site, target, message):
    site.configure(targets={"copy": target})
    result = site.cli("status")
    assert result.code == 2 and message in result.err and "hidden" not in result.err
