"""The lifecycle, retries, crashes, and the worker's three homes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import dagster as dg
import httpx
import pytest

from pipelines_project.documents import ingester, worker
from pipelines_project.documents.library import Library
from pipelines_project.documents.submitting import Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.model.errors import UnavailableError
from pipelines_project.orchestration.build import build_definitions
from pipelines_project.orchestration.submissions import JOB
from pipelines_project.store import Store, jobs
from pipelines_project_tests.api.harness import serving
from pipelines_project_tests.waiting import eventually


def queue(site, *texts, **fields):
    given = [Submission(caller=ADMIN, source_type="text", text=text) for text in texts]
    return submit(site.store, site.settings, given or [Submission(caller=ADMIN, source_type="url", **fields)])


def state(site, receipt):
    library = Library(site.store, site.settings, ADMIN)
    job = library.job(receipt["jobId"])
    return library.get(receipt["id"])["status"], job["status"], job["attempts"]


def drain(site):
    return DocumentWorker(site.store, site.settings).drain()


def allow(site, web):
    site.configure(api={"allowHosts": [web.url.removeprefix("http://")]})


def record_statuses(site):
    """Have the database note every status that a document takes."""
    site.sql("CREATE TABLE seen (key text, status text)")
    note = "INSERT INTO seen VALUES (new.key, new.status);"
    if site.store.is_postgres:
        site.sql(f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {note} RETURN new; END'")
    action = "EXECUTE FUNCTION note()" if site.store.is_postgres else f"BEGIN {note} END"
    site.sql(f"CREATE TRIGGER note AFTER UPDATE OF status ON documents FOR EACH ROW {action}")
    return lambda receipt: [row[0] for row in site.sql(f"SELECT status FROM seen WHERE key = '{receipt['id']}'")]


def test_the_lifecycle_and_a_deletion_while_the_worker_embeds(site, provider, web):
    site.configure(embedding=provider.settings("one"))
    allow(site, web)
    statuses, download = record_statuses(site), threading.Event()
    web.routes["/slow"] = lambda _: download.wait(60) and (200, {}, b"HOLD this page")
    with serving(site) as api:
        client = api.admin
        page = client.queue("url", url=f"{web.url}/slow")
        client.settled(page, ["extracting"])
        assert client.submit("url", url=f"{web.url}/slow").json()["status"] == "extracting"
        assert client.job(page)["status"] == "leased"
        download.set()
        eventually(lambda: provider.holding("HOLD this page"))
        # Neither a write lock nor the slow document holds up a short text, or a search.
        quick = client.add(content="meanwhile")
        assert client.found("meanwhile", mode="hybrid") == {quick["id"]}

        doomed = client.queue(content="HOLD doomed")
        eventually(lambda: provider.holding("HOLD doomed"))
        waiting = client.queue(content="still waiting")
        assert client.document(doomed)["status"] == "embedding" and client.job(waiting)["status"] == "pending"
        for receipt in (doomed, waiting):
            assert client.delete(receipt).json() == {"deleted": True, "memoriesRemoved": 0}
            assert client.job(receipt)["status"] == "completed"
        provider.gate.set()
        client.settled(page)
        client.add(content="afterwards")
        assert statuses(page) == ["extracting", "chunking", "embedding", "indexing", "done"]
        assert (statuses(doomed), statuses(waiting)) == (["chunking", "embedding", "deleted"], ["deleted"])
        assert client.chunks(doomed) == [] and client.found("doomed waiting") == set()


def test_a_server_killed_under_load_loses_nothing_and_new_settings_affect_only_new_documents(site):
    long_text, accepted = "".join(f"{number:04}x" for number in range(200)), []
    with serving(site) as api, ThreadPoolExecutor(8) as threads:
        old, numbers = api.admin.add(content=long_text), count()

        def load():
            with suppress(httpx.TransportError):
                while True:
                    accepted.append(api.admin.queue(content=f"note {next(numbers)}")["id"])

        loads = [threads.submit(load) for _ in range(8)]
        eventually(lambda: len(accepted) > 150)
        api.process.kill()
        assert [each.result() for each in loads] == [None] * 8
        token = api.admin.token

    site.chunking(chunkSize=1, chunkOverlap=-5, workerIntervalMs=0)  # clamped to 200, 0 and 1,000
    with serving(site) as api:
        assert api.admin.token == token
        done = "SELECT key FROM documents WHERE status = 'done'"
        eventually(lambda: {key for (key,) in site.sql(done)} >= set(accepted))
        assert len(api.admin.chunks(old)) == 1
        api.admin.delete(old)
        assert [len(chunk["content"]) for chunk in api.admin.chunks(api.admin.add(content=long_text))] == [200] * 5
        (from_elsewhere,) = queue(site, "found by polling")
        assert api.admin.settled(from_elsewhere)["status"] == "done"
    assert api.process.returncode == 0


def test_a_document_that_kills_workers_dies_alone_after_three_attempts(sqlite_site, provider):
    site = sqlite_site
    site.configure(embedding=provider.settings("one"))
    innocent, poison = queue(site, "innocent", "HOLD poison")
    for attempt in (1, 2, 3):
        with site.spawn("worker") as process:
            try:
                eventually(lambda attempt=attempt: provider.holding("poison") == attempt)
            finally:
                process.kill()
    assert state(site, poison) == ("embedding", "leased", 3)
    site.json("worker", "--once")
    assert (state(site, poison), state(site, innocent)) == (("failed", "dead", 3), ("done", "completed", 2))


def test_a_lease_holds_until_it_lapses(site):
    (receipt,) = queue(site, "text")
    with site.store.write() as tx:
        claimed = jobs.claim(tx, True, 1, "lease", '["another machine", 1, 0]', 60)
    assert drain(site)["done"] == 0
    site.sql("UPDATE memory_jobs SET available_at = 0")
    assert drain(site)["done"] == 1
    ingester.Batch(site.store, "lease", claimed).retry("the old holder wakes up")
    assert state(site, receipt) == ("done", "completed", 2)


def test_a_worker_renews_its_lease_and_hands_the_job_back_when_stopped(site, provider, monkeypatch):
    monkeypatch.setattr(worker, "LEASE_SECONDS", 1)
    site.configure(embedding=provider.settings("one"))
    (receipt,) = queue(site, "HOLD text")
    with DocumentWorker(site.store, site.settings).running():
        eventually(lambda: provider.holding("HOLD"))
        expiry = site.sql("SELECT available_at FROM memory_jobs")
        eventually(lambda: site.sql("SELECT available_at FROM memory_jobs") > expiry)
    assert state(site, receipt) == ("queued", "pending", 0)


def test_transient_failures_back_off_and_are_capped(site, web, monkeypatch):
    monkeypatch.setattr(ingester, "FIRST_RETRY_SECONDS", 600)
    allow(site, web)
    web.routes |= {"/flaky": [(503, {}, b""), (200, {}, b"at last")], "/down": (503, {}, b"")}
    flaky, down = (queue(site, url=f"{web.url}/{name}")[0] for name in ("flaky", "down"))
    for _ in range(2):
        drain(site)
        assert state(site, flaky) == state(site, down) == ("queued", "pending", 1)
    for _ in range(2):
        site.sql("UPDATE memory_jobs SET available_at = 0")
        drain(site)
    assert (state(site, flaky), state(site, down)) == (("done", "completed", 2), ("failed", "dead", 3))
    assert "503" in site.json("documents", "show", down["id"])["error"]


def test_a_provider_outage_costs_no_attempt_and_a_refused_text_fails_alone(site, provider):
    site.configure(embedding=provider.settings("one"))
    fine, refused = queue(site, "fine", "REFUSE this")
    provider.outage = 401
    with pytest.raises(UnavailableError, match="apiKey"):
        drain(site)
    assert state(site, fine) == ("queued", "pending", 0)
    provider.outage = None
    site.sql("UPDATE memory_jobs SET available_at = 0")
    assert drain(site) == {"done": 1, "failed": 1}
    assert (state(site, fine), state(site, refused)) == (("done", "completed", 1), ("failed", "dead", 1))


def test_several_workers_share_the_queue(site, monkeypatch):
    monkeypatch.setattr(worker, "QUICK_BATCH", 4)
    queue(site, *(f"note {number}" for number in range(60)))
    with ThreadPoolExecutor() as threads:
        outcomes = list(threads.map(lambda _: drain_apart(site), range(3)))
    assert sum(each["done"] for each in outcomes) == 60
    assert site.sql("SELECT DISTINCT status, attempts FROM memory_jobs") == [("completed", 1)]


def drain_apart(site):
    """With connections of its own, as another process would have."""
    with closing(Store.open(site.settings)) as store:
        return DocumentWorker(store, site.settings).drain()


def test_dagster_senses_submissions_and_materializes_them(site):
    definitions = build_definitions(site.settings)
    sensor = definitions.resolve_sensor_def("pipelines_submissions")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
    with dg.DagsterInstance.ephemeral() as instance:

        def requests():
            with dg.build_sensor_context(instance, definitions=definitions, resources=definitions.resources) as context:
                return len(sensor.evaluate_tick(context).run_requests)

        assert requests() == 0
        receipt, _ = queue(site, "text", " ")
        assert requests() == 1
        result = definitions.resolve_job_def(JOB).execute_in_process(instance=instance)
        (made,) = result.asset_materializations_for_node("pipelines_submitted_documents")
        assert (made.metadata["documents_done"].value, made.metadata["documents_failed"].value) == (1, 1)
        assert (state(site, receipt), requests()) == (("done", "completed", 1), 0)
        queue(site, "more")
        instance.create_run_for_job(definitions.resolve_job_def(JOB))
        assert requests() == 0
