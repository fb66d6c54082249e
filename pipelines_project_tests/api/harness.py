"""A real `pipelines serve`, and clients of it."""

import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

import httpx

from pipelines_project.api.server import http_server
from pipelines_project.api.services import Services
from pipelines_project.model.access import Scope
from pipelines_project.store import tokens
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.waiting import eventually

LIMIT = 20_000
"""The shared servers' `maxContentBytes`."""


class Client:
    def __init__(self, http, token):
        self.http = http
        self.token = token

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return self.http.request(method, path, headers=headers, **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def json(self, path, **params):
        response = self.get(path, **params)
        assert response.status_code == 200, response.text
        return response.json()

    def submit(self, source_type="text", **body):
        return self.post("/api/documents", json={"source_type": source_type, **body})

    def queue(self, source_type="text", **body):
        response = self.submit(source_type, **body)
        assert response.status_code == 201, response.text
        return response.json()

    def add(self, source_type="text", **body):
        """Submit, and return the document once the worker has finished with it."""
        receipt = self.queue(source_type, **body)
        return self.settled(receipt) | {"jobId": receipt["jobId"]}

    def settled(self, receipt, statuses=("done", "failed")):
        return eventually(lambda: (found := self.document(receipt))["status"] in statuses and found)

    def document(self, receipt):
        return self.json(f"/api/documents/{receipt['id']}")

    def job(self, receipt):
        return self.json(f"/api/memory/jobs/{receipt['jobId']}")

    def chunks(self, receipt):
        return self.json(f"/api/documents/{receipt['id']}/chunks")["chunks"]

    def delete(self, receipt, reason="test"):
        return self.request("DELETE", f"/api/documents/{receipt['id']}", params={"reason": reason})

    def found(self, query, mode="keyword", **params):
        return {hit["document_id"] for hit in self.json("/api/memory/search", q=query, mode=mode, **params)["results"]}


class Api:
    def __init__(self, site, process, http):
        self.site = site
        self.process = process
        self.http = http
        self.url = str(http.base_url).rstrip("/")
        self.admin = Client(http, (site.root / ".pipelines/admin.token").read_text().strip())
        self.enter_new_scope()

    def enter_new_scope(self):
        self.agent = uuid4().hex

    def client(self, user=None, groups=(), kind="standard", agent=None, project=None):
        with self.site.store.write() as tx:
            scope = Scope(agent or self.agent, project)
            return Client(self.http, tokens.create(tx, uuid4().hex, kind=kind, scope=scope, user=user, groups=groups))


@contextmanager
def serving(site, *options):
    with open(site.root / "serve.log", "a") as log, site.spawn("serve", "--port", 0, *options, stderr=log) as process:
        try:
            urls = (found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
            url = next(urls, None)
            assert url, (site.root / "serve.log").read_text()
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield Api(site, process, http)
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                raise


@contextmanager
def in_this_process(site):
    """A server without a worker, whose limits a test can shorten. Gives a client with no token."""
    services = Services(site.store, site.settings, None)
    server = http_server(services)
    with socket.create_server(("127.0.0.1", 0)) as listener, services.audit, ThreadPoolExecutor() as threads:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False) as http:
            threads.submit(server.run, [listener])
            try:
                yield http
            finally:
                server.should_exit = True


class Provider(Embeddings):
    """Texts with HOLD wait for `gate`, those with REFUSE get 400, and all get `outage`."""

    def __init__(self):
        super().__init__()
        self.gate = threading.Event()
        self.outage = None
        self.on_request = self._obey

    def holding(self, marker):
        """How many requests with this marker have come."""
        return sum(marker.encode() in request.body for request in self.requests)

    def _obey(self, model, texts):
        if "HOLD" in str(texts):
            self.gate.wait(120)
        return self.outage or (400 if "REFUSE" in str(texts) else None)
