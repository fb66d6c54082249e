from contextlib import ExitStack

import pytest

from pipelines_project_tests import conftest as common
from pipelines_project_tests.api.harness import LIMIT, Provider, serving
from pipelines_project_tests.api.signing import Issuer
from pipelines_project_tests.net.server import Server

lasting_site = pytest.fixture(common.new_site.__wrapped__, scope="package", name="lasting_site")


@pytest.fixture(scope="package")
def web():
    """A web server that the shared API servers may reach."""
    with Server() as server:
        yield server


@pytest.fixture(scope="package")
def shared_server(lasting_site, web):
    """Gives a database's one server, which has the real model and never polls in a test's time."""
    servers = {}
    with ExitStack() as stack:

        def get(request, database):
            if database not in servers:
                url = request.getfixturevalue("lasting_postgres_url")() if database == "postgres" else None
                site = lasting_site(url)
                site.use_model()
                site.chunking(maxContentBytes=LIMIT, workerIntervalMs=300_000)
                api = {"fileRoots": ["."], "allowHosts": [web.url.removeprefix("http://")]}
                site.configure(access={"domains": ["example.com"]}, api=api)
                servers[database] = stack.enter_context(serving(site))
            servers[database].enter_new_scope()
            return servers[database]

        yield get


@pytest.fixture(params=["sqlite", "postgres"])
def api(request, shared_server):
    """The shared server, with a scope that no other test uses."""
    return shared_server(request, request.param)


@pytest.fixture
def sqlite_api(request, shared_server):
    return shared_server(request, "sqlite")


@pytest.fixture
def alice(api):
    return api.client("alice@example.com")


@pytest.fixture
def bob(api):
    return api.client("bob@example.com")


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.gate.set()


@pytest.fixture
def issuer():
    with Issuer() as server:
        yield server
