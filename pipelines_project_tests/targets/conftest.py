import pytest

from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.targets import opensearch_server
from pipelines_project_tests.targets.systems import Memory, OpenSearch, Qdrant


@pytest.fixture(scope="package")
def opensearch_http():
    with opensearch_server.running() as http:
        yield http


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


@pytest.fixture
def shelf(site):
    return Shelf(site)


@pytest.fixture
def opensearch(site, opensearch_http):
    return OpenSearch(opensearch_http).join(site)


@pytest.fixture
def qdrant(site, tmp_path):
    return Qdrant(tmp_path / "qdrant").join(site)


@pytest.fixture
def memory(site):
    return Memory().join(site)


@pytest.fixture(params=[pytest.param("opensearch", marks=pytest.mark.xdist_group("opensearch")), "qdrant"])
def system(request):
    return request.getfixturevalue(request.param)
