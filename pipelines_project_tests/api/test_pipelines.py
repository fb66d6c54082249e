"""The admin routes, with runs in processes of their own."""

import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from pipelines_project.model.runs import RunHandle
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.run import Run
from pipelines_project_tests.waiting import eventually

DOCS = "/api/pipelines/docs"


def test_a_triggered_run_shares_the_store_with_the_worker_and_searches(api, alice):
    admin, site = api.admin, api.site
    upload = admin.settled(admin.post("/api/sources/import", files={"files": ("kept.txt", b"kept")}).json()["files"][0])
    site.write("handbook.txt", "The handbook")
    site.write("-broken.pdf", "%PDF-1.4 cut")

    def finished(run):
        assert alice.queue(content="meanwhile") and alice.get("/api/memory/search", q="meanwhile").status_code == 200
        return (found := admin.json(f"{DOCS}/runs/{run['run_id']}"))["status"] != "running" and found

    started = admin.post(f"{DOCS}/trigger", json={"full_refresh": True})
    assert (started.status_code, started.json()["options"]) == (202, {"full_refresh": True})
    run = eventually(lambda: finished(started.json()), 120)
    assert (run["status"], run["records_failed"]) == ("completed", 1)
    assert admin.json(f"{DOCS}/runs")["runs"][0] == admin.json("/api/pipelines")["pipelines"][0]["last_run"] == run
    assert admin.found("kept") == {upload["id"]}
    (synced,) = admin.found("handbook")
    assert (
        admin.document({"id": synced}).items() >= {"pipeline_key": "docs", "source_record_id": "handbook.txt"}.items()
    )
    sessions = admin.json(f"{DOCS}/sessions", source_record_id="handbook.txt")["sessions"]
    assert sessions == site.sessions("--record", "handbook.txt") and len(sessions) == 1
    assert admin.json(f"{DOCS}/dead_letters")["dead_letters"] == [site.dead_letters()["-broken.pdf"]]
    families = text_string_to_metric_families(admin.get("/metrics").text)
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["pipelines_dead_letters", "docs"] == samples["pipelines_http_requests_total", "trigger", "202"] == 1

    (site.docs / "-broken.pdf").unlink()
    retry = admin.post(f"{DOCS}/dead_letters/process", json={"source_record_ids": ["-broken.pdf"]})
    assert eventually(lambda: finished(retry.json()), 120)["options"] == {"retry": True, "records": ["-broken.pdf"]}
    assert admin.json(f"{DOCS}/dead_letters")["dead_letters"] == []
    eventually(lambda: {each["status"] for each in alice.json("/api/documents")["documents"]} == {"done"})
    assert "locked" not in (site.root / "serve.log").read_text()


def test_a_trigger_is_refused_while_a_run_is_alive(api):
    Run(Pipeline("docs", api.site.settings, api.site.store), RunHandle("docs", "rival"), None).begin()
    for route in ("trigger", "dead_letters/process"):
        answer = api.admin.post(f"{DOCS}/{route}")
        assert answer.status_code == 409 and "rival" in answer.json()["error"]
    api.site.sql("UPDATE pipelines SET lease_expires_at = 0")
    assert api.admin.json(f"{DOCS}/runs/rival")["status"] == "failed"


def test_pipelines_are_for_the_admins_of_their_scope(sqlite_api):
    api = sqlite_api
    for client in (api.client(agent="default"), api.client(agent="default", kind="delegate")):
        answers = [client.get(f"{DOCS}{route}") for route in ("", "/runs", "/sessions", "/dead_letters")]
        answers += [client.post(f"{DOCS}/{route}") for route in ("trigger", "dead_letters/process")]
        assert {each.status_code for each in (*answers, client.get("/api/pipelines"))} == {403}
    elsewhere = api.client(kind="admin")
    assert elsewhere.json("/api/pipelines") == {"pipelines": []} and elsewhere.get("/metrics").status_code == 403
    assert elsewhere.get(DOCS).status_code == api.admin.post("/api/pipelines/absent/trigger").status_code == 404


def test_the_server_never_imports_dagster_and_help_imports_no_server():
    program = (
        "import sys, pipelines_project.cli; assert not {'fastapi', 'sqlalchemy', 'mcp'} & sys.modules.keys();"
        "import pipelines_project.api.server; assert 'dagster' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
