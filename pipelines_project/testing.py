"""A pytest plugin, which installing the package turns on."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pipelines_project.orchestration.resources import ProjectResource


@pytest.fixture
def scratch_project(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> ProjectResource:
    """`agent.yaml` with an empty store of the test's own, for an op's `pipelines_project`.

    Until the test ends, every job and command that it runs uses that store too.
    """
    from pipelines_project.config import config_path
    from pipelines_project.orchestration.resources import ProjectResource

    store: Path = tmp_path_factory.mktemp("pipelines") / "store.db"
    monkeypatch.setenv("PIPELINES_STORE_URL", f"sqlite:///{store}")
    return ProjectResource(config_path=str(config_path()))
