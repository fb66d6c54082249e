from contextlib import closing

import pytest

from pipelines_project_tests.access.fake_entra import FakeEntra
from pipelines_project_tests.access.fake_workspace import FakeWorkspace
from pipelines_project_tests.net.clock import clock  # noqa: F401


def serving_as_company(kind, site, monkeypatch):
    with closing(kind()) as vendor:
        site.configure(access={"domains": ["example.com"]}, directories={"company": vendor.directory()})
        vendor.set_up(site, monkeypatch)
        yield vendor


@pytest.fixture
def entra(sqlite_site, monkeypatch, clock):  # noqa: F811
    """The directory `company` and the pipeline `docs` of `sqlite_site`."""
    yield from serving_as_company(FakeEntra, sqlite_site, monkeypatch)


@pytest.fixture
def workspace(sqlite_site, monkeypatch, clock):  # noqa: F811
    yield from serving_as_company(FakeWorkspace, sqlite_site, monkeypatch)


@pytest.fixture(params=["entra", "workspace"])
def vendor(request):
    return request.getfixturevalue(request.param)
