"""A directory as a Dagster resource."""

from collections.abc import Iterable
from typing import Any, ClassVar

import dagster as dg

from pipelines_project.access import directories
from pipelines_project.config import Settings
from pipelines_project.config.directories import AnyDirectory
from pipelines_project.model.people import Group, Person
from pipelines_project.orchestration.resources import described


class DirectoryResource(dg.ConfigurableResource["DirectoryResource"]):
    """For a directory defined in Python, it takes the keys that the directory has in `agent.yaml`."""

    directory_type: ClassVar[str]
    icon: ClassVar[str]
    written: dg.ResourceDependency[Any]
    """A function that gives those keys, so that they are neither run config nor in a repr."""

    def __init__(self, written: Any = None, **keys: Any) -> None:
        super().__init__(written=written or (lambda: {"type": self.directory_type, **keys}))

    def entries(self, settings: Settings, name: str) -> Iterable[Person | Group]:
        return directories.entries(settings, name)


class EntraDirectory(DirectoryResource):
    directory_type = "entra"
    icon = "azure"


class GoogleDirectory(DirectoryResource):
    directory_type = "google"
    icon = "google"


def resource_for(settings: AnyDirectory) -> DirectoryResource:
    if settings.type == "entra":
        return described(EntraDirectory, "Microsoft Entra tenant", settings.tenant_id or "of the managed identity")
    return described(GoogleDirectory, "Google Workspace of", settings.impersonate.rpartition("@")[2])
