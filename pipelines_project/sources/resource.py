"""What the sources' Dagster resources share. Only they import Dagster, and only the definitions import them."""

from importlib import import_module
from typing import Any, ClassVar

import dagster as dg

from pipelines_project.config.sources.base import SourceSettings
from pipelines_project.orchestration.resources import SourceResource, described


class BuiltInSource(SourceResource):
    """For a pipeline defined in Python, it takes the keys that its `source` has in `agent.yaml`."""

    source_type: ClassVar[str]
    icon: ClassVar[str]
    written: dg.ResourceDependency[Any]
    """A function that gives those keys, so that they are neither run config nor in a repr."""

    def __init__(self, written: Any = None, **keys: Any) -> None:
        super().__init__(written=written or (lambda: {"type": self.source_type, **keys}))

    @staticmethod
    def describe(settings: Any) -> tuple[str, str]:
        """What kind of source this is, and where."""
        raise NotImplementedError


def resource_for(settings: SourceSettings) -> BuiltInSource:
    module = import_module(f"pipelines_project.sources.{settings.type}.resource")
    kind = next(each for each in BuiltInSource.__subclasses__() if each.__module__ == module.__name__)
    return described(kind, *kind.describe(settings))
