"""What the ops work with. Anyone who reaches the UI can read and override run config, so these have none."""

from typing import Any

import dagster as dg
from pydantic import PrivateAttr

from pipelines_project.config import Settings, load_settings
from pipelines_project.config.additions import NONE, Additions
from pipelines_project.model.errors import describe
from pipelines_project.runtime.processes import this_process
from pipelines_project.sources import Connector
from pipelines_project.store import Store, pipelines
from pipelines_project.sync.pipeline import Pipeline


class ProjectResource(dg.ConfigurableResource["ProjectResource"]):
    """`agent.yaml`, as it is when the run starts, and the store that it names."""

    config_path: dg.ResourceDependency[str]
    additions: dg.ResourceDependency[Additions] = NONE  # type: ignore[assignment]
    _settings: Settings | None = PrivateAttr(None)
    _store: Store | None = PrivateAttr(None)

    @property
    def settings(self) -> Settings:
        self._settings = self._settings or load_settings(self.config_path, self.additions)
        return self._settings

    @property
    def store(self) -> Store:
        self._store = self._store or Store.open(self.settings)
        return self._store

    def pipeline(self, key: str) -> Pipeline:
        return Pipeline(key, self.settings, self.store)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        if self._store is not None:
            if context.run:  # a run whose steps each have a process outlives this one
                pipelines.step_aside(self._store, this_process())
            self._store.close()


class SourceResource(dg.ConfigurableResource["SourceResource"]):
    """Connects to a pipeline's source. In a test, override `connector` to give the ops one of your own."""

    def connector(self, pipeline: Pipeline) -> Connector[Any]:
        return pipeline.connect()


def described[ResourceT](kind: type[ResourceT], what: str, where: str) -> ResourceT:
    """Dagster takes a resource's description from its class, and shows it as Markdown."""
    as_code = " ".join(describe(where).replace("`", "'").split())
    subclass = type(kind.__name__, (kind,), {"__doc__": f"{what} `{as_code}`", "__module__": kind.__module__})
    resource: ResourceT = subclass()
    return resource
