"""Prometheus metrics: this server's requests, and the store as it stands at the scrape."""

import time
from collections.abc import Iterator, Mapping
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pipelines_project.access.audit import AuditLog
from pipelines_project.config import Settings
from pipelines_project.model.document import STATUSES
from pipelines_project.store import Store, audit, catalog, dead_letters, jobs, runs


class Metrics(Collector):
    def __init__(self, store: Store, settings: Settings, audit_log: AuditLog) -> None:
        self._audit_log = audit_log
        self._store = store
        self._keys = list(settings.pipelines)
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("pipelines_http_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram("pipelines_http_request_seconds", "Time to answer.", ["route"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        with self._store.read() as tx:
            documents, backlog = dict.fromkeys(STATUSES, 0) | catalog.count_by_status(tx), jobs.backlog(tx)
            lost = audit.lost(tx) + self._audit_log.lost
            letters = {key: dead_letters.total(tx, key) for key in self._keys}
            last_runs = {key: run for key in self._keys for run in runs.summaries(tx, key, limit=1)}
        waited = time.time() - backlog.oldest if backlog.oldest else 0
        started = {key: datetime.fromisoformat(run["started_at"]).timestamp() for key, run in last_runs.items()}
        failed = {key: run["status"] == "failed" for key, run in last_runs.items()}
        yield _gauge("documents", "Documents.", "status", documents)
        yield _gauge("jobs", "Unfinished jobs.", "status", {"pending": backlog.pending, "leased": backlog.leased})
        yield GaugeMetricFamily("pipelines_oldest_job_seconds", "The age of the oldest unfinished job.", waited)
        yield _gauge("dead_letters", "Failed records.", "pipeline", letters)
        yield _gauge("last_run_timestamp_seconds", "When the last run began.", "pipeline", started)
        yield _gauge("last_run_failed", "Whether the last run failed.", "pipeline", failed)
        yield CounterMetricFamily("pipelines_audit_events_lost", "Events that the audit log had no room for.", lost)


def _gauge(name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"pipelines_{name}", description, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
