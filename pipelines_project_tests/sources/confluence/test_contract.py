import pytest

from pipelines_project.sources.testing import ConnectorContract


class TestConfluence(ConnectorContract):
    @pytest.fixture
    def harness(self, wiki):
        return wiki
