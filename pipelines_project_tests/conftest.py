import os
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pytest
from sqlalchemy import create_engine, make_url

from pipelines_project_tests import needs
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.site import Site

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
)


@pytest.fixture(autouse=True)
def _own_project(monkeypatch):
    for name in ("PIPELINES_CONFIG", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def new_postgres_url():
    """Makes empty databases, and drops them afterwards."""
    server = make_url(needs.pgvector(needs.variable("PIPELINES_TEST_POSTGRES")))
    engine = create_engine(server.set(drivername="postgresql+psycopg2"), isolation_level="AUTOCOMMIT")
    names = []
    with engine.connect() as connection:

        def create():
            names.append(f"test_{uuid4().hex}")
            connection.exec_driver_sql(f"CREATE DATABASE {names[-1]}")
            return server.set(database=names[-1]).render_as_string(hide_password=False)

        yield create
        for name in names:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture
def new_site():
    """Makes projects in folders that anyone may enter, unlike pytest's own."""
    with ExitStack() as stack:

        def create(store_url=None):
            root = Path(stack.enter_context(TemporaryDirectory(prefix="pipelines-", dir="/tmp"))).resolve()
            root.chmod(0o755)
            return stack.enter_context(closing(Site(root, store_url)))

        yield create


@pytest.fixture
def sqlite_site(new_site):
    """For what doesn't depend on the database."""
    return new_site()


@pytest.fixture
def postgres_site(new_postgres_url, new_site):
    return new_site(new_postgres_url())


@pytest.fixture(params=["sqlite", "postgres"])
def site(request):
    """A project on each database, with the pipeline `docs` over its folder `docs/` and no embedding model."""
    return request.getfixturevalue(f"{request.param}_site")


@pytest.fixture
def shelf(site):
    """The pipeline `docs`, over a source and agents that the test controls."""
    return Shelf(site)


@pytest.fixture
def embeddings():
    with Embeddings() as server:
        yield server
