from contextlib import closing

import pytest

from pipelines_project_tests.net.clock import clock  # noqa: F401
from pipelines_project_tests.sources.box.fake import FakeBox


@pytest.fixture
def box(clock):  # noqa: F811
    with closing(FakeBox()) as service:
        yield service
