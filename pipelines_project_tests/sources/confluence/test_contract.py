import pytest

from pipelines_project.sources.testing import ConnectorContract


class TestConfluence(ConnectorContract):
    @pytest.fixture
    def harness(self, wiki):
        return wiki

    @pytest.fixture
    def sweep(self):
        """By default every listing reads all permissions, so the suite's two kinds of listing are the same."""
        return False
