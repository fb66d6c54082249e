import pytest

from pipelines_project.sources.testing import ConnectorContract


class TestBox(ConnectorContract):
    @pytest.fixture
    def harness(self, box):
        return box
