import pytest

from pipelines_project import Index


@pytest.fixture
def index(sqlite_site):
    with Index.open(sqlite_site.path) as opened:
        yield opened
