from contextlib import closing

import pytest

from pipelines_project_tests.net.clock import clock  # noqa: F401
from pipelines_project_tests.sources.confluence.fake_cloud import FakeCloud
from pipelines_project_tests.sources.confluence.fake_data_center import FakeDataCenter


@pytest.fixture(autouse=True)
def _no_waiting(clock):  # noqa: F811
    pass


@pytest.fixture
def cloud():
    with closing(FakeCloud()) as wiki:
        yield wiki


@pytest.fixture
def data_center():
    with closing(FakeDataCenter()) as wiki:
        yield wiki


@pytest.fixture(params=["cloud", "data_center"])
def wiki(request):
    return request.getfixturevalue(request.param)
