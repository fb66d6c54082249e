import gc
import os
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack, suppress
from importlib.util import find_spec

import psutil
import pytest
from sqlalchemy import make_url

from pipelines_project.orchestration.instance import project_instance
from pipelines_project_tests import needs
from pipelines_project_tests.operations.helpers import count, index_of
from pipelines_project_tests.operations.servers import REPOSITORY, free_port, own_redis
from pipelines_project_tests.waiting import eventually

PASSWORD = "broker-password"


@pytest.fixture(autouse=True)
def _quick_polling(monkeypatch):
    if not find_spec("dagster_celery"):
        needs.missing("needs the `celery` extra")
    monkeypatch.setattr("dagster_celery.core_execution_loop.TICK_SECONDS", 0.05)
    monkeypatch.setattr("pipelines_project.orchestration.celery_workers.ASK_EVERY_SECONDS", 1)


@pytest.fixture
def broker():
    with own_redis(PASSWORD) as url:
        yield url
        gc.collect()  # Celery's results unsubscribe when they are collected, and would wait for a Redis that is gone


@pytest.fixture
def start_worker():
    with ExitStack() as stack:

        def start(site):
            log = stack.enter_context(open(site.root / "workers.log", "a"))
            worker = site.spawn("celery-worker", stdout=log, stderr=subprocess.STDOUT, start_new_session=True)
            stack.enter_context(worker)
            stack.callback(kill, worker)
            return worker

        yield start


def kill(worker):
    with suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)


def is_embedding(worker, embeddings):
    processes = psutil.Process(worker.pid).children()
    return any(each.raddr[1:] == (embeddings.server_port,) for p in processes for each in p.net_connections())


def test_two_workers_build_the_index_that_one_process_does_though_one_is_killed(
    postgres_site, sqlite_site, embeddings, broker, start_worker, monkeypatch
):
    site, alone = postgres_site, sqlite_site
    for each in (site, alone):
        each.configure(embedding=embeddings.settings("one"))
        each.pipeline(verification={"type": "agent", "agent": "quality"})
        for number in range(12):
            each.write(f"{number}.txt", f"Words that only file {number} has. " * 150)
    alone.sync()
    database = make_url(site.settings.store.url.get_secret_value()).set(drivername="postgresql+psycopg2")
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", database.render_as_string(hide_password=False))
    shutil.copy(REPOSITORY / "deploy/dagster.yaml", site.root)
    site.configure(execution={"executor": "celery", "brokerUrl": broker, "shards": 2})
    workers, killed, turn = [start_worker(site), start_worker(site)], [], threading.Lock()
    eventually(lambda: (site.root / "workers.log").read_text().count(" ready.") == 2, 90)

    def kill_one(model, texts):
        with turn:
            if not killed:
                killed.append(next(worker for worker in workers if is_embedding(worker, embeddings)))
                kill(killed[0])

    embeddings.on_request = kill_one
    first = site.cli("sync", "--json")
    assert (first.code, "A Celery worker stopped" in first.err) == (1, True), first.err
    assert count(site, "sessions WHERE status = 'pending'") == 0
    (second,) = site.json("sync")["runs"]

    assert (first.json["runs"][0]["records_processed"], second["records_processed"]) == (12, 0)
    assert second["chunks_embedded"] == count(site, "vectors")
    assert index_of(site) == index_of(alone)
    with project_instance(site.settings) as instance:
        history = repr([(run, instance.all_logs(run.run_id)) for run in instance.get_runs()])
    assert all(f"pipelines-{worker.pid}@" in history for worker in workers)
    assert PASSWORD not in history + first.out + first.err + (site.root / "workers.log").read_text()


def test_without_workers_or_a_broker_a_sync_fails_with_the_cause(sqlite_site, broker, monkeypatch):
    monkeypatch.setattr("pipelines_project.orchestration.celery_workers.ANSWER_SECONDS", 0.1)
    for url, code, cause in (
        (broker, 1, "No Celery worker answers"),
        (f"redis://:{PASSWORD}@127.0.0.1:{free_port()}", 1, "brokerUrl can't be reached"),
        (f"amqp://guest:{PASSWORD}@127.0.0.1", 2, "should be redis://"),
    ):
        sqlite_site.configure(execution={"executor": "celery", "brokerUrl": url})
        result = sqlite_site.cli("sync")
        assert (result.code, cause in result.err, PASSWORD in result.err) == (code, True, False), result.err
    assert sqlite_site.settings.execution.shards == 8
