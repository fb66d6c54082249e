import os
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pytest
from sqlalchemy import create_engine, make_url

from pipelines_project.store import Store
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


@contextmanager
def postgres_databases():
    """Makes databases, empty or as copies of another, and drops them afterwards."""
    server = make_url(needs.pgvector(needs.variable("PIPELINES_TEST_POSTGRES")))
    engine = create_engine(server.set(drivername="postgresql+psycopg2"), isolation_level="AUTOCOMMIT")
    names = []
    with engine.connect() as connection:

        def create(copy_of=None):
            template = make_url(copy_of).database if copy_of else "DEFAULT"
            connection.exec_driver_sql(f"CREATE DATABASE {(name := f'test_{uuid4().hex}')} TEMPLATE {template}")
            names.append(name)
            return server.set(database=name).render_as_string(hide_password=False)

        yield create
        for name in names:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture
def new_postgres_url():
    with postgres_databases() as create:
        yield create


@pytest.fixture(scope="session")
def lasting_postgres_url():
    with postgres_databases() as create:
        yield create


@pytest.fixture(scope="session")
def migrated_postgres(lasting_postgres_url):
    """An empty store, which is quicker to copy than to make."""
    Store(url := lasting_postgres_url(), Path()).close()
    return url


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrated") / ".pipelines"
    Store.in_file(folder / "store.db").close()
    return folder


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
def postgres_site(new_postgres_url, migrated_postgres, new_site):
    return new_site(new_postgres_url(migrated_postgres))


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, migrated_sqlite):
    """A project on each database, with the pipeline `docs` over its folder `docs/` and no embedding model."""
    site = request.getfixturevalue(f"{request.param}_site")
    if request.param == "sqlite":
        migrated_sqlite.copy_into(site.root, preserve_metadata=True)
    return site


@pytest.fixture(params=["sqlite", "postgres"])
def unopened_site(request, new_site):
    """The same, before anything has made its store."""
    return new_site(request.getfixturevalue("new_postgres_url")() if request.param == "postgres" else None)


@pytest.fixture
def shelf(site):
    """The pipeline `docs`, over a source and agents that the test controls."""
    return Shelf(site)


@pytest.fixture
def embeddings():
    with Embeddings() as server:
        yield server
