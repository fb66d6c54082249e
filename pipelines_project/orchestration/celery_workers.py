"""dagster-celery on Redis, with what it lacks: it would wait for ever for a worker that was killed."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import dagster as dg
from celery import Celery
from celery.exceptions import WorkerLostError
from dagster._core.execution.api import execute_run
from dagster._core.execution.retries import RetryMode
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from kombu.exceptions import OperationalError

from pipelines_project.config import Settings
from pipelines_project.model.errors import ConfigError, PipelinesError, UnavailableError, describe, keep_secret
from pipelines_project.model.runs import RunHandle, RunStatus
from pipelines_project.orchestration.names import dagster_run_id
from pipelines_project.runtime.processes import this_process
from pipelines_project.store import Store, Transaction, pipelines
from pipelines_project.sync import lease
from pipelines_project.sync.settlement import end_run

ASK_EVERY_SECONDS = 5.0
ANSWER_SECONDS = 2.0
MISSES_ALLOWED = 3

_CELERY_SETTINGS = {
    "worker_disable_prefetch": True,  # a step that a worker had set aside would be lost with it
    "worker_max_tasks_per_child": 1,  # so that each step reads agent.yaml and your own code afresh
    "result_expires": 3600,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
}


class WatchfulExecutor(CeleryExecutor):
    def __init__(self, settings: Settings) -> None:
        settings.require("execution")
        url = settings.execution.broker_url.get_secret_value()
        if not url.startswith(("redis://", "rediss://")):
            raise ConfigError("execution.brokerUrl: should be redis://:PASSWORD@HOST:PORT/NUMBER, or rediss://")
        keep_secret(urlsplit(url).password or "")
        super().__init__(RetryMode.DISABLED, url, url, config_source=_CELERY_SETTINGS)  # type: ignore[no-untyped-call]
        self._settings = settings

    def new_app(self) -> Celery:
        return make_app(self.app_args())  # type: ignore[no-untyped-call]

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with closing(Store.open(self._settings)) as store, self.new_app() as app:
            watch = _Watch(store, app, plan_context.run_id)
            try:
                with app.connection_for_write() as broker:
                    broker.ensure_connection(max_retries=1)
                yield from core_celery_execution_loop(plan_context, execution_plan, watch.submit)  # type: ignore[no-untyped-call]
            except Exception as error:
                is_down = isinstance(error, OperationalError)
                cause = f"execution.brokerUrl can't be reached: {describe(error)}" if is_down else watch.loss
                if cause is None:
                    raise
                raise UnavailableError(cause) from None
            finally:
                watch.end("failed", watch.loss or "The run stopped before it finished")


class _Watch:
    """The run's own process: it keeps the lease while steps wait in the queue, and notices steps that no one has."""

    def __init__(self, store: Store, app: Celery, run_id: str) -> None:
        self._store, self._app, self._run_id = store, app, run_id
        self._steps: list[_Step] = []
        self._asked_at = time.monotonic()
        self.loss: str | None = None

    def submit(self, *arguments: Any) -> "_Step":
        self._hold_lease()
        self._steps.append(_Step(self, _submit_task(*arguments)))  # type: ignore[no-untyped-call]
        return self._steps[-1]

    def look(self) -> None:
        if time.monotonic() - self._asked_at < ASK_EVERY_SECONDS:
            return
        self._hold_lease()
        self._steps = [step for step in self._steps if not step.result.ready()]
        ids = [step.result.id for step in self._steps]
        answers = self._app.control.inspect(timeout=ANSWER_SECONDS).query_task(*ids) or {}
        held = {task_id for tasks in answers.values() for task_id in tasks}
        may_be_queued = bool(answers) and self._has_queue()
        for step in self._steps:
            step.misses = 0 if step.result.id in held or may_be_queued else step.misses + 1
            if step.misses >= MISSES_ALLOWED:
                self.lose(_LOST if answers else _NO_WORKERS)
        self._asked_at = time.monotonic()

    def _has_queue(self) -> bool:
        with self._app.connection_for_write() as broker:
            return bool(broker.default_channel.queue_declare(self._app.conf.task_default_queue).message_count)

    def _hold_lease(self) -> None:
        with suppress(UnavailableError), self._store.write() as tx:  # if the store is down, the steps say so
            for run in self._live_runs(tx):
                pipelines.renew_lease(tx, run, this_process(), lease.LEASE_SECONDS)

    def _live_runs(self, tx: Transaction) -> list[RunHandle]:
        leases = (RunHandle(each.key, each.lease_run_id or "") for each in pipelines.every(tx))
        return [each for each in leases if dagster_run_id(each.run_id) == self._run_id]

    def lose(self, cause: str) -> None:
        self.loss = self.loss or cause

    def end(self, status: RunStatus, error: str | None) -> None:
        """A step that is still at work stops at its next commit."""
        with suppress(UnavailableError), self._store.write() as tx:
            for run in self._live_runs(tx):
                end_run(tx, run.run_id, status, error)


_LOST = "A Celery worker stopped in the middle of a step; the next run carries on"
_NO_WORKERS = "No Celery worker answers. Start one with `pipelines celery-worker`; the next run carries on"


class _Step:
    """Stands in for a step's `AsyncResult`, which dagster-celery polls every second."""

    def __init__(self, watch: _Watch, result: Any) -> None:
        self._watch = watch
        self.result = result
        self.misses = 0

    def ready(self) -> bool:
        self._watch.look()
        return bool(self.result.ready()) or self.misses >= MISSES_ALLOWED

    def get(self) -> Any:
        with suppress(WorkerLostError):
            if self.result.ready():
                return self.result.get()
        self.result.revoke()
        self._watch.lose(_LOST)
        raise PipelinesError(self._watch.loss)

    def revoke(self) -> None:
        self.result.revoke()
        self._watch.end("cancelled", None)


def execute(
    settings: Settings,
    pointer: tuple[str, str, tuple[Any, ...]],
    config: dict[str, Any],
    instance: dg.DagsterInstance,
    run_id: str,
    tags: dict[str, str],
) -> dg.JobExecutionResult:
    """As `execute_in_process`, but on workers. `pointer` is the module, function and arguments that make the job."""
    WatchfulExecutor(settings)  # bad settings are refused before there is a run
    os.environ["PIPELINES_CONFIG"] = str(settings.path)
    portable = dg.build_reconstructable_job(*pointer)
    for cached in (type(portable).get_definition, type(portable).get_repository_definition):
        cached.cache_clear()  # they are kept by pointer, whatever agent.yaml says by now
    job = portable.get_definition()
    run = instance.create_run_for_job(job, run_id=run_id, run_config=config, tags={**job.run_tags, **tags})
    result = execute_run(portable, run, instance)
    for event in result.all_events:
        if event.is_job_failure and (error := event.job_failure_data.error):
            raise PipelinesError(describe(error.message.strip().partition(": ")[2]))
    return result


def run_worker(settings: Settings, concurrency: int) -> None:
    os.chdir(settings.root)
    os.environ["PIPELINES_CONFIG"] = str(settings.path)
    for name in ("dagster_postgres", "pipelines_project.orchestration.launch", "pipelines_project.orchestration.host"):
        import_module(name)  # once, rather than in every step's process
    app = WatchfulExecutor(settings).new_app()
    create_task(app)  # type: ignore[no-untyped-call]
    name = f"pipelines-{os.getpid()}@%h"
    app.worker_main(
        [
            "worker",
            "--concurrency",
            str(concurrency),
            "--hostname",
            name,
            "--loglevel",
            "INFO",
            "--without-gossip",
            "--without-mingle",
        ]
    )
